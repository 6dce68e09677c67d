// Where the money went, what was saved, and how the budgets stand.

/** @import {Balance, Context, Page, Report, Requests, Savings} from '../types.js' */
/** @import {Period} from '../period.js' */

import {downloadCSV, get, may} from '../api.js';
import {chart} from '../chart.js';
import {attempt} from '../dialog.js';
import {h} from '../dom.js';
import {cacheSaved, figure, figures, missesCost} from '../figures.js';
import {filterBar, filtersIn, orRefusal, usageFilters} from '../filters.js';
import {cost, count, day, dollars, number, percent, utcMoment, words} from '../format.js';
import {budgetMeter, button, clipped, coverage, empty, heading, href, muted, notice, panel, shareSpent, tag} from '../parts.js';
import {dayAfter, isHourly, periodIn, periodInWords, periodPicker} from '../period.js';
import {dataTable} from '../table.js';
import {breakdown, groupPicker, pageSize, reportPager} from './breakdown.js';
import {editBudget, mayEditBudget} from './budget.js';

/**
 * @typedef {object} Spending
 * @property {Period & Record<string, string>} asked The period and the filters.
 * @property {Report} series
 * @property {Report} [groups]
 * @property {Savings} savings
 */

/** @param {URLSearchParams} params */
const groupingIn = params => params.get('by')?.split(',') ?? [may('readAll') ? 'team' : may('readTeam') ? 'client' : 'model'];

/** @param {URLSearchParams} params */
const offsetIn = params => Math.max(0, Number.parseInt(params.get('offset') ?? '', 10) || 0);

/** Conversations are totalled only by the day. @param {Spending['asked']} asked */
const byHour = asked => isHourly(asked) && !asked.conversation;

/** @type {Page} */
export const spend = {
  title: 'Spend',
  every: 15_000,
  opensEarly: true,
  async load(_, params, early) {
    if (early) {
      const totals = await orRefusal(loadSpending(params, false));
      return c => view(c, totals, undefined, []);
    }
    /** @type {[Spending | string, {budgets: Balance[]}, Requests]} */
    const [spending, {budgets}, latest] = await Promise.all([orRefusal(loadSpending(params, true)), get('budgets'), get('requests', {limit: '100'})]);
    const tags = latest.requests.flatMap(r => Object.keys(r.tags ?? {})).sort();
    return c => view(c, spending, budgets, tags);
  },
};

/** @param {URLSearchParams} params @param {boolean} withRows @returns {Promise<Spending | string>} */
async function loadSpending(params, withRows) {
  const period = periodIn(params);
  if (typeof period === 'string') return period;
  const asked = {...filtersIn(params, usageFilters), ...period};
  const [groups, series, savings] = await Promise.all([
    withRows ? get('usage', {...asked, by: groupingIn(params).join(','), offset: String(offsetIn(params)), limit: String(pageSize)}) : undefined,
    get('usage', {...asked, step: byHour(asked) ? '1h' : '1d'}),
    get('savings', asked),
  ]);
  return {asked, series, groups, savings};
}

/** @param {Context} c @param {Spending | string} spending @param {Balance[] | undefined} budgets @param {string[]} tags */
function view(c, spending, budgets, tags) {
  /** @param {Record<string, string>} changes */
  const change = changes => c.setParams({...changes, offset: ''});
  const by = groupingIn(c.params);
  const refused = typeof spending === 'string';
  return [
    heading('Spend', `${refused ? '' : `${periodInWords(spending.asked)}. `}Days and hours are in UTC, as budgets are.`),
    h('div.tools', {key: 'filters'}, periodPicker(c, change), filterBar(c, usageFilters, change), c.params.size > 0 && h('a', {href: href('spend')}, 'Reset')),
    !refused && summary(c, spending),
    h('section.panel.groups', {key: 'groups'},
      h('header', {}, h('div.tools', {}, groupPicker(by, tags, change)), !refused && button('Download CSV', () => save(spending.asked, by))),
      refused ? empty('This report cannot be made', spending) : rowsOf(c, spending, by)),
    !refused && spending.savings.targets.length > 0 && panel('Committed capacity', 'against today’s standard rates', savingsTable(c, spending.savings)),
    budgets && budgetPanel(c, budgets),
  ];
}

