// Numbers as a person reads them, as greencc/base/words.py writes them. Unknown is null.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0, roundingMode: "halfEven" });
const PREFIXES = [
  [1e15, "P"], [1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""], [1e-3, "m"], [1e-6, "µ"], [1e-9, "n"],
];
const LEAST_SHOWN = 5e-15;

/** `toFixed` or `toPrecision`, but an exact half goes to the even digit, as in Python. */
function evenly(value, method, digits) {
  const goesDown = /[02468]50{29}(?:e|$)/.test(value[method](digits + 30).replace(".", ""));
  return (goesDown ? value * (1 - 1e-15) : value)[method](digits);
}

/** Three significant digits with an SI prefix. What is left over from rounding reads as 0. */
function quantity(value, unit) {
  if (value === null) return "–";
  if (Math.abs(value) < LEAST_SHOWN) return `0 ${unit}`;
  const rounded = Number(evenly(value, "toPrecision", 3));
  const size = Math.min(Math.abs(rounded), unit === "s" ? 1 : Infinity);
  const [scale, prefix] = PREFIXES.find(([least]) => least <= size) ?? [1e-12, "p"];
  const scaled = Math.abs(rounded / scale);
  return `${(rounded / scale).toFixed(scaled < 10 ? 2 : scaled < 100 ? 1 : 0)} ${prefix}${unit}`;
}

function count(value) {
  if (value === null) return "–";
  if (value < 100 && value % 1) return String(Number(evenly(value, "toPrecision", 3)));
  return value < 1e7 ? WHOLE.format(value) : quantity(value, "");
}

/** "1 row", "2 rows". */
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (fraction) => (fraction === null ? "–" : `${evenly(100 * fraction, "toFixed", 1)}%`);
const hex = (address) => address.toString(16);
