// The form that changes an entry of the catalog. It shows the difference first, and meets a colleague's change.

/** @import {Draft} from './draft.js' */
/** @import {Fields} from './fields.js' */
/** @import {Form, Outcome} from './form.js' */

import {call, explain, read} from './api.js';
import {toast} from './dialog.js';
import {differenceList} from './difference.js';
import {h} from './dom.js';
import {differences, merge} from './draft.js';
import {everyField, withoutHidden} from './fields.js';
import {Conflict, openForm} from './form.js';
import {notice} from './parts.js';

/** @param {Fields} fields @param {string[]} path */
const isRow = (fields, path) => everyField(fields).some(f => f.type === 'map' && f.name === path.slice(0, -1).join('.'));

/** @param {Fields} fields @param {string[]} path */
function isUnit(fields, path) {
  const isPrice = path.at(-1) === 'price'; // One in a row of a map has no field of its own.
  return isPrice || isRow(fields, path) || everyField(fields).some(f => f.partOf === path.join('.'));
}

/** @param {Draft} from @param {Draft} to @param {Fields} fields */
function changesBetween(from, to, fields) {
  const changes = differences(from, to, path => isRow(fields, path));
  return changes.length > 0 && differenceList(changes, fields);
}

/**
 * Changes an entry of the catalog. The fields that the form does not have are kept.
 * @template Loaded
 * @param {Pick<Form<Loaded>, 'title' | 'load' | 'intro' | 'danger'> & {
 *   path: string,
 *   fields?: Fields | ((draft: Draft, loaded: Loaded, stored: Draft) => Fields),
 *   orNew?: Draft,
 *   preset?: (draft: Draft) => unknown,
 *   check?: (draft: Draft, loaded: Loaded) => Promise<string[]>,
 *   after?: (saved: Draft, replaced: Draft, say: (progress: string) => void) => Promise<Outcome>,
 * }} edit orNew stands in for an entry that does not exist, preset makes a change without asking, and check returns warnings.
 */
export function editEntry({path, fields, orNew, preset, check, after, load, ...form}) {
  /** @type {{entry: Draft, etag: string}} What the change builds on. */
  let base;
  const readEntry = () => read(path).catch(error => (orNew && error.status === 404 ? {entry: orNew, etag: ''} : Promise.reject(error)));
  /** @param {Draft} draft @param {Loaded} loaded */
  const fieldsFor = (draft, loaded) => (typeof fields === 'function' ? fields(draft, loaded, base.entry) : fields ?? []);

  /** @param {Draft} draft @param {Loaded} loaded */
  async function meetColleague(draft, loaded) {
    const before = base.entry;
    base = await readEntry().catch(error => Promise.reject(error.status === 404 ? 'someone removed this meanwhile, so nothing was saved' : error));
    const joined = merge(before, draft, base.entry, at => isUnit(fieldsFor(draft, loaded), at));
    const shown = fieldsFor(joined, loaded);
    // What is reviewed must be what is sent.
    const merged = withoutHidden(joined, shown);
    return new Conflict(merged, [
      notice('warn', 'Someone changed this while you were editing. Nothing of yours is saved yet.'),
      h('h3', {}, 'Their change'),
      changesBetween(before, base.entry, shown) || h('p.muted', {}, 'It is to something that is not shown, such as a secret.'),
      h('h3', {}, 'Yours, on top of theirs'),
      changesBetween(base.entry, merged, shown) || h('p.muted', {}, 'Nothing is left of it. Theirs has it already, or leaves no place for it.'),
    ]);
  }

  openForm({
    ...form, fields: fieldsFor, verb: 'Save', reviewVerb: 'Review change', doing: 'Saving…', start: Boolean(preset) && !fields,
    async load() {
      const [entry, loaded] = await Promise.all([readEntry(), load?.()]);
      base = entry;
      return /** @type {Loaded} */ (loaded);
    },
    initial() {
      const draft = structuredClone(base.entry);
      preset?.(draft);
      return draft;
    },
    async review(draft, loaded) {
      const shown = fieldsFor(draft, loaded);
      const changes = changesBetween(base.entry, draft, shown);
      if (!changes) throw new Error('nothing has been changed.');
      const warnings = [...everyField(shown).map(f => f.when !== false && f.warn), ...await check?.(draft, loaded) ?? []];
      const intro = !fields && (typeof form.intro === 'function' ? form.intro(draft, loaded) : form.intro);
      return [intro && h('div.intro', {}, intro), changes, warnings.map(text => text && notice('warn', text))];
    },
    async submit(draft, say, loaded) {
      await call('PUT', path, draft, base.etag ? {'If-Match': base.etag} : {'If-None-Match': '*'}).catch(async error => {
        throw error.status === 412 ? await meetColleague(draft, loaded) : error;
      });
      return after ? after(draft, base.entry, say).catch(error => () => toast('warn', `Saved. ${explain(error)}`)) : 'Saved.';
    },
  });
}