/** @param {Context} c @param {Spending} spending @param {string[]} by */
function rowsOf(c, {groups, asked}, by) {
  if (!groups) return h('div.loading', {});
  if (!groups.total.requests) return empty('Nothing was spent', 'No request matches, in this period.');
  return [breakdown(c, groups, by, asked), reportPager(c, groups, offsetIn(c.params))];
}

/** @param {Spending['asked']} asked @param {string[]} by */
const save = (asked, by) => attempt(async () => {
  const name = `spend-by-${by.join('-').replaceAll(':', '-')}-${asked.since}-to-${dayAfter(asked.until, -1)}.csv`;
  await downloadCSV('usage', {...asked, by: by.join(',')}, name);
  return `Every row is in ${name}.`;
});

/** @param {Context} c @param {Spending} spending */
function summary(c, {asked, series, savings}) {
  const {total} = series;
  const committed = savings.targets.reduce((sum, t) => sum + t.requests, 0);
  return [
    coverage(series, 'Its totals are as they were last copied.'),
    total.unpriced_requests > 0 && notice('warn', `${count(total.unpriced_requests, 'request')} had a model, mode or tool with no known price, which the totals leave out. `,
      may('readAll') && h('a', {href: href('models')}, 'See the models')),
    figures(
      figure('Spent', cost(total), `on ${count(total.requests, 'request')}`),
      cacheSaved(total),
      figure('Commitments saved', committed ? dollars(savings.saved_usd) : '–', committed ? `on ${count(committed, 'request')}` : 'no priced commitment was used'),
      missesCost(total, href('spend', {...asked, by: 'cause'}))),
    spendChart(c, series, asked),
  ];
}

/** @param {Context} c @param {Report} series @param {Spending['asked']} asked */
export function spendChart(c, {rows, total}, asked) {
  const unit = byHour(asked) ? 'hour' : 'day';
  return total.requests > 0 && chart({
    title: `By ${unit}, in UTC`, total: dollars(total.cost_usd / rows.length), note: `${unit === 'hour' ? 'an' : 'a'} ${unit} on average`,
    rows, value: r => r.cost_usd, format: dollars, time: byHour(asked) ? utcMoment : day, least: 0.02, redraw: c.redraw, link: asked,
  });
}

/** @param {Context} c @param {Savings} savings */
const savingsTable = (c, savings) => dataTable(c, {
  name: 'committed',
  rows: savings.targets,
  key: t => t.target,
  columns: [
    {title: 'Target', cell: t => clipped(t.target)},
    {title: 'Instead of', cell: t => clipped(t.instead_of)},
    {title: 'Requests', num: true, cell: t => number(t.requests)},
    {title: 'Would have cost', num: true, cell: t => dollars(t.otherwise_usd)},
    {title: 'Cost', num: true, cell: t => dollars(t.cost_usd)},
    {title: 'Saved', num: true, main: true, cell: t => dollars(t.saved_usd)},
  ],
});

/** @param {Balance} b */
const kindOf = b => (b.kind === 'team' ? 'team' : 'client');

/** @param {Context} c @param {Balance[]} budgets */
export function budgetPanel(c, budgets) {
  if (!budgets.length) return panel('Budgets', '', empty('No budgets', may('manageMembers') ? h('a', {href: href('clients')}, 'Give a client one') : 'Nothing caps this spend.'));
  return panel('Budgets', 'each in its own period', dataTable(c, {
    name: 'budgets',
    size: 10,
    rows: budgets.toSorted((a, b) => shareSpent(b) - shareSpent(a)),
    key: b => `${b.kind} ${b.name}`,
    columns: [
      {title: 'For', cell: b => [clipped(b.name), ' ', muted(b.kind)]},
      {title: 'Used', main: true, cell: b => h('div.gauge', {}, budgetMeter(b), h('span.num', {}, percent(shareSpent(b))), shareSpent(b) >= 1 && tag('bad', 'spent'))},
      {title: 'Spent', num: true, cell: b => dollars(b.spent_usd)},
      {title: 'Budget', num: true, cell: b => dollars(b.limit_usd)},
      {title: 'Period', cell: b => words(b.per)},
      {title: 'Resets', cell: b => utcMoment(b.resets)},
    ],
    actions: may('manageMembers') ? b => [mayEditBudget(kindOf(b), b.name) && {label: 'Edit', run: () => editBudget(kindOf(b), b.name)}] : undefined,
  }));
}
