// The frame around the pages: signing in, navigation, and keeping the data fresh.

/** @import {Child} from './dom.js' */
/** @import {Context, Page, Status} from './types.js' */

import {ApiError, endSession, explain, forgetRole, get, learnRole, loginURL, me, signIn} from './api.js';
import {resetCursor} from './chart.js';
import {attempt} from './dialog.js';
import {h, patchKeepingFocus} from './dom.js';
import {pages} from './pages.js';
import {button, empty, heading, href, notice, panel, state} from './parts.js';

const root = /** @type {HTMLElement} */ (document.getElementById('app'));

/** @type {Status | undefined} */
let status;
/** @type {((c: Context) => Child) | undefined} */
let view;
/** Why the last load, or signing in, failed. */
let problem = '';
/** The session cannot be read, but a cookie beside it spares a visitor who has none a refused request. */
const hasSession = () => /\bspillway_\w+_seen=/.test(document.cookie);
let signedIn = hasSession();
/** Where a person goes to sign in with their company account, if they can. */
let issuerURL = '';
/** What the sidebar says while the page is not being refreshed. */
let held = '';
/** Whether the view lacks the parts that are slow to load. */
let partial = false;
let timer = 0;
/** Counts loads, so that a slow one does not overwrite a later one. */
let turn = 0;

function route() {
  const [, name, id = '', query] = location.hash.match(/^#\/?([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
  const params = new URLSearchParams(query);
  const page = pages().get(name);
  if (page) return {name, page, id: decode(id), params};
  const [[home, homePage]] = pages();
  return {name: home, page: homePage, id: '', params};
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // It was typed with a bare %.
  }
}

/** Any change but a turn of the page takes the tables back to their first. @param {Record<string, string>} changes */
function setParams(changes) {
  const {params} = route();
  /** @param {string} param */
  const isPage = param => /(^|\.)page$/.test(param);
  if (!Object.keys(changes).some(isPage)) for (const param of [...params.keys()].filter(isPage)) params.delete(param);
  for (const [param, value] of Object.entries(changes)) value ? params.set(param, value) : params.delete(param);
  const [path] = location.hash.split('?');
  history.replaceState(history.state, '', (path || '#/') + (params.size ? `?${params}` : ''));
}

/** @param {Record<string, string>} changes */
function setView(changes) {
  setParams(changes);
  draw();
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  if (!signedIn) return learnIssuerURL();
  try {
    await learnRole();
    const {page, id, params} = route();
    const early = !view && !id && Boolean(page.opensEarly);
    const loaded = await Promise.all([get('status'), page.load(id, params, early)]);
    if (mine !== turn) return;
    [status, view] = loaded;
    partial = early;
    problem = '';
  } catch (error) {
    if (mine !== turn) return;
    if (error instanceof ApiError && error.status === 401) return setSignedIn(false, status && error.message);
    problem = explain(error);
  }
  const {page} = route();
  timer = setTimeout(function due() {
    if (document.hidden || page.busy?.()) timer = setTimeout(due, 500);
    else refresh();
  }, problem ? 2000 : partial ? 0 : page.every);
  draw();
}

/** Open dialogs stay, since one may hold a key that cannot be shown again. @param {boolean} now */
function setSignedIn(now, why = '') {
  signedIn = now;
  problem = why;
  status = undefined;
  view = undefined;
  forgetRole();
  draw();
  refresh();
}

/** @param {string} token */
const enter = token => signIn(token).then(() => setSignedIn(true), error => setSignedIn(false, explain(error)));

const signOut = () => attempt(async () => {
  clearTimeout(timer);
  turn++;
  await endSession().catch(error => (refresh(), Promise.reject(error)));
  setSignedIn(false);
  return 'Signed out.';
});

/** @param {string} [theme] Empty follows the system, and none is the one chosen last. */
function setTheme(theme) {
  try {
    theme ??= localStorage.getItem('spillway-theme') ?? '';
    localStorage.setItem('spillway-theme', theme);
  } catch {
    // With storage turned off, a choice lasts until the page is closed.
  }
  document.documentElement.dataset.theme = theme ?? '';
}

const brand = h('div.brand', {}, h('img', {src: 'icon.svg', alt: '', width: 22, height: 22}), 'Spillway');

