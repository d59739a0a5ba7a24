// Source with a heat margin. A line opens into its calls, blocks and instructions.

const { blocks, instructions, edges, files } = data;
const MOST_CALLS_SHOWN = 12;
const TOKENS = new RegExp([
  /(\/\/.*|\/\*.*?(?:\*\/|$))/,
  /("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\b\d[\w.]*)/,
  /(^\s*#\s*\w+|\b(?:if|else|for|while|do|switch|case|default|break|continue|return|goto|try|catch|throw|new|delete|struct|class|enum|union|namespace|template|typename|typedef|using|static|inline|virtual|override|const|constexpr|volatile|auto|void|bool|char|short|int|long|float|double|unsigned|sizeof)\b)/,
].map((part) => part.source).join("|"));

function highlighted(text) {
  const kinds = ["", "comment", "literal", "keyword"];
  return text.split(TOKENS).flatMap((piece, n) => (!piece ? [] : n % 4 ? element("span", kinds[n % 4], piece) : piece));
}

const runs = (value, inexact) => (inexact ? "≥" : "") + count(value);
const instructionsOf = (id) => indexes(instructions.block, (n) => blocks.function[instructions.block[n]] === id);
const costliest = (items, cost) => items.reduce((a, b) => (cost(b) > cost(a) ? b : a), items[0]);
const joulesOrBlank = (joules) => (joules ? quantity(joules, "J") : "");

class CodePane {
  constructor() {
    this.list = new List(byId("code"), (item) => this.render(item), (item) => this.activate(item));
    byId("files").append(...files.map((file, number) => new Option(file.name, number)));
    byId("files").onchange = (event) => this.show(null, Number(event.target.value), null);
    byId("assembly").onclick = () => (this.file === null ? this.show(this.id) : this.showAssembly());
    const best = (test) => costliest(indexes(functions.name, test), (id) => functions.joules[id]);
    this.show(best((id) => functions.user[id]) ?? best() ?? null);
  }

  /** A function, a line, or both. With no line, the costliest is chosen. */
  show(id, file = null, line = null) {
    this.id = id;
    const own = instructionsOf(id);
    file ??= functions.file[id] ?? own.map((n) => instructions.file[n]).find((f) => f !== null) ?? null;
    byId("code-title").textContent = id === null ? files[file]?.name ?? "No source" : shortName(id);
    byId("code-title").title = id === null ? "" : functionName(id);
    byId("assembly").disabled = id === null || file === null;
    byId("files").hidden = !files.length;
    this.showCalls();
    if (file === null) return this.showAssembly();
    this.begin(file, files[file].notice, "Callees", "Line");
    this.margins = new Map(files[file].margins.map(([number, joules, called, caused, runs, callees, inexact]) =>
      [number, { joules, called, caused, runs, callees, inexact }]));
    this.hottest = largest([...this.margins.values()].map((margin) => margin.caused));
    const ownLines = own.filter((n) => instructions.file[n] === file).map((n) => instructions.line[n]);
    const candidates = id === null ? [...this.margins.keys()] : ownLines;
    line ??= costliest(candidates, (number) => this.margins.get(number)?.caused ?? 0) ?? functions.line[id];
    this.opened = new Map();
    const items = this.sourceItems();
    this.list.setItems(items, items.findIndex((item) => item.line === line));
    this.fit(largest(files[file].text.map((text) => text.length)));
  }

  showAssembly() {
    const { id } = this;
    const own = instructionsOf(id);
    this.begin(null, this.whyNoSource(own), "Block", "Address");
    this.hottest = largest(own.map((n) => instructions.joules[n]));
    const items = this.machineItems(own);
    this.list.setItems(items, items.findIndex((item) => instructions.joules[item.instruction] === this.hottest));
    this.fit(60);
  }

  whyNoSource(own) {
    const { id } = this;
    if (id === null) return "This page has only your own source. “Your lines” shows which of them caused a library's energy.";
    if (functions.user[id]) return own.length ? null : "This page holds no assembly for it. Try `greencc annotate`.";
    const place = texts[functions.place[id]];
    return place ? `Source is missing: ${place} is a library's, or has no line table.` : "It has no code to show.";
  }

  begin(file, notice, second, fourth) {
    this.file = file;
    byId("files").value = file ?? "";
    byId("assembly").ariaPressed = file === null && this.id !== null;
    Object.assign(byId("code-notice"), { textContent: notice ?? "", hidden: !notice });
    const headings = ["Self", second, "Count", fourth].map((heading) => element("div", "figure", heading));
    this.list.setHeadings([...headings, element("div", "", file === null ? "Blocks that ran" : "Source")]);
  }

  /** Long lines scroll sideways together. */
  fit(characters) {
    this.list.box.style.setProperty("--least-width", `${320 + 7.3 * Math.min(characters, 400)}px`);
  }

  showCalls() {
    const { id } = this;
    if (id === null) return byId("calls").replaceChildren();
    const facts = [`${energy(functions.joules[id])} self`];
    if (functions.inclusive[id] !== null) facts.push(`${energy(functions.inclusive[id])} with callees`);
    if (functions.calls[id] !== null) facts.push(`calls: ${count(functions.calls[id])}`);
    facts.push(`samples: ${count(functions.samples[id])}`);
    const side = (label, here, there) => {
      const found = indexes(here, (edge) => here[edge] === id);
      const chips = found.slice(0, MOST_CALLS_SHOWN).map((edge) =>
        button(() => this.follow(there[edge]), shortName(there[edge]), element("b", "", quantity(edges.joules[edge], "J"))));
      if (found.length > chips.length) chips.push(element("span", "", `and ${count(found.length - chips.length)} more`));
      return chips.length ? element("div", "", element("span", "", label), ...chips) : "";
    };
    byId("calls").replaceChildren(
      facts.join(" · "), side("Callers", edges.callee, edges.caller), side("Callees", edges.caller, edges.callee));
  }

  /** What had the keyboard's focus is about to be removed. */
  follow(id) {
    this.show(id);
    this.list.box.focus();
  }

  /** Lines with costs are listed even when the text has no such line. */
  sourceItems() {
    const lines = new Set([...files[this.file].text.map((_, n) => n + 1), ...this.margins.keys()]);
    return [...lines].sort((a, b) => a - b).flatMap((line) => [{ line }, ...(this.opened.get(line) ?? [])]);
  }

  machineItems(chosen) {
    return chosen.flatMap((instruction, n) => {
      const block = instructions.block[instruction];
      return block === instructions.block[chosen[n - 1]] ? { instruction } : [{ block }, { instruction }];
    });
  }

  activate({ line, callee, instruction }) {
    const target = callee ?? instructions.callee[instruction] ?? null;
    if (target !== null) return this.follow(target);
    if (!this.margins?.has(line)) return;
    if (!this.opened.delete(line)) {
      const own = indexes(instructions.line, (n) => instructions.line[n] === line && instructions.file[n] === this.file);
      const calls = this.margins.get(line).callees.map(([id, joules]) => ({ callee: id, joules }));
      const code = own.length ? this.machineItems(own) : [{ absent: true }];
      this.opened.set(line, [...calls, ...code]);
    }
    this.list.setItems(this.sourceItems());
  }

  render(item) {
    if ("line" in item) return this.renderLine(item.line);
    const inner = this.file === null ? "" : "inner";
    if (item.absent) return this.row(`${inner} quiet`, 0, [], "This page holds no assembly for this line.");
    if ("callee" in item) {
      const name = element("span", "target", `→ ${shortName(item.callee)}`);
      return this.row(`${inner} link`, 0, ["", quantity(item.joules, "J")], name);
    }
    if ("block" in item) {
      const joules = quantity(blocks.joules[item.block], "J");
      const title = `Block ${hex(blocks.address[item.block])}`;
      const about = inner ? ` of ${shortName(blocks.function[item.block])}, ${joules} in all` : "";
      return this.row(`${inner} block`, 0, ["", inner ? "" : joules, runs(blocks.count[item.block], functions.inexact[blocks.function[item.block]])], title + about);
    }
    return this.renderInstruction(item.instruction, inner);
  }

  renderLine(line) {
    const margin = this.margins.get(line);
    const text = line ? highlighted(files[this.file].text[line - 1] ?? "") : ["(no line)"];
    if (!margin) return this.row("", 0, ["", "", "", line], ...text);
    const figures = [joulesOrBlank(margin.joules), joulesOrBlank(margin.called), runs(margin.runs, margin.inexact), line || ""];
    const row = this.row("link", margin.caused, figures, ...text);
    row.ariaExpanded = this.opened.has(line);
    row.firstChild.title = `${energy(margin.caused)} with the library code that it called`;
    return row;
  }

  renderInstruction(n, inner) {
    const [joules, callee, probe] = [instructions.joules[n], instructions.callee[n], instructions.probe[n]];
    const parts = [element("span", probe ? "probe" : "", texts[instructions.text[n]].padEnd(34))];
    if (callee !== null) parts.push(element("span", "target", ` → ${shortName(callee)}`));
    if (probe) parts.push(element("span", "comment", " probe"));
    else if (!inner && instructions.line[n]) parts.push(element("span", "comment", ` line ${instructions.line[n]}`));
    const figures = [joulesOrBlank(joules), "", "", hex(instructions.address[n])];
    return this.row(`${inner} ${callee === null ? "" : "link"}`, joules, figures, ...parts);
  }

  row(kind, joules, figures, ...text) {
    const cells = [0, 1, 2, 3].map((n) => element("div", n < 2 ? "figure" : "figure quiet", figures[n] ?? ""));
    const row = element("div", `row ${kind}`, ...cells, element("div", "", ...text));
    row.style.setProperty("--fill", `${60 * Math.min(joules / (this.hottest || 1), 1) ** 0.6}%`);
    return row;
  }
}
