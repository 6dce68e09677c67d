// Is anything wrong, and what should be done about it?

/** @import {Context, Page, Report, Request, Requests, Status} from '../types.js' */

import {get} from '../api.js';
import {chart} from '../chart.js';
import {h} from '../dom.js';
import {clock, compact, cost, count, dollars, localZone, millis, moment, number, percent, promptTokens} from '../format.js';
import {choice, heading, href, panel} from '../parts.js';
import {everyFinding, findingList, needsAttention} from './findings.js';
import {requestTable} from './requests.js';
import {loadWelcome} from './welcome.js';

const ranges = [
  {since: '5m', label: '5 min', step: '10s', time: clock},
  {since: '1h', label: '1 hour', step: '1m', time: clock},
  {since: '24h', label: '24 hours', step: '30m', time: moment},
  {since: '7d', label: '7 days', step: '3h', time: moment},
];

/** The latest requests, as they were last shown. @type {Request[]} */
let listed = [];

/** The list holds still while the reader is on it, and the rest of the page goes on. */
const isListHeld = () => Boolean(document.querySelector('.latest tbody:is(:hover, :focus-within)'));

/** @type {Page} */
export const overview = {
  title: 'Overview',
  every: 2000,
  async load(_, params) {
    const range = ranges.find(r => r.since === params.get('range')) ?? ranges[1];
    const series = get('usage', {since: range.since, step: range.step});
    /** @type {[Report, Report, Requests]} */
    const [report, recent, latest] = await Promise.all([
      series, range.since === '5m' ? series : get('usage', {since: '5m', by: 'node'}), get('requests', {limit: '6'}),
    ]);
    const used = report.total.served > 0 || (await get('usage', {since: '365d', by: 'provider'})).total.served > 0;
    if (!used) return loadWelcome(recent, latest.requests[0]);
    if (!isListHeld()) listed = latest.requests;
    return c => [
      heading('Overview', `${count(c.status.nodes.length, 'node')}, ${count(c.status.providers.length, 'provider')}, ${count(c.status.keys.length, 'key')}. Times are in ${localZone()}.`,
        choice({...c, params: new URLSearchParams({range: range.since})}, 'range', ranges.map(r => [r.since, r.label]))),
      health(c.status, recent),
      charts(c, report, range),
      listed.length > 0 && h('div.latest', {},
        panel('Latest requests', [isListHeld() && 'Held while you are on it · ', h('a', {href: href('requests')}, 'All requests')], requestTable(c, listed))),
    ];
  },
};

/** @param {Status} status @param {Report} recent */
function health(status, recent) {
  const found = everyFinding(status, recent);
  const {requests, failures} = recent.total;
  const advice = requests ? `${count(requests, 'request')} in the last 5 minutes, and none failed.` : 'There were no requests in the last 5 minutes.';
  if (!found.some(needsAttention)) found.unshift({id: 'summary', tone: 'good', what: 'All is well', advice});
  else if (requests && !failures && !recent.unanswered.length) found.push({id: 'summary', tone: 'idle', what: 'No client has seen an error', advice});
  return findingList(found);
}

/** @param {Context} c @param {Report} report @param {typeof ranges[number]} range */
function charts({redraw}, {rows, total}, {since, time}) {
  const common = {rows, time, redraw, format: compact, least: 4, link: {}};
  const failedOver = h('a', {href: href('requests', {failed_over: 'true', since}), title: 'Answered after an earlier attempt had failed'}, `${number(total.failovers)} failed over`);
  return h('div.charts', {},
    chart({...common, title: 'Requests', total: number(total.requests), note: failedOver, value: r => r.requests}),
    chart({
      ...common, title: 'Failures seen by clients', tone: 'bad', link: {outcome: 'failed'},
      total: number(total.failures), note: `${percent(total.failures / (total.requests || 1))} of requests`, value: r => r.failures,
    }),
    chart({...common, title: '429s absorbed', tone: 'warn', link: {failed_with: 'throttled'}, total: number(total.absorbed), note: 'that no client saw', value: r => r.absorbed}),
    chart({
      ...common, title: 'Queue wait', line: true, format: millis, least: 100, note: 'mean per request', link: {min_wait: '100ms'},
      total: millis(total.wait_ms / (total.requests || 1)), value: r => (r.requests ? r.wait_ms / r.requests : null),
    }),
    chart({
      ...common, title: 'Cache hit rate', tone: 'good', line: true, format: percent, least: 1, note: `${dollars(total.cache_savings_usd)} saved`,
      total: percent(total.cache_hit_rate), value: r => (promptTokens(r) ? r.cache_hit_rate : null),
    }),
    chart({...common, title: 'Spend', format: dollars, least: 0.02, total: cost(total), note: `${compact(promptTokens(total) + total.output_tokens)} tokens`, value: r => r.cost_usd}));
}
