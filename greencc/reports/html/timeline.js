// Power over time, and a lane for each busy thread and region. It chooses the part of the run.

const METER_COLOURS = ["heat", "blue", "violet", "amber", "muted"];
const LANE_COLOURS = { thread: "green", region: "blue" };
const LANE_HEIGHT = 16;
const MOST_LANES = 128; // of each kind
const BUSY_SHARE = 0.01; // of the busiest's energy
const PLOT = { left: 44, top: 6, bottom: 15 };
const LEAST_DRAG = 4;
const KEY_STEPS = 50;
const WHOLE_RUN = { from: null, to: null, thread: null, region: null };

/** Round values from zero, the last of which is at or past `most`. */
function ticks(most, wanted) {
  const rough = (most || 1) / Math.max(wanted, 1);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 2.5, 5, 10].find((factor) => factor * decade >= rough);
  return Array.from({ length: Math.ceil((most || 1) / step) + 1 }, (_, n) => n * step);
}

/** Watts over spans of time. A reading is a mean over its span, so it is drawn as a step. */
class Curve {
  constructor(name, colour, starts, ends, joules) {
    Object.assign(this, { name, colour, starts, ends, watts: joules.map((its, n) => its / (ends[n] - starts[n])) });
  }

  spanAt(time) {
    return this.starts.findIndex((start, n) => start <= time && time <= this.ends[n]);
  }

  /** Over as much of a part's time as the curve covers. */
  mean(part) {
    const seconds = this.starts.map((start, n) => overlap(start, this.ends[n], part) * (this.ends[n] - start));
    return total(seconds) ? total(seconds.map((its, n) => its * this.watts[n])) / total(seconds) : null;
  }
}

class Timeline {
  constructor(page) {
    const { timeline, power } = page.data;
    Object.assign(this, { page, chart: byId("power"), strip: byId("lanes"), time: null, dragged: null });
    this.meters = power.map(({ name, start_seconds: starts, end_seconds: ends, joules }, n) =>
      new Curve(name, METER_COLOURS[n % METER_COLOURS.length], starts, ends, joules));
    this.seconds = largest([timeline.ends, ...this.meters.map(({ ends }) => ends)].map(largest));
    this.whole = this.programCurve(() => true);
    this.levels = ticks(largest([this.whole, ...this.meters].map(({ watts }) => largest(watts))), 3);
    this.lanes = timeline.refusal ? [] : [...this.busy("thread"), ...this.busy("region")];
    byId("lane-names").append(...this.lanes.map((lane) => lane.button));
    this.strip.style.height = `${this.lanes.length * LANE_HEIGHT}px`;
    byId("tracks").hidden = !this.seconds;
    byId("span").hidden = Boolean(timeline.refusal);
    byId("to").placeholder = Number(this.seconds.toPrecision(3));
    byId("whole").onclick = () => page.go(WHOLE_RUN);
    for (const end of ["from", "to"]) byId(end).onchange = ({ target }) => page.go({ [end]: target.value ? target.valueAsNumber : null });
    this.followPointer(this.chart, () => null);
    this.followPointer(this.strip, ({ offsetY }) => this.lanes[Math.floor(offsetY / LANE_HEIGHT)]);
    this.followKeys();
    onRepaint(this.chart, () => this.draw());
  }

  /** The program's power in some rows of the timeline. A span with no rows had none. */
  programCurve(test) {
    const { timeline, units } = this.page.data;
    const joules = new Float64Array(timeline.starts.length);
    timeline.span.forEach((span, row) => test(row) && (joules[span] += timeline.joules[row] * units));
    return this.curveOf(joules);
  }

  curveOf(joules) {
    const { starts, ends } = this.page.data.timeline;
    const spans = [];
    starts.forEach((start, span) => {
      const before = ends[span - 1] ?? 0;
      if (start > before * (1 + 1e-9)) spans.push([before, start, 0]);
      spans.push([start, ends[span], joules[span]]);
    });
    return new Curve("program", "green", ...[0, 1, 2].map((n) => spans.map((span) => span[n])));
  }

