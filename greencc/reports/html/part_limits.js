// Where a part's figures are less sure than the whole run's, as greencc/profile/part_limits.py warns.

/** Sentences on a part. Those that hold for every part of this run come with the data. */
function limitsOf({ data: { timeline, functions, partLimits: limits }, part, rows, joules }) {
  let [low, high, unplaced, unlined] = [0, 0, 0, 0];
  rows.weights.forEach((weight, row) => {
    const id = timeline.function[row];
    if (weight > 1 - 1e-9) low += timeline.joules[row];
    if (weight > 1e-9) high += timeline.joules[row];
    if (id === functions.joules.length - 1) unplaced += rows.joules[row];
    else if (timeline.block[row] === NONE && functions.address[id] !== NONE) unlined += rows.joules[row];
  });
  if (part.to !== null && part.to <= part.from) return ["The span must end after it starts."];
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
