// The keys that agents call the gateway with.

/** @import {Client, Page} from '../types.js' */

import {get, may, pathOf} from '../api.js';
import {h} from '../dom.js';
import {byName, cost, count, number, words} from '../format.js';
import {button, choice, clipped, empty, heading, href, matches, panel, search, shareSpent, tag} from '../parts.js';
import {dataTable} from '../table.js';
import {balancesOf, budgetGauge, spendBy} from './budget.js';
import {clientActions, createClient} from './client-forms.js';
import {loadClient, standing, stateOf} from './client.js';
import {patternMarks} from './policy.js';

export {createClient};

/** @type {Page} */
export const clients = {
  title: 'Clients',
  every: 5000,
  shown: () => may('readTeam'),
  opensEarly: true,
  async load(id, _, early) {
    if (id) return loadClient(id);
    /** @type {Promise<{clients: Record<string, Client>}>} */
    const listing = get('clients');
    const [{clients}, mark, {budgets, lines, gaps}] = await Promise.all([
      listing, listing.then(({clients}) => patternMarks(Object.values(clients))), spendBy('client', early),
    ]);
    const balances = balancesOf(budgets, 'client');
    const all = Object.keys(clients).sort(byName).map(name =>
      ({name, client: clients[name], state: stateOf(clients[name]), balance: balances.get(name), line: lines.get(name)}));

    return c => {
      const team = c.params.get('team');
      const state = c.params.get('state');
      const found = all.filter(({name, client}) => (!team || client.team === team) && matches(c, name, client.team, client.role));
      const byState = Map.groupBy(found, row => row.state);
      const states = ['active', 'expired', 'suspended', 'revoked'].filter(name => name === state || all.some(row => row.state === name));
      return [
        heading('Clients', `${count(all.length, 'client')}. ${early ? 'Loading budgets and spend…' : 'Requests and spend are for the last 30 days.'}`,
          may('manageMembers') && button('Create client', () => createClient(c), {class: 'primary'})),
        gaps,
        h('div.tools', {key: 'filters'},
          search(c, 'Filter clients'),
          (states.length > 1 || state) && choice(c, 'state', [['', 'All'], ...states.map(name =>
            /** @type {[string, import('../dom.js').Child]} */ ([name, [words(name), h('span.count', {}, number(byState.get(name)?.length ?? 0))]]))]),
          team && button(`Team ${team} ✕`, () => c.setView({team: ''}), {'aria-label': `Show more than team ${team}`})),
        panel('', '', dataTable(c, {
          rows: state ? found.filter(row => row.state === state) : found,
          key: row => row.name,
          attrs: row => ({'data-client': row.name}),
          empty: all.length ? empty('No client matches', 'Change the filter to see more.') : empty('No clients', 'Each person, job or agent gets one.'),
          columns: [
            {title: 'Client', sort: row => row.name, cell: ({name, client}) => [
              h('a', {href: href(pathOf('clients', name))}, clipped(name)), client.role && client.role !== 'member' && tag('info', client.role), mark(client)]},
            {title: 'State', cell: row => standing(row.client)},
            may('readAll') && {title: 'Team', sort: row => row.client.team ?? '', cell: ({client}) => client.team && clipped(client.team)},
            {title: 'Budget', sort: row => (row.balance ? -shareSpent(row.balance) : 1), cell: row => budgetGauge(row.balance)},
            {title: 'Requests', num: true, minor: true, sort: row => row.line?.requests ?? 0,
              cell: ({name, line}) => line && h('a', {href: href('requests', {client: name})}, number(line.requests))},
            {title: 'Spend', num: true, main: true, sort: row => row.line?.cost_usd ?? 0, cell: ({line}) => line && cost(line)},
          ],
          actions: row => clientActions(c, row.name, row.client),
        })),
      ];
    };
  },
};
