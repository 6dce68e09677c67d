// The catalog as a whole: who changed it, and taking it out and putting it back as a file.

/** @import {Draft} from '../draft.js' */
/** @import {Change, Context, Ref} from '../types.js' */
/** @typedef {Ref & {action: string, fields: {field: string, from?: string, to?: string}[], needs_force?: string}} Planned */

import {call, download, may, send} from '../api.js';
import {attempt} from '../dialog.js';
import {changeLine} from '../difference.js';
import {h} from '../dom.js';
import {openForm} from '../form.js';
import {count, localZone, some, when, words} from '../format.js';
import {button, clipped, empty, muted, notice, panel} from '../parts.js';
import {dataTable} from '../table.js';

/** @param {Ref} ref */
const named = ({kind, name}) => (name ? `${kind} ${name}` : kind);

/** What the gateway notes for itself is not an operator's change. @param {Change} change */
const isByOperator = ({written, removed}) => [...written, ...removed].some(ref => !['learned', 'failed_test'].includes(ref.kind));

/** @param {string} verb @param {Ref[]} refs */
const entries = (verb, refs) => refs.length > 0 && h('div', {}, muted(verb), ' ', some(refs.map(named)));

/** @param {Context} c @param {{changes: Change[], next?: number}} audit */
export const changesPanel = (c, {changes, next}) => panel('Changes to the catalog',
  h('div.tools', {},
    button('Export', exportCatalog, {class: 'small'}),
    may('administer') && [button('Apply a file', applyFile, {class: 'small'}), button('Back up', backUp, {class: 'small'}), button('Restore', restore, {class: 'small'})]),
  dataTable(c, {
    rows: changes.filter(isByOperator), key: change => String(change.version), size: Infinity,
    empty: empty('No changes here', 'These were all the gateway’s own notes.'),
    columns: [
      {title: 'Change', wide: true, cell: change => [entries('Wrote', change.written), entries('Removed', change.removed)]},
      {title: `Time (${localZone()})`, main: true, cell: change => when(change.time)},
      {title: 'By', cell: change => clipped(change.actor)},
      {title: 'Node', minor: true, cell: change => change.node},
    ],
  }),
  Boolean(next || c.params.has('before')) && h('div.pager', {},
    muted('The latest first'),
    c.params.has('before') && button('Latest', () => c.setParams({before: ''}), {class: 'small'}),
    Boolean(next) && button('Older', () => c.setParams({before: String(next)}), {class: 'small', 'data-repeats': true})));

const exportCatalog = () => attempt(() => download('export', 'spillway.json').then(() => 'Exported the catalog, without its secrets.'));

const backUp = () => openForm({
  title: 'Back up the catalog', verb: 'Download',
  intro: 'A backup has the secrets, sealed. Only the cluster secret opens it, so keep that too, somewhere else. Usage is not included.',
  submit: () => download('cluster/backup', 'spillway.backup').then(() => 'Downloaded the backup.'),
});

/** Reviews a long change by its first entries. @param {import('../dom.js').Child[]} lines */
const firstOf = lines => [lines.slice(0, 200), lines.length > 200 && h('p.muted', {}, `And ${count(lines.length - 200, 'more change')}.`)];

/** @param {Planned} change */
const planned = change => h('div', {},
  h('h3', {}, `${words(change.action)} ${named(change)}`),
  change.needs_force && h('small.said.warn', {}, `${words(change.needs_force)}.`),
  change.fields.length > 0 && h('ul.difference', {}, change.fields.map(({field, from = 'not set', to = 'not set'}) => changeLine(field, from, from === to ? 'replaced' : to))));

/** @param {import('../api.js').ApiError} error @returns {never} */
function askForReview(error) {
  throw error.status === 412 ? new Error('someone changed the catalog meanwhile, so nothing was done. Press Edit, and review it again.') : error;
}

function applyFile() {
  /** The catalog as it was reviewed. */
  let etag = '';
  /** The gateway reads YAML, so the file is set inside the request as it is. @param {Draft} draft @param {boolean} dryRun */
  async function request({file, prune = false}, dryRun) {
    const text = await file.text();
    if (/^[^#\n]*\$\{/m.test(text)) throw new Error('this file names variables, which a browser cannot read. Use spillway apply where they are set.');
    const indented = text.replace(/^---\s*$/m, '').replace(/^/gm, '  ');
    return new Blob([`dry_run: ${dryRun}\nforce: true\nprune: ${prune}\ndocument:\n${indented}\n`]);
  }
  openForm({
    title: 'Apply a file', verb: 'Apply', reviewVerb: 'Review change', doing: 'Applying…',
    intro: 'Makes the catalog like an export, or like a YAML file with no node settings. A secret that it leaves out is kept.',
    fields: [
      {name: 'file', label: 'File', type: 'file', required: true},
      {name: 'prune', label: 'Also remove what it lacks that no file made', type: 'check'},
    ],
    async review(draft) {
      const reply = await send('POST', 'apply', await request(draft, true));
      etag = reply.headers.get('ETag') ?? '';
      /** @type {{changes: Planned[], kept: Ref[]}} */
      const {changes, kept} = await reply.json();
      if (!changes.length) throw new Error('the catalog is like this file already.');
      return [firstOf(changes.map(planned)), kept.length > 0 && h('p.muted', {}, `Kept, since no file made them: ${some(kept.map(named))}.`)];
    },
    async submit(draft) {
      const {changes} = await call('POST', 'apply', await request(draft, false), {'If-Match': etag}).catch(askForReview);
      return `Applied ${count(changes.length, 'change')}.`;
    },
  });
}

/** @param {Draft} draft @param {string} query @param {Record<string, string>} [headers] */
const sendBackup = ({file, secret = ''}, query, headers) => send('POST', `cluster/restore?${query}`, file, {'X-Spillway-Backup-Secret': secret, ...headers}).catch(error => {
  throw error.status === 403 && may('administer') ? new Error('this backup is sealed with another secret. Give that of the cluster that made it.') : error;
});

function restore() {
  /** What it replaces, as that was reviewed. */
  let etag = '';
  openForm({
    title: 'Restore a backup', verb: 'Restore', reviewVerb: 'Review change', danger: true, doing: 'Restoring…',
    intro: 'Replaces the catalog with that of a backup. The nodes and the admin token stay as they are.',
    fields: [
      {name: 'file', label: 'Backup', type: 'file', required: true},
      {name: 'secret', label: 'Secret of its cluster', type: 'secret', wide: true, placeholder: 'This cluster’s'},
    ],
    async review(draft) {
      const reply = await sendBackup(draft, 'dry_run=true');
      etag = reply.headers.get('ETag') ?? '';
      /** @type {Record<'added' | 'changed' | 'removed', string[]>} */
      const {added, changed, removed} = await reply.json();
      const parts = Object.entries({Adds: added, Changes: changed, Removes: removed}).filter(([, names]) => names.length);
      if (!parts.length) throw new Error('the catalog is that of this backup already.');
      return [
        h('ul.difference', {}, parts.map(([verb, names]) => h('li', {}, h('span', {}, verb), h('span', {}, some(names, 200))))),
        notice('warn', 'Whatever was changed since the backup is undone, revocations included.'),
      ];
    },
    submit: draft => sendBackup(draft, 'force=true', {'If-Match': etag}).then(() => 'Restored the catalog.', askForReview),
  });
}
