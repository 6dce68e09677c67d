// Every form. It is filled in, reviewed if it changes something, and sent once.

/** @import {Child} from './dom.js' */
/** @import {Draft} from './draft.js' */
/** @import {Fields} from './fields.js' */

/**
 * What follows a form that succeeds: a message, or something to do once its dialog has closed.
 * @typedef {string | (() => unknown) | void} Outcome
 */

/**
 * @template [Loaded=any]
 * @typedef {object} Form
 * @property {string} title
 * @property {string} verb Names the button that sends it.
 * @property {boolean} [danger]
 * @property {string} [doing] Shown while it is being sent.
 * @property {boolean} [start] It goes on at once, as it has nothing to ask.
 * @property {() => Promise<Loaded>} [load]
 * @property {Draft | ((loaded: Loaded) => Draft)} [initial]
 * @property {Child | ((draft: Draft, loaded: Loaded) => Child)} [intro]
 * @property {Fields | ((draft: Draft, loaded: Loaded) => Fields)} [fields]
 * @property {(draft: Draft, loaded: Loaded) => Promise<Child>} [review] Returns what must be seen before it is sent, if anything.
 * @property {string} [reviewVerb] Names the button that leads to the review.
 * @property {(draft: Draft, say: (progress: string) => void, loaded: Loaded) => Promise<Outcome>} submit
 */

import {ApiError, announceChange, explain, loginURL, signIn} from './api.js';
import {openDialog, toast} from './dialog.js';
import {fieldAt} from './difference.js';
import {h} from './dom.js';
import {valueAt} from './draft.js';
import {chooseDefaults, controls, everyField, withoutHidden} from './fields.js';
import {button, notice} from './parts.js';

/** Thrown by a submit that met a colleague's change, to have a draft that builds on theirs reviewed. */
export class Conflict extends Error {
  /** @param {Draft} draft @param {Child} review */
  constructor(draft, review) {
    super('someone else changed it meanwhile, so nothing was saved');
    this.draft = draft;
    this.review = review;
  }
}

