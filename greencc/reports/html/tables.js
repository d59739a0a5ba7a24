// The sortable tables, one to a tab.

const isName = (column) => column.kind === "name" || column.kind === "place";
const isError = (column) => column.key === "error_joules";
const COLUMN_WIDTHS = { name: 130, place: 130, bar: 142, count: 76, hex: 70, percent: 72 };
const FORMATS = {
  J: (value) => quantity(value, "J"), s: (value) => quantity(value, "s"), count, hex, percent, word: (value) => value ?? "–",
};
const LOWER_BOUNDS = ["instructions", "count"];

/** Lines sort by their numbers. */
const SORT_KEYS = {
  name: ({ label }) => label.toLowerCase(),
  place: ({ label }) => label.toLowerCase().replace(/:(\d+)$/, (_, line) => `:${line.padStart(9, "0")}`),
};

class Tables {
  constructor(page) {
    this.page = page;
    /** Where each table was left. */
    this.left = new Map();
    this.list = new List(byId("table"), (item) => this.render(item), (item, event) => this.activate(item, event));
    const labels = Object.fromEntries(page.data.tables.map(({ name, label }) => [name, label]));
    this.tabs = new Tabs(byId("tabs"), labels, (table) => page.go({ table, sort: this.left.get(table)?.sort ?? null }));
  }

  activate(item, event) {
    const { rows, page } = this;
    const changes = rows.leadsTo?.(item, page.state);
    if (!changes) return;
    page.go(changes);
    if (!rows.narrows) page.code.reveal(event.key === "Enter");
  }

  /** `changed(...fields)` says whether any of those did. "figures" stands for the part. */
  show(state, before, changed) {
    const { page, list } = this;
    const choice = Object.keys(NOTHING_CHOSEN).map((field) => state[field]).join();
    if (this.table) this.left.set(before.table, { ...this.shown, top: list.box.scrollTop, item: list.items[list.cursor] });
    this.table = page.data.tables.find(({ name }) => name === state.table);
    const zoom = FOLLOW_THE_ZOOM.includes(state.table) ? state.zoom : 0;
    const isNew = changed("table", "figures") || zoom !== this.zoom;
    if (isNew) this.open(zoom);
    if (isNew || changed("sort")) this.sort(state.sort);
    if (isNew || changed("sort", "search")) this.filter();
    this.describe(state);
    this.shown = { choice, sort: state.sort, order: [state.sort, state.search, zoom, page.partKey].join() };

    const left = this.left.get(state.table);
    const stays = left?.order === this.shown.order;
    list.setItems(this.items);
    list.box.scrollTop = stays ? left.top : 0;
    const sought = state.table === "function" ? { function: page.code.id } : state;
    const chosen = this.rows.isChosen ? this.items.findIndex((item) => this.rows.isChosen(item, sought)) : NONE;
    const keepsCursor = stays && left.choice === choice;
    const follows = chosen !== NONE && !keepsCursor && !(changed("sort", "search") && !changed("table"));
    list.cursor = keepsCursor ? this.items.indexOf(left.item) : chosen;
    list.setItems(this.items, follows ? chosen : undefined);
  }

  open(zoom) {
    const { table, list: { box }, page: { figures, data, labels } } = this;
    this.zoom = zoom;
    this.rows = ROWS[table.name]({ figures, data, labels, table, zoom });
    this.tabs.show(table.name);
    const { items, values, ordered } = this.rows;
    if (!ordered) this.sortBy(items, values.joules, -1);
    this.longest = items.reduce((most, item) => Math.max(most, values.joules?.(item) ?? 0), 0);
    const widths = table.columns.map(({ kind }) => COLUMN_WIDTHS[kind] ?? 62);
    box.style.setProperty("--columns", table.columns.map((column, n) => (isName(column) ? "1fr" : `${widths[n]}px`)).join(" "));
    box.style.setProperty("--least-width", `${total(widths)}px`);
    this.list.setHeadings(table.columns.map((column) => {
      const turn = () => this.page.go({ sort: this.page.state.sort === column.key ? `-${column.key}` : column.key }, true);
      const heading = column.heading + (column.whole && !table.wholeRuns && (figures.part || zoom) ? "*" : "");
      const cell = element("div", column.kind === "bar" ? "pinned" : isName(column) ? "" : "figure", button(turn, heading));
      return Object.assign(cell, { title: isError(column) ? this.errorNote() : "" });
    }));
  }

