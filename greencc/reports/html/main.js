// The page's one state. A view changes it with `go`, and shows what it says.

const PART_FIELDS = ["from", "to", "thread", "region"];

/** The readers of the URL's fields. */
function fieldsOf(data, calls) {
  const cuts = !data.timeline.refusal;
  const seconds = (usual) => (text) => (cuts && text && Number(text) >= 0 && Number(text) < Infinity ? Number(text) : usual);
  const positions = (kind) => {
    const possible = new Set(data.choices[kind].flatMap(({ members }) => members.map(String))).add(String(NONE));
    return (text) => (cuts && text?.split(",").every((position) => possible.has(position)) ? text : null);
  };
  const functions = FIELD.below(data.functions.joules.length);
  return {
    from: seconds(0),
    to: seconds(null),
    thread: positions("thread"),
    region: positions("region"),
    panel: FIELD.oneOf(["flame", "findings", "about"]),
    zoom: FIELD.below(calls.size, 0),
    search: FIELD.text,
    table: FIELD.oneOf(data.tables.map(({ name }) => name), data.firstTable),
    sort: FIELD.text,
    function: functions,
    caller: functions,
    file: FIELD.below(data.files.path.length),
    line: FIELD.below(Infinity),
    block: FIELD.below(data.blocks.joules.length),
    open: FIELD.oneOf(["yes"], null),
    view: FIELD.oneOf(Object.keys(VIEWS), null),
  };
}

class Page {
  constructor(data) {
    this.data = data;
    this.trees = { calls: new CallTree(data), frames: remembered(() => new FrameTree(data)) };
    this.whole = new Figures(data, this.trees, null);
    this.labels = new Labels(data);
    // An empty address stands for the part that the page was written with.
    this.address = new Address(fieldsOf(data, this.trees.calls), (state, before) => this.show(state, before), data.firstPart ? "whole" : "");
    Object.assign(this, { timeline: new Timeline(this), stacks: new Stacks(this), tables: new Tables(this), code: new CodePane(this) });
    const panels = { flame: "Flame graph", findings: `Findings (${data.findings.length})`, about: "About this run" };
    this.panels = new Tabs(byId("panels"), panels, (panel) => this.go({ panel }));
    this.linkFindings();
    // Back skips the letters of a search.
    byId("search").oninput = ({ target }) => this.go({ search: target.value }, Boolean(this.state.search && target.value));
    document.onkeydown = (event) => {
      if (event.key !== "/" || event.target === byId("search")) return;
      event.preventDefault();
      byId("search").select();
    };
    if (data.firstPart && !location.hash) this.go(data.firstPart, true);
    else this.address.read();
  }

  go(changes, replace = false) {
    this.address.go(changes, replace);
  }

  linkFindings() {
    const { places, findings } = this.data;
    document.querySelectorAll("#findings button").forEach((link, n) => {
      link.onclick = () => {
        const place = { file: places.file[findings[n]], line: places.line[findings[n]] };
        this.go({ ...NOTHING_CHOSEN, function: Number(link.dataset.function), ...place, view: null });
        this.code.reveal(false);
      };
    });
  }

  show(state, before) {
    const changed = (...fields) => fields.some((field) => (field === "figures" ? changed(...PART_FIELDS) : state[field] !== before[field]));
    this.state = state;
    if (changed("figures")) {
      const isWhole = !state.from && state.to === null && state.thread === null && state.region === null;
      this.figures = isWhole ? this.whole : new Figures(this.data, this.trees, state);
      this.partKey = PART_FIELDS.map((field) => state[field]).join(" ");
      this.timeline.show(state, before);
    }
    this.found = searchFor(state.search);
    if (byId("search").value !== state.search) byId("search").value = state.search;
    this.panels.show(state.panel);
    for (const part of document.querySelectorAll("[data-panel]")) part.hidden = part.dataset.panel !== state.panel;
    this.code.show(state, changed);
    this.tables.show(state, before, changed);
    this.stacks.show(state, changed);
  }
}

let page;
start((data) => (page = new Page(data)));
