// Turns the description of a form's fields into controls that change its draft.

/** @import {Child, Prop} from './dom.js' */
/** @import {Draft} from './draft.js' */

/**
 * @typedef {object} Field
 * @property {string} name Its path in the draft, with dots.
 * @property {string} label
 * @property {'text' | 'number' | 'secret' | 'check' | 'time' | 'select' | 'list' | 'numbers' | 'lines' | 'file' | 'map' | 'rows'} [type]
 * @property {(string | [value: string, label: string])[]} [options] Of a select. The first is its default.
 * @property {'text' | 'number' | 'secret' | Fields} [of] What a map's values or a list's rows are.
 * @property {string} [item] What one row is called.
 * @property {string} [hint]
 * @property {string | false} [warn]
 * @property {string} [placeholder]
 * @property {string[]} [suggest]
 * @property {boolean} [required]
 * @property {boolean} [wide] It has a line to itself.
 * @property {boolean} [when] False hides the field, and removes its value.
 * @property {string} [partOf] A mapping that means nothing in part, and so is removed or kept whole when two changes meet.
 * @property {unknown} [none] What it becomes when emptied, where leaving it out would keep it.
 * @property {(text: string) => unknown} [parse]
 * @property {(value: any) => string} [format]
 *
 * @typedef {{section: string, fields: Fields}} Section A fold, which begins open if anything in it is set.
 * @typedef {(Field | Section | false | undefined | null | '')[]} Fields
 *
 * @typedef {object} Scope The draft, or one row in it.
 * @property {Draft} holder
 * @property {string} prefix Begins the names of its controls.
 * @property {() => void} changed
 * @property {Map<string, string>} problems By the name of the field.
 */

import {h} from './dom.js';
import {setValue, valueAt} from './draft.js';
import {button} from './parts.js';

/** What the API shows in place of a secret, and takes to mean "as it is". */
export const redacted = '[redacted]';

/** Other spellings, such as 2M and $50, are the gateway's to read or refuse. @param {string} text */
const toNumber = text => (Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text);

/** @param {string} text */
const toList = text => text.split(',').map(item => item.trim()).filter(Boolean);

/** Reads a time from now, such as 30d. A date or a time is the gateway's to read. @param {string} text */
function toTime(text) {
  const [, amount, unit] = (text === 'now' ? '0h' : text).match(/^(\d{1,4}) ?([hdw])$/) ?? [];
  if (!unit) return text === 'never' ? undefined : text;
  const hours = Number(amount) * (unit === 'h' ? 1 : unit === 'd' ? 24 : 7 * 24);
  return new Date(Date.now() + hours * 3_600_000).toISOString().replace(/\.\d+/, '');
}

/** @type {Record<string, Pick<Field, 'parse' | 'format'> & {props?: Record<string, Prop>}>} */
const types = {
  number: {parse: toNumber, props: {inputmode: 'decimal'}},
  list: {parse: toList, format: items => items.join(', ')},
  numbers: {parse: text => toList(text).map(toNumber), format: items => items.join(', ')},
  secret: {format: text => (text === redacted ? '' : text), props: {type: 'password', autocomplete: 'new-password'}},
  time: {parse: toTime},
};

/** Lists the fields, with those of the sections. @param {Fields} fields @returns {Field[]} */
export const everyField = fields => fields.flatMap(f => (!f ? [] : 'section' in f ? everyField(f.fields) : [f]));

/** @param {Field} field @returns {[string, string][]} */
const optionsOf = ({options = []}) => options.map(option => (typeof option === 'string' ? [option, option] : option));

/** Gives each list that has no choice yet its first option. @param {Draft} draft @param {Fields} fields */
export function chooseDefaults(draft, fields) {
  for (const field of everyField(fields)) {
    const path = field.name.split('.');
    const [[first] = []] = optionsOf(field);
    if (first && field.when !== false && valueAt(draft, path) === undefined) setValue(draft, path, first);
  }
}