  errorNote() {
    return this.rows.hasIntervals ? `± is the repeats' ${this.page.data.confidence} confidence interval.` : "± is a standard error.";
  }

  /** Unknown figures come last. */
  sortBy(items, keyOf, sign) {
    const keys = new Array(largest(items) + 1).fill(0);
    for (const item of items) keys[item] = keyOf(item);
    return items.sort((a, b) => {
      const [one, other] = [keys[a], keys[b]];
      return one === other ? 0 : one === null ? 1 : other === null ? -1 : one > other ? sign : -sign;
    });
  }

  /** By a column's key, or after "-" the other way. Figures start with the largest, and names with the first. */
  sort(order) {
    const { table: { columns }, rows: { items, values } } = this;
    const column = columns.find(({ key }) => key === order.replace(/^-/, ""));
    const sign = (column && isName(column) ? 1 : -1) * (order.startsWith("-") ? -1 : 1);
    columns.forEach((other, n) => (this.list.head.children[n].ariaSort = other !== column ? null : sign > 0 ? "ascending" : "descending"));
    const value = column && values[column.key];
    this.sorted = column ? this.sortBy([...items], isName(column) ? (item) => SORT_KEYS[column.kind](value(item)) : value, sign) : items;
  }

  filter() {
    const [{ found }, names] = [this.page, this.table.columns.filter(isName).map(({ key }) => this.rows.values[key])];
    this.items = found ? this.sorted.filter((item) => names.some((name) => found(name(item)))) : this.sorted;
  }

  /** Says what the figures cover, wherever that is not the whole run. */
  describe(state) {
    const { table, zoom, page: { figures, labels, trees, found } } = this;
    const notes = [];
    if (zoom) notes.push(`Only under ${labels.text(trees.calls.function[zoom])}: ${figures.energy(figures.nodes.joules[zoom])}.`);
    else if (state.zoom) notes.push("All stacks: this table cannot follow the zoom.");
    if (figures.part && !zoom) notes.push(table.wholeRuns ? "These rows are whole runs." : "Only the chosen part.");
    if ((figures.part || zoom) && !table.wholeRuns && table.columns.some(({ whole }) => whole)) notes.push("* covers the whole run.");
    byId("table-scope").textContent = byId("table-scope").title = notes.join(" ");
    byId("table-about").textContent = byId("table-about").title = (table.columns.some(isError) ? `${this.errorNote()} ` : "") + table.about;
    byId("table-count").textContent = (found ? `${count(this.items.length)} of ` : "") + counted(this.sorted.length, "row");
  }

  render(item) {
    return element("div", this.rows.leadsTo ? "row link" : "row", ...this.table.columns.map((column) => this.cell(column, item)));
  }

  cell(column, item) {
    const value = this.rows.values[column.key](item);
    if (isName(column)) return element("div", "", this.page.labels.element(value));
    if (column.kind !== "bar") {
      const least = value !== null && LOWER_BOUNDS.includes(column.key) && this.rows.inexact?.(item) ? "≥" : "";
      return element("div", isError(column) ? "figure quiet" : "figure", least + FORMATS[column.kind](value));
    }
    const bar = element("i");
    bar.style.setProperty("--fill", percent(ratio(value, this.longest)));
    const share = element("span", "quiet", this.page.figures.share(value));
    return element("div", "share pinned", element("span", "", quantity(value, "J")), bar, share);
  }
}
