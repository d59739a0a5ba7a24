// The sortable tables, one to a tab.

const isText = (column) => column.kind === "name" || column.kind === "place";
const COLUMN_WIDTHS = { name: 150, place: 150, bar: 156, count: 80 };
const SORT_KEYS = {
  name: (text) => texts[text].toLowerCase(),
  place: (text) => texts[text].replace(/:(\d+)$/, (_, line) => `:${line.padStart(9, "0")}`),
};
const FORMATS = { J: (v) => quantity(v, "J"), s: (v) => quantity(v, "s"), count, hex,
  percent: (v) => `${(100 * v).toFixed(1)}%`, word: (v) => String(v ?? "–") };

class Tables {
  /** `follow` is given a row's function, file and line, each of which may be null. */
  constructor(tables, first, follow) {
    Object.assign(this, { tables, test: null });
    this.shortOf = Int32Array.from(texts.keys());
    functions.name.forEach((text, id) => (this.shortOf[text] = functions.short[id]));
    this.list = new List(byId("table"), (row) => this.render(row), (row) => {
      const { links } = this.table;
      if (links) follow(links.function[row], links.file[row], links.line[row]);
    });
    this.tabs = tables.map((table) => Object.assign(button(() => this.open(table), table.label), { role: "tab" }));
    byId("tabs").append(...this.tabs);
    const step = (by) => {
      const next = (tables.indexOf(this.table) + by + tables.length) % tables.length;
      this.open(tables[next]);
      this.tabs[next].focus();
    };
    onKeys(byId("tabs"), { ArrowLeft: () => step(-1), ArrowRight: () => step(1) });
    this.open(tables.find((table) => table.name === first));
  }

  open(table) {
    this.table = table;
    this.tabs.forEach((tab, n) => {
      tab.ariaSelected = this.tables[n] === table;
      tab.tabIndex = this.tables[n] === table ? 0 : -1;
    });
    const bars = table.columns.find((column) => column.kind === "bar");
    table.order ??= indexes(table.columns[0].values);
    table.longest ??= largest(bars?.values ?? []) || 1;
    const widths = table.columns.map((column) => COLUMN_WIDTHS[column.kind] ?? 66);
    const tracks = table.columns.map((column, n) => (isText(column) ? "1fr" : `${widths[n]}px`));
    this.list.box.style.setProperty("--columns", tracks.join(" "));
    this.list.box.style.setProperty("--least-width", `${widths.reduce((a, b) => a + b)}px`);
    this.list.setHeadings(table.columns.map((column) =>
      element("div", isText(column) ? "" : "figure", button(() => this.sort(column), column.heading))));
    byId("table-about").textContent = byId("table-about").title = table.about;
    this.refresh();
  }

  /** Figures start with the largest and names with the first. Unknown figures come last. */
  sort(column) {
    const { table } = this;
    const { values } = column;
    table.sign = table.sorted === column ? -table.sign : isText(column) ? 1 : -1;
    table.sorted = column;
    const keys = (column.keys ??= isText(column) ? values.map(SORT_KEYS[column.kind]) : values);
    table.order.sort((a, b) =>
      (keys[a] === null) - (keys[b] === null) || table.sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
    this.refresh();
  }

  search(test) {
    this.test = test;
    this.refresh();
  }

  refresh() {
    const { table, test } = this;
    table.columns.forEach((column, n) => {
      const order = table.sign > 0 ? "ascending" : "descending";
      this.list.head.children[n].ariaSort = column === table.sorted ? order : null;
    });
    const searched = table.columns.filter(isText).map((column) => column.values);
    if (table.name === "function") searched.push(table.links.function.map((id) => functions.place[id]));
    const rows = test ? table.order.filter((row) => searched.some((values) => test(values[row]))) : table.order;
    const of = test ? `${count(rows.length)} of ` : "";
    byId("table-count").textContent = `${of}${count(table.order.length)} rows`;
    this.list.setItems(rows, -1);
  }

  render(row) {
    const cells = this.table.columns.map((column) => this.cell(column, column.values[row]));
    this.table.columns.forEach((column, n) => {
      if (["instructions", "count"].includes(column.key) && this.table.inexact.includes(row)) cells[n].prepend("≥");
    });
    return element("div", this.table.links ? "row link" : "row", ...cells);
  }

  cell(column, value) {
    if (isText(column)) {
      const shown = column.kind === "place" ? shortPlace(texts[value]) : texts[this.shortOf[value]];
      return Object.assign(element("div", column.kind, shown), { title: texts[value] });
    }
    if (column.kind !== "bar") {
      return element("div", column.heading === "±" ? "figure quiet" : "figure", FORMATS[column.kind](value));
    }
    const bar = element("i");
    bar.style.setProperty("--fill", `${(100 * value) / this.table.longest}%`);
    return element("div", "share", quantity(value, "J"), bar, element("span", "quiet", percent(value)));
  }
}

/** The end of a path says more than its start. */
const shortPlace = (place) => (place.length > 32 ? place.replace(/^.+(?=\/[^/]*\/[^/]*$)/, "…") : place);
