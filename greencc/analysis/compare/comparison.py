"""Trials, set against those of the first command."""

from collections.abc import Sequence
from dataclasses import dataclass

from greencc.base.notices import Notice
from greencc.base.statistics import Difference, Summary, summarise, welch
from greencc.measure.series import Trial
from greencc.profile.combine import distinct_warnings
from greencc.profile.header import Basis
from greencc.profile.model import Totals

METRICS = {
    "total": "total_joules",
    "program": "program_joules",
    "wall": "wall_seconds",
    "cpu": "cpu_seconds",
}
"""Fields of a run's totals, by the names that `--metric` takes."""
FEWEST_REPEATS = 2

_SHORT_SECONDS = 0.05
_OTHERS_SHARE = 0.1


@dataclass(frozen=True)
class Candidate:
    label: str
    name: str
    trials: list[Trial]
    summaries: dict[str, Summary]
    differences: dict[str, Difference]
    """From the first candidate, which has none."""


@dataclass(frozen=True)
class Comparison:
    candidates: list[Candidate]
    metric: str
    """The one that the verdict rests on. Taking whichever differs would inflate `alpha`."""
    alpha: float
    warnings: list[Notice]


def compare(
    names: Sequence[str], trials: Sequence[Trial], alpha: float, metric: str = "total_joules"
) -> Comparison:
    """Every command needs FEWEST_REPEATS trials."""
    candidates: list[Candidate] = []
    for index, name in enumerate(names):
        own = [trial for trial in trials if trial.command == index]
        summaries = {
            key: summarise([getattr(trial.totals, key) for trial in own])
            for key in METRICS.values()
        }
        differences = {
            key: welch(first, summaries[key], alpha, tests=len(names) - 1)
            for key, first in (candidates[0].summaries.items() if candidates else ())
        }
        label = chr(ord("A") + index) if len(names) <= 26 else str(index + 1)
        candidates.append(Candidate(label, name, own, summaries, differences))
    return Comparison(candidates, metric, alpha, _warnings(candidates, trials))


def others_share(runs: Sequence[Totals]) -> float | None:
    """What other processes took of the energy above idle, if that is enough to matter."""
    others = sum(run.other_joules for run in runs)
    active = sum(run.total_joules - run.idle_joules for run in runs)
    return others / active if others > _OTHERS_SHARE * active > 0 else None


def _warnings(candidates: Sequence[Candidate], trials: Sequence[Trial]) -> list[Notice]:
    warnings = distinct_warnings(trial.profile for trial in trials)
    if trials[0].profile.basis != Basis.MEASURED:
        return warnings
    if min(candidate.summaries["wall_seconds"].mean for candidate in candidates) < _SHORT_SECONDS:
        warnings.append(
            Notice(
                "brief-command",
                f"A command ends within {_SHORT_SECONDS * 1000:.0f} ms, so the meter's steps and "
                "the cost of starting it weigh on its energy",
                "Give it more work",
            )
        )
    if share := others_share([trial.totals for trial in trials]):
        warnings.append(
            Notice(
                "busy-machine",
                f"Other processes took about {share:.0%} of the energy above idle, and the totals "
                "include it",
                "Quiet the machine, or use --metric program",
            )
        )
    return warnings
