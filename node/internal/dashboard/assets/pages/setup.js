// How to point an agent at the gateway. The steps are the node's, as for `spillway setup`.

/** @import {Child} from '../dom.js' */
/** @import {Client, Context, Setup} from '../types.js' */

import {explain, gateway, get, isPerson, may, me, pathOf} from '../api.js';
import {copyable, openDialog} from '../dialog.js';
import {h} from '../dom.js';
import {shellWord as sh} from '../format.js';
import {button, href, notice} from '../parts.js';

/** @param {string} model */
const hello = model => JSON.stringify({model, messages: [{role: 'user', content: 'Say hello.'}]});

/** Returns the agents, and the two ways that save nothing. @param {Setup} setup @returns {Setup['agents']} */
const ways = ({agents, model, key_placeholder: key}) => [
  ...agents,
  {title: 'spillway run', steps: [{do: 'In a shell, with the agent’s name in place of claude', text: `export SPILLWAY_URL=${sh(gateway)}
export SPILLWAY_API_KEY=${key}
spillway run --model ${sh(model)} claude`}]},
  {title: 'curl', steps: [{do: 'In a shell', text: `curl ${sh(`${gateway}/v1/chat/completions`)} \\
  -H 'Authorization: Bearer ${key}' \\
  -d ${sh(hello(model))}`}]},
];

/** Sends a request as the client. @param {string} key @param {string} model */
async function tryKey(key, model) {
  try {
    const reply = await fetch(`${gateway}/v1/chat/completions`, {method: 'POST', headers: {Authorization: `Bearer ${key}`}, body: hello(model)});
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.error.message);
    return notice('good', `${reply.headers.get('X-Spillway-Model')} answered: ${String(body.choices[0].message.content).slice(0, 120)}`);
  } catch (error) {
    return notice('bad', explain(error));
  }
}

/** @param {string} label @param {string} value @param {string[]} options @param {(value: string) => unknown} choose */
const choice = (label, value, options, choose) =>
  h('select', {key: label, 'aria-label': label, value, onchange: e => choose(e.target.value)}, options.map(option => h('option', {value: option}, option)));

/** Says how to come by a key that the dialog does not have. @param {string} name */
function whereKeyIs(name) {
  if (name !== me.client) return 'Its key cannot be shown again. If it is lost, rotate it.';
  if (isPerson()) return 'These steps need a key, which you can create under My keys. After spillway login, spillway run needs none.';
  return 'Use the key that you signed in with. It cannot be shown here.';
}

/** @param {Context} c @param {string} name @param {Client} client It has its key only when that is new. */
export function showSetup(c, name, {key}) {
  c.refresh();
  /** @type {Setup | undefined} */
  let setup;
  let title = '', wanted = '';
  let waiting = false;
  /** @type {Child} */
  let result = h('p.progress', {}, 'Loading…');
  /** A failure must not keep the dialog from showing a new key. @param {string} model */
  async function load(model) {
    wanted = model;
    try {
      const loaded = await get(me.role === 'member' ? 'setup' : pathOf('clients', name, 'setup'), {url: gateway, model});
      if (wanted === model) [setup, result] = [loaded, undefined];
    } catch (error) {
      result = notice('bad', explain(error));
    }
  }
  const dialog = openDialog(`Set up ${name}`, d => {
    /** @param {string} key @param {string} model */
    async function send(key, model) {
      if (waiting) return;
      waiting = true;
      result = h('p.progress', {}, 'Waiting for the model…');
      d.redraw();
      result = await tryKey(key, model);
      waiting = false;
      d.redraw();
    }
    /** @param {Setup} setup */
    function steps(setup) {
      const all = ways(setup), way = all.find(w => w.title === title) ?? all[0];
      return [
        h('div.tools', {},
          choice('Agent', way.title, all.map(w => w.title), chosen => ((title = chosen), d.redraw())),
          setup.models.length > 0 && choice('Model', setup.model, setup.models, chosen => load(chosen).then(d.redraw))),
        way.steps.map((step, i) => [
          h('small', {}, `${step.do}:`),
          copyable(step.text.trimEnd().replaceAll(setup.key_placeholder, key ?? setup.key_placeholder), `step ${i + 1}`)]),
      ];
    }
    return h('div.setup', {},
      h('p.muted', {}, key ? 'Copy its key now. Only a hash is kept, so it cannot be shown again.' : whereKeyIs(name)),
      key && copyable(key, 'the key'),
      setup && steps(setup),
      // The links open another tab, since leaving would lose a new key.
      setup && !setup.models.length && notice('warn', 'It can use no model yet, so no request would be answered. ',
        may('readAll') && [h('a', {href: href(pathOf('clients', name)), target: '_blank'}, 'See its policy'), ', or ', h('a', {href: href('models'), target: '_blank'}, 'the models that are served'), '.']),
      h('footer', {},
        h('div.status', {'aria-live': 'polite'}, result),
        key && button('Send a test request', () => setup && send(key, setup.model), {disabled: !setup?.models.length, 'aria-busy': String(waiting)}),
        button('Done', d.close, {class: 'primary'})));
  }, {wide: true});
  load('').then(dialog.redraw);
}
