// What holds for the whole cluster: routing, webhooks and sign-in.

/** @import {Page} from '../types.js' */

import {get, loginURL, may} from '../api.js';
import {editEntry} from '../edit.js';
import {button, facts, heading, notice, panel} from '../parts.js';
import {routingFields} from './policy.js';
import {ssoPanel, workloadsPanel} from './sign-in.js';
import {webhooksPanel} from './webhooks.js';

const editRouting = () => editEntry({title: 'Routing', path: 'routing', fields: routingFields(''), intro: 'A team or a client can override any of these.'});

/** @type {Page} */
export const settings = {
  title: 'Settings',
  every: 5000,
  shown: () => may('readAll'),
  async load() {
    const [routing, {webhooks}, {workloads}, sso] = await Promise.all([
      get('routing'), get('webhooks'), get('workloads'), loginURL().then(url => (url ? get('sso') : undefined)),
    ]);
    return c => [
      heading('Settings', 'For the whole cluster. A change reaches every node with no restart.'),
      c.status.notices.filter(text => text.startsWith('The webhook ')).map(text => notice('warn', text)),
      panel('Routing', may('administer') && button('Edit routing', editRouting, {class: 'small'}), facts([
        ['Longest wait', routing.max_wait],
        ['Fall back after', routing.fallback_after],
        ['Fall back to', routing.fallback === 'listed' ? 'Only listed models' : 'Listed models, then those of the same tier'],
        ['Cache lifetimes', routing.cache === 'client' ? 'As the client sends them' : 'Chosen by the gateway'],
        ['Safety model', routing.safety_model],
      ])),
      webhooksPanel(c, webhooks),
      ssoPanel(sso),
      workloadsPanel(c, workloads),
    ];
  },
};
