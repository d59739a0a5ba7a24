"""Compares counts times block energies with separate whole runs of each program."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from greencc.analysis.dataset.blocks import BlockObservation, merge, observations
from greencc.analysis.dataset.fit import fit_costs
from greencc.profile.model import Profile


@dataclass
class Prediction:
    program: str
    whole_joules: float
    """The mean of the whole runs, above idle."""
    whole_stdev_joules: float | None
    predicted_joules: float
    error: float | None
    left_out_joules: float | None
    """Predicted from the other programs alone. None if there are no others."""
    left_out_error: float | None
    unseen_share: float | None
    """Of that prediction, what is priced by class because no other program has the block."""
    uncounted_share: float
    """Of the profile's energy, what lies outside counted blocks and so cannot be predicted."""


def validate(
    profiles: Mapping[str, Sequence[Profile]], whole_joules: Mapping[str, Sequence[float]]
) -> Iterator[Prediction]:
    """Yield a prediction of each program's energy. Both arguments are keyed by program."""
    seen = {name: [s for p in its for s in observations(p)] for name, its in profiles.items()}
    everything = {b.assembly: b.mean_joules for b in merge(s for its in seen.values() for s in its)}
    for name, its in profiles.items():
        runs = [run for profile in its for run in profile.runs]
        counted = [observation for observation in seen[name] if observation.exact]
        predicted = sum(s.executions * everything[s.assembly] for s in counted) / len(runs)
        others = [s for other, theirs in seen.items() if other != name for s in theirs]
        left_out = unseen = None
        if others:
            known, priced = _from_others(counted, others)
            left_out, unseen = (known + priced) / len(runs), priced / (known + priced or 1)
        in_blocks = sum(b.joules for run in runs for b in run.blocks if b.count is not None)
        in_all = sum(run.totals.program_joules for run in runs)
        whole = statistics.fmean(its_runs := whole_joules[name])
        yield Prediction(
            program=name,
            whole_joules=whole,
            whole_stdev_joules=statistics.stdev(its_runs) if len(its_runs) > 1 else None,
            predicted_joules=predicted,
            error=predicted / whole - 1 if whole else None,
            left_out_joules=left_out,
            left_out_error=left_out / whole - 1 if whole and left_out is not None else None,
            unseen_share=unseen,
            uncounted_share=max(1 - in_blocks / in_all, 0) if in_all else 0.0,
        )


def _from_others(
    counted: Sequence[BlockObservation], others: Sequence[BlockObservation]
) -> tuple[float, float]:
    """The joules of the blocks that other programs have too, and of the rest."""
    blocks = merge(others)
    means, costs = {block.assembly: block.mean_joules for block in blocks}, fit_costs(blocks)
    known = sum(s.executions * means[s.assembly] for s in counted if s.assembly in means)
    unseen = (observation for observation in counted if observation.assembly not in means)
    return known, sum(s.executions * costs.joules(s.class_picojoules) for s in unseen)


def mean_absolute(errors: Sequence[float | None]) -> float | None:
    known = [abs(error) for error in errors if error is not None]
    return statistics.fmean(known) if known else None
