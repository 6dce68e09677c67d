// The budgets of teams and clients.

/** @import {Draft} from '../draft.js' */
/** @import {Fields} from '../fields.js' */
/** @import {Balance} from '../types.js' */

import {get, may, me, pathOf} from '../api.js';
import {h} from '../dom.js';
import {editEntry} from '../edit.js';
import {dollars} from '../format.js';
import {budgetMeter, coverage, muted} from '../parts.js';

/** @param {string} text */
const toShares = text => (text === 'none' ? [] : text.split(',').map(share => Number(share) || share.trim()));

/** @param {Draft} draft @param {string} [name] The budget's field. @param {string} [title] @returns {Fields} */
export function budgetFields(draft, name = 'budget', title = 'Budget') {
  const when = draft[name]?.usd !== undefined;
  return [
    {name: `${name}.usd`, partOf: name, label: `${title} in dollars`, type: 'number', placeholder: 'None', warn: draft[name]?.usd === 0 && 'A budget of 0 allows only what is free.'},
    {name: `${name}.per`, label: `${title} period`, type: 'select', options: [['month', 'A month'], ['week', 'A week'], ['day', 'A day']], when},
    {
      name: `${name}.alert_at`, label: `${title} alerts`, when, wide: true, placeholder: '0.8', parse: toShares, format: shares => shares.join(', ') || 'none',
      hint: 'The shares of it at which webhooks are told, such as 0.5, 0.8, or none.',
    },
  ];
}

/** A lead may change only those of clients that are members, and so not its own. @param {string} kind @param {string} name */
export const mayEditBudget = (kind, name) => may(kind === 'team' || name === me.client ? 'administer' : 'manageMembers');

/** @param {string} kind team or client. @param {string} name */
export const editBudget = (kind, name) => editEntry({title: `Budget of ${kind} ${name}`, path: pathOf(`${kind}s`, name), fields: draft => budgetFields(draft)});

/** @param {Balance[]} budgets @param {string} kind */
export const balancesOf = (budgets, kind) => new Map(budgets.filter(b => b.kind === kind).map(b => [b.name, b]));

/** @param {Balance | undefined} b */
export const budgetGauge = b => b && h('div.gauge.budget', {}, budgetMeter(b), muted(`${dollars(b.spent_usd)} of ${dollars(b.limit_usd)} a ${b.per}`));

/** Loads the budgets, and each client's or team's last 30 days. An early load has neither. @param {'team' | 'client'} kind @param {boolean} early */
export async function spendBy(kind, early) {
  /** @type {[{budgets: Balance[]}, import('../types.js').Report] | []} */
  const [balances, report] = early ? [] : await Promise.all([get('budgets'), get('usage', {by: kind})]);
  return {
    budgets: balances?.budgets ?? [],
    lines: new Map(report?.rows.map(line => [line[kind], line])),
    gaps: report && coverage(report, 'Its totals are as they were last copied.'),
  };
}
