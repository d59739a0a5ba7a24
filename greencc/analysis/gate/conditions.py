"""Whether two profiles were made alike enough to be compared."""

import re
import shlex
from collections.abc import Iterator

import numpy as np

from greencc.analysis.gate.changes import ChangeRows
from greencc.analysis.gate.costs import Costs
from greencc.analysis.gate.lines import Index
from greencc.analysis.gate.matching import Matching
from greencc.base.notices import Notice
from greencc.profile.columns import NONE
from greencc.profile.model import Profile
from greencc.tracers.request import Tracing

_COMPARED_AT_ONCE = 50_000
_FOLDER = re.compile(r"(?<![\w.])/[^:=]*/")
_FIRST_FATAL_STATUS = 126


def failure(profile: Profile) -> int:
    """The status of the first run that failed, or 0."""
    return next(filter(None, (run.totals.exit_code for run in profile.runs)), 0)


def mismatches(before: Profile, after: Profile, is_test: bool) -> Iterator[str]:
    """What would make any verdict wrong."""
    statuses = failure(before), failure(after)
    # A test may be meant to fail.
    if not (is_test and statuses[0] == statuses[1] < _FIRST_FATAL_STATUS):
        for side, status in zip(("before", "after"), statuses, strict=True):
            if status:
                yield f"the run {side} failed with exit status {status}"
    if arguments(before) != arguments(after):
        yield f"the commands differ: {shlex.join(before.command)} and {shlex.join(after.command)}"
    if bool(before.cost_table) != bool(after.cost_table):
        yield f"only the run {'before' if before.cost_table else 'after'} has counts"
    elif before.cost_table != after.cost_table:
        yield f"the cost tables differ: {before.cost_table} and {after.cost_table}"
    tracers = {before.tracer, after.tracer}
    if len(tracers) > 1 and tracers != {Tracing.SAMPLE, Tracing.COUNT}:
        yield f"the tracers differ: {before.tracer} and {after.tracer}"


def window(before: Profile, after: Profile) -> tuple[str, str] | None:
    """Return the cause and the remedy, if a side has no fixed amount of work."""
    if not (before.partial or after.partial):
        return None
    cause = "a profile covers a window of time, and not a fixed amount of work"
    return cause, "judge a unit of work with --per FUNCTION or --per REGION"


def simulation_doubt(before: Profile, after: Profile) -> str | None:
    if before.cost_table != after.cost_table:
        return "the two were simulated with different weights; record both with one greencc"
    if any(notice.code == "another-path" for notice in (*before.warnings, *after.warnings)):
        return "the program did other work under valgrind; give it a fixed amount"
    return None


def remarks(before: Profile, after: Profile) -> Iterator[Notice]:
    """What the reader should know, although it leaves the verdict standing."""
    programs = [profile.command[0].rpartition("/")[2] for profile in (before, after)]
    if programs[0] != programs[1]:
        yield Notice(
            "programs-differ",
            f"The commands name different programs: {programs[0]} and {programs[1]}",
        )
    if failure(before) and failure(before) == failure(after):
        yield Notice("both-failed", f"Both sides failed with exit status {failure(before)}")
    yield from dict.fromkeys([*before.warnings, *after.warnings])


def energy_mismatch(before: Profile, after: Profile) -> str | None:
    """What keeps energy from being compared. Counts do not depend on it."""

    def facts(profile: Profile) -> dict[str, object]:
        return {
            "meters": profile.meter,
            "domains": " + ".join(profile.domains),
            "CPUs": profile.machine.cpu,
            "models": profile.model and profile.model.label,
            "samplers": profile.sampler,
        }

    old, new = facts(before), facts(after)
    for name in (name for name in old if old[name] != new[name]):
        return f"the {name} differ, {old[name]} and {new[name]}; record both sides alike"
    return None


def path_varies(before: Costs, after: Costs, matching: Matching, functions: ChangeRows) -> bool:
    """Whether a change in counts looks like chance, for when there are no repeats to ask.

    It does if the binaries are the same. A build in another folder has another id, and there the
    sign is unchanged code whose counts moved both ways: a changed constant moves them one way.
    """
    old, new = (
        {binary.build_id for binary in costs.profile.runs[0].objects if binary.instrumented}
        for costs in (before, after)
    )
    if old == new and None not in old:
        return True
    moves = functions.counted.change
    return bool((moves > 0).any() and (moves < 0).any()) and _is_same_code(before, after, matching)


def _is_same_code(before: Costs, after: Costs, matching: Matching) -> bool:
    """Whether the two ran some instructions at the same places, and those are all alike."""
    twins = [after.numbers.get(matching.functions.get(s, s), NONE) for s in before.symbols]
    shared = 0
    for old, new in zip(before.code(), after.code(), strict=False):
        places = np.array(twins, np.int64)[old.symbols] << 32 | old.offsets
        found = Index(new.symbols << 32 | new.offsets).find(places)
        rows = np.flatnonzero(found != NONE)
        for part in np.array_split(rows, len(rows) // _COMPARED_AT_ONCE + 1):
            if old.texts.take(part).tolist() != new.texts.take(found[part]).tolist():
                return False
        shared += len(rows)
    return shared > 0


def arguments(profile: Profile) -> list[str]:
    """Return the program's arguments without the folders of absolute paths, which vary by build."""
    return [_FOLDER.sub("/", word) for word in profile.command[1:]]
