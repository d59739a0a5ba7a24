// What stands beside the source of a function or of a file, as greencc/reports/sites.py has it.

const LEAST_OWN_SHARE = 0.1;

class Margins {
  /** Of one function in all its files, or with no function, of all the code in one file. */
  constructor(figures, id, file) {
    const { stretches, blocks, places, files, functions, frames } = (this.data = figures.data);
    Object.assign(this, { id, innermost: id === null && !files.user[file], byPlace: new Map() });
    const wanted = (owner, place) => place !== NONE && (id === null ? places.file[place] === file : owner === id);
    figures.stretches().forEach((joules, n) => {
      const block = stretches.block[n];
      const owner = blocks.function[block];
      if ((id !== null && owner !== id) || !wanted(owner, this.home(n))) return;
      const margin = this.at(this.home(n));
      margin.joules += joules;
      if (stretches.place[n] === margin.place) margin.own += joules;
      margin.functions.set(owner, (margin.functions.get(owner) ?? 0) + joules);
      margin.count = Math.max(margin.count, blocks.count[block]);
      margin.inexact ||= blocks.count[block] !== NONE && functions.inexact[owner];
    });
    for (const frame of figures.trees.frames().called) {
      const above = frames.parent[frame];
      const joules = wanted(frames.function[above], frames.place[above]) && figures.frameJoules()[frame];
      if (!joules) continue;
      const [margin, callee] = [this.at(frames.place[above]), frames.function[frame]];
      margin.called += joules;
      margin.functions.set(frames.function[above], margin.functions.get(frames.function[above]) ?? 0);
      margin.callees.set(callee, (margin.callees.get(callee) ?? 0) + joules);
    }
    this.all = [...this.byPlace.values()];
  }

  /** The place beside which a stretch is shown: the user's line that it was inlined into, or its own. */
  home(stretch) {
    const { stretches, places, files } = this.data;
    if (!this.innermost && stretches.user[stretch] !== NONE) return stretches.user[stretch];
    return files.standsIn[places.file[stretches.place[stretch]]] ? NONE : stretches.place[stretch];
  }

  /** `own` is the line's self cost, and `joules` adds the library code that was inlined into it. */
  at(place) {
    if (!this.byPlace.has(place)) {
      const [file, line] = [this.data.places.file[place], this.data.places.line[place]];
      const sums = { own: 0, joules: 0, called: 0, count: NONE, inexact: false, functions: new Map(), callees: new Map() };
      this.byPlace.set(place, { place, file, line, ...sums });
    }
    return this.byPlace.get(place);
  }

  /** The costliest line, in one file or with null in any. Callees count only for code that does little but call. */
  costliest(file) {
    const all = this.all.filter((margin) => file === null || margin.file === file);
    const lined = all.filter((margin) => margin.line);
    const calls = total(all.map(({ joules }) => joules)) <= LEAST_OWN_SHARE * total(all.map(heatOf));
    return costliest(lined.length ? lined : all, calls ? heatOf : ({ joules }) => joules);
  }

  /** Each file with its lines' joules, costliest first. */
  files() {
    const sums = new Map();
    for (const { file, joules } of this.all) sums.set(file, (sums.get(file) ?? 0) + joules);
    return [...sums].sort((a, b) => b[1] - a[1]);
  }
}

const heatOf = (margin) => margin.joules + margin.called;
