// The differential flame graph. The verdict and the tables are in the page already.

const FAINTEST = 35; // percent of the full colour, for the least change that is clear
const FULL_COLOUR_CHANGE = 0.5; // of the larger side
const COLOUR_MEANS = {
  timed: "Colour shows the change in a frame and its callees.",
  counts: "Colour shows the change in a function's own code, for all its callers. Code without counts is grey.",
};

/** One test's call tree, with the figures of both sides. */
class Difference {
  constructor(graph) {
    Object.assign(this, graph);
    this.outlines = new Map();
  }

  fullName(owner) {
    return owner < 0 ? "all" : this.names.values[this.names.codes[owner]];
  }

  outline(owner) {
    if (!this.outlines.has(owner)) this.outlines.set(owner, outline(this.fullName(owner)));
    return this.outlines.get(owner);
  }

  /** Timed runs give a frame's energy with its callees'. Counts give a function's own, in all its frames. */
  amounts(node, evidence) {
    const [columns, at] = evidence === "counts" ? [this.counts, this.function[node]] : [this.inclusive, node];
    return { before: columns.before[at] ?? 0, after: columns.after[at] ?? 0, error: columns.error[at], clear: columns.clear[at] };
  }

  tooltip(node) {
    const [owner, timed] = [this.function[node], this.amounts(node, "timed")];
    const lines = [
      this.fullName(owner),
      this.places.values[this.places.codes[owner]],
      `With callees: ${fromTo(timed)} ± ${quantity(timed.error, "J")}${timed.clear ? "" : ", within the noise"}`,
      owner >= 0 && `Self: ${fromTo({ before: this.own.before[node], after: this.own.after[node] })}`,
    ];
    const counts = this.counts && this.amounts(node, "counts");
    if (counts?.before || counts?.after) lines.push(`${this.counts.label}, the function's own code for all callers: ${fromTo(counts)}`);
    return lines.filter(Boolean);
  }

  /** The joules, before and after, of the frames that pass a test. One inside another counts once. */
  sum(test) {
    const [inside, total] = [new Uint8Array(this.parent.length), { before: 0, after: 0 }];
    for (let node = 1; node < inside.length; node++) {
      inside[node] = inside[this.parent[node]];
      if (inside[node] || !test(node)) continue;
      inside[node] = 1;
      for (const side of ["before", "after"]) total[side] += this.inclusive[side][node];
    }
    return total;
  }

  /** A test of whether a frame's name, as shown or with all its scopes, holds a text. */
  finder(text) {
    const wanted = text.toLowerCase();
    const found = Array.from(this.names.codes, (_, owner) => this.outline(owner).qualified.toLowerCase().includes(wanted));
    return (node) => Boolean(found[this.function[node]]);
  }
}

const signed = (joules) => (joules > 0 ? "+" : "") + quantity(joules, "J");
const fromTo = ({ before, after }) => `${quantity(before, "J")} to ${quantity(after, "J")}, ${signed(after - before)}`;

function tint({ before, after, clear }, palette) {
  if (!clear) return palette.other;
  const strength = Math.min(Math.abs(after - before) / Math.max(before, after) / FULL_COLOUR_CHANGE, 1);
  const share = Math.round(FAINTEST + (100 - FAINTEST) * strength);
  return `color-mix(in srgb, ${after > before ? palette.rise : palette.fall} ${share}%, ${palette.other})`;
}

/** What the URL's state comes to in one test's graph, where a position may be out of range. */
function resolve(graph, state) {
  const owner = state.function < graph.names.codes.length ? state.function : null;
  const chosen = owner === null ? null : (node) => graph.function[node] === owner;
  const zoom = state.zoom < graph.parent.length ? state.zoom : 0;
  const isGone = (chosen && !graph.sum(chosen).after) || !graph.inclusive.after[zoom];
  const width = state.width ?? (isGone ? "before" : "after");
  const evidence = graph.counts ? (state.colour ?? (graph.counts.isFirst ? "counts" : "timed")) : "timed";
  const matches = state.search ? graph.finder(state.search) : null;
  return { graph, owner, chosen, matches, width, evidence, zoom: graph.inclusive[width][zoom] ? zoom : 0 };
}

function showControls({ graph, owner, chosen, matches, width, evidence, zoom }, state) {
  if (byId("test")) byId("test").selectedIndex = state.test;
  byId("width").value = width;
  byId("colour").value = evidence;
  Object.assign(byId("colour").options[1], { text: graph.counts?.label ?? "Counts", disabled: !graph.counts });
  byId("search").value = state.search;
  byId("unzoom").disabled = !zoom;
  byId("note").textContent = `${COLOUR_MEANS[evidence]} ${graph.note}`;
  const [label, test] = matches ? ["All matches", matches] : [chosen && graph.outline(owner).label, chosen];
  byId("found").textContent = test ? `${label}, timed with callees: ${fromTo(graph.sum(test))}` : "";
}

start((data) => {
  if (!data.length) return;
  const graphs = data.map((graph) => new Difference(graph));
  const position = (usual) => FIELD.below(Infinity, usual);
  let shown;

  const flame = new FlameGraph(byId("flame"), {
    palette: ["rise", "fall"],
    label: (node) => shown.graph.outline(shown.graph.function[node]).label,
    colour: (node, palette) => tint(shown.graph.amounts(node, shown.evidence), palette),
    figure(node) {
      const { before, after, clear } = shown.graph.amounts(node, shown.evidence);
      return clear ? signed(after - before) : "";
    },
    tooltip: (node) => shown.graph.tooltip(node),
    enter: (node) => address.go({ zoom: node, function: node ? shown.graph.function[node] : null }),
    leave: () => address.go({ zoom: Math.max(shown.graph.parent[shown.zoom], 0), function: null }),
  });
  const fields = {
    test: FIELD.below(graphs.length, 0),
    function: position(null),
    zoom: position(0),
    width: FIELD.oneOf(["after", "before"], null),
    colour: FIELD.oneOf(["timed", "counts"], null),
    search: FIELD.text,
  };
  const address = new Address(fields, (state) => {
    shown = resolve(graphs[state.test], state);
    flame.show({ parent: shown.graph.parent, weight: shown.graph.inclusive[shown.width] }, shown);
    showControls(shown, state);
  });

  byId("test")?.addEventListener("change", ({ target }) => address.go({ test: target.selectedIndex, function: null, zoom: 0 }));
  for (const name of ["width", "colour"]) byId(name).onchange = ({ target }) => address.go({ [name]: target.value });
  byId("search").oninput = ({ target }) => address.go({ search: target.value }, Boolean(address.state.search));
  byId("unzoom").onclick = () => address.go({ zoom: 0, function: null });
  document.querySelector("main").addEventListener("click", (event) => {
    if (!event.target.matches("a") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const linked = new URLSearchParams(event.target.hash.slice(1));
    address.go({ test: Number(linked.get("test")), function: linked.get("function"), zoom: 0, width: null, search: "" });
    byId("graph").scrollIntoView({ block: "nearest" });
    flame.reveal();
  });
  address.read();
  flame.reveal();
});
