// The flame graph of the run's energy. A frame is as wide as its joules with those of its callees.

class Stacks {
  constructor(page) {
    this.page = page;
    const owner = page.trees.calls.function;
    this.graph = new FlameGraph(byId("flame"), {
      label: (node) => this.label(node),
      figure: (node) => quantity(page.figures.nodes.joules[node], "J"),
      palette: ["cool", "hot", "library"],
      colour: (node, palette) => this.colour(node, palette),
      tooltip: (node) => this.tooltip(node),
      enter: (node) => page.go(node ? { ...NOTHING_CHOSEN, zoom: node, function: owner[node] } : { zoom: 0 }),
      leave: () => page.go({ zoom: 0 }),
    });
    byId("unzoom").onclick = () => page.go({ zoom: 0 });
  }

  label(node) {
    const { labels, trees, figures } = this.page;
    if (!node) return figures.part ? "This part of the run" : "Program";
    const id = trees.calls.function[node];
    return labels.function(id).byFile ? labels.text(id) : labels.function(id).label;
  }

  colour(node, { cool, hot, library, other }) {
    const { data: { functions }, trees, figures, labels } = this.page;
    const id = trees.calls.function[node];
    if (!node || functions.object[id] === NONE || labels.names[id].whole.startsWith("[unknown")) return other;
    if (!functions.user[id]) return library;
    const heat = Math.sqrt(ratio(figures.nodes.own[node], this.hottest));
    const [from, to] = [cool, hot].map((colour) => colour.match(/[\d.]+/g).map(Number));
    return `rgb(${from.map((level, n) => level + (to[n] - level) * heat)})`;
  }

  tooltip(node) {
    const { labels, trees, figures } = this.page;
    const id = trees.calls.function[node];
    if (!node) return [this.label(0), figures.energy(figures.joules)];
    const name = labels.function(id);
    const amounts = `${figures.energy(figures.nodes.joules[node])} with callees · ${figures.energy(figures.nodes.own[node])} self`;
    return [labels.text(id), amounts, labels.meaning(name), labels.where(id), name.whole !== name.label && name.whole].filter(Boolean);
  }

  show({ zoom, panel }, changed) {
    const { figures, trees: { calls }, labels, found, code, data } = this.page;
    const { joules, own } = figures.nodes;
    if (changed("figures")) this.hottest = own.reduce((most, its, node) => (data.functions.user[calls.function[node]] ? Math.max(most, its) : most), 0);
    if (changed("search")) this.isFound = found && columnOf(labels.names.length, (id) => found(labels.function(id)), Uint8Array);
    const matches = found && ((node) => node > 0 && this.isFound[calls.function[node]] === 1);
    const matched = matches && figures.matched(zoom, matches);
    const whole = zoom ? `the zoom's ${quantity(joules[zoom], "J")}` : figures.part ? "this part" : "the run";
    byId("matched").textContent = matches ? `Matching functions: ${quantity(matched, "J")}, ${percent(ratio(matched, joules[zoom]))} of ${whole}` : "";
    byId("unzoom").disabled = !zoom;
    if (panel !== "flame") return;
    this.graph.show({ parent: calls.parent, weight: joules }, { zoom, matches, chosen: (node) => calls.function[node] === code.id });
    if (this.revealed !== code.id || changed("figures", "zoom", "panel")) this.graph.reveal();
    this.revealed = code.id;
  }
}
