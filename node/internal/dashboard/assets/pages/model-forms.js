// Declaring models and aliases, and overriding built-in ones.

/** @import {Draft} from '../draft.js' */
/** @import {Field, Fields} from '../fields.js' */
/** @import {Model} from '../types.js' */

import {create, pathOf} from '../api.js';
import {editEntry} from '../edit.js';
import {everyField} from '../fields.js';
import {openForm} from '../form.js';
import {priceFields} from './price-fields.js';

/** @param {Model[]} served @returns {Field} */
const aliasField = served => ({name: 'alias', label: 'Stands for', wide: true, suggest: served.map(m => m.name)});

/** @param {Draft} entry @param {Model} [now] How it is served, if it is. @returns {Fields} */
const modelFields = (entry, now) => [
  {name: 'targets', label: 'Targets', type: 'list', wide: true, placeholder: now?.targets.join(', ') ?? 'lab/qwen3-coder', hint: 'Each is provider/model. Several, with commas, are one pool.'},
  {name: 'fallbacks', label: 'Fallbacks', type: 'list', wide: true, hint: 'Models that stand in for it, in order. Those of its tier follow, if routing allows.'},
  {name: 'overflow_fallbacks', label: 'Fallbacks for a prompt that does not fit', type: 'list', wide: true},
  {section: 'Size and tier', fields: [
    {name: 'context_window', label: 'Context window', type: 'number', placeholder: String(now?.context_window ?? '')},
    {name: 'max_output', label: 'Longest reply', type: 'number', placeholder: String(now?.max_output ?? '')},
    {name: 'tier', label: 'Tier', type: 'select', options: [['', 'As built in'], 'frontier', 'standard', 'light', 'none']},
  ]},
  ...priceFields(entry, now?.price),
];

/** @param {string} title @param {(draft: Draft) => Fields} fields */
const add = (title, fields) => openForm({
  title, verb: title,
  fields: draft => [{name: 'name', label: 'Name', required: true, wide: true, hint: 'What clients ask for. It may be a pattern, such as gpt-*.'}, ...fields(draft)],
  submit: ({name, ...entry}) => create(pathOf('models', name), entry).then(() => `${name} is added.`),
});

export const addModel = () => add('Add model', draft => modelFields(draft));

/** @param {Model[]} served */
export const addAlias = served => add('Add alias', () => [{...aliasField(served), required: true}]);

/** @param {string} name @param {Model | undefined} now @param {Model[]} served */
export const editModel = (name, now, served) => editEntry({
  title: `Edit ${name}`, path: pathOf('models', name), orNew: {},
  fields(draft) {
    const own = modelFields(draft, now);
    // An alias has all else of the model that it stands for.
    const rest = draft.alias ? everyField(own).map(field => ({...field, when: false})) : own;
    return [...rest, {section: 'Alias', fields: [{...aliasField(served), hint: 'The name then goes wherever that model goes, at its price.'}]}];
  },
});
