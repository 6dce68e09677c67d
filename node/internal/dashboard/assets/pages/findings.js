// What is wrong with the fleet, each thing with what mends it.

/** @import {Tone} from '../parts.js' */
/** @import {Key, Member, Report, Status} from '../types.js' */
/** @import {Mend} from './key-test.js' */

/**
 * @typedef {object} Finding
 * @property {string} id Stays the same while its words change.
 * @property {Tone} tone
 * @property {string} what
 * @property {string} [quote] The provider's own words.
 * @property {string} [advice]
 * @property {[label: string, href: string][]} [links]
 * @property {Mend[]} [mends] Only an admin is offered them.
 */

import {may} from '../api.js';
import {h} from '../dom.js';
import {count, number, seconds, some, when} from '../format.js';
import {button, href, state} from '../parts.js';
import {addKey, clearKey, enableKey} from './key-forms.js';
import {idOf, mendsFor, testKey} from './key-test.js';
import {editProvider} from './provider-forms.js';

/** @type {Record<string, string>} */
export const troubleNames = {no_key: 'No key', no_usable_key: 'No usable key', no_shared_key: 'No usable shared key'};

/** @param {Finding[]} found */
export const findingList = found => found.length > 0 && h('section.panel', {key: 'findings'}, h('ul.findings', {}, found.map(f =>
  h('li', {key: f.id},
    h('div', {}, state(f.tone, f.what), f.quote && h('q', {}, f.quote), f.advice && h('span.muted', {}, f.advice)),
    h('div.tools', {},
      f.links?.map(([label, address]) => h('a', {key: label, href: address}, label)),
      may('administer') && f.mends?.map(mend => button(mend.label, mend.run, {class: 'small'})))))));

/** Returns all that is wrong, the gravest first. @param {Status} status @param {Report} recent The last five minutes. @returns {Finding[]} */
export function everyFinding(status, recent) {
  const gravity = ['bad', 'warn', 'info', 'idle'];
  const found = [
    ...requestFindings(recent), ...status.nodes.flatMap(nodeFindings), ...silenceFindings(status, recent),
    ...providerFindings(status), ...keyFindings(status.keys), ...noticeFindings(status, recent),
  ];
  return found.sort((a, b) => gravity.indexOf(a.tone) - gravity.indexOf(b.tone));
}

/** @param {Finding} f */
export const needsAttention = f => f.tone === 'bad' || f.tone === 'warn';

/** @param {Report} recent @returns {Finding[]} */
const requestFindings = ({total: {failures, requests}}) => (!failures ? [] : [{
  id: 'failures', tone: failures > requests / 20 ? 'bad' : 'warn',
  what: `${number(failures)} of ${count(requests, 'request')} failed in the last 5 minutes`,
  advice: 'Clients saw these errors.',
  links: [['See why', href('requests', {outcome: 'failed', since: '5m'})]],
}]);

/** @param {Member} n @returns {Finding[]} */
function nodeFindings(n) {
  /** @param {string} id @param {Tone} tone @param {string} what @param {string} [advice] @returns {Finding} */
  const finding = (id, tone, what, advice) => ({id: `${id} ${n.name}`, tone, what: `Node ${n.name} ${what}`, advice, links: [['Cluster', href('cluster')]]});
  if (!n.alive) return [finding('node', 'bad', 'is down', 'The others do not hear from it, and carry on. Restart it, or remove it if it is gone for good.')];
  const found = [];
  if (n.trouble === 'disk') found.push(finding('node', 'warn', 'has a failing disk', n.trouble_detail));
  else if (n.trouble) found.push(finding('node', 'bad', `is not ready: ${n.trouble}`, n.trouble_detail));
  if (n.config_error) found.push({...finding('configuration', 'bad', 'has not applied its configuration', n.config_error), links: []});
  return found;
}

/** A node that is down has a finding of its own. @param {Status} status @param {Report} recent @returns {Finding[]} */
function silenceFindings({nodes}, {unanswered}) {
  const silent = unanswered.filter(name => !nodes.some(n => n.name === name && !n.alive));
  return !silent.length ? [] : [{
    id: 'unanswered', tone: 'warn', what: `No answer from node ${some(silent)}`,
    advice: 'Its latest requests, and any that failed, are missing from these figures.', links: [['Cluster', href('cluster')]],
  }];
}

/** @param {Status} status @returns {Finding[]} */
export const providerFindings = status => [
  ...status.providers.filter(p => p.trouble).map(p => poolFinding(p, status.keys.filter(k => k.provider === p.name))),
  ...[...Map.groupBy(status.outages, o => o.provider)].map(([provider, outages]) => outageFinding(provider, outages)),
];

/** @param {Status['providers'][number]} provider @param {Key[]} keys @returns {Finding} */
function poolFinding({name, trouble = ''}, keys) {
  const onlyOwn = trouble === 'no_shared_key';
  const spare = keys.find(k => k.state === 'disabled' && !k.failed_test && !(onlyOwn && (k.team || k.client)));
  const add = {label: 'Add key', run: () => addKey(name)};
  return {
    id: `pool ${name}`, tone: 'bad', what: `${name} has ${troubleNames[trouble].toLowerCase()}`,
    advice: onlyOwn ? 'It serves only the teams and clients that have keys of their own.' : 'Requests for its models go to their fallbacks, or fail.',
    links: [keys.length ? ['Its keys', href('keys', {q: `${name}/`})] : ['Providers', href('providers')]],
    mends: spare ? [{label: `Enable key ${spare.name}`, run: () => enableKey(spare)}, add] : [add],
  };
}

