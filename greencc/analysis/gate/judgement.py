"""From pairs of profiles to a verdict."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from statistics import fmean
from typing import NamedTuple

import numpy as np

from greencc.analysis.gate import conditions, work
from greencc.analysis.gate.changes import Change, ChangeRows, Changes, Presence
from greencc.analysis.gate.checks import (
    COUNTS,
    ENERGY,
    SIMULATED,
    Check,
    Sides,
    check_counts,
    check_energy,
    check_libraries,
    check_simulated,
    too_few_runs,
)
from greencc.analysis.gate.costs import Costs
from greencc.analysis.gate.matching import Matching
from greencc.analysis.gate.policy import Policy
from greencc.analysis.gate.ruling import Ruling, rule
from greencc.base.notices import Notice, distinct
from greencc.base.statistics import Direction, Verdict
from greencc.profile.calls import Line
from greencc.profile.combine import distinct_warnings
from greencc.profile.model import Profile

ITERATION = "iteration"
# An edited line is blamed for what it calls if that rose by this much of the whole rise, and by
# this many standard errors.
_EDIT_SHARE, _EDIT_ERRORS = 0.4, 2.5


class Side(NamedTuple):
    """What is known of one build."""

    timed: Profile
    simulated: Profile | None = None


Suite = Mapping[str, Callable[[], Side]]
"""By the name of their test, read only when their turn comes."""


@dataclass(frozen=True)
class Judgement:
    """Of one test or benchmark, or of the only pair."""

    name: str
    verdict: Verdict | Presence
    ruling: Ruling = Ruling(Verdict.UNSURE, Direction.UNSURE)  # noqa: RUF009
    limit: float | None = None
    unit: str | None = None
    """What its joules are per, if not per run."""
    basis: str | None = None
    repeats: tuple[int, int] | None = None
    interleaved: bool = False
    checks: dict[str, Check] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """What each check would say by itself. Empty with no limit, or if not comparable."""
    functions: ChangeRows = field(default_factory=ChangeRows.of)
    lines: ChangeRows = field(default_factory=ChangeRows.of)
    edits: list[Change] = field(default_factory=list)
    edited: Set[Line] = frozenset()
    owners: Mapping[Line, str] = field(default_factory=dict)
    mismatches: list[str] = field(default_factory=list)
    remedy: str = "record both sides alike, or add --allow-mismatch"
    """For the first of the mismatches."""
    warnings: list[Notice] = field(default_factory=list)
    broken: bool = False
    """The later run failed, and not as the earlier one did."""

    @property
    def total_joules(self) -> float:
        """The base's energy, which every change is a fraction of."""
        return self.checks[ENERGY].before_joules or 0.0

    @property
    def counts(self) -> Check:
        """The check whose joules the `counted` figures of functions and lines are in."""
        return _placing(self.checks)

    @property
    def counts_explain(self) -> bool:
        """Whether counts show half of the change, and so place it. If not, samples do."""
        return (self.counts.change or 0) / (self.ruling.change or 1) >= 1 / 2

    def rises(self, most: int | None = None) -> list[tuple[Change, float]]:
        """Return the lines that rose, each with its function's name and its part of the total.

        The largest comes first. If nobody edited that one, an edited line that led to it does.
        """
        rows, parts = self._moves()
        order = np.lexsort((-parts, ~rows.has_line))
        order = order[parts[order] > 0][:most]
        rises = list(zip(rows.take(order), parts[order].tolist(), strict=True))
        if rises and (rises[0][0].file, rises[0][0].line) not in self.edited:
            rises[:0] = self._leading_edit()
        return [
            (replace(row, name=row.name or self.owners.get((row.file or "", row.line))), part)
            for row, part in rises
        ]

    def falls(self) -> list[tuple[Change, float]]:
        """Return the lines that fell and still exist, the largest fall first."""
        rows, parts = self._moves()
        order = parts.argsort(kind="stable")
        order = order[((parts < 0) & ~rows.is_gone)[order]]
        return list(zip(rows.take(order), parts[order].tolist(), strict=True))

    def _moves(self) -> tuple[ChangeRows, np.ndarray]:
        counted = self.counts_explain
        whole = self.counts.whole_joules if counted else self.total_joules
        rows = (self.lines or self.functions) if whole else ChangeRows.of()
        return rows, (rows.counted if counted else rows.apportioned).change / (whole or 1)

    def _leading_edit(self) -> list[tuple[Change, float]]:
        """Of the edits that the rise passes through, the innermost has the least energy."""
        rise = self.ruling.change or 0
        least = _EDIT_SHARE * rise * self.total_joules
        found = [
            row
            for row in self.edits
            if row.apportioned.change > max(least, _EDIT_ERRORS * row.apportioned.error)
        ]
        found.sort(key=lambda row: row.apportioned.after)
        return [(row, min(row.apportioned.change / self.total_joules, rise)) for row in found[:1]]

    def cause(self) -> Change | None:
        """Return the line that rose most, if the test failed."""
        return (
            next((row for row, _ in self.rises(1)), None) if self.verdict == Verdict.FAIL else None
        )


