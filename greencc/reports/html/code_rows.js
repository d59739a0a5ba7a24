// The rows of the code pane's three views. Their figures stay in sight while the text scrolls.

const TOKENS = new RegExp([
  /(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?: .*|\/)?$)/,
  /("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\b\d[\w.]*)/,
  /(^\s*#\s*\w+|\b(?:if|else|for|while|do|switch|case|default|break|continue|return|goto|try|catch|throw|new|delete|struct|class|enum|union|namespace|template|typename|typedef|using|static|inline|virtual|override|const|constexpr|volatile|auto|void|bool|char|short|int|long|float|double|unsigned|sizeof)\b)/,
].map((part) => part.source).join("|"));
const DIRECT_BRANCH = /^(?:call|jmp|bl?) #?(0x[0-9a-f]+)$/;
const CHARACTER_WIDTH = 7.3;
const LONGEST_LINE = 1000;
const MARGIN_COLUMNS = {
  own: { heading: "Self", width: 62, heated: true, about: "Its own instructions" },
  joules: { heading: "+ Inlined", width: 74, heated: true, about: "Self, with the library code that was inlined into the line" },
  called: { heading: "Callees", width: 62, heated: true, about: "What the line called" },
  block: { heading: "Block", width: 62, about: "The whole block" },
  energy: { heading: "Energy", width: 66, heated: true, about: "What the caller spent in the callee" },
  share: { heading: "Share", width: 56 },
  count: { heading: "Count", width: 80, quiet: true, about: "How often the block ran, or the line's most frequent block" },
  line: { heading: "Line", width: 62, quiet: true },
  address: { heading: "Address", width: 68, quiet: true },
};

function highlighted(text) {
  const kinds = ["", "comment", "literal", "keyword"];
  return text.split(TOKENS).flatMap((piece, n) => (!piece ? [] : n % 4 ? element("span", kinds[n % 4], piece) : piece));
}

const runs = (times, inexact) => (inexact && times !== NONE ? "≥" : "") + count(known(times));
const joulesOrBlank = (joules) => (joules ? quantity(joules, "J") : "");

/** A view has `items` and a `cursor`, the keys of its `columns`, and the `heading` of its text. */
class CodeRows {
  constructor(page, margins) {
    Object.assign(this, { page, margins, data: page.data, characters: 0, notice: "" });
  }

  layOut(list) {
    const widths = this.columns.map((key) => MARGIN_COLUMNS[key].width);
    this.lefts = widths.map((_, n) => total(widths.slice(0, n)));
    list.box.style.setProperty("--columns", `${widths.join("px ")}px 1fr`);
    list.box.style.setProperty("--least-width", `${total(widths) + 40 + CHARACTER_WIDTH * Math.min(this.characters, LONGEST_LINE)}px`);
    const uncut = this.page.figures.part && this.columns.includes("count");
    const headings = this.columns.map((key, n) => {
      const { heading, about = "" } = MARGIN_COLUMNS[key];
      return Object.assign(this.pinned(n, "", heading + (key === "count" && uncut ? "*" : "")), { title: about });
    });
    list.setHeadings([...headings, element("div", "", this.heading + (uncut ? ". * covers the whole run." : ""))]);
  }

  pinned(column, kind, text) {
    const cell = element("div", `figure pinned ${kind}`, text);
    cell.style.left = `${this.lefts[column]}px`;
    return cell;
  }

  /** `figures` has the text of some columns, and `heat` is in joules. */
  row(kind, heat, figures, ...text) {
    const cells = this.columns.map((key, n) => {
      const { heated, quiet } = MARGIN_COLUMNS[key];
      return this.pinned(n, heated ? "heated" : quiet ? "quiet" : "", figures[key] ?? "");
    });
    const row = element("div", `row ${kind}`, ...cells, element("div", "", ...text));
    row.style.setProperty("--fill", `${60 * Math.min(ratio(heat, this.hottest), 1) ** 0.6}%`);
    return row;
  }

  /** The place of the line that a row belongs to. */
  placeAt() {}

  /** The function that a row leads to, or null. */
  targetOf({ target, instruction }) {
    if (instruction === undefined) return target ?? null;
    const { instructions, blocks, functions } = this.data;
    const address = Number(DIRECT_BRANCH.exec(this.textOf(instruction))?.[1]);
    const object = functions.object[blocks.function[instructions.block[instruction]]];
    for (let id = NONE; address && (id = functions.address.indexOf(address, id + 1)) !== NONE; ) {
      if (functions.object[id] === object) return id;
    }
    return null;
  }

  textOf(instruction) {
    const { codes, values } = this.data.instructions.text;
    return values[codes[instruction]];
  }

  joulesOf(instruction) {
    const { joules, block } = this.data.instructions;
    return joules[instruction] * this.page.figures.scale(block[instruction]);
  }

  /** NONE for a probe. */
  homeOf(instruction) {
    const stretch = this.data.instructions.stretch[instruction];
    return stretch === NONE ? NONE : this.margins.home(stretch);
  }

  /** Some blocks in the order of their addresses, each followed by those of its instructions that pass a test. */
  machineItems(chosen, test = () => true) {
    const { instructions, blocks } = this.data;
    const wanted = new Set(chosen);
    const found = indexes(instructions.block, (n) => wanted.has(instructions.block[n]) && test(n));
    const byBlock = grouped(found, (n) => instructions.block[n]);
    if (chosen.length && !found.length) this.notice = "Its instructions were left out to keep this page small; `greencc annotate` shows them.";
    return [...wanted].sort((a, b) => blocks.address[a] - blocks.address[b])
      .flatMap((block) => [{ block }, ...(byBlock.get(block) ?? []).map((instruction) => ({ instruction }))]);
  }

  blockRow(block, kind, about = "") {
    const { blocks, functions } = this.data;
    const figures = {
      block: quantity(this.page.figures.blocks.joules[block], "J"),
      count: runs(blocks.count[block], functions.inexact[blocks.function[block]]),
    };
    return this.row(`${kind} block`, 0, figures, `Block ${hex(blocks.address[block])}${about}`);
  }

  /** With the function that it calls, and its lines but for the one that it is shown under. */
  instructionRow(instruction, kind, under) {
    const { data: { instructions, stretches }, page: { labels } } = this;
    const [stretch, target, joules] = [instructions.stretch[instruction], this.targetOf({ instruction }), this.joulesOf(instruction)];
    const [home, innermost] = [this.homeOf(instruction), stretches.place[stretch]];
    const places = home === NONE ? [] : [...new Set([home, innermost])].filter((place) => place !== under);
    const note = stretch === NONE ? "probe" : places.map((place) => labels.place(place).label).join(" > ");
    const [own, address] = [under === undefined || innermost === under ? joules : 0, hex(instructions.address[instruction])];
    return this.row(
      `${kind} ${target === null ? "" : "link"}`, joules, { own: joulesOrBlank(own), joules: joulesOrBlank(joules), line: address, address },
      element("span", stretch === NONE ? "probe" : "", this.textOf(instruction).padEnd(32)),
      element("span", "comment", ` ${note}`),
      target === null ? "" : element("span", "target", ` → ${labels.text(target)}`),
    );
  }
}

class SourceRows extends CodeRows {
  /** Lines with figures are listed even when the text has no such line. One line may be `open`. */
  constructor(page, margins, file, text, line, open) {
    super(page, margins);
    const here = margins.all.filter((margin) => margin.file === file);
    const byLine = new Map(here.map((margin) => [margin.line, margin]));
    const beyond = [...byLine.keys()].filter((number) => number > text.length).sort((a, b) => a - b);
    const lines = [...(byLine.has(0) ? [0] : []), ...text.map((_, n) => n + 1), ...beyond];
    this.items = lines.map((number) => ({ line: number, margin: byLine.get(number) }));
    this.cursor = lines.indexOf(line);
    this.opened = open ? byLine.get(line) : undefined;
    if (this.opened) this.items = [...this.items.slice(0, this.cursor + 1), ...this.inside(this.opened), ...this.items.slice(this.cursor + 1)];
    const inlined = here.some(({ own, joules }) => own !== joules);
    const called = here.some((margin) => margin.called);
    this.columns = ["own", inlined && "joules", called && "called", "count", "line"].filter(Boolean);
    this.hottest = largest(here.map(heatOf));
    this.characters = Math.max(largest(text.map(({ length }) => length)), this.opened ? 120 : 0);
    Object.assign(this, { text, heading: margins.id === null ? "Source" : "Source, with this function's figures" });
  }

  inside({ place, callees }) {
    const { data: { stretches, blocks }, margins } = this;
    const isHere = (n) => margins.home(n) === place && (margins.id === null || blocks.function[stretches.block[n]] === margins.id);
    const chosen = indexes(stretches.block, isHere).map((n) => stretches.block[n]);
    const calls = [...callees].sort((a, b) => b[1] - a[1]).map(([target, joules]) => ({ target, joules }));
    return [...calls, ...this.machineItems(chosen, (instruction) => this.homeOf(instruction) === place)];
  }

  /** That of the nearest line with figures. */
  placeAt(cursor) {
    if (this.items[cursor] && !("line" in this.items[cursor])) return this.opened.place;
    const nearest = costliest(indexes(this.items, (n) => this.items[n].margin), (n) => -Math.abs(n - cursor));
    return this.items[nearest]?.margin.place;
  }

  render(item) {
    const { labels, figures } = this.page;
    if ("instruction" in item) return this.instructionRow(item.instruction, "inner", this.opened.place);
    if ("target" in item) {
      return this.row("inner link", 0, { called: quantity(item.joules, "J") }, element("span", "target", `→ ${labels.text(item.target)}`));
    }
    if ("block" in item) {
      const [owner, joules] = [this.data.blocks.function[item.block], figures.blocks.joules[item.block]];
      return this.blockRow(item.block, "inner", ` of ${labels.text(owner)}, ${quantity(joules, "J")} with its other lines`);
    }
    const { line, margin } = item;
    const text = line ? highlighted(this.text[line - 1] ?? "") : [element("span", "comment", "(code that the compiler gave no line)")];
    if (!margin) return this.row("", 0, { line }, ...text);
    const [own, joules, called] = [margin.own, margin.joules, margin.called].map(joulesOrBlank);
    const row = this.row("link", heatOf(margin), { own, joules, called, count: runs(margin.count, margin.inexact), line: line || "" }, ...text);
    return Object.assign(row, { ariaExpanded: margin === this.opened });
  }
}

class AssemblyRows extends CodeRows {
  /** The cursor is on the chosen block, or else on the costliest instruction: of the chosen line, if that has any. */
  constructor(page, margins, blocks, state) {
    super(page, margins);
    Object.assign(this, { items: this.machineItems(blocks), columns: ["own", "block", "count", "address"], heading: "Blocks that ran", characters: 130 });
    const code = indexes(this.items, (n) => "instruction" in this.items[n]);
    const [{ block }, { instructions, stretches }] = [state, this.data];
    const isOnLine = (stretch) => [stretches.place[stretch], stretches.user[stretch]].some((place) => isPlace(this.data, place, state));
    const ofPlace = code.filter((n) => isOnLine(instructions.stretch[this.items[n].instruction]));
    const cost = (n) => this.joulesOf(this.items[n].instruction);
    this.hottest = largest(code.map(cost));
    this.cursor = block === null ? costliest(ofPlace.length ? ofPlace : code, cost) ?? 0 : this.items.findIndex((item) => item.block === block);
  }

  placeAt(cursor) {
    const homes = this.items.slice(Math.max(cursor, 0)).map(({ instruction }) => (instruction === undefined ? NONE : this.homeOf(instruction)));
    return homes.find((home) => home !== NONE);
  }

  render(item) {
    return "block" in item ? this.blockRow(item.block, "") : this.instructionRow(item.instruction, "");
  }
}

class CallRows extends CodeRows {
  constructor(page, id) {
    super(page);
    const [{ edges }, { caller, callee }] = [page.figures.under(0), page.trees.calls.edges];
    const side = (noun, here, there) => {
      const found = indexes(edges, (edge) => here[edge] === id && edges[edge] > 0).sort((a, b) => edges[b] - edges[a]);
      return [{ title: counted(found.length, noun) }, ...found.map((edge) => ({ target: there[edge], joules: edges[edge] }))];
    };
    this.items = [...side("caller", callee, caller), ...side("callee", caller, callee)];
    this.hottest = largest(this.items.map(({ joules }) => joules ?? 0));
    Object.assign(this, { cursor: 0, columns: ["energy", "share"], heading: "Function" });
  }

  render({ title, target, joules }) {
    if (title) return this.row("block", 0, {}, title);
    const { labels, figures } = this.page;
    return this.row("link words", joules, { energy: quantity(joules, "J"), share: figures.share(joules) }, labels.element(labels.function(target)));
  }
}
