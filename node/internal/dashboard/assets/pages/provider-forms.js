// Changing and removing a provider, and syncing its models.

/** @import {Synced} from '../catalog-types.js' */
/** @import {Draft} from '../draft.js' */
/** @import {Field, Fields} from '../fields.js' */
/** @import {Status} from '../types.js' */

import {call, get, pathOf} from '../api.js';
import {h} from '../dom.js';
import {editEntry} from '../edit.js';
import {limitFields} from '../fields.js';
import {openForm} from '../form.js';
import {count, some} from '../format.js';
import {facts, notice} from '../parts.js';
import {testSaved} from './key-test.js';
import {rateFields} from './price-fields.js';

/** @type {[string, string][]} */
const protocols = [['chat', 'OpenAI Chat Completions'], ['messages', 'Anthropic Messages'], ['responses', 'OpenAI Responses'], ['gemini', 'Gemini']];

/**
 * Where a provider is, and what it speaks.
 * @param {string} profile The built-in provider whose rules apply, or '' for a server of one's own.
 * @param {Draft} [stored] What it has set already, which is never hidden.
 * @returns {Field[]}
 */
export function addressFields(profile, stored = {}) {
  const needsAddress = !profile || profile === 'azure';
  const example = profile ? 'https://RESOURCE.services.ai.azure.com' : 'http://10.0.0.5:8000/v1';
  /** @param {string} name @param {...string} profiles */
  const applies = (name, ...profiles) => name in stored || profiles.includes(profile);
  return [
    {name: 'protocol', label: 'Protocol', type: 'select', options: [['', 'The default'], ...protocols], when: applies('protocol', '')},
    {
      name: 'base_url', label: 'Address', wide: true, required: needsAddress, placeholder: needsAddress ? example : 'Its usual address',
      hint: needsAddress ? 'Its base URL. The keys are sent there.' : 'Only for a proxy, a regional endpoint or another host. The keys are sent there.',
    },
    {name: 'cloud_region', label: 'Cloud region', placeholder: 'The default', when: applies('cloud_region', 'amazon-bedrock', 'google-vertex')},
    {name: 'cloud_project', label: 'Cloud project', placeholder: 'The node’s own', when: applies('cloud_project', 'google-vertex')},
  ];
}

/** @type {Field[]} */
const shareFields = [
  {name: 'order', label: 'Order', type: 'number', placeholder: '1'},
  {name: 'weight', label: 'Weight', type: 'number', placeholder: '1'},
];

/** @param {string} name @param {string} label @returns {Field} */
const timeout = (name, label) => ({name: `timeouts.${name}`, label, placeholder: 'Such as 30s or 2m'});

/** @param {string} profile @param {Draft} stored @returns {Fields} */
const providerFields = (profile, stored) => [
  ...addressFields(profile, stored),
  profile === 'amazon-bedrock' && {name: 'cloud_endpoint', label: 'Endpoint', type: 'select', options: [['', 'By the model'], 'runtime', 'mantle']},
  profile === 'amazon-bedrock' && {name: 'inference_profile', label: 'Inference profile', placeholder: 'By the region', suggest: ['us', 'eu', 'apac', 'global', 'none']},
  {section: 'Order, weight and discount', fields: [
    {...shareFields[0], hint: 'In a pool, lower orders fill first.'},
    {...shareFields[1], hint: 'Its share of new conversations within an order.'},
    {name: 'discount', label: 'Discount off list prices', placeholder: 'Such as 15%', format: share => (typeof share === 'number' ? `${+(100 * share).toFixed(7)}%` : share)},
  ]},
  {section: 'Deployments and their prices', fields: [{
    name: 'targets', label: 'Deployments', type: 'map', item: 'deployment',
    hint: 'Name each by the provider’s own id, or by a pattern. Prices are dollars per million tokens.',
    of: [{name: 'base_model', label: 'Base model'}, ...shareFields, ...rateFields('price')],
  }]},
  {section: 'Timeouts', fields: [
    timeout('connect', 'Timeout to connect'), timeout('header', 'Timeout for headers'),
    timeout('first_content', 'Timeout for first content'), timeout('idle', 'Timeout for silence in a reply'),
  ]},
  {section: 'Limits of accounts', fields: [{name: 'accounts', label: 'Accounts', type: 'map', item: 'account', hint: 'Name each as its keys do.', of: limitFields()}]},
  {section: 'Connection', fields: [
    {name: 'profile', label: 'Borrows the rules of', placeholder: 'A built-in provider'},
    {name: 'regions', label: 'Only from the regions', type: 'list', placeholder: 'Any region'},
    {name: 'proxy', label: 'Proxy URL', type: 'secret', hint: 'To remove one, type none.'},
    {name: 'ca_file', label: 'CA file', hint: 'A path that every node has.'},
    {name: 'headers', label: 'Headers', type: 'map', of: 'secret', item: 'header', none: {}},
  ]},
];

