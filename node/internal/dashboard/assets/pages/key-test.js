// Testing a key, and what mends one that has failed.

/** @import {Synced, TestResult} from '../catalog-types.js' */
/** @import {Outcome} from '../form.js' */
/** @import {Key, Models} from '../types.js' */
/** @typedef {Pick<Key, 'provider' | 'name' | 'anonymous'>} KeyName */
/** @typedef {{label: string, run: () => unknown}} Mend */

import {call, explain, get, pathOf} from '../api.js';
import {openDialog, toast} from '../dialog.js';
import {h} from '../dom.js';
import {openForm} from '../form.js';
import {count, millis} from '../format.js';
import {button, notice} from '../parts.js';
import {addKey, replaceSecret} from './key-forms.js';
import {editProvider} from './provider-forms.js';

/** @param {KeyName} k */
export const idOf = k => `${k.provider}/${k.name}`;

/** @param {KeyName} k */
export const keyPath = k => pathOf('providers', k.provider, 'keys', k.name);

/** The keys whose test this page is waiting for. @type {Set<string>} */
const waiting = new Set();

/** @param {KeyName} k */
export const isBeingTested = k => waiting.has(idOf(k));

/** Whether it can serve some model, now or once it has cooled. @param {Key} k */
export const isUsable = k => k.state !== 'disabled' && !k.failed_test && k.holds.every(hold => hold.kind === 'cooldown' || hold.model);

/** @param {KeyName} k @param {string[]} [models] By default the cheapest that it can use. */
export const testKey = (k, models) => openForm({
  title: `Test ${idOf(k)}`, verb: 'Test', start: true,
  intro: 'This sends one tiny request with the key.',
  submit: (_, say) => runTest([k], say, models),
});

/**
 * Tests some keys after a change that has been saved, and so must not fail with it.
 * @param {KeyName[]} keys @param {(progress: string) => void} say
 * @returns {Promise<Outcome>}
 */
export const testSaved = (keys, say) => runTest(keys, say).catch(error => () => toast('warn', `Saved, but not tested. ${explain(error)}`));

/**
 * Tests some keys of one provider, until one fails.
 * @param {KeyName[]} keys @param {(progress: string) => void} say @param {string[]} [models]
 * @returns {Promise<Outcome>}
 */
async function runTest(keys, say, models) {
  const passed = [];
  for (const k of keys) {
    say(`Testing ${idOf(k)}. A silent provider is given 30 seconds.`);
    waiting.add(idOf(k));
    /** @type {{results: TestResult[]}} */
    const {results} = await call('POST', `${keyPath(k)}/test`, {models}).catch(refusedListing).finally(() => waiting.delete(idOf(k)));
    const failure = results.find(r => !r.ok);
    if (failure) return () => showFailure(k, failure);
    passed.push(`${idOf(k)} works: ${results[0].model} answered in ${millis(results[0].ms)}.`);
  }
  return [...passed, await learnModels(keys[0].provider, say)].join(' ').trim();
}

/** A provider that refused to list its models has failed the test too. @param {import('../api.js').ApiError} error */
const refusedListing = error => (error.body.results?.length ? error.body : Promise.reject(error));

/** Asks a provider for its models if none is known, as with a server of one's own. @param {string} provider @param {(progress: string) => void} say */
async function learnModels(provider, say) {
  /** @type {Models} */
  const {served} = await get('models');
  if (served.some(m => m.targets.some(target => target.startsWith(`${provider}/`)))) return '';
  say(`Asking ${provider} for its models.`);
  /** @type {Synced} */
  const synced = await call('POST', pathOf('providers', provider, 'sync'));
  return `It has ${count(synced.models, 'model')}.`;
}

/**
 * Returns what to do about a key's problem, the likeliest first.
 * @param {KeyName} k @param {string | undefined} problem A class of failure.
 * @returns {Mend[]}
 */
export function mendsFor(k, problem) {
  const again = {label: 'Test again', run: () => testKey(k)};
  const address = {label: 'Edit address', run: () => editProvider(k.provider)};
  const secret = k.anonymous ? {label: 'Add key', run: () => addKey(k.provider)} : {label: 'Replace secret', run: () => replaceSecret(k)};
  switch (problem) {
    case 'bad_key':
      return [secret, again];
    case 'no_credit':
    case 'throttled':
      return [again];
    case 'unavailable':
      return [again, address];
    default:
      return [address, again];
  }
}

/** @param {KeyName} k @param {TestResult} result */
function showFailure(k, {problem, detail, advice}) {
  const [first, second] = mendsFor(k, problem);
  openDialog(`${idOf(k)} failed its test`, d => {
    /** @param {Mend} mend */
    const offer = mend => button(mend.label, () => (d.close(), mend.run()), {class: mend === first && 'primary'});
    return [notice('bad', detail), h('p', {}, advice), h('footer', {}, button('Close', d.close), second && offer(second), offer(first))];
  });
}
