// Adding, changing and removing a provider's keys.

/** @import {Providers} from '../catalog-types.js' */
/** @import {Draft} from '../draft.js' */
/** @import {Field, Fields} from '../fields.js' */
/** @import {Key} from '../types.js' */
/** @import {KeyName} from './key-test.js' */

import {call, create, get, pathOf} from '../api.js';
import {editEntry} from '../edit.js';
import {limitFields} from '../fields.js';
import {openForm} from '../form.js';
import {idOf, isUsable, keyPath, testSaved} from './key-test.js';
import {addressFields} from './provider-forms.js';

/** Stands in the list of providers for one that is neither built in nor added yet. */
const another = '(another)';

/** @type {Field} */
const secretField = {name: 'secret', label: 'Secret', type: 'secret', wide: true, hint: 'Stored encrypted, and never shown again. Saving it sends one tiny test request.'};

const teamNames = async () => Object.keys((await get('teams')).teams);

/** @param {Draft} key @param {string[]} teams @returns {Fields} */
const useFields = (key, teams) => [
  {section: 'Who uses it', fields: [
    {name: 'team', label: 'Only the team', type: 'select', options: [['', 'Any team'], ...teams], when: !key.client || Boolean(key.team)},
    {name: 'client', label: 'Only the client', placeholder: 'Any client', when: !key.team},
    {name: 'regions', label: 'Only from the regions', type: 'list', placeholder: 'Any region'},
  ]},
  {section: 'Account and limits', fields: [
    {name: 'account', label: 'Account', placeholder: 'Learned from replies', wide: true, hint: 'Keys of one account share its quota. The limits of a named account are set on its provider.'},
    ...limitFields().map(field => ({...field, when: !key.account})),
  ]},
];

/** @param {string} [provider] The one that is chosen at first. @param {string} [title] */
export const addKey = (provider, title = 'Add a provider’s key') => openForm({
  title, verb: 'Add key', doing: 'Adding the key…',
  initial: {provider},
  /** @returns {Promise<[Providers, string[]]>} */
  load: () => Promise.all([get('providers'), teamNames()]),
  fields(draft, [{providers, builtin}, teams]) {
    const isOwn = draft.provider === another;
    const existing = providers[draft.provider];
    return [
      {
        name: 'provider', label: 'Provider', type: 'select', options: [...new Set([...Object.keys(providers), ...builtin]), [another, 'Another server…']],
        hint: existing?.base_url && `At ${existing.base_url}`,
      },
      {name: 'name', label: 'Key name', required: true, placeholder: 'main'},
      {name: 'server', label: 'Provider name', required: true, placeholder: 'lab', when: isOwn, warn: Object.hasOwn(providers, draft.server) && 'There is a provider of that name. Choose it above.'},
      ...addressFields(isOwn ? '' : draft.provider).map(field => (existing ? {...field, when: false} : field)),
      secretField,
      ...useFields(draft, teams),
    ];
  },
  async submit({provider, server, protocol, base_url, cloud_region, cloud_project, ...key}, say, [{providers}]) {
    const added = {provider: server ?? provider, name: key.name};
    if (Object.hasOwn(providers, provider)) await create(keyPath(added), key);
    else await create(pathOf('providers', added.provider), {protocol, base_url, cloud_region, cloud_project, keys: [key]});
    return testSaved([added], say);
  },
});

/** A provider comes with its first key, which needs no secret if the server takes none. */
export const addProvider = () => addKey(another, 'Add a provider');

/** @param {KeyName} k */
export const editKey = k => editEntry({
  title: `Edit ${idOf(k)}`, path: keyPath(k), load: teamNames,
  fields: (draft, teams) => [{...secretField, label: 'New secret', placeholder: 'Unchanged'}, ...useFields(draft, teams)],
  after: async (saved, _, say) => (saved.secret ? testSaved([k], say) : 'Saved.'),
});

/** @param {KeyName} k */
export const replaceSecret = k => editEntry({
  title: `Replace the secret of ${idOf(k)}`, path: keyPath(k),
  fields: [{...secretField, required: true}],
  after: (_, __, say) => testSaved([k], say),
});

/** Warns when a key is its provider's last that works. @param {Key} k @param {Key[]} all */
function lastWarning(k, all) {
  const isLast = isUsable(k) && !all.some(other => other.provider === k.provider && other.name !== k.name && isUsable(other));
  return isLast ? [`${k.provider} has no other usable key, so it will serve nobody.`] : [];
}

/** @param {Key} k @param {Key[]} all */
export const disableKey = (k, all) => editEntry({
  title: `Disable ${idOf(k)}?`, path: keyPath(k),
  preset: draft => (draft.disabled = true),
  check: async () => lastWarning(k, all),
  after: async () => `${idOf(k)} is disabled.`,
});

/** @param {KeyName} k */
export const enableKey = k => editEntry({
  title: `Enable ${idOf(k)}?`, path: keyPath(k),
  preset: draft => (draft.disabled = false),
  after: async () => `${idOf(k)} is enabled.`,
});

/** @param {Key} k @param {Key[]} all */
export const removeKey = (k, all) => openForm({
  title: `Remove ${idOf(k)}?`, verb: 'Remove key', danger: true,
  intro: ['Its secret is forgotten on every node. To keep the secret, disable the key instead.', ...lastWarning(k, all)].join(' '),
  submit: () => call('DELETE', keyPath(k)).then(() => `${idOf(k)} is removed.`),
});

/** @param {KeyName} k */
export const clearKey = k => openForm({
  title: `Clear ${idOf(k)}`, verb: 'Clear', start: true,
  submit: () => call('POST', `${keyPath(k)}/clear`).then(() => `${idOf(k)} is no longer held back.`),
});
