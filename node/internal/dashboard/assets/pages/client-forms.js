// What can be done to a client, and by whom.

/** @import {Draft} from '../draft.js' */
/** @import {Fields} from '../fields.js' */
/** @import {Action} from '../table.js' */
/** @import {Client, Context} from '../types.js' */

import {call, create, get, may, me, pathOf, read} from '../api.js';
import {h} from '../dom.js';
import {editEntry} from '../edit.js';
import {openForm} from '../form.js';
import {utc} from '../format.js';
import {notice} from '../parts.js';
import {budgetFields} from './budget.js';
import {checkPolicy, policyFields} from './policy.js';
import {showSetup} from './setup.js';

/** @param {string | undefined} time */
const hasPassed = time => time !== undefined && new Date(time) <= new Date();

/** @param {Client} client */
export const isExpired = client => hasPassed(client.expires);

/** Returns when the key before the last rotation stops working, if it still works. @param {Client} client */
export const overlapEnd = ({previous_key}) => (hasPassed(previous_key?.expires) ? undefined : previous_key?.expires);

/** @returns {Promise<string[]>} */
export const teamNames = () => get('teams').then(({teams}) => Object.keys(teams));

/** @type {[string, string][]} */
export const roleOptions = [['', 'None'], ['member', 'Member'], ['lead', 'Lead'], ['viewer', 'Viewer'], ['admin', 'Admin']];

const ownKey = /** @type {const} */ ({name: 'key', label: 'A key of your own', type: 'secret', wide: true, placeholder: 'Generated'});

/** @param {Draft} draft @param {string[]} teams @param {Fields} [more] @returns {Fields} */
function clientFields(draft, teams, more = []) {
  const forLeads = /** @type {Fields} */ ([
    ...budgetFields(draft),
    {
      name: 'expires', label: 'Expires', type: 'time', wide: true, placeholder: 'Never', hint: 'Such as 30d, 2027-03-31 or now.',
      warn: isExpired(draft) && 'That has passed, so its keys do not work.',
    },
  ]);
  if (!may('administer')) return forLeads;
  // A person's team and role come from their groups.
  return [
    !draft.person && {name: 'team', label: 'Team', type: 'select', options: [['', 'None'], ...teams]},
    !draft.person && {
      name: 'role', label: 'Role', type: 'select', options: roleOptions, hint: 'With one, its key opens this dashboard.',
      warn: draft.role === 'admin' && 'Its key can change everything.',
    },
    ...forLeads,
    ...policyFields(draft.team ? 'As its team' : 'As the cluster'),
    {section: 'More', fields: [
      {name: 'delivery', label: 'Delivery of streams', type: 'select', wide: true, options: [['', 'Auto'], ['live', 'Live'], ['whole', 'Whole']]},
      {name: 'tags', label: 'Tags on its requests', type: 'map', item: 'tag'},
      ...more,
    ]},
  ];
}

/** @param {Context} c */
export const createClient = c => openForm({
  title: 'Create a client', verb: 'Create client', doing: 'Creating…', load: teamNames,
  intro: !may('administer') && `It will be a member of ${me.team}.`,
  fields: (draft, teams) => [{name: 'name', label: 'Name', required: true, wide: true, placeholder: 'laptop'}, ...clientFields(draft, teams, [ownKey])],
  review: draft => checkPolicy(draft).then(warnings => warnings.length > 0 && warnings.map(text => notice('warn', text))),
  async submit({name, ...client}) {
    const issued = await create(pathOf('clients', name), client);
    return () => showSetup(c, name, issued);
  },
});

/** @param {string} name */
const editClient = name => editEntry({
  title: `Edit client ${name}`, path: pathOf('clients', name), load: teamNames, check: checkPolicy,
  fields: (draft, teams) => clientFields(draft, teams),
});

/** Says what a rotation would do, beyond making a key. @param {Client} client */
function rotationEffect(client) {
  const end = overlapEnd(client);
  if (client.person) return h('p', {}, `Every token and key of theirs stops working, and they may sign in again${client.revoked ? ', though they were revoked' : ''}.`);
  if (client.revoked) return notice('warn', 'It is revoked. A new key makes it active again. Its old keys stay revoked.');
  return end && notice('warn', `It was rotated before, and the key that it had then works until ${utc(end)}. Rotating again ends that key now.`);
}

/** @param {Context} c @param {string} name @param {Client} listed */
function rotate(c, name, listed) {
  const path = pathOf('clients', name);
  const verb = listed.revoked ? 'Restore client' : listed.person ? 'Sign out everywhere' : 'Rotate key';
  openForm({
    title: listed.revoked ? `Let ${name} back in?` : listed.person ? `Sign ${name} out?` : `Give ${name} a new key`, verb, doing: 'Rotating…',
    load: () => read(path),
    intro: (_, {entry}) => rotationEffect(entry),
    fields: (_, {entry}) => [
      !entry.revoked && !entry.person && {
        name: 'overlap', label: 'The present key works', type: 'select', wide: true,
        options: [['24h', 'For 24 hours more'], ['1h', 'For an hour more'], ['7d', 'For a week more'], ['0s', 'No longer']],
      },
      may('administer') && !entry.person && ownKey,
    ],
    async submit(rotation, _, {etag}) {
      // The effect that was shown holds only of the client as it was read.
      const issued = await call('POST', `${path}/rotate`, rotation, {'If-Match': etag}).catch(error => {
        throw error.status === 412 ? new Error(`${name} has changed since this opened, so this did nothing. Close it, and look again.`) : error;
      });
      return issued.person ? `${name} may sign in again.` : () => showSetup(c, name, issued);
    },
  });
}

/** @param {string} name */
const revoke = name => openForm({
  title: `Revoke ${name}?`, verb: 'Revoke client', danger: true, doing: 'Revoking…',
  intro: 'Its keys stop working on every node, for good, and only an admin can let it back in. Its usage stays in the ledger.',
  submit: () => call('POST', pathOf('clients', name, 'revoke')).then(() => `Revoked ${name}.`),
});

/** @param {Context} c @param {string} name @param {Client} client @returns {Action[]} */
export function clientActions(c, name, client) {
  const isMember = (client.role ?? 'member') === 'member';
  const manages = may('administer') || may('manageMembers') && isMember;
  const mayRotate = !isExpired(client) && (client.revoked ? may('administer') : manages);
  return [
    !client.revoked && {label: 'Set up', run: () => showSetup(c, name, {})},
    manages && {label: 'Edit', run: () => editClient(name)},
    mayRotate && {label: client.revoked ? 'Restore' : 'Rotate', key: 'rotate', run: () => rotate(c, name, client)},
    manages && !client.revoked && {label: 'Revoke', run: () => revoke(name)},
  ];
}
