// What clients can ask for, what it costs, and how fast it has been.

/** @import {Context, Model, Models, Page, Price, Request, Requests, Status} from '../types.js' */

/**
 * @typedef {object} Row
 * @property {string} name
 * @property {Model} [model] Absent for a pattern, and for a name that no provider serves.
 * @property {Models['models'][string]} [entry] The operator's own.
 * @property {number} [first] The median wait for the first token, in milliseconds.
 * @property {number} [pace] The median of tokens per second.
 */

import {get, may} from '../api.js';
import {h} from '../dom.js';
import {compact, count, millis, number, price} from '../format.js';
import {button, empty, heading, href, matches, panel, search, tag} from '../parts.js';
import {dataTable} from '../table.js';
import {addAlias, addModel, editModel} from './model-forms.js';
import {syncModels} from './provider-forms.js';
import {removeEntry} from './remove.js';

const sample = 500;

/** @type {Page} */
export const models = {
  title: 'Models',
  every: 10_000,
  async load() {
    /** @type {[Models, Requests]} */
    const [list, {requests}] = await Promise.all([get('models'), get('requests', {outcome: 'ok', limit: String(sample)})]);
    const rows = rowsOf(list, requests);
    return c => view(c, rows, list.served);
  },
};

/** Spells a name as the gateway compares it. @param {string} name */
const fold = name => name.toLowerCase().replace(/[._]/g, '-');

/** @param {number[]} values */
const median = values => values.sort((a, b) => a - b).at(values.length >> 1);

/** Lists the declared models first, then those in use. @param {Models} list @param {Request[]} requests @returns {Row[]} */
function rowsOf({served, models: entries}, requests) {
  const streams = Map.groupBy(requests.filter(r => r.stream), r => r.model);
  /** @type {Map<string, Row>} */
  const rows = new Map(served.map(model => [fold(model.name), {name: model.name, model, ...speedOf(model.targets.flatMap(t => streams.get(t) ?? []))}]));
  for (const [name, entry] of Object.entries(entries)) rows.set(fold(name), {...rows.get(fold(name)), name, entry});
  /** @param {Row} row */
  const rank = row => (row.entry ? 0 : row.first === undefined ? 2 : 1);
  return [...rows.values()].sort((a, b) => rank(a) - rank(b));
}

/** @param {Request[]} seen */
function speedOf(seen) {
  const firsts = seen.map(r => r.first_content_ms - (r.steps.findLast(s => s.sent)?.at_ms ?? 0));
  // A reply that came in one burst says nothing about its pace.
  const paces = seen.filter(r => r.duration_ms - r.first_content_ms > 100).map(r => (1000 * r.output_tokens) / (r.duration_ms - r.first_content_ms));
  return {first: median(firsts), pace: median(paces)};
}

/** @param {Row} row */
const targetsOf = ({model, entry}) => model?.targets ?? entry?.targets ?? [];

/** @param {Row} row */
const fallbacksOf = ({model, entry}) => model?.fallbacks ?? entry?.fallbacks ?? [];

/** @param {Context} c @param {Row[]} rows @param {Model[]} served */
const view = (c, rows, served) => [
  heading('Models', `${count(served.length, 'model')}. Prices are per million tokens; speeds are medians of the streams among the latest ${sample} answers.`,
    may('administer') && [
      c.status.providers.length > 0 && button('Sync models', () => syncModels(c.status.providers)),
      button('Add alias', () => addAlias(served)),
      button('Add model', addModel, {class: 'primary'}),
    ]),
  rows.length > 0 && h('div.tools', {}, search(c, 'Filter models')),
  panel('', '', dataTable(c, {
    rows: rows.filter(row => matches(c, row.name, row.model?.tier, row.entry?.alias, ...targetsOf(row))),
    key: row => row.name,
    attrs: row => ({'data-model': row.name}),
    columns: [
      {title: 'Model', wide: true, sort: row => row.name, cell: row => [row.name, tags(row, c.status), route(row)]},
      {title: 'Context', num: true, sort: row => row.model?.context_window ?? 0, cell: ({model}) => model?.context_window && compact(model.context_window)},
      {title: 'Input / output', num: true, main: true, sort: row => row.model?.price?.output ?? 0, cell: ({model}) => model && usualPrice(model.price)},
      {title: 'Other prices', minor: true, cell: ({model}) => model?.price && otherPrices(model.price)},
      {title: 'First token', num: true, sort: row => row.first ?? 0, cell: ({first}) => first !== undefined && millis(first)},
      {title: 'Tokens/s', num: true, sort: row => row.pace ?? 0, cell: ({pace}) => pace !== undefined && number(pace)},
      {title: 'Falls back to', cell: row => firstOf(fallbacksOf(row), ' → ')},
    ],
    actions: row => (!may('administer') ? [] : [
      {label: 'Edit', run: () => editModel(row.name, row.model, served)},
      row.entry && {label: 'Remove', run: () => removeEntry('model', row.name, 'A built-in or synced model goes back to how it was. Any other name is no longer served.')},
    ]),
    empty: rows.length ? empty('No model matches', 'Change the filter to see more.') :
      empty('No models yet', 'A provider’s models appear once one of its keys works.', h('a', {href: href('keys')}, 'See the keys')),
  })),
];

/** @param {Row} row @param {Status} status */
function tags({name, model, entry}, status) {
  /** @param {string} target */
  const lacksKey = target => status.providers.some(p => target.startsWith(`${p.name}/`) && (p.trouble === 'no_key' || p.trouble === 'no_usable_key'));
  /** @param {string} target */
  const isDown = target => status.outages.some(o => (o.model ? target === `${o.provider}/${o.model}` : target.startsWith(`${o.provider}/`)));
  const keyless = model?.targets.every(lacksKey);
  return h('span.tags', {},
    entry && tag('info', entry.alias ? 'alias' : 'declared'),
    model?.deprecated && tag('idle', 'deprecated'),
    !model && !name.includes('*') && tag('warn', 'not served'),
    keyless && tag('bad', 'no usable key'),
    !keyless && model?.targets.every(target => isDown(target) || lacksKey(target)) && tag('bad', 'failing'));
}

/** Says where a name leads. A target that only repeats the name is given as its provider. @param {Row} row */
function route(row) {
  const targets = targetsOf(row).map(target => (target.endsWith(`/${row.name}`) ? target.slice(0, -row.name.length - 1) : target));
  return h('small', {}, row.entry?.alias ? `stands for ${row.entry.alias}` : targets.join(', '));
}

/** @param {Price | undefined} p */
const usualPrice = p => (p ? [`${price(p.input)} / ${price(p.output)}`, h('small', {}, `cached ${price(p.cache_read ?? p.input)}`)] : tag('warn', 'unpriced'));

/** @param {Price} p */
function otherPrices(p) {
  const parts = [
    ...Object.entries({...p.modes, ...p.regions}).map(([name, factor]) => `${name} ×${Number(factor.toFixed(2))}`),
    ...(p.hours ?? []).map(({from, to, days, factor}) => `${from}–${to} UTC${days ? ` (${days.join(' ')})` : ''} ×${factor}`),
    ...Object.entries(p.tools ?? {}).filter(([, usd]) => usd > 0).map(([name, usd]) => `${name} ${price(usd)} a call`),
  ];
  return firstOf(parts, ', ');
}

/** Shows the first of a list whole, and keeps the rest for the pointer. @param {string[]} list @param {string} separator */
const firstOf = (list, separator) => list.length > 0 &&
  h('div.chain', {title: list.join(separator)}, list[0], list.length > 1 && h('small', {}, `and ${list.length - 1} more`));