  busy(kind) {
    const { timeline, choices, units } = this.page.data;
    const byPosition = remembered(() => new Float64Array(timeline.starts.length));
    timeline[kind].forEach((position, row) => (byPosition(position)[timeline.span[row]] += timeline.joules[row] * units));
    const lanes = choices[kind].filter(({ lane }) => lane).map((choice) => {
      const [{ tid, members }, { own }] = [choice, this.page.labels.choice(choice)];
      const joules = timeline.starts.map((_, span) => total(members.map((position) => byPosition(position)[span])));
      return { kind, label: tid ? `${tid} ${own}` : own, key: members.join(), joules, sum: total(joules) };
    });
    const sums = lanes.map(({ sum }) => sum).sort((a, b) => b - a);
    const kept = lanes.filter(({ sum }) => sum > 0 && sum >= Math.max(sums[0] * BUSY_SHARE, sums[MOST_LANES - 1] ?? 0)).slice(0, MOST_LANES);
    for (const lane of kept) {
      lane.curve = this.curveOf(lane.joules);
      lane.button = button(() => this.toggle(lane), element("span", "quiet", `${kind} `), lane.label);
      lane.button.title = `Show only ${kind} ${lane.label}`;
    }
    return kept;
  }

  toggle({ kind, key }) {
    this.page.go({ [kind]: this.page.state[kind] === key ? null : key });
  }

  /** With no more digits than a pixel tells, so that the command for a part is short. */
  tidy(time) {
    return Number(clamp(time, 0, this.seconds).toFixed(clamp(3 - Math.floor(Math.log10(this.seconds * 2)), 0, 9)));
  }

  choose(one, other, replace = false) {
    const [from, to] = [Math.min(one, other), Math.max(one, other)];
    if (from < to && !this.page.data.timeline.refusal) this.page.go({ from, to: to >= this.tidy(this.seconds) ? null : to }, replace);
  }

  followPointer(canvas, laneAt) {
    const timeAt = ({ offsetX }) => this.tidy(((offsetX - PLOT.left) / this.width) * this.seconds);
    let down = null;
    const isDrag = (event) => down && Math.abs(event.clientX - down.x) >= LEAST_DRAG;
    canvas.onpointerdown = (event) => {
      if (event.button || this.page.data.timeline.refusal) return;
      down = { x: event.clientX, time: timeAt(event), lane: laneAt(event) };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      this.time = timeAt(event);
      this.dragged = isDrag(event) ? { from: Math.min(down.time, this.time), to: Math.max(down.time, this.time) } : null;
      showTip(down ? [] : this.tooltip(laneAt(event)), event.clientX, event.clientY);
      this.draw();
    };
    canvas.onpointerup = (event) => {
      this.dragged = null;
      if (isDrag(event)) this.choose(down.time, timeAt(event));
      else if (down?.lane) this.toggle(down.lane);
      down = null;
      this.draw();
    };
    canvas.onpointerleave = canvas.onpointercancel = canvas.onblur = () => {
      down = this.time = this.dragged = null;
      showTip();
      this.draw();
    };
  }

  followKeys() {
    let anchor = null;
    const move = (steps) => ({ shiftKey }) => {
      const [before, extending] = [this.time ?? (steps > 0 ? 0 : this.tidy(this.seconds)), anchor !== null];
      this.time = this.tidy(before + (steps * this.seconds) / KEY_STEPS);
      anchor = shiftKey ? anchor ?? before : null;
      if (shiftKey) this.choose(anchor, this.time, extending);
      this.draw();
    };
    onKeys(this.chart, { ArrowRight: move(1), ArrowLeft: move(-1), Escape: () => this.page.go(WHOLE_RUN) });
  }