/** A rate that is left out would count as free. @param {Draft} provider */
function requireWholePrices({targets = {}}) {
  for (const [id, {price}] of Object.entries(targets)) {
    if (price && (price.input === undefined || price.output === undefined)) throw new Error(`the price of ${id} needs both an input and an output rate.`);
  }
}

/** @param {string} name */
export function editProvider(name) {
  editEntry({
    title: `Edit ${name}`, path: pathOf('providers', name),
    /** @returns {Promise<string>} */
    async load() {
      /** @type {Status} */
      const status = await get('status');
      return status.providers.find(p => p.name === name)?.profile ?? '';
    },
    fields: (_, profile, stored) => providerFields(profile, stored),
    check: async draft => (requireWholePrices(draft), []),
    async after(saved, replaced, say) {
      /** @type {Status} */
      const status = await get('status');
      const enabled = status.keys.filter(k => k.provider === name && k.state !== 'disabled');
      const failed = enabled.filter(k => k.failed_test);
      const moved = ['base_url', 'protocol', 'profile', 'cloud_region', 'cloud_project', 'cloud_endpoint', 'proxy', 'ca_file'].some(field => saved[field] !== replaced[field]);
      if (!moved || !enabled.length) return 'Saved.';
      return testSaved(failed.length ? failed : [enabled[0]], say);
    },
  });
}

/**
 * Shows what a sync of some providers would change, and then makes it.
 * @param {Status['providers']} providers
 */
export function syncModels(providers) {
  /** @param {Draft} draft @param {boolean} dry_run @returns {Promise<Synced[]>} */
  async function sync({file, offline}, dry_run) {
    const catalog = await file?.text();
    return Promise.all(providers.map(p => call('POST', pathOf('providers', p.name, 'sync'), {catalog, offline, dry_run})));
  }
  openForm({
    title: providers.length === 1 ? `Sync the models of ${providers[0].name}` : 'Sync the models of every provider',
    verb: 'Sync', reviewVerb: 'Show changes', doing: 'Syncing…',
    intro: 'A provider is asked which models it has. What you have declared stays as it is.',
    fields: draft => [
      {name: 'file', label: 'Sizes and prices, if you like', type: 'file', hint: 'A copy of https://models.dev/api.json'},
      {name: 'offline', label: 'Take the list of models from the file too, and ask no provider', type: 'check', wide: true, when: Boolean(draft.file)},
    ],
    review: async draft => (await sync(draft, true)).map((synced, i) => describeSync(providers[i].name, synced)),
    async submit(draft) {
      const all = await sync(draft, false);
      if (all.every(s => s.list_error && !s.models)) throw new Error(`nothing was learned: ${all[0].list_error}`);
      /** @param {'added' | 'changed' | 'removed'} part */
      const sum = part => all.reduce((n, synced) => n + synced[part].length, 0);
      return `Synced: ${count(sum('added'), 'model')} added, ${sum('changed')} changed and ${sum('removed')} no longer listed.`;
    },
  });
}

/** @param {string} provider @param {Synced} synced */
function describeSync(provider, {models, added, changed, removed, unpriced, list_error}) {
  const parts = Object.entries({'Added': added, 'Changed': changed, 'No longer listed': removed, 'Unpriced': unpriced}).filter(([, ids]) => ids.length);
  return [
    h('h3', {}, `${provider}: ${count(models, 'model')}`),
    list_error && notice('warn', `Its own list could not be read: ${list_error}`),
    parts.length ? facts(parts.map(([label, ids]) => [label, some(ids, 8)])) : h('p.muted', {}, 'Nothing changes.'),
  ];
}
