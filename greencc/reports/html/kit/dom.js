// Elements, keys and canvases. Text reaches a page only as text nodes.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

/** The positions in a column for which a test holds. */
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
    actions[event.key](event);
  });
}

/** The style sheet's colours in the present theme, since a canvas cannot read variables. */
function colours(...names) {
  const probes = names.map((name) => {
    const probe = document.body.appendChild(element("i"));
    probe.hidden = true;
    probe.style.color = `var(--${name})`;
    return probe;
  });
  const found = probes.map((probe, n) => [names[n], getComputedStyle(probe).color]);
  for (const probe of probes) probe.remove();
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

/** Calls `draw` when an element's width or the theme changes. */
function onRepaint(box, draw) {
  let width = box.clientWidth;
  document.addEventListener("themechange", draw);
  new ResizeObserver(() => {
    if (width !== (width = box.clientWidth)) requestAnimationFrame(draw);
  }).observe(box);
}

/** Shows some lines in the page's one tooltip, near a point of the window. With none, hides it. */
function showTip(lines = [], x = 0, y = 0) {
  const tip = byId("tip") ?? document.body.appendChild(Object.assign(element("div"), { id: "tip", role: "status" }));
  tip.replaceChildren(...lines.map((line) => element("div", "", line)));
  tip.hidden = !lines.length;
  if (tip.hidden) return;
  const below = y + 18 + tip.offsetHeight < innerHeight;
  tip.style.left = `${clamp(x + 12, 4, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${below ? y + 18 : Math.max(y - 18 - tip.offsetHeight, 0)}px`;
}