  /** The power at the pointer, and the function that used most of it. */
  tooltip(lane) {
    const { data: { timeline }, labels } = this.page;
    const span = timeline.starts.findIndex((start, n) => start <= this.time && this.time <= timeline.ends[n]);
    if (span === NONE || timeline.refusal) return [];
    const [inLane, sums] = [lane ? among(lane.key) : null, new Map()];
    for (let row = timeline.span.indexOf(span); timeline.span[row] === span; row++) {
      const id = timeline.function[row];
      if (lane ? inLane(timeline[lane.kind][row]) : this.isChosen(row)) sums.set(id, (sums.get(id) ?? 0) + timeline.joules[row]);
    }
    const [id, joules] = costliest([...sums], ([, its]) => its) ?? [];
    const curve = lane?.curve ?? this.program;
    const power = `${lane ? `${lane.kind} ${lane.label}` : "program"}: ${quantity(curve.watts[curve.spanAt(this.time)], "W")} at ${quantity(this.time, "s")}`;
    return joules ? [power, `${percent(joules / total([...sums.values()]))} in ${labels.text(id)}`] : [power];
  }

  show(state, before) {
    const { data: { timeline, joules }, figures } = this.page;
    this.isChosen = inTasks(timeline, state);
    this.program = state.thread === null && state.region === null ? this.whole : this.programCurve(this.isChosen);
    for (const lane of this.lanes) lane.button.ariaPressed = state[lane.kind] === lane.key;
    byId("from").value = state.from || "";
    byId("to").value = state.to ?? "";
    byId("whole").disabled = !figures.part;
    const [options, intervals] = [this.options(state), figures.part && figures.intervals()];
    const amount = quantity(figures.joules, "J") + (intervals ? ` ± ${quantity(intervals.joules, "J")}` : "");
    const words = figures.part
      ? [element("b", "", `This part: ${amount}`), `, ${percent(ratio(figures.joules, joules))} of the run  `, element("code", "", options)]
      : [timeline.refusal ?? "Drag to choose a span of time, or click a thread or a region."];
    byId("part").replaceChildren(...words);
    byId("part").title = options ? `greencc report ${options}` : byId("part").textContent;
    const limits = figures.part ? limitsOf(figures) : [];
    Object.assign(byId("part-limits"), { textContent: limits.join(" "), hidden: !limits.length });
    this.revealLane(state, before);
    this.draw();
  }

  /** Those that give this part on the command line, or "" if none give just that. */
  options(state) {
    const named = (kind) => {
      if (state[kind] === null) return [];
      const [isIn, covered] = [among(state[kind]), new Set()];
      const isNew = ({ takes }) => takes.every(isIn) && takes.some((at) => !covered.has(at)) && takes.every((at) => covered.add(at));
      const found = this.page.data.choices[kind].filter(isNew).flatMap(({ options }) => options);
      return state[kind].split(",").every((at) => covered.has(Number(at))) ? found : [null];
    };
    const options = new Set([state.from && `--from ${state.from}`, state.to !== null && `--to ${state.to}`, ...named("thread"), ...named("region")]);
    return options.has(null) || !this.page.figures.joules ? "" : [...options].filter(Boolean).join(" ");
  }

  /** The chart stays in place above the lanes, which scroll. */
  revealLane(state, before) {
    const row = this.lanes.findLastIndex(({ kind, key }) => state[kind] === key && before[kind] !== key);
    const [box, top] = [byId("tracks"), row * LANE_HEIGHT];
    if (row !== NONE) box.scrollTop = clamp(box.scrollTop, top + LANE_HEIGHT + this.chart.clientHeight - box.clientHeight, top);
  }

  x(time) {
    return PLOT.left + (Math.min(time, this.seconds) / this.seconds) * this.width;
  }

  draw() {
    if (!this.seconds || !this.program) return;
    const colour = colours("rule", "green", "panel", "raised", "ink", ...METER_COLOURS);
    this.width = this.chart.clientWidth - PLOT.left - 1;
    const [chart, strip] = [pen(this.chart), pen(this.strip)];
    const [floor, span] = [this.chart.clientHeight - PLOT.bottom, this.dragged ?? this.page.state];
    this.drawChart(chart, colour, floor);
    this.drawLanes(strip, colour);
    for (const [context, height] of [[chart, floor], [strip, this.strip.clientHeight]]) {
      const [from, to] = [this.x(span.from), this.x(span.to ?? this.seconds)];
      Object.assign(context, { fillStyle: colour.panel, globalAlpha: 0.7 });
      context.fillRect(PLOT.left, 0, from - PLOT.left, height);
      context.fillRect(to, 0, this.x(this.seconds) - to, height);
      Object.assign(context, { fillStyle: colour.ink, globalAlpha: 1 });
      if (span.from || span.to !== null) for (const edge of [from, to]) context.fillRect(Math.round(edge), 0, 1, height);
      context.fillStyle = colour.muted;
      if (this.time !== null) context.fillRect(Math.round(this.x(this.time)), 0, 1, height);
    }
    this.drawLegend(colour, span);
  }