/** Opens a form, which stays open, as typed, until it succeeds. @template Loaded @param {Form<Loaded>} form */
export function openForm(form) {
  /** @type {Loaded} */
  let loaded;
  /** @type {Draft | undefined} Undefined until the form has loaded. */
  let draft;
  /** @type {Child} Shown in place of the fields. */
  let review;
  /** @type {unknown} What stopped the last step. */
  let failure;
  /** @type {{text: string, since: number, sending: boolean} | undefined} */
  let work;
  /** @type {Map<string, string>} */
  const problems = new Map();
  let conflicted = false;

  const fields = () => (!draft ? [] : typeof form.fields === 'function' ? form.fields(draft, loaded) : form.fields ?? []);

  /** Runs one step, and shows how it goes. @param {string} text @param {boolean} sending @param {() => Promise<unknown>} step */
  async function run(text, sending, step) {
    work = {text, sending, since: Date.now()};
    failure = undefined;
    const clock = setInterval(dialog.redraw, 1000);
    dialog.redraw();
    const succeeded = await step().then(() => true, error => (fail(error), false));
    clearInterval(clock);
    work = undefined;
    dialog.redraw();
    if (problems.size) dialog.focus('[aria-invalid]');
    return succeeded && dialog.isOpen();
  }

  /** @param {unknown} error */
  function fail(error) {
    if (!dialog.isOpen()) {
      if (work?.sending) toast('bad', `${form.title.replace(/\?$/, '')}: ${explain(error)}`);
    } else if (error instanceof Conflict) {
      ({draft, review} = error);
      conflicted = true;
    } else {
      failure = place(error, fields(), problems);
      if (problems.size) review = undefined;
    }
  }

  async function load() {
    const ready = await run('Loading…', false, async () => {
      loaded = /** @type {Loaded} */ (await form.load?.());
      const first = structuredClone(typeof form.initial === 'function' ? form.initial(loaded) : form.initial ?? {});
      draft = first;
      chooseDefaults(first, fields());
    });
    if (!ready) return;
    dialog.focus('input, select, textarea, footer button');
    if (form.start) await advance();
  }

  async function advance() {
    if (work) return;
    if (!draft) return load();
    const sent = withoutHidden(draft, fields());
    problems.clear();
    for (const {name, label, required, when} of everyField(fields())) {
      if (required && when !== false && valueAt(sent, name.split('.')) === undefined) problems.set(name, `${label} is needed.`);
    }
    if (problems.size) return dialog.redraw(), dialog.focus('[aria-invalid]');
    if (form.review && !review) {
      if (!await run('Checking…', false, async () => (review = await form.review?.(sent, loaded)))) return;
      if (review) return dialog.focus('.review');
    }
    await run(form.doing ?? 'Working…', true, () => send(sent));
  }

  /** @param {Draft} sent */
  async function send(sent) {
    /** @param {string} text */
    function say(text) {
      if (work) work.text = text;
      dialog.redraw();
    }
    const outcome = await form.submit(sent, say, loaded).finally(announceChange);
    const watched = dialog.isOpen();
    work = undefined;
    dialog.close();
    if (typeof outcome === 'function') outcome();
    else if (outcome) toast('good', outcome);
    else if (!watched) toast('good', `${form.title.replace(/\?$/, '')}: done.`);
  }

  function body() {
    if (!draft) return undefined;
    if (review) return h('div.review', {tabindex: -1}, review);
    const holder = draft;
    const intro = typeof form.intro === 'function' ? form.intro(draft, loaded) : form.intro;
    const changed = () => (chooseDefaults(holder, fields()), dialog.redraw());
    return [intro && h('div.intro', {}, intro), everyField(fields()).length > 0 && controls(fields(), {holder, prefix: '', changed, problems})];
  }

  function edit() {
    review = undefined;
    failure = undefined;
    conflicted = false;
    dialog.redraw();
    dialog.focus('input, select, textarea');
  }

  function verb() {
    if (!draft && failure) return 'Try again';
    if (conflicted) return 'Apply mine on top';
    return review ? form.verb : form.reviewVerb ?? form.verb;
  }

  function onClose() {
    if (work?.sending) toast('warn', `${form.title.replace(/\?$/, '')}: this had been sent already, and goes on. You will be told how it ends.`);
  }

  const dialog = openDialog(form.title, d => h('form', {
    autocomplete: 'off', novalidate: true, 'aria-busy': String(Boolean(work)),
    onsubmit: e => (e.preventDefault(), advance()),
  },
  body(),
  h('footer', {},
    h('div.status', {'aria-live': 'polite'}, work && progress(work), Boolean(failure) && notice('bad', explain(failure))),
    failure instanceof ApiError && failure.status === 401 && button('Sign in again', () => signInAgain(() => ((failure = undefined), d.redraw()))),
    button(work?.sending ? 'Close' : conflicted ? 'Discard mine' : 'Cancel', d.close, {key: 'cancel'}),
    Boolean(review) && !work && everyField(fields()).length > 0 && button('Edit', edit),
    h('button', {key: 'submit', class: form.danger ? 'danger' : 'primary', 'aria-busy': String(Boolean(work))}, verb()))), {onClose});
  load();
}

/** @param {{text: string, since: number, sending: boolean}} work */
function progress({text, since, sending}) {
  const seconds = Math.floor((Date.now() - since) / 1000);
  return h('p.progress', {}, text, seconds > 0 && h('span', {'aria-hidden': 'true'}, ` ${seconds} s`),
    sending && seconds > 0 && h('small', {}, 'It has been sent, so closing does not stop it.'));
}

/**
 * Puts each part of a refusal under the field that it is about, and returns the rest.
 * @param {unknown} error @param {Fields} fields @param {Map<string, string>} problems
 */
function place(error, fields, problems) {
  if (!(error instanceof ApiError) || error.status !== 400) return error;
  const rest = error.parts.filter(({path, text}) => {
    const field = fieldAt(fields, path);
    if (!field || field.when === false) return true;
    problems.set(field.name, explain(text));
    return false;
  });
  return rest.map(part => part.whole).join('\n');
}

/** Renews a sign-in over the form that met its end. @param {() => void} then */
const signInAgain = then => openForm({
  title: 'Sign in again', verb: 'Sign in', load: loginURL,
  intro: (_, url) => url && [h('a', {href: url, target: '_blank'}, 'Sign in with SSO in a new tab'), ', then come back and cancel this. Or use a token.'],
  fields: [{name: 'token', label: 'Admin token or key', type: 'secret', required: true, wide: true}],
  submit: ({token}) => signIn(token).then(() => then),
});
