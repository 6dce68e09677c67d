// How people and CI jobs sign in.

/** @import {Fields} from '../fields.js' */
/** @import {Context} from '../types.js' */
/** @typedef {{issuer: string, client_id: string, url: string, groups: Record<string, {team?: string, role?: string}>}} SSO */
/** @typedef {{issuer: string, audience: string, client: string, claims: Record<string, string>}} Workload */

import {call, create, may, pathOf} from '../api.js';
import {h} from '../dom.js';
import {editEntry} from '../edit.js';
import {openForm} from '../form.js';
import {button, clipped, empty, facts, href, muted, panel} from '../parts.js';
import {dataTable} from '../table.js';
import {roleOptions, teamNames} from './client-forms.js';
import {removeEntry} from './remove.js';

/** @param {string} url */
const callbackAt = url => `${url.replace(/\/+$/, '')}/oauth/callback`;

/** @param {SSO | undefined} sso */
export const ssoPanel = sso => panel('Sign-in for people',
  may('administer') && h('div.tools', {}, sso && button('Turn off', turnOff, {class: 'small'}), button(sso ? 'Edit sign-in' : 'Set up sign-in', editSSO, {class: 'small', key: 'edit'})),
  !sso ? empty('Not set up', 'With an OpenID Connect issuer, people sign in with their company account and need no key.') : facts([
    ['Issuer', sso.issuer], ['Client id', sso.client_id], ['Redirect', callbackAt(sso.url)],
    ['Groups', Object.entries(sso.groups).map(([name, {team, role = 'member'}]) => h('div', {}, name, ' ', muted(team ? `${role} of ${team}` : role)))],
  ]));

const editSSO = () => editEntry({
  title: 'Sign-in for people', path: 'sso', orNew: {}, load: teamNames,
  fields: (draft, teams) => [
    {name: 'issuer', label: 'Issuer', required: true, wide: true, placeholder: 'https://id.corp.example'},
    {name: 'client_id', label: 'Client id', required: true},
    {name: 'client_secret', label: 'Client secret', type: 'secret', placeholder: 'None'},
    {name: 'url', label: 'Where browsers reach Spillway', required: true, wide: true, hint: draft.url && `The issuer must allow the redirect ${callbackAt(draft.url)}`},
    {name: 'groups', label: 'Groups', type: 'map', item: 'group', required: true, hint: 'Their members may sign in. The name * is anyone. A change reaches people at their next renewal.', of: [
      {name: 'team', label: 'Team', type: 'select', options: [['', 'None'], ...teams]},
      {name: 'role', label: 'Role', type: 'select', options: [['', 'Member'], ...roleOptions.slice(2)]},
    ]},
    {section: 'More', fields: [
      {name: 'groups_claim', label: 'Claim that lists groups', placeholder: 'groups'},
      {name: 'token_lifetime', label: 'Lifetime of a token', placeholder: '1h'},
      {name: 'scopes', label: 'Scopes', type: 'list', wide: true, placeholder: 'The usual ones'},
    ]},
  ],
});

const turnOff = () => openForm({
  title: 'Turn sign-in off?', verb: 'Turn off sign-in', danger: true,
  intro: 'Every person’s tokens and keys stop working. If you signed in that way, you will need the admin token.',
  submit: () => call('DELETE', 'sso').then(() => 'Turned sign-in off.'),
});

/** @type {Fields} */
const workloadFields = [
  {name: 'issuer', label: 'Issuer of the jobs’ tokens', required: true, wide: true, placeholder: 'https://token.actions.githubusercontent.com'},
  {name: 'audience', label: 'Audience', required: true, placeholder: 'spillway'},
  {name: 'client', label: 'Client that they act as', required: true},
  {name: 'claims', label: 'Claims', type: 'map', item: 'claim', required: true, hint: 'A job’s token must have each, with exactly this value.'},
  {name: 'tags', label: 'Tags', type: 'map', item: 'tag', hint: 'The value is the name of the claim that gives it.'},
];

const addWorkload = () => openForm({
  title: 'Add a workload', verb: 'Add workload', doing: 'Adding…',
  fields: [{name: 'name', label: 'Name', required: true, wide: true, placeholder: 'builds'}, ...workloadFields],
  submit: ({name, ...workload}) => create(pathOf('workloads', name), workload).then(() => `Added workload ${name}.`),
});

/** @param {Context} c @param {Record<string, Workload>} workloads */
export const workloadsPanel = (c, workloads) => panel('Sign-in for CI jobs', may('administer') && button('Add workload', addWorkload, {class: 'small'}), dataTable(c, {
  name: 'workloads', rows: Object.entries(workloads), key: ([name]) => name, attrs: ([name]) => ({'data-workload': name}),
  empty: empty('No workloads', 'A workload lets CI jobs act as a client, with no stored secret.'),
  columns: [
    {title: 'Workload', cell: ([name]) => clipped(name)},
    {title: 'Client', main: true, cell: ([, w]) => h('a', {href: href(pathOf('clients', w.client))}, clipped(w.client))},
    {title: 'Issuer', wide: true, cell: ([, w]) => w.issuer},
    {title: 'Claims', wide: true, cell: ([, w]) => Object.entries(w.claims).map(pair => pair.join('=')).join(', ')},
  ],
  actions: ([name]) => (!may('administer') ? [] : [
    {label: 'Edit', run: () => editEntry({title: `Edit workload ${name}`, path: pathOf('workloads', name), fields: workloadFields})},
    {label: 'Remove', run: () => removeEntry('workload', name, 'Its jobs’ tokens stop working.')},
  ]),
}));