const signInForm = () => h('main.gate', {}, h('form.panel', {
  onsubmit: e => {
    e.preventDefault();
    enter(e.target.elements.token.value.trim());
  },
},
brand,
h('h1', {}, 'Sign in'),
issuerURL && button('Sign in with SSO', goToIssuer, {key: 'sso', class: 'primary'}),
h('label.field', {}, 'Admin token or key',
  h('input', {name: 'token', type: 'password', required: true, autofocus: true, autocomplete: 'current-password'}),
  h('small', {}, 'Unless admin_token is set, the token is in the file admin-token in the node’s data directory.')),
problem && notice('bad', problem),
h('button', {key: 'submit', class: !issuerURL && 'primary'}, issuerURL ? 'Use the token' : 'Sign in')));

/** The person comes back to the page that they asked for. */
function goToIssuer() {
  location.assign(location.hash.startsWith('#/') ? `${issuerURL}?${new URLSearchParams({next: location.hash})}` : issuerURL);
}

async function learnIssuerURL() {
  issuerURL = await loginURL();
  if (!signedIn) draw();
}

/** @param {Page} page */
function holdOn(page) {
  const busy = page.busy?.();
  return busy === true ? 'Held' : busy || '';
}

function freshness() {
  if (problem) return state('bad', 'Not updating');
  if (held) return state('warn', held);
  return status && state('good', status.node ? `Live from node ${status.node}` : 'Live');
}

/** @param {string} current */
function sidebar(current) {
  const listed = status || problem ? [...pages()].filter(([, page]) => !page.under) : [];
  return h('aside.sidebar', {},
    brand,
    h('nav', {'aria-label': 'Pages'}, listed.map(([name, page]) => {
      const alerts = status && page.alerts?.(status);
      return h('a', {key: name, href: href(name), 'aria-current': name === current && 'page'}, page.title, Boolean(alerts) && h('span.tag.bad', {}, alerts));
    })),
    h('footer', {},
      freshness(),
      status && me.client && h('span.who', {}, `${me.client}, ${me.role === 'lead' ? `lead of ${me.team}` : me.role}`),
      h('div.tools', {},
        h('select.small', {'aria-label': 'Theme', value: document.documentElement.dataset.theme, onchange: e => setTheme(e.target.value)},
          h('option', {value: ''}, 'System'), h('option', {value: 'light'}, 'Light'), h('option', {value: 'dark'}, 'Dark')),
        button('Sign out', signOut, {class: 'small'}))));
}

/** @param {ReturnType<typeof route>} at */
function content({page, id, params}) {
  if (status && view) {
    return [
      problem && notice('bad', `${problem} What is shown may be out of date.`),
      view({status, id, params, refresh, redraw: draw, setView, setParams: changes => (setView(changes), refresh())}),
    ];
  }
  return [
    heading(me.role && page.title, problem ? '' : 'Loading…'),
    problem ? panel('', '', empty('This page cannot be loaded', problem, button('Try again', refresh))) : h('div.panel.loading', {}),
  ];
}

function draw() {
  const at = route();
  document.title = `${signedIn ? at.page.title : 'Sign in'} · Spillway`;
  held = holdOn(at.page);
  patchKeepingFocus(root, signedIn ? [
    button('Skip to content', () => root.querySelector('main')?.focus(), {class: 'skip'}),
    sidebar(at.page.under ?? at.name),
    h('main', {key: at.name + at.id, tabindex: -1, 'aria-busy': String((!view || partial) && !problem)}, content(at)),
  ] : signInForm());
}

function navigate() {
  // A link may carry the token in its fragment, which is sent to no server.
  const token = route().params.get('token');
  if (token) {
    setParams({token: ''});
    return enter(token);
  }
  view = undefined;
  problem = '';
  resetCursor();
  scrollTo(0, 0);
  draw();
  return refresh();
}

setTheme();
addEventListener('hashchange', navigate);
addEventListener('changed', () => {
  signedIn ||= hasSession(); // A form may have renewed it.
  refresh();
});
for (const type of ['pointerover', 'focusin', 'focusout']) {
  addEventListener(type, () => requestAnimationFrame(() => held !== holdOn(route().page) && draw()));
}
addEventListener('keydown', event => {
  const box = root.querySelector('input[type=search]');
  if (event.key === '/' && box instanceof HTMLElement && !document.activeElement?.matches('input, select, textarea, dialog *')) {
    event.preventDefault();
    box.focus();
  }
});
navigate();
