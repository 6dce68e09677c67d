// A person's lasting keys, for the editors that cannot renew a token.

/** @import {Context, Page} from '../types.js' */
/** @typedef {{name: string, expires: string}} OwnKey */

import {call, isPerson, me, pathOf} from '../api.js';
import {openForm} from '../form.js';
import {utc} from '../format.js';
import {button, clipped, empty, heading, panel, state} from '../parts.js';
import {dataTable} from '../table.js';
import {isExpired} from './client-forms.js';
import {showSetup} from './setup.js';

const path = '/v1/me/keys';

/** @type {Page} */
export const ownKeys = {
  title: 'My keys',
  every: 10_000,
  shown: isPerson,
  async load() {
    /** @type {{keys: OwnKey[]}} */
    const {keys} = await call('GET', path);
    return c => [
      heading('My keys', 'For an editor that cannot renew a sign-in. What a key spends is yours.', button('Create key', () => createKey(c), {class: 'primary'})),
      panel('', '', dataTable(c, {
        rows: keys, key: k => k.name, attrs: k => ({'data-own-key': k.name}),
        empty: empty('No keys', 'An agent that you start with spillway run needs none.'),
        columns: [
          {title: 'Key', cell: k => clipped(k.name)},
          {title: 'State', main: true, cell: k => (isExpired(k) ? state('idle', 'Expired') : state('good', 'Active'))},
          {title: 'Until', cell: k => utc(k.expires)},
        ],
        actions: k => [{label: 'Revoke', run: () => revokeKey(k.name)}],
      })),
    ];
  },
};

/** @param {Context} c */
const createKey = c => openForm({
  title: 'Create a key', verb: 'Create key', doing: 'Creating…',
  fields: [
    {name: 'name', label: 'Name', required: true, placeholder: 'editor'},
    {name: 'lifetime', label: 'It works for', placeholder: '90d', hint: 'Such as 12h or 30d, and at most 90d.'},
  ],
  submit: ask => call('POST', path, ask).then(issued => () => showSetup(c, me.client, issued)),
});

/** @param {string} name */
const revokeKey = name => openForm({
  title: `Revoke your key ${name}?`, verb: 'Revoke key', danger: true, doing: 'Revoking…',
  intro: 'It stops working on every node, for good. Your sign-in and your other keys go on.',
  submit: () => call('DELETE', `${path}/${pathOf(name)}`).then(() => `Revoked your key ${name}.`),
});
