// What every part of the page uses. Text from a profile reaches the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const { texts, functions } = data;
const byId = (id) => document.getElementById(id);
const functionName = (id) => texts[functions.name[id]];
const shortName = (id) => texts[functions.short[id]];
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

function indexes(column, test = () => true) {
  const found = [];
  for (let n = 0; n < column.length; n++) if (test(n)) found.push(n);
  return found;
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function button(action, ...children) {
  return Object.assign(element("button", "", ...children), { type: "button", onclick: action });
}

/** Runs the action named by a key's name, in place of what the browser would do. */
function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    if (event.target !== target && !target.matches("[role=tablist]")) return;
    event.preventDefault();
    actions[event.key]();
  });
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const PREFIXES = [
  [1e15, "P"], [1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""], [1e-3, "m"], [1e-6, "µ"], [1e-9, "n"],
];

/** As in the text reports: three significant digits with an SI prefix. */
function quantity(value, unit) {
  if (value === null) return "–";
  if (!value) return `0 ${unit}`;
  const rounded = Number(value.toPrecision(3));
  const size = Math.min(Math.abs(rounded), unit === "s" ? 1 : Infinity);
  const [scale, prefix] = PREFIXES.find(([least]) => least <= size) ?? [1e-12, "p"];
  const scaled = Math.abs(rounded / scale);
  return `${(rounded / scale).toFixed(scaled < 10 ? 2 : scaled < 100 ? 1 : 0)} ${prefix}${unit}`;
}

function count(value) {
  if (value === null) return "–";
  if (value < 100 && value % 1) return value.toPrecision(3);
  return value < 1e7 ? WHOLE.format(value) : quantity(value, "");
}

const percent = (joules) => `${((100 * joules) / (data.joules || 1)).toFixed(1)}%`;
const energy = (joules) => `${quantity(joules, "J")} (${percent(joules)})`;
const hex = (address) => address.toString(16);

/** The style sheet's colours in the present theme, since a canvas cannot read variables. */
function colours(...names) {
  const probe = document.body.appendChild(element("i"));
  const found = names.map((name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  });
  probe.remove();
  return Object.fromEntries(found);
}

/** A cleared context that draws in CSS pixels and is sharp on any screen. */
function pen(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}