/** Returns a draft as it is to be sent. @param {Draft} draft @param {Fields} fields */
export function withoutHidden(draft, fields) {
  const sent = structuredClone(draft);
  const all = everyField(fields);
  const shown = new Set(all.filter(f => f.when !== false).map(f => f.name));
  for (const {name} of all) if (!shown.has(name)) setValue(sent, name.split('.'), undefined);
  return sent;
}

/** @type {WeakMap<Draft, Map<string, any>>} */
const memory = new WeakMap();

/**
 * Keeps what a draft cannot hold, such as a list's text while it is typed.
 * @template T @param {Draft} holder @param {string} name @param {() => T} first @returns {T}
 */
function remember(holder, name, first) {
  const kept = memory.get(holder) ?? new Map();
  memory.set(holder, kept);
  if (!kept.has(name)) kept.set(name, first());
  return kept.get(name);
}

/** @param {Fields} fields @param {Scope} scope @returns {Child} */
export const controls = (fields, scope) => h('div.fields', {}, fields.map(field => {
  if (!field) return undefined;
  if ('section' in field) return fold(field, scope);
  if (field.when === false) return undefined;
  return field.type === 'rows' || field.type === 'map' ? rows(field, scope) : control(field, scope);
}));

/** @param {Section} section @param {Scope} scope */
function fold({section, fields}, scope) {
  const isSet = everyField(fields).some(f => valueAt(scope.holder, f.name.split('.')) !== undefined);
  const open = remember(scope.holder, `section ${section}`, () => isSet);
  return h('details', {key: section, open}, h('summary', {}, section), controls(fields, scope));
}

/** @param {Field} field @param {Scope} scope */
function notes({name, hint, warn}, {prefix, problems}) {
  const problem = problems.get(prefix + name);
  return [problem && h('small.said.bad', {role: 'alert'}, problem), warn && h('small.said.warn', {}, warn), hint && h('small', {}, hint)];
}

/** @param {Field} field @param {Scope} scope */
function control(field, scope) {
  const {type = 'text', label} = field;
  const name = scope.prefix + field.name;
  const path = field.name.split('.');
  const value = valueAt(scope.holder, path);
  /** @param {unknown} now */
  function set(now) {
    setValue(scope.holder, path, now);
    scope.problems.delete(name);
    scope.changed();
  }
  const common = {name, 'aria-required': field.required && 'true', 'aria-invalid': scope.problems.has(name) && 'true'};
  const wide = field.wide || type === 'lines' || type === 'file';
  /** @param {...Child} content */
  const labelled = (...content) => h('label.field', {key: field.name, class: [wide && 'wide', type].filter(Boolean).map(c => `is-${c}`).join(' ')}, content, notes(field, scope));

  switch (type) {
    case 'check':
      return labelled(h('input', {...common, type: 'checkbox', checked: Boolean(value), onchange: e => set(e.target.checked || undefined)}), label);
    case 'file':
      return labelled(label, h('input', {...common, type: 'file', onchange: e => set(e.target.files[0])}));
    case 'select': {
      const options = optionsOf(field);
      if (value !== undefined && !options.some(([known]) => known === value)) options.push([value, value]);
      return labelled(label, h('select', {...common, value: value ?? '', onchange: e => set(e.target.value || undefined)},
        options.map(([option, text]) => h('option', {key: option, value: option}, text))));
    }
  }

  const {parse = String, format = String, props} = {...types[type], ...field};
  const typed = remember(scope.holder, `typed ${field.name}`, () => ({text: '', value: /** @type {unknown} */ (undefined), stored: value === redacted}));
  if (JSON.stringify(typed.value) !== JSON.stringify(value)) Object.assign(typed, {text: value === undefined ? '' : format(value), value});
  /** @param {{target: HTMLInputElement}} event */
  function oninput({target}) {
    const text = target.value.trim();
    const blank = typed.stored && type === 'secret' ? redacted : field.none;
    typed.text = target.value;
    typed.value = text ? parse(text) : blank;
    set(typed.value);
  }
  const placeholder = typed.stored ? 'Unchanged' : field.placeholder;
  const list = field.suggest && `suggest-${name}`;
  return labelled(type === 'time' ? `${label} (UTC)` : label,
    h(type === 'lines' ? 'textarea' : 'input', {...common, ...props, value: typed.text, placeholder, list, spellcheck: 'false', autocapitalize: 'off', oninput}),
    field.suggest && h('datalist', {id: list}, field.suggest.map(option => h('option', {value: option}))));
}

