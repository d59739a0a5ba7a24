"""From pairs of profiles to a verdict."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from statistics import fmean
from typing import NamedTuple

from greencc.analysis.gate import conditions, work
from greencc.analysis.gate.changes import Changes, Presence
from greencc.analysis.gate.checks import (
    COUNTS,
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
from greencc.analysis.gate.judgement import ITERATION, Decision, Judgement, placing_check
from greencc.analysis.gate.matching import Matching
from greencc.analysis.gate.policy import Policy
from greencc.analysis.gate.ruling import Ruling, rule
from greencc.analysis.gate.stacks import stack_changes
from greencc.base.notices import Notice, distinct
from greencc.base.statistics import Direction, Verdict
from greencc.profile.calls import Line
from greencc.profile.combine import distinct_warnings
from greencc.profile.model import Profile


class Side(NamedTuple):
    """What is known of one build."""

    timed: Profile
    simulated: Profile | None = None


Suite = Mapping[str, Callable[[], Side]]
"""By the name of their test, read only when their turn comes."""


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
                replace(policy, floor_joules=0, stacks=False),
                tests * len(old & new),
                False,
            )
            rows.append(replace(found, unit=ITERATION))
        else:
            rows.append(Judgement(prefix + name, Presence.NEW if name in new else Presence.GONE))
    return rows


def _judge(name: str, old: Side, new: Side, policy: Policy, tests: int, is_test: bool) -> Judgement:
    """Judge one test. `tests` is how many tests share the chance of a false alarm."""
    found = _weigh(name, old, new, policy, tests)
    first, second = old.timed, new.timed
    mismatches, remedy = list(conditions.mismatches(first, second, is_test)), found.remedy
    if unequal := _unequal_work(first, second, policy):
        remedy = remedy if mismatches else unequal[1]
        mismatches.append(unequal[0])
    broken = conditions.failure(second) not in (0, conditions.failure(first))
    found = replace(found, mismatches=mismatches, remedy=remedy, broken=broken)
    return _decide(found, policy, fmean(run.totals.program_joules for run in first.runs), unequal)


def _weigh(name: str, old: Side, new: Side, policy: Policy, tests: int) -> Judgement:
    """Return the checks and the changes of a pair, with no verdict yet."""
    first, second = old.timed, new.timed
    doubt = conditions.energy_mismatch(first, second)
    timed = _sides(first, second, policy, tests, doubt or too_few_runs(first, second))
    matching = Matching(timed.before, timed.after)
    changes = Changes(timed.before, timed.after, matching)
    counted = Check(COUNTS, doubt="the simulation counts instead")
    if not timed.before.simulated:
        varies = conditions.path_varies(timed.before, timed.after, matching, changes.functions)
        counted = check_counts(timed, varies)
    sampled = [check_libraries(timed), check_energy(timed)]
    if doubt:  # joules of two meters or machines have no difference
        sampled = [replace(check, change=None, likely=None) for check in sampled]
    checks = {check.name: check for check in (counted, *sampled)}
    simulations = old.simulated or first, new.simulated or second
    owners: Mapping[Line, str] = timed.after.owners
    if all(run.simulated for profile in simulations for run in profile.runs):
        simulated = _sides(*simulations, policy, tests, conditions.simulation_doubt(*simulations))
        checks[SIMULATED] = check_simulated(simulated, timed)
        if old.simulated and placing_check(checks).name == SIMULATED:
            pair = simulated.before, simulated.after
            changes.take_counts_from(Changes(*pair, Matching(*pair)))
        owners = {**simulated.after.owners, **owners}
    return Judgement(
        name=name,
        verdict=Verdict.NO_LIMIT,
        unit=policy.per,
        basis=" and ".join(dict.fromkeys([first.basis, second.basis])),
        repeats=(len(first.runs), len(second.runs)),
        interleaved=timed.interleaved,
        checks=checks,
        functions=changes.functions,
        lines=changes.lines,
        stacks=stack_changes(timed.before, timed.after, matching) if policy.stacks else None,
        edits=changes.edits,
        edited=changes.edited,
        owners=owners,
        warnings=distinct([*conditions.remarks(first, second), *distinct_warnings(simulations)]),
    )


def _unequal_work(before: Profile, after: Profile, policy: Policy) -> tuple[str, str] | None:
    """Return the sign that the sides did different amounts of work, and the remedy."""
    if policy.per:
        return None
    return conditions.window(before, after) or work.different_work(before, after)


def _decide(
    found: Judgement, policy: Policy, base_joules: float, unequal: tuple[str, str] | None
) -> Judgement:
    """Return it with its ruling, and with the verdicts that its limit leads to."""
    limit, applied = policy.limit_of(found.name), policy.applied_limit(found.name, base_joules)
    ruling = rule(found.checks, applied, found.interleaved)
    if unequal and not policy.allow_mismatch:
        ruling = Ruling(Verdict.UNSURE, Direction.UNSURE, reason="; ".join(unequal))
    found = replace(found, ruling=ruling, limit=limit)
    if limit is None:
        return found
    if found.mismatches and not policy.allow_mismatch:
        return replace(found, verdict=Verdict.NOT_COMPARABLE)
    verdicts = {
        name: Verdict.of(*check.interval, applied) if check.interval else Verdict.NOT_JUDGED
        for name, check in found.checks.items()
    }
    return replace(found, verdict=ruling.verdict, verdicts=verdicts)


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
