// Every figure of a run, or of a part of it, computed once for all the views.
// A part follows greencc/profile/part.py, and the sums follow greencc/reports/tables.py.

/** How much of a span of time lies in a part, from 0 to 1. */
const overlap = (start, end, { from, to }) => ratio(Math.max(Math.min(end, to ?? Infinity) - Math.max(start, from), 0), end - start);

/** A test of a position, by a list such as "0,3". Null takes all. */
function among(list) {
  const members = list !== null && new Set(list.split(",").map(Number));
  return (position) => !members || members.has(position);
}

/** A test of whether a row of a timeline is in a part's threads and regions. */
function inTasks(rows, { thread, region }) {
  const [inThread, inRegion] = [among(thread), among(region)];
  return (row) => inThread(rows.thread[row]) && inRegion(rows.region[row]);
}

class Figures {
  /** `part` has `from`, `to`, `thread` and `region`, or is null for the whole run. */
  constructor(data, trees, part) {
    Object.assign(this, { data, trees, part });
    const { joules, functions, frames, blocks } = data;
    Object.assign(this, part ? this.narrowed() : { joules, functions, frames, blocks });
    this.samples = total(this.functions.samples);
    const ends = trees.calls.hasStacks ? this.frames : this.functions;
    const [own, samples] = [ends.joules, ends.samples].map((amounts) => sumBy(trees.calls.nodeOf, amounts, trees.calls.size));
    this.nodes = { own, samples, joules: trees.calls.inclusive(own) };
    this.nodes.joules[0] = this.joules;
    for (const name of ["under", "stretches", "frameJoules", "byLine", "byFile", "causes", "timelineBy", "intervals"]) {
      this[name] = remembered(this[name].bind(this));
    }
  }

  narrowed() {
    const { data: { timeline, functions, frames, blocks }, part } = this;
    const isChosen = inTasks(timeline, part);
    const shares = timeline.starts.map((start, span) => overlap(start, timeline.ends[span], part));
    const weights = columnOf(timeline.span.length, (row) => (isChosen(row) ? shares[timeline.span[row]] : 0));
    const weighted = (name) => weights.map((weight, row) => weight * timeline[name][row]);
    this.rows = { weights, joules: weighted("joules"), samples: weighted("samples"), cpu_seconds: weighted("cpu_seconds") };
    const by = (key, { joules: { length } }) => ({
      joules: sumBy(timeline[key], this.rows.joules, length),
      samples: sumBy(timeline[key], this.rows.samples, length).map(rounded),
      traced_joules: new Float64Array(length),
    });
    const found = { functions: by("function", functions), frames: by("frame", frames), blocks: by("block", blocks) };
    const kept = found.blocks.joules.map((joules, block) => blocks.keep[block] * joules);
    const rest = sumBy(blocks.function, kept, functions.joules.length).map((sum, id) => Math.max(found.functions.joules[id] - sum, 0));
    found.blocks.joules = kept.map((joules, block) => joules + blocks.spread[block] * rest[blocks.function[block]]);
    return { ...found, joules: total(this.rows.joules) };
  }

  /** A part's joules and CPU time by "thread" or "region", at each position plus one. */
  timelineBy(key) {
    const keys = this.data.timeline[key].map((position) => position + 1);
    const size = largest(this.data.choices[key].flatMap(({ members }) => members)) + 2;
    return { joules: sumBy(keys, this.rows.joules, size), cpu_seconds: sumBy(keys, this.rows.cpu_seconds, size) };
  }

  /** What the stacks say from one node of the call tree down. Node 0 has them all. */
  under(root) {
    const [{ calls }, { nodes }, size] = [this.trees, this, this.functions.joules.length];
    const found = { ...this.functions, inclusive: new Float64Array(size), edges: new Float64Array(calls.edges.caller.length) };
    calls.outermost(root, (node) => calls.function[node], size, (node, id) => (found.inclusive[id] += nodes.joules[node]));
    const edgeOf = (node) => (node === root ? NONE : calls.edge[node]);
    calls.outermost(root, edgeOf, found.edges.length, (node, edge) => (found.edges[edge] += nodes.joules[node]));
    if (!root) return found;
    const [joules, samples, whole] = [new Float64Array(size), new Float64Array(size), this.functions];
    calls.walk(root, (node) => {
      joules[calls.function[node]] += nodes.own[node];
      samples[calls.function[node]] += nodes.samples[node];
    });
    const traced = joules.map((its, id) => its * ratio(whole.traced_joules[id], whole.joules[id]));
    return { ...found, joules, samples, traced_joules: traced };
  }

  /** The joules from a node down in which a matching function is on the stack. */
  matched(root, matches) {
    let joules = 0;
    this.trees.calls.outermost(root, (node) => (matches(node) ? 0 : NONE), 1, (node) => (joules += this.nodes.joules[node]));
    return joules;
  }

  /** What to multiply the whole run's joules by, for anything in a block. */
  scale(block) {
    return this.part ? ratio(this.blocks.joules[block], this.data.blocks.joules[block]) : 1;
  }

