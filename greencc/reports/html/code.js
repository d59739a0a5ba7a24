// The pane of the chosen function or file: its source, its assembly, or its callers and callees.

const VIEWS = { source: "Source", assembly: "Assembly", calls: "Callers and callees" };

class CodePane {
  constructor(page) {
    this.page = page;
    this.list = new List(byId("code"), (item) => this.rows.render(item), (item) => this.activate(item));
    this.tabs = new Tabs(byId("views"), VIEWS, (view) => this.turnTo(view));
    this.text = remembered((file) => {
      const { codes, values } = page.data.files.text;
      return values[codes[file]] ? values[codes[file]].split("\n") : [];
    });
    byId("files").onchange = ({ target }) => page.go({ ...NOTHING_CHOSEN, function: this.id, file: Number(target.value), view: "source" });
    onKeys(this.list.box, { Escape: () => byId("table").focus() });
  }

  /** On a narrow screen the pane lies below what chose it. */
  reveal(takesFocus) {
    byId("code-pane").scrollIntoView({ block: "nearest" });
    if (takesFocus) this.list.box.focus();
  }

  show(state, changed) {
    const { figures } = this.page;
    const [id, file] = [this.id, this.file];
    this.id = state.function ?? (state.file === null ? this.firstFunction() : null);
    const isNew = changed("figures") || this.id !== id || (this.id === null && state.file !== file);
    if (isNew) this.margins = new Margins(figures, this.id, state.file);
    if (isNew || changed("file", "line", "block", "open", "view")) this.fill(state);
    this.describe(state);
  }

  /** The costliest that has source to show, or else the costliest. */
  firstFunction() {
    const { figures, data: { functions, places, files: { text } } } = this.page;
    if (this.first?.figures !== figures) {
      const { joules } = figures.functions;
      const ran = indexes(joules, (id) => joules[id] > 0);
      const readable = ran.filter((id) => text.values[text.codes[places.file[functions.place[id]]]]);
      this.first = { figures, id: costliest(readable.length ? readable : ran, (id) => joules[id]) ?? null };
    }
    return this.first.id;
  }

  fill(state) {
    const { page, margins, id } = this;
    const hottest = margins.costliest(state.file);
    this.file = state.file ?? hottest?.file ?? null;
    const line = state.line ?? hottest?.line ?? null;
    const owners = page.data.blocks.function;
    this.blocks = id === null ? [] : indexes(owners, (block) => owners[block] === id);
    this.has = { source: this.file !== null, assembly: this.blocks.length > 0 || (id === null && Boolean(hottest)) };
    this.has.calls = page.trees.calls.hasStacks && (id !== null || this.has.assembly);
    const readable = this.has.source && (state.file !== null || this.text(this.file).length > 0);
    const usual = readable && state.block === null ? "source" : ["assembly", "calls"].find((view) => this.has[view]) ?? "source";
    this.view = id !== null && this.has[state.view] ? state.view : id === null ? "source" : usual;
    this.usual = usual;
    if (this.view === "source") this.rows = new SourceRows(page, margins, this.file, this.has.source ? this.text(this.file) : [], line, state.open);
    else if (this.view === "assembly") this.rows = new AssemblyRows(page, margins, this.blocks, state);
    else this.rows = new CallRows(page, id);
    this.tabs.show(this.view, (view) => this.has[view]);
    this.rows.layOut(this.list);
    const { list, rows } = this;
    list.setItems(rows.items, rows.cursor);
    if (this.subject === (this.subject = [id, this.file, this.view].join())) return;
    list.box.scrollTo(0, (rows.cursor - Math.floor(list.box.clientHeight / ROW_HEIGHT / 3)) * ROW_HEIGHT);
    list.draw();
  }

  /** Each view opens at the line that the cursor was on in the other. */
  turnTo(view) {
    const { page, margins } = this;
    const margin = margins.byPlace.get(this.rows.placeAt(this.list.cursor));
    if (view === this.view) return;
    const id = this.id ?? costliest([...margin.functions], ([, joules]) => joules)[0];
    const place = margin ? { file: margin.file, line: margin.line } : {};
    page.go({ function: id, ...place, block: null, open: null, view });
  }

  activate(item) {
    const { page, id, file } = this;
    const callee = this.rows.targetOf(item);
    if (callee !== null) return page.go({ ...NOTHING_CHOSEN, function: callee });
    if (!item.margin) return;
    const open = page.state.open && page.state.line === item.line ? null : "yes";
    page.go({ function: id, file, line: item.line, block: null, open, view: page.state.view && "source" }, true);
  }

  describe(state) {
    const { id, file, view, margins, page: { data, labels, figures } } = this;
    const name = id !== null ? labels.function(id) : file !== null ? labels.file(file) : labels.plain("No code");
    byId("code-title").replaceChildren(labels.element(name));
    const where = id === null ? "" : labels.where(id);
    Object.assign(byId("code-name"), { textContent: name.whole, hidden: name.whole === name.label });
    const scope = [figures.part && "This part", state.zoom && "All stacks"].filter(Boolean).map((note) => element("span", "scope-note", note));
    const facts = [...scope, ...(id === null ? this.fileFacts() : this.functionFacts()), where].filter(Boolean);
    byId("code-facts").replaceChildren(...facts.flatMap((fact, n) => (n ? [" · ", fact] : fact)));
    byId("code-facts").title = byId("code-facts").textContent;

    const files = id === null ? [] : margins.files();
    byId("files").hidden = view !== "source" || !files.length;
    byId("files").replaceChildren(...files.map(([its, joules]) =>
      Object.assign(new Option(`${labels.files[its]} · ${quantity(joules, "J")}`, its, false, its === file), { title: data.files.path[its] })));
    const missing = id !== null && !this.has.source && this.blocks.length ? "Source is missing: this code has no line table." : "";
    const ofFile = file !== null && (view === "source" || (view === this.usual && state.block === null)) ? data.files.notice[file] : "";
    const notice = [labels.meaning(name) || missing || ofFile, this.rows.notice].filter(Boolean).join(" ");
    Object.assign(byId("code-notice"), { textContent: notice, hidden: !notice });
  }

  functionFacts() {
    const { id, page: { data, figures, trees } } = this;
    const calls = known(data.functions.calls[id]);
    return [
      element("span", "", element("b", "", figures.energy(figures.functions.joules[id])), " self"),
      trees.calls.hasStacks && `${figures.energy(figures.under(0).inclusive[id])} with callees`,
      calls !== null && counted(calls, "call") + (figures.part ? " in the whole run" : ""),
      figures.samples > 0 && counted(figures.functions.samples[id], "sample"),
    ];
  }

  fileFacts() {
    const { file, page: { figures } } = this;
    if (file === null) return [];
    return [element("span", "", element("b", "", figures.energy(figures.byFile().joules[file])), " self, in all functions")];
  }
}
