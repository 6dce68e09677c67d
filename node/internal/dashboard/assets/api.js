// Calls to the admin API. The session cookie is out of this code's reach.

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no reply.
   * @param {string} message
   * @param {{error?: {problems?: {field?: string, message: string}[]}, results?: unknown[]}} [body]
   */
  constructor(status, message, body = {}) {
    super(message);
    this.status = status;
    this.body = body;
    /** The lines of the message, each with the field that it is about, if any. */
    this.parts = message.split('\n').map((whole, i) => {
      const problem = body.error?.problems?.[i];
      if (problem) return {whole, path: problem.field?.replaceAll('/', '.') ?? (problem.message.startsWith('needs a name') ? 'name' : ''), text: `This ${problem.message}`};
      const [, path = '', text = whole] = whole.match(/^(\S+): (.*)/) ?? [];
      return {whole, path: path.replace(/\[(\d+)]/g, '.$1'), text: text.replace(/^want /, 'give ')};
    });
  }
}

/** The gateway's address, as this browser reaches it. */
export const gateway = new URL('..', location.href).href.replace(/\/$/, '');

const nobody = {role: '', client: '', team: '', credential: ''};

/** Whoever has signed in. The admin token has only a role, and the role is '' until it is known. */
export let me = nobody;
let known = false;

export async function learnRole() {
  if (!known) me = await call('GET', 'me');
  known = true;
}

/** Has the next load ask again. */
export const forgetRole = () => (known = false);

/** The roles that have each of the admin API's permissions. */
const permissions = {readTeam: ['lead', 'viewer', 'admin'], readAll: ['viewer', 'admin'], manageMembers: ['lead', 'admin'], administer: ['admin']};

/** @typedef {keyof typeof permissions} Permission */

/** @param {Permission} permission */
export const may = permission => permissions[permission].includes(me.role);

/** Whether this is a person's own sign-in, and not a key's or the admin token's. */
export const isPerson = () => me.credential === 'token';

/** Exchanges a token for a session. @param {string} token */
export async function signIn(token) {
  const wrong = new Error('That is not the admin token, or the key of a client that has a role.');
  if (/[^ -~]/.test(token)) throw wrong;
  await call('POST', 'session', undefined, {Authorization: `Bearer ${token}`}).catch(error => Promise.reject(error.status === 401 ? wrong : error));
  forgetRole();
}

/** Aborts every read. */
let reads = new AbortController();

/** Ends the session. No read goes on meanwhile, only to be refused. */
export function endSession() {
  reads.abort();
  return call('DELETE', 'session').finally(() => (reads = new AbortController()));
}

/** Returns where a person goes to sign in with their company account, or ''. @returns {Promise<string>} */
export const loginURL = () => fetch(`${gateway}/oauth/options`).then(reply => reply.json()).then(options => options.login_url ?? '', () => '');

/** Has the page load again, since something may have changed. */
export const announceChange = () => dispatchEvent(new Event('changed'));

/**
 * @param {string} method
 * @param {string} path Below /admin/v1, unless it begins with a slash.
 * @param {unknown} [body] Sent as JSON, unless it is a file.
 * @param {Record<string, string>} [headers]
 */
export async function send(method, path, body, headers) {
  // The browser would take these as steps in the path, and so ask for something else.
  if (/\/\.{0,2}(\/|$)/.test(path.replace(/^\/|\?.*/g, ''))) throw new ApiError(400, 'name: a name needs a letter or a digit');
  const silence = method === 'GET' ? 'This node does not answer. Any other node shows the same dashboard.' :
    'No answer came from this node, so this may or may not have been done. Look before you try again.';
  const reply = await fetch(gateway + (path.startsWith('/') ? path : `/admin/v1/${path}`), {
    method,
    headers: {'X-Spillway-Actor': 'dashboard', ...headers},
    body: body === undefined || body instanceof Blob ? body : JSON.stringify(body),
    signal: method === 'GET' ? AbortSignal.any([reads.signal, AbortSignal.timeout(15_000)]) : AbortSignal.timeout(120_000),
  }).catch(() => {
    throw new ApiError(0, silence);
  });
  if (reply.ok) return reply;
  if (reply.status === 401) throw new ApiError(401, 'Your sign-in has ended. Sign in again.');
  if (reply.status === 403) forgetRole(); // It may have changed.
  const refusal = await reply.json().catch(() => null) ?? {};
  // A reply that is not the gateway's own is that of a proxy, which could not reach it.
  const message = refusal.error?.message ?? (reply.status >= 500 ? silence : `The gateway answered ${reply.status}.`);
  throw new ApiError(reply.status, message.replace(/^[A-Z]+ \S+ needs the role/, 'this needs the role'), refusal);
}

/** @type {(...args: Parameters<typeof send>) => Promise<any>} */
export async function call(...args) {
  const reply = await send(...args);
  return reply.status === 204 ? null : reply.json();
}

/** What a member gets in place of the lists that it may not read. */
const unseen = new Map([['status', {node: '', nodes: [], keys: []}], ['clients', /** @type {object} */ ({clients: {}})]]);

/** A member reads under /v1/me. @param {string} path @param {Record<string, string>} query Empty values are left out. */
function addressOf(path, query) {
  if (me.role === 'member') path = path === 'budgets' ? '/v1/me' : `/v1/me/${path}`;
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return search.size ? `${path}?${search}` : path;
}

/** @param {string} path @param {Record<string, string>} [query] @returns {Promise<any>} */
export const get = async (path, query = {}) => (me.role === 'member' && unseen.get(path)) || call('GET', addressOf(path, query));

/** Saves what get would fetch as a file. Without a byte-order mark, Excel would not read it as UTF-8. @param {string} path @param {Record<string, string>} query @param {string} name */
export async function downloadCSV(path, query, name) {
  const reply = await send('GET', addressOf(path, {...query, format: 'csv'}));
  save(new Blob(['\uFEFF', await reply.blob()], {type: 'text/csv'}), name);
}

/** Saves a reply as a file. @param {string} path @param {string} name */
export const download = async (path, name) => save(await (await send('GET', path)).blob(), name);

/** @param {Blob} file @param {string} name */
function save(file, name) {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement('a'), {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Writes an entry that must be new. @param {string} path @param {unknown} entry */
export const create = (path, entry) => call('PUT', path, entry, {'If-None-Match': '*'});

/** Returns an entry, and the tag that a write gives to build on it. @param {string} path */
export async function read(path) {
  const reply = await send('GET', path);
  return {entry: await reply.json(), etag: reply.headers.get('ETag') ?? ''};
}

/** @param {...string} parts */
export const pathOf = (...parts) => parts.map(encodeURIComponent).join('/');

/** @param {unknown} error */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}
