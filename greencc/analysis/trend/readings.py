"""Sorts profiles into tests, and keeps of each only what a trend needs."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from greencc.analysis.gate import conditions, work
from greencc.analysis.gate.files import SUFFIX, find_profiles, read_side
from greencc.analysis.gate.judgement import ITERATION
from greencc.base.errors import BadInput
from greencc.base.words import Word
from greencc.profile.header import Commit
from greencc.profile.model import Profile


class Figure(Word):
    """The most repeatable comes first."""

    SIMULATED = "simulated"
    COUNTS = "counts"
    TIMED = "timed"


@dataclass(frozen=True)
class Reading:
    path: Path
    commit: Commit | None
    started_at: float
    basis: str
    unit: str | None
    joules: dict[Figure, list[float]]
    """For each repeat, of the figures that it has."""
    library_joules: float
    """The part of the timed joules that counts do not cover."""
    facts: dict[Figure, dict[str, str]]
    """What another reading must share for a figure to be compared."""
    status: int
    partial: bool


def profiles_by_test(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """A name that recurs in several folders is a test's. If none does, a folder is a series."""
    named: dict[Path, tuple[str, Path]] = {}
    for path in paths:
        if not path.is_dir():
            named.setdefault(path.resolve(), (path.name.removesuffix(SUFFIX), path))
        elif found := find_profiles(path):
            named |= {file.resolve(): (name, file) for name, file in sorted(found.items())}
        else:
            raise BadInput(f"{path} holds no *{SUFFIX} profile", "record some with `greencc run`")
    names, files = zip(*named.values(), strict=True)
    below = [name.partition(os.sep)[2] or name for name in names]  # as in history/COMMIT/test
    keys = next(
        (its for its in (names, below) if len(set(its)) < len(its)),
        [os.path.dirname(name) for name in names],
    )
    tests = defaultdict(list)
    for key, file in zip(keys, files, strict=True):
        tests[key].append(file)
    return dict(tests)


def read(path: Path, per: str | None) -> Iterator[tuple[str, Reading]]:
    """Yield a reading for each benchmark by its name, or one with no name for the whole run."""
    timed, simulated = read_side(path)
    if not per and (benchmarks := work.benchmark_names(timed)):
        for name in sorted(benchmarks):
            yield name, _reading(path, work.per_iteration(timed, name), None, ITERATION)
    elif per:
        simulated = simulated and work.per_unit(simulated, per)
        yield "", _reading(path, work.per_unit(timed, per), simulated, per)
    else:
        yield "", _reading(path, timed, simulated, None)


def _reading(path: Path, timed: Profile, simulated: Profile | None, unit: str | None) -> Reading:
    def counted(profile: Profile) -> list[float]:
        return [run.totals.counted_joules or 0 for run in profile.runs]

    joules = {Figure.TIMED: [run.totals.program_joules for run in timed.runs]}
    if all(run.simulated for run in timed.runs):
        simulated = timed
    else:
        joules[Figure.COUNTS] = counted(timed)
    if simulated and not conditions.simulation_doubt(simulated, simulated):
        joules[Figure.SIMULATED] = counted(simulated)
    facts = {
        "command": shlex.join([os.path.basename(timed.command[0]), *conditions.arguments(timed)]),
        "CPU": str(timed.machine.cpu),
        "meter": " ".join([timed.meter, *timed.domains]),
        "model": timed.model.label if timed.model else "none",
    }
    libraries = (
        sum(f.joules for f in run.functions if f.counted_joules is None and f.samples)
        for run in timed.runs
    )
    return Reading(
        path=path,
        commit=timed.commit,
        started_at=timed.runs[0].totals.started_at,
        basis=timed.basis,
        unit=unit,
        joules={figure: its for figure, its in joules.items() if min(its) > 0},
        library_joules=fmean(libraries),
        facts={
            Figure.SIMULATED: facts | {"cost table": str((simulated or timed).cost_table)},
            Figure.COUNTS: facts | {"cost table": str(timed.cost_table)},
            Figure.TIMED: facts | {"tracer": timed.tracer, "sampler": str(timed.sampler)},
        },
        status=conditions.failure(timed),
        partial=timed.partial and not unit,
    )
