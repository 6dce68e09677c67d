// Teams, whose clients share a budget, limits and policy.

/** @import {Draft} from '../draft.js' */
/** @import {Fields} from '../fields.js' */
/** @import {Client, Page, Team} from '../types.js' */

import {create, get, may, pathOf} from '../api.js';
import {h} from '../dom.js';
import {editEntry} from '../edit.js';
import {openForm} from '../form.js';
import {byName, cost, count, dollars, number} from '../format.js';
import {button, clipped, empty, heading, href, matches, muted, notice, panel, search, shareSpent} from '../parts.js';
import {dataTable} from '../table.js';
import {balancesOf, budgetFields, budgetGauge, spendBy} from './budget.js';
import {checkPolicy, describeLimits, patternMarks, policyFields} from './policy.js';
import {removeEntry} from './remove.js';

/** @type {Page} */
export const teams = {
  title: 'Teams',
  every: 5000,
  shown: () => may('readTeam'),
  opensEarly: true,
  async load(_id, _params, early) {
    const [{teams}, {clients}, {budgets, lines, gaps}] = await Promise.all([
      /** @type {Promise<{teams: Record<string, Team>}>} */ (get('teams')), /** @type {Promise<{clients: Record<string, Client>}>} */ (get('clients')), spendBy('team', early),
    ]);
    const mark = await patternMarks(Object.values(teams));
    const members = Map.groupBy(Object.values(clients), client => client.team);
    const balances = balancesOf(budgets, 'team');
    const all = Object.keys(teams).sort(byName).map(name =>
      ({name, team: teams[name], size: members.get(name)?.length ?? 0, balance: balances.get(name), line: lines.get(name)}));

    return c => [
      heading('Teams', `${may('readAll') ? count(all.length, 'team') : 'Your team, which an admin changes'}. ${early ? 'Loading budgets and spend…' : 'Spend is for the last 30 days.'}`,
        all.length > 1 && search(c, 'Filter teams'), may('administer') && button('Create team', createTeam, {class: 'primary'})),
      gaps,
      panel('', '', dataTable(c, {
        rows: all.filter(row => matches(c, row.name)),
        key: row => row.name,
        attrs: row => ({'data-team': row.name}),
        empty: all.length ? empty('No team matches', 'Change the filter to see more.') : empty('No teams', 'A team’s clients share a budget, limits and provider keys.'),
        columns: [
          {title: 'Team', sort: row => row.name, cell: row => [clipped(row.name), mark(row.team)]},
          {title: 'Clients', num: true, sort: row => row.size, cell: row => h('a', {href: href('clients', {team: row.name})}, number(row.size))},
          {title: 'Budget', sort: row => (row.balance ? -shareSpent(row.balance) : 1), cell: row => budgetGauge(row.balance)},
          {title: 'Policy', wide: true, cell: row => describe(row.team, c.status.keys.filter(k => k.team === row.name).length)},
          {title: 'Spend', num: true, main: true, sort: row => row.line?.cost_usd ?? 0,
            cell: ({name, line}) => line && h('a', {href: href('spend', {team: name})}, cost(line))},
        ],
        actions: ({name}) => (!may('administer') ? [] : [
          {label: 'Edit', run: () => editEntry({title: `Edit team ${name}`, path: pathOf('teams', name), fields: teamFields, check: checkPolicy})},
          {label: 'Remove', run: () => removeEntry('team', name, 'Its clients and keys must be moved first. Its usage stays in the ledger.')},
        ]),
      })),
    ];
  },
};

/** @param {Team} team @param {number} ownKeys */
const describe = ({member_budget, models, providers, limits, routing, priority, weight}, ownKeys) => Object.entries({
  'each member': member_budget && `${dollars(member_budget.usd)} a ${member_budget.per}`,
  models: models?.join(', '), providers: providers?.join(', '), limits: describeLimits(limits),
  routing: Object.entries(routing ?? {}).map(pair => pair.join(' ').replace('_', ' ')).join(', '), priority, weight, 'own keys': ownKeys,
}).map(([name, value]) => Boolean(value) && h('div', {}, muted(name), ' ', value));

/** @param {Draft} draft @returns {Fields} */
const teamFields = draft => [
  ...budgetFields(draft),
  ...policyFields('As the cluster'),
  {section: 'Members', fields: [
    ...budgetFields(draft, 'member_budget', 'Each member’s budget'),
    {name: 'weight', label: 'Weight', type: 'number', wide: true, placeholder: '1', hint: 'Their share of a queue that teams contend for.'},
  ]},
];

const createTeam = () => openForm({
  title: 'Create a team', verb: 'Create team', doing: 'Creating…',
  fields: draft => [{name: 'name', label: 'Name', required: true, wide: true}, ...teamFields(draft)],
  review: draft => checkPolicy(draft).then(warnings => warnings.length > 0 && warnings.map(text => notice('warn', text))),
  submit: ({name, ...team}) => create(pathOf('teams', name), team).then(() => `Created team ${name}.`),
});
