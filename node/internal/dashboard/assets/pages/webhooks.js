// The URLs that are told of spent budgets, refused keys and outages.

/** @import {Fields} from '../fields.js' */
/** @import {Context} from '../types.js' */
/** @typedef {{format?: string, secret?: string, events?: string[]}} Webhook */

import {call, create, may, pathOf} from '../api.js';
import {copyable, openDialog} from '../dialog.js';
import {h} from '../dom.js';
import {editEntry} from '../edit.js';
import {openForm} from '../form.js';
import {button, clipped, empty, muted, panel} from '../parts.js';
import {dataTable} from '../table.js';
import {removeEntry} from './remove.js';

/** @param {Context} c @param {Record<string, Webhook>} webhooks */
export const webhooksPanel = (c, webhooks) => panel('Webhooks', may('administer') && button('Add webhook', addWebhook, {class: 'small'}), dataTable(c, {
  name: 'webhooks', rows: Object.entries(webhooks), key: ([name]) => name, attrs: ([name]) => ({'data-webhook': name}),
  empty: empty('No webhooks', 'One is told when a budget runs low, a key is refused, or a provider or a node goes down.'),
  columns: [
    {title: 'Webhook', cell: ([name]) => clipped(name)},
    {title: 'Format', main: true, cell: ([, hook]) => [hook.format === 'slack' ? 'Slack' : 'JSON', hook.secret && ', signed']},
    {title: 'Events', wide: true, cell: ([, hook]) => hook.events?.join(', ') ?? muted('all events')},
  ],
  actions: ([name]) => (!may('administer') ? [] : [
    {label: 'Test', run: () => testWebhook(name)},
    {label: 'Edit', run: () => editEntry({title: `Edit webhook ${name}`, path: pathOf('webhooks', name), fields: webhookFields('None')})},
    {label: 'Remove', run: () => removeEntry('webhook', name, 'It is told of nothing more, and its URL is forgotten.')},
  ]),
}));

/** @param {string} unsigned What an empty secret means. @returns {Fields} */
const webhookFields = unsigned => [
  {name: 'url', label: 'URL', type: 'secret', required: true, wide: true, hint: 'It is kept as a secret, and never shown again.'},
  {name: 'format', label: 'Format', type: 'select', options: [['', 'JSON'], ['slack', 'Slack']]},
  {name: 'secret', label: 'Signing secret', type: 'secret', placeholder: unsigned},
  {
    name: 'events', label: 'Events', type: 'list', wide: true, placeholder: 'All',
    hint: 'Any of budget.threshold, budget.spent, key.parked, provider.down, node.down and quorum.lost, or patterns such as budget.*',
  },
];

const newSecret = () => `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))))}`;

const addWebhook = () => openForm({
  title: 'Add a webhook', verb: 'Add webhook', doing: 'Adding…',
  fields: ({format}) => [{name: 'name', label: 'Name', required: true, wide: true, placeholder: 'ops'}, ...webhookFields(format ? 'None' : 'Generated')],
  async submit({name, ...hook}) {
    const generated = hook.secret || hook.format === 'slack' ? undefined : newSecret();
    await create(pathOf('webhooks', name), {secret: generated, ...hook});
    if (!generated) return `Added webhook ${name}.`;
    return () => openDialog(`Added webhook ${name}`, d => h('div.setup', {},
      h('p.muted', {}, 'Its events are signed with this secret. Copy it now, as it cannot be shown again.'),
      copyable(generated, 'the secret'),
      h('footer', {}, button('Done', d.close, {class: 'primary'}))));
  },
});

/** @param {string} name */
const testWebhook = name => openForm({
  title: `Test webhook ${name}`, verb: 'Send again', doing: 'Waiting for it to take a test event…', start: true,
  async submit() {
    const {ok, message} = await call('POST', pathOf('webhooks', name, 'test'));
    if (!ok) throw new Error(`It did not take the test event: ${message}`);
    return `The webhook ${name} took the test event.`;
  },
});