@dataclass(frozen=True)
class Decision:
    judgements: list[Judgement]
    by_test: bool
    policy: Policy
    warnings: list[Notice] = field(default_factory=list)

    @property
    def gated(self) -> list[Judgement]:
        return [found for found in self.judgements if found.limit is not None]

    @property
    def obstacle(self) -> str | None:
        """Why a limit that was asked for cannot be applied, and the remedy."""
        refused = [found for found in self.gated if found.verdict == Verdict.NOT_COMPARABLE]
        for found in refused:
            if found.broken or len(refused) == len(self.gated):
                cause = f"{found.name}: " * self.by_test + found.mismatches[0]
                return f"{cause}; {found.remedy}"
        checks = [check for found in self.gated for check in found.checks.values()]
        if checks and not any(
            c.interval or (c.name in (COUNTS, SIMULATED) and c.change) for c in checks
        ):
            return (
                self.gated[0].checks[ENERGY].doubt
                if self.gated[0].unit == ITERATION
                else checks[0].doubt
            )
        if self.policy.limit is not None and not any(found.checks for found in self.judgements):
            return "no test is on both sides; give the profiles of a test the same name"
        return None

    @property
    def verdict(self) -> Verdict:
        verdicts = {found.verdict for found in self.gated}
        if Verdict.FAIL in verdicts:
            return Verdict.FAIL
        if self.obstacle:
            return Verdict.NOT_COMPARABLE
        if not verdicts:
            return Verdict.NO_LIMIT
        return Verdict.PASS if verdicts == {Verdict.PASS} else Verdict.UNSURE

    @property
    def direction(self) -> Direction:
        """That of the test which needs most attention."""
        found = {one.ruling.direction for one in self.judgements if one.checks}
        order = (Direction.WORSE, Direction.UNSURE, Direction.BETTER, Direction.SAME)
        return next((direction for direction in order if direction in found), Direction.UNSURE)


def compare_pair(before: Side, after: Side, policy: Policy, name: str) -> Decision:
    if rows := _benchmarks("", before.timed, after.timed, policy, 1):
        return Decision(rows, True, policy, _unused_limits(policy, rows))
    return Decision([_judge(name, before, after, policy, 1, is_test=False)], False, policy)


def compare_suites(before: Suite, after: Suite, policy: Policy) -> Decision:
    shared, judgements = before.keys() & after.keys(), []
    for name in sorted({*before, *after}):
        if name not in shared:
            judgements.append(Judgement(name, Presence.NEW if name in after else Presence.GONE))
            continue
        old, new = before[name](), after[name]()
        rows = _benchmarks(f"{name}/", old.timed, new.timed, policy, len(shared))
        judgements += rows or [_judge(name, old, new, policy, len(shared), is_test=True)]
    return Decision(judgements, True, policy, _unused_limits(policy, judgements))


def _unused_limits(policy: Policy, judgements: list[Judgement]) -> list[Notice]:
    remedy = "A test's name is that of its profile's file, or of its benchmark"
    return [
        Notice("unused-limit", f"The limit for {pattern} fits no test", remedy, pattern)
        for pattern in policy.tests
        if not any(pattern == one.name or fnmatchcase(one.name, pattern) for one in judgements)
    ]


def _benchmarks(
    prefix: str, before: Profile, after: Profile, policy: Policy, tests: int
) -> list[Judgement]:
    """Return a judgement per iteration for each benchmark of a Google Benchmark program."""
    old, new = work.benchmark_names(before), work.benchmark_names(after)
    if policy.per or not (old and new):
        return []
    rows = []
    for name in sorted(old | new):
        if name in old and name in new:
            sides = Side(work.per_iteration(before, name)), Side(work.per_iteration(after, name))
            found = _judge(
                prefix + name,
                *sides,
                replace(policy, floor_joules=0),
                tests * len(old & new),
                False,
            )
            rows.append(replace(found, unit=ITERATION))
        else:
            rows.append(Judgement(prefix + name, Presence.NEW if name in new else Presence.GONE))
    return rows


