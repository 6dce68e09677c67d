// A draft is an entry of the catalog, in the API's own shape, while a form changes it.

/** @typedef {Record<string, any>} Draft */
/** @typedef {{path: string[], from: unknown, to: unknown}} Difference */

/** @param {unknown} value @returns {value is Draft} */
const isMapping = value => typeof value === 'object' && value?.constructor === Object;

/** @param {Draft} draft @param {string[]} path @returns {any} */
export const valueAt = (draft, path) => path.reduce((value, name) => value?.[name], draft);

/**
 * Sets a field. Undefined removes it, along with the mappings that this leaves empty.
 * @param {Draft} draft @param {string[]} path @param {unknown} value
 */
export function setValue(draft, [name, ...rest], value) {
  if (rest.length) {
    const inner = draft[name] ?? {};
    setValue(inner, rest, value);
    value = Object.keys(inner).length ? inner : undefined;
  }
  if (value === undefined) delete draft[name];
  else draft[name] = value;
}

/** Reports whether the mapping at a path is added and removed only as a whole. @typedef {(path: string[]) => boolean} IsUnit */

/**
 * Lists the fields in which two entries differ. A list counts as one field, and so does a unit that is removed.
 * @param {unknown} from @param {unknown} to @param {IsUnit} [isUnit] @param {string[]} [path]
 * @returns {Difference[]}
 */
export function differences(from, to, isUnit, path = []) {
  const before = from ?? {};
  const after = to ?? {};
  const isRemovedUnit = to == null && isUnit?.(path);
  if (isMapping(before) && isMapping(after) && !isRemovedUnit) {
    const inner = Object.keys({...before, ...after}).flatMap(name => differences(before[name], after[name], isUnit, [...path, name]));
    // An empty mapping may have a meaning, as has a group that gives no team or role.
    if (inner.length || (from == null) === (to == null)) return inner;
  }
  return JSON.stringify(from) === JSON.stringify(to) ? [] : [{path, from, to}];
}

/**
 * Joins two changes of one value, field by field. Where both changed a field, mine holds.
 * @param {any} before @param {any} mine @param {any} theirs @param {IsUnit} isUnit @param {string[]} [path]
 * @returns {any}
 */
export function merge(before, mine, theirs, isUnit, path = []) {
  if (!differences(before, mine).length) return theirs;
  const hasFields = isMapping(mine ?? {}) && isMapping(theirs ?? {});
  const isRemovedUnit = (mine == null || theirs == null) && isUnit(path);
  if (!hasFields || isRemovedUnit) return mine;
  const fields = Object.keys({...theirs, ...mine})
    .map(name => [name, merge(before?.[name], mine?.[name], theirs?.[name], isUnit, [...path, name])])
    .filter(([, value]) => value !== undefined);
  // A mapping that I emptied stays, and one that I removed goes.
  return fields.length || mine ? Object.fromEntries(fields) : undefined;
}
