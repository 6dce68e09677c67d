// The fields of a price.

/** @import {Draft} from '../draft.js' */
/** @import {Field, Fields} from '../fields.js' */
/** @import {Price} from '../types.js' */

import {price} from '../format.js';

const rates = {input: 'Input', output: 'Output', cache_read: 'Cache read', cache_write: 'Cache write'};

/** The usual rates, in dollars per million tokens. @param {string} [prefix] @returns {Field[]} */
export const rateFields = prefix =>
  Object.entries(rates).map(([name, label]) => ({name: prefix ? `${prefix}.${name}` : name, label: `${label} price`, type: 'number'}));

/**
 * The whole price of a model. One of the entry's own replaces the rates that it has now.
 * @param {Draft} entry @param {Price} [now]
 * @returns {Fields}
 */
export function priceFields(entry, now) {
  const own = entry.price;
  /** @param {keyof typeof rates} name @returns {Field} */
  function rate(name) {
    const current = now?.[name];
    const isCache = name.startsWith('cache');
    const isLost = isCache && own && own[name] === undefined && current !== undefined;
    return {
      name: `price.${name}`, partOf: 'price', label: `${rates[name]} price`, type: 'number', required: Boolean(own) && !isCache,
      placeholder: current === undefined ? '' : `Now ${current}`,
      warn: isLost && `With no ${rates[name].toLowerCase()} price, such tokens cost as much as input, and no longer ${price(current)}.`,
    };
  }
  /** @param {string} name @param {string} label @returns {Field} */
  const other = (name, label) => ({name: `price.${name}`, label, type: 'number'});
  return [
    {section: 'Price, in dollars per million tokens', fields: [rate('input'), rate('output'), rate('cache_read'), rate('cache_write')]},
    {section: 'Other prices', fields: [
      other('cache_write_1h', 'Long-lived cache write price'), other('audio_input', 'Audio input price'),
      other('audio_output', 'Audio output price'), other('image_output', 'Image output price'),
      {
        name: 'price.tiers', label: 'Prices of long prompts', type: 'rows', item: 'tier', of: [{name: 'above', label: 'Above, in tokens', type: 'number'}, ...rateFields()],
        warn: Boolean(own && !own.tiers && now?.tiers) && 'Long prompts cost more now. With no tier of your own, they will not.',
      },
      {name: 'price.modes', label: 'Factors of service tiers and speeds', type: 'map', of: 'number', item: 'mode', suggest: ['priority', 'flex', 'fast']},
      {name: 'price.regions', label: 'Factors of regions', type: 'map', of: 'number', item: 'region'},
      {name: 'price.tools', label: 'Dollars per call of a hosted tool', type: 'map', of: 'number', item: 'tool', suggest: ['web_search']},
      {name: 'price.hours', label: 'Factors of hours, in UTC', type: 'rows', item: 'hours', of: [
        {name: 'from', label: 'From', placeholder: '06:00'}, {name: 'to', label: 'To', placeholder: '10:00'},
        {name: 'days', label: 'Days', type: 'list', placeholder: 'Every day'}, {name: 'factor', label: 'Factor', type: 'number'},
      ]},
    ]},
  ];
}
