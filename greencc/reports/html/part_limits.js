// Where a part's figures are less sure than the whole run's, as greencc/profile/part_limits.py warns.

/** Sentences on a part. Those that hold for every part of this run come with the data. */
function limitsOf({ data: { timeline, functions, partLimits: limits }, part, rows, joules }) {
  const [inThread, inRegion] = [among(part.thread), among(part.region)];
  const shares = timeline.starts.map((start, span) => overlap(start, timeline.ends[span], part));
  let [low, high, unplaced, unlined] = [0, 0, 0, 0];
  timeline.span.forEach((span, row) => {
    if (!inThread(timeline.thread[row]) || !inRegion(timeline.region[row])) return;
    const id = timeline.function[row];
    if (shares[span] > 1 - 1e-9) low += timeline.joules[row];
    if (shares[span] > 1e-9) high += timeline.joules[row];
    if (id === functions.joules.length - 1) unplaced += rows.joules[row];
    else if (timeline.block[row] === NONE && functions.address[id] !== NONE) unlined += rows.joules[row];
  });
  if (!joules) return ["Nothing was sampled in this part of the run."];
  const samples = rounded(total(rows.samples));
  const span = quantity(timeline.ends[0] - timeline.starts[0], "s");
  const doubt = samples > 1 ? `a share in it may be off by ${Math.round(100 / Math.sqrt(samples))} percentage points` : "its shares are unsure";
  return [
    high - low > limits.rough * joules
      && `Time is kept in spans of ${span}, and this part cuts some, so it may have from ${quantity(low, "J")} to ${quantity(high, "J")}.`,
    samples < limits.enoughSamples && `This part has only ${counted(samples, "sample")}, so ${doubt}.`,
    unplaced > limits.worthAWord * joules && `${percent(unplaced / joules)} of it is [unplaced], so its functions' joules are too low.`,
    unlined > limits.rough * joules && `${percent(unlined / joules)} of it is divided among lines by the whole run's figures.`,
    ...limits.always,
  ].filter(Boolean);
}