  stretches() {
    const { stretches } = this.data;
    return this.part ? stretches.joules.map((joules, n) => joules * this.scale(stretches.block[n])) : stretches.joules;
  }

  /** Each frame's joules with those below it. */
  frameJoules() {
    const own = new Float64Array(this.frames.joules.length + 1);
    own.set(this.frames.joules, 1);
    return this.trees.frames().inclusive(own).subarray(1);
  }

  byLine() {
    return this.bySource((place) => place, this.data.places.file.length);
  }

  byFile() {
    return this.bySource((place) => this.data.places.file[place], this.data.files.path.length);
  }

  /** Self cost by the row that `rowOf` gives each innermost place. `listed` marks the rows that have code. */
  bySource(rowOf, size) {
    const { stretches, sampled, simulated, functions, blocks } = this.data;
    const [joules, samples, traced, inexact, listed] = Array.from({ length: 5 }, () => new Float64Array(size));
    const instructions = new Float64Array(size).fill(NONE);
    const ran = (row, times) => (instructions[row] = Math.max(instructions[row], 0) + times);
    this.stretches().forEach((its, n) => {
      const [row, block] = [rowOf(stretches.place[n]), stretches.block[n]];
      listed[row] = 1;
      joules[row] += its;
      traced[row] += its * ratio(this.blocks.traced_joules[block], this.blocks.joules[block]);
      if (blocks.count[block] === NONE || simulated.place.length) return;
      ran(row, blocks.count[block] * stretches.length[n]);
      inexact[row] ||= functions.inexact[blocks.function[block]];
    });
    sampled.stretch.forEach((stretch, n) => {
      const block = stretches.block[stretch];
      const share = this.part ? ratio(this.blocks.samples[block], blocks.samples[block]) : 1;
      samples[rowOf(stretches.place[stretch])] += rounded(sampled.samples[n] * share);
    });
    simulated.place.forEach((place, n) => {
      listed[rowOf(place)] = 1;
      ran(rowOf(place), simulated.instructions[n]);
    });
    functions.address.forEach((address, id) => {
      if (address !== NONE || !(this.functions.joules[id] || this.functions.samples[id])) return;
      const row = rowOf(functions.place[id]);
      listed[row] = 1;
      joules[row] += this.functions.joules[id];
      samples[row] += this.functions.samples[id];
    });
    return { joules, samples, traced_joules: traced, instructions, inexact, listed };
  }

  /** The user's lines with what they caused, by place. One more row has the rest. */
  causes() {
    const { stretches, frames, functions, places } = this.data;
    const [rest, { nearest }] = [places.file.length, this.trees.frames()];
    const joules = sumBy(stretches.user, this.stretches(), rest + 1);
    const own = sumBy(stretches.place, this.stretches(), rest + 1);
    const [kernel, listed] = [new Float64Array(rest + 1), new Uint8Array(rest + 1)];
    for (const place of stretches.user) if (place !== NONE) listed[place] = 1;
    nearest.forEach((place, frame) => {
      const id = frames.function[frame];
      if (functions.kernel[id]) kernel[known(place) ?? rest] += this.frameJoules()[frame];
      if (place === NONE || functions.user[id] || !this.frames.joules[frame]) return;
      listed[place] = 1;
      joules[place] += this.frames.joules[frame];
    });
    own[rest] = joules[rest] = Math.max(this.joules - total(joules), 0);
    listed[rest] = 1;
    return { joules, own, kernel, listed };
  }

  /** Half the repeats' confidence interval, of `functions` by id and of a part's `joules`. Null if that is unknown. */
  intervals() {
    const { data: { functions, repeats }, part } = this;
    if (!part) return functions.margin && { functions: functions.margin };
    if (!repeats) return null;
    const { runs, key, criticalValue } = repeats;
    const amounts = runs.map((rows) => {
      const isChosen = inTasks(rows, part);
      return rows.joules.map((joules, row) => (isChosen(row) ? joules * overlap(rows.start_seconds[row], rows.end_seconds[row], part) : 0));
    });
    const reach = (values) => {
      const mean = total(values) / runs.length;
      return criticalValue * Math.sqrt(total(values.map((value) => (value - mean) ** 2)) / (runs.length - 1) / runs.length);
    };
    const sums = runs.map((rows, n) => sumBy(rows.function, amounts[n], key.length));
    return { joules: reach(amounts.map(total)), functions: columnOf(key.length, (id) => reach(sums.map((its) => its[key[id]]))) };
  }

  /** The standard error of a row's sampled joules, as a binomial share of the samples. */
  error({ joules, samples, traced_joules: traced }, row) {
    if (!samples[row]) return null;
    return (joules[row] - traced[row]) * Math.sqrt(Math.max(1 - samples[row] / (this.samples + 1), 0) / samples[row]);
  }

  share(joules) {
    return percent(ratio(joules, this.joules));
  }

  /** "1.20 J (24.0%)". */
  energy(joules) {
    return `${quantity(joules, "J")} (${this.share(joules)})`;
  }
}