def _judge(name: str, old: Side, new: Side, policy: Policy, tests: int, is_test: bool) -> Judgement:
    """`tests` is how many share the chance of a false alarm."""
    first, second = old.timed, new.timed
    doubt = conditions.energy_mismatch(first, second)
    timed = _sides(first, second, policy, tests, doubt or too_few_runs(first, second))
    changes, varies = _changes(timed)
    counted = Check(COUNTS, doubt="the simulation counts instead")
    checks = [counted, check_libraries(timed), check_energy(timed)]
    if doubt:  # joules of two meters or machines have no difference
        checks[1:] = [replace(check, change=None, likely=None) for check in checks[1:]]
    simulations = old.simulated or first, new.simulated or second
    if not timed.before.simulated:
        checks[0] = check_counts(timed, varies)
    owners: Mapping[Line, str] = timed.after.owners
    if all(run.simulated for profile in simulations for run in profile.runs):
        simulated = _sides(*simulations, policy, tests, conditions.simulation_doubt(*simulations))
        checks.append(check_simulated(simulated, timed))
        if old.simulated and _placing({c.name: c for c in checks}).name == SIMULATED:
            changes.take_counts_from(_changes(simulated)[0])
        owners = {**simulated.after.owners, **owners}

    limit, by_name = policy.limit_of(name), {check.name: check for check in checks}
    mismatches = list(conditions.mismatches(first, second, is_test))
    remedy = Judgement.remedy
    if (
        unequal := None
        if policy.per
        else conditions.window(first, second) or work.different_work(first, second)
    ):
        mismatches.append(unequal[0])
        remedy = remedy if mismatches[1:] else unequal[1]
    applied = policy.applied_limit(name, fmean(run.totals.program_joules for run in first.runs))
    ruling, verdicts = rule(by_name, applied, timed.interleaved), {}
    if unequal and not policy.allow_mismatch:
        ruling = Ruling(Verdict.UNSURE, Direction.UNSURE, reason=f"{unequal[0]}; {unequal[1]}")
    if limit is None:
        verdict = Verdict.NO_LIMIT
    elif mismatches and not policy.allow_mismatch:
        verdict = Verdict.NOT_COMPARABLE
    else:
        verdict = ruling.verdict
        verdicts = {
            c.name: Verdict.of(*c.interval, applied) if c.interval else Verdict.NOT_JUDGED
            for c in checks
        }
    return Judgement(
        name=name,
        verdict=verdict,
        ruling=ruling,
        limit=limit,
        unit=policy.per,
        basis=" and ".join(dict.fromkeys([first.basis, second.basis])),
        repeats=(len(first.runs), len(second.runs)),
        interleaved=timed.interleaved,
        checks=by_name,
        verdicts=verdicts,
        functions=changes.functions,
        lines=changes.lines,
        edits=changes.edits,
        edited=changes.edited,
        owners=owners,
        mismatches=mismatches,
        warnings=distinct([*conditions.remarks(first, second), *distinct_warnings(simulations)]),
        broken=conditions.failure(second) not in (0, conditions.failure(first)),
        remedy=remedy,
    )


def _sides(before: Profile, after: Profile, policy: Policy, tests: int, doubt: str | None) -> Sides:
    old, new = (
        Costs(
            work.per_unit(profile, policy.per) if policy.per else profile,
            policy.excludes,
            policy.repository,
        )
        for profile in (before, after)
    )
    return Sides(old, new, tests * policy.looks, doubt)


def _changes(sides: Sides) -> tuple[Changes, bool]:
    """Return them, and whether a change in counts looks like chance."""
    matching = Matching(sides.before, sides.after)
    changes = Changes(sides.before, sides.after, matching)
    return changes, conditions.path_varies(sides.before, sides.after, matching, changes.functions)


def _placing(checks: Mapping[str, Check]) -> Check:
    """A simulation that is in doubt, as of other work, must not say where a change lies."""
    simulated, counts = checks.get(SIMULATED), checks[COUNTS]
    return (
        simulated if simulated and not (simulated.doubt and counts.change is not None) else counts
    )