let rowsMade = 0;

/** A list of rows. Those of a map have a name and a value. @param {Field} field @param {Scope} scope */
function rows(field, scope) {
  const {of = 'text', label, item = 'row'} = field;
  const name = scope.prefix + field.name;
  const path = field.name.split('.');
  const isMap = field.type === 'map';
  /** @type {Fields} */
  const values = typeof of === 'string' ? [{name: 'value', label: 'Value', type: of}] : everyField(of).map(f => ({...f, name: isMap ? `value.${f.name}` : f.name}));
  /** @type {Fields} */
  const fields = isMap ? [{name: 'name', label: 'Name', suggest: field.suggest}, ...values] : values;
  /** @type {Draft[]} */
  const list = remember(scope.holder, `rows ${field.name}`, () => {
    const stored = structuredClone(valueAt(scope.holder, path));
    return isMap ? Object.entries(stored ?? {}).map(([name, value]) => ({name, value})) : stored ?? [];
  });
  function changed() {
    for (const row of list) chooseDefaults(row, fields);
    const filled = structuredClone(list.filter(row => Object.keys(row).length));
    const whole = isMap ? Object.fromEntries(filled.map(row => [row.name ?? '', row.value ?? (typeof of === 'string' ? '' : {})])) : filled;
    setValue(scope.holder, path, filled.length ? whole : field.none);
    scope.problems.delete(name);
    scope.changed();
  }
  /** @param {{target: HTMLElement}} event */
  function add({target}) {
    list.push({});
    changed();
    target.previousElementSibling?.querySelector('input')?.focus();
  }
  const twice = isMap && list.find((row, i) => row.name && list.findIndex(other => other.name === row.name) < i)?.name;
  return h('fieldset.rows', {key: field.name, name, tabindex: -1, 'aria-invalid': scope.problems.has(name) && 'true'},
    h('legend', {}, label),
    notes({...field, warn: twice ? `“${twice}” is here twice, and only the last counts.` : field.warn}, scope),
    list.map((row, i) => h('div.row', {key: remember(row, 'id', () => ++rowsMade)},
      controls(fields, {...scope, holder: row, prefix: `${name}.${i}.`, changed}),
      button('Remove', () => (list.splice(i, 1), changed()), {class: 'quiet', 'aria-label': `Remove ${item} ${i + 1} of ${label}`}))),
    h('button.small', {type: 'button', onclick: add}, `Add ${item}`));
}

/** The limits of an account, a key, a team or a client. @returns {Field[]} */
export function limitFields(prefix = 'limits') {
  /** @param {string} name @param {string} label @returns {Field} */
  const limit = (name, label) => ({name, label, type: 'number', placeholder: 'No limit'});
  return [
    limit(`${prefix}.rpm`, 'Requests a minute'),
    {...limit(`${prefix}.burst`, 'Requests in a burst'), placeholder: 'A minute’s'},
    limit(`${prefix}.tpm`, 'Tokens a minute'),
    limit(`${prefix}.concurrency`, 'Requests at once'),
    limit(`${prefix}.input_tpm`, 'Input tokens a minute'),
    limit(`${prefix}.output_tpm`, 'Output tokens a minute'),
    {name: `${prefix}.windows`, label: 'Longer windows', type: 'rows', item: 'window', of: [
      {name: 'per', label: 'Per', placeholder: '5h'},
      limit('requests', 'Requests'), limit('tokens', 'Tokens'), limit('input_tokens', 'Input tokens'), limit('output_tokens', 'Output tokens'),
    ]},
  ];
}