/** A request may have begun a while before it met the first failure. */
const leadTime = 60_000;

/** @param {string} time */
const sinceWhen = time => `since ${when(time)} (${seconds(Math.max(0, Math.round((Date.now() - Date.parse(time)) / 1000)))} ago)`;

/** @param {string} provider @param {Status['outages']} outages @returns {Finding} */
function outageFinding(provider, outages) {
  const [began] = outages.flatMap(o => o.since ?? []).sort((a, b) => Date.parse(a) - Date.parse(b));
  const unreachable = outages.find(o => !o.model);
  const what = unreachable ? 'cannot be reached' : `is failing on ${some(outages.map(o => o.model), 2)}`;
  const since = began ? new Date(Date.parse(began) - leadTime).toISOString() : '1h';
  return {
    id: `outage ${provider}`, tone: 'warn', what: `${provider} ${what}${began ? `, ${sinceWhen(began)}` : ''}`,
    quote: (unreachable ?? outages[0]).reason,
    advice: 'Requests go to fallback models where there are any, and return when it recovers.',
    links: [['Requests it touched', href('requests', {failed_provider: provider, since})]],
    mends: unreachable && [{label: 'Edit address', run: () => editProvider(provider)}],
  };
}

/** What is said of a key, by the kind of its hold. @type {Record<string, [what: string, advice: string]>} */
const parkings = {
  bad_key: ['refused by the provider', 'Replace the secret, or remove the key.'],
  no_credit: ['out of credit', 'Top up the account, then test the key.'],
  no_access: ['denied a model', 'Other models are still served. Check the name, or ask the provider for access.'],
};

/** More keys than this with one problem are summed up. */
const mostNamed = 3;

/** Returns why a key needs an operator, or ''. @param {Key} k */
export function problemOf(k) {
  if (k.state === 'disabled') return '';
  return k.failed_test ? 'failed_test' : Object.keys(parkings).find(kind => k.holds.some(hold => hold.kind === kind)) ?? '';
}

/** @param {Key[]} keys @returns {Finding[]} */
function keyFindings(keys) {
  /** @type {Finding[]} */
  const found = [];
  for (const [problem, own] of Map.groupBy(keys.filter(problemOf), problemOf)) {
    if (own.length <= mostNamed) {
      found.push(...own.map(keyFinding));
      continue;
    }
    const what = problem === 'failed_test' ? 'failed their test' : `are ${parkings[problem][0]}`;
    found.push({id: problem, tone: keyFinding(own[0]).tone, what: `${own.length} keys ${what}`, advice: some(own.map(idOf)), links: [['Mend them', href('keys', {state: 'broken'})]]});
  }
  const cooling = keys.filter(k => k.state === 'cooling').map(idOf);
  if (cooling.length) {
    found.push({
      id: 'cooling', tone: 'info', what: `${cooling.length === 1 ? `Key ${cooling[0]} is` : `${cooling.length} keys are`} cooling after a rate limit`,
      advice: 'Nothing to do: this ends by itself.', links: [['Keys', href('keys', {state: 'cooling'})]],
    });
  }
  return found;
}

/** Describes a key that has a problem. @param {Key} k @returns {Finding} */
export function keyFinding(k) {
  const id = `key ${idOf(k)}`;
  const test = k.failed_test;
  if (test) return {id, tone: 'bad', what: `Key ${idOf(k)} failed its test at ${when(test.time)}`, quote: test.detail, advice: test.advice, mends: mendsFor(k, test.problem)};

  const kind = problemOf(k);
  const holds = k.holds.filter(hold => hold.kind === kind);
  const [{reason, since}] = holds;
  const [what, advice] = parkings[kind];
  const models = holds.map(hold => hold.model);
  const forModels = [{label: 'Test again', run: () => testKey(k, models)}, {label: 'Clear', run: () => clearKey(k)}];
  return {
    id, tone: kind === 'no_access' ? 'warn' : 'bad', what: `Key ${idOf(k)} is ${what}${since ? `, ${sinceWhen(since)}` : ''}`, quote: reason, advice,
    links: [['Requests it failed', href('requests', {failed_key: idOf(k)})]],
    mends: kind === 'no_access' ? forModels : mendsFor(k, kind),
  };
}

/** @param {Status} status @param {Report} recent @returns {Finding[]} */
function noticeFindings(status, recent) {
  const told = status.nodes.flatMap(n => n.trouble_detail ?? []);
  const notices = [...new Set([...status.notices, ...recent.notices])].filter(text => !told.some(detail => text.endsWith(detail)));
  const {shared = [], keyless = [], other = []} = Object.groupBy(notices, text =>
    (text.endsWith('add no capacity.') ? 'shared' : text.startsWith('There is no provider key') ? 'keyless' : 'other'));
  /** @type {Finding[]} */
  const found = other.map(text => ({id: text, tone: 'warn', what: text}));
  if (keyless.length && !status.providers.length) {
    found.push({id: 'no keys', tone: 'bad', what: 'There is no provider key', advice: 'No request can be served.', mends: [{label: 'Add key', run: () => addKey()}]});
  }
  if (shared.length) {
    found.push({
      id: 'shared accounts', tone: 'idle', what: `${count(shared.length, 'account')} with several keys`,
      advice: 'Keys of one account share its quota, so the extra ones add no capacity.', links: [['Keys', href('keys')]],
    });
  }
  return found;
}
