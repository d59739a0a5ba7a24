"""Trials, set against those of the first command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from greencc.base.notices import Notice
from greencc.base.processes import without_blas_threads
from greencc.base.statistics import Difference, Looks, Summary, paired, summarise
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
_LARGEST_REAL_T = 1e6  # beyond it, the pairs differ by the same amount but for rounding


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
    rounds: int
    """How many runs of each command were paired."""
    looks: Looks | None
    """None if the series was not allowed to stop early."""
    stopped_early: bool
    correction: float
    """What `alpha` is divided by, for the number of commands and of looks."""


def is_clear(columns: Sequence[Sequence[float]], alpha: float, looks: Looks) -> bool:
    """Whether a series may stop: it is at an early look, and every command differs from the first.

    `columns` has each command's values, round by round. Pairs that all differ by the same amount
    prove nothing, since a meter with coarse steps gives such pairs by chance.
    """
    first, *others = columns
    if not others or len(first) not in looks.early or any(len(o) != len(first) for o in others):
        return False
    tests = len(others) * looks.tests(len(first))
    differences = (paired(first, other, alpha, tests) for other in others)
    return all(d.different and d.t and abs(d.t) < _LARGEST_REAL_T for d in differences)


def stopping_rule(
    trials: Sequence[Trial], commands: int, alpha: float, metric: str, looks: Looks | None
) -> Callable[[int], bool] | None:
    """Return the `is_clear` of a series that adds its runs to `trials`."""
    if looks is None:
        return None
    with without_blas_threads():
        import scipy.special  # noqa: F401  (now, since its threads would disturb the runs)
    return lambda _: is_clear(values_of(trials, commands, metric), alpha, looks)


def values_of(trials: Sequence[Trial], commands: int, metric: str) -> list[list[float]]:
    """Return each command's values, round by round."""
    return [
        [getattr(trial.totals, metric) for trial in trials if trial.command == index]
        for index in range(commands)
    ]


def compare(
    names: Sequence[str],
    trials: Sequence[Trial],
    alpha: float,
    metric: str = "total_joules",
    looks: Looks | None = None,
) -> Comparison:
    """Test the runs of each round as pairs. Every command needs FEWEST_REPEATS trials.

    The runs of a round that was cut short are in the summaries, and in no test.
    """
    values = {key: values_of(trials, len(names), key) for key in METRICS.values()}
    rounds = min(map(len, values[metric]))
    stopped_early = looks is not None and is_clear(values[metric], alpha, looks)
    correction: float = max(len(names) - 1, 1)
    if looks:  # an interruption brings the last look forward
        correction *= looks.tests(rounds if stopped_early else looks.rounds)
    candidates: list[Candidate] = []
    for index, name in enumerate(names):
        own = [trial for trial in trials if trial.command == index]
        summaries = {key: summarise(columns[index]) for key, columns in values.items()}
        differences = {
            key: paired(columns[0][:rounds], columns[index][:rounds], alpha, correction)
            for key, columns in values.items()
            if index
        }
        label = chr(ord("A") + index) if len(names) <= 26 else str(index + 1)
        candidates.append(Candidate(label, name, own, summaries, differences))
    warnings = _warnings(candidates, trials)
    return Comparison(candidates, metric, alpha, warnings, rounds, looks, stopped_early, correction)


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
