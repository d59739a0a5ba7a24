// Sums and searches over columns of numbers, in which unknown is NONE.

const NONE = -1;
const known = (value) => (value === NONE ? null : value);
const ratio = (top, bottom) => (bottom > 0 ? top / bottom : 0);
/** To the nearest even number at a half, as numpy rounds. */
const rounded = (value) => (value % 2 === 0.5 ? Math.floor(value) : Math.round(value));
const total = (values) => values.reduce((sum, value) => sum + value, 0);

/** Adds up `amounts` by `keys`, each of which is below `size` or is NONE. */
function sumBy(keys, amounts, size) {
  const sums = new Float64Array(size);
  for (let n = 0; n < keys.length; n++) if (keys[n] !== NONE) sums[keys[n]] += amounts[n];
  return sums;
}

/** A column of `value(n)`. It is several times as quick as `Float64Array.from`. */
function columnOf(length, value, Type = Float64Array) {
  const column = new Type(length);
  for (let n = 0; n < length; n++) column[n] = value(n);
  return column;
}

/** Returns a function that calls `make` once for each key. */
function remembered(make) {
  const made = new Map();
  return (key) => (made.has(key) ? made : made.set(key, make(key))).get(key);
}

/** The first of the items that cost most. */
const costliest = (items, cost) => items.reduce((best, item) => (cost(item) > cost(best) ? item : best), items[0]);

/** Items by a key of each. */
function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