  drawChart(context, colour, floor) {
    const y = (watts) => floor - (watts / this.levels.at(-1)) * (floor - PLOT.top);
    const label = (value, unit) => quantity(value, unit).replace(/\.0+ |(\.\d)0 /, "$1 ");
    context.font = context.font.replace("12px", "10px");
    context.textAlign = "right";
    for (const watts of this.levels) {
      context.fillStyle = colour.rule;
      context.fillRect(PLOT.left, Math.round(y(watts)), this.width, 1);
      context.fillStyle = colour.muted;
      context.fillText(label(watts, "W"), PLOT.left - 6, y(watts));
    }
    context.textAlign = "center";
    for (const time of ticks(this.seconds, this.width / 80)) {
      if (time && this.x(time) < PLOT.left + this.width - 18) context.fillText(label(time, "s"), this.x(time), floor + 8);
    }
    for (const curve of new Set([...this.meters, this.whole, this.program])) {
      const [line, area, { starts, ends }] = [new Path2D(), new Path2D(), curve];
      curve.watts.forEach((watts, span) => {
        const [from, to] = [this.x(starts[span]), this.x(ends[span])];
        // Time in which nothing was read stays a gap.
        line[Math.abs(from - this.x(ends[span - 1])) < 0.5 ? "lineTo" : "moveTo"](from, y(watts));
        line.lineTo(to, y(watts));
        area.rect(from, y(watts), to - from, floor - y(watts));
      });
      Object.assign(context, { fillStyle: colour[curve.colour], strokeStyle: colour[curve.colour], lineWidth: 1.25, globalAlpha: 0.2 });
      if (curve === this.program) context.fill(area);
      context.globalAlpha = curve === this.whole && curve !== this.program ? 0.3 : 1;
      context.stroke(line);
    }
  }

  /** A lane is darkest where its power is highest. */
  drawLanes(context, colour) {
    const { state } = this.page;
    const most = largest(this.lanes.map(({ curve }) => largest(curve.watts)));
    this.lanes.forEach(({ kind, key, curve: { starts, ends, watts } }, row) => {
      const [top, shown] = [row * LANE_HEIGHT + 2, key.split(",").map(Number).every(among(state[kind]))];
      Object.assign(context, { fillStyle: colour.raised, globalAlpha: 1 }).fillRect(PLOT.left, top, this.width, LANE_HEIGHT - 4);
      context.fillStyle = colour[shown ? LANE_COLOURS[kind] : "muted"];
      watts.forEach((its, span) => {
        if (!its) return;
        const [from, to] = [starts[span], ends[span]].map((time) => Math.round(this.x(time)));
        context.globalAlpha = (0.15 + (0.85 * its) / most) * (shown ? 1 : 0.4);
        context.fillRect(from, top, to - from, LANE_HEIGHT - 4);
      });
    });
  }

  drawLegend(colour, span) {
    const pointed = this.time !== null && !this.dragged;
    const entries = [this.program, ...this.meters].filter(({ watts }) => watts.length).map((curve) => {
      const swatch = element("i", "swatch");
      swatch.style.background = colour[curve.colour];
      const watts = pointed ? curve.watts[curve.spanAt(this.time)] ?? null : curve.mean(span);
      const basis = curve === this.program ? this.chart.dataset.basis : "from the meter";
      return element("span", "", swatch, `${curve.name} ${quantity(watts, "W")}, ${basis}`);
    });
    byId("power-legend").replaceChildren(element("span", "", pointed ? `Power at ${quantity(this.time, "s")}` : "Mean power"), ...entries);
  }
}
