"""From pairs of profiles to a verdict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from greencc.analysis.gate import conditions
from greencc.analysis.gate.changes import Change, Changes, Presence
from greencc.analysis.gate.checks import (
    COUNTS,
    ENERGY,
    Check,
    check_counts,
    check_energy,
    check_libraries,
    interleaved,
)
from greencc.analysis.gate.costs import Costs
from greencc.analysis.gate.matching import Matching
from greencc.analysis.gate.policy import Policy
from greencc.base.notices import Notice
from greencc.base.statistics import Verdict
from greencc.profile.model import Profile

Suite = Mapping[str, Callable[[], Profile]]
"""Profiles by the name of their test, read only when their turn comes."""


@dataclass(frozen=True)
class Judgement:
    """Of one test, or of the only pair."""

    name: str
    verdict: Verdict | Presence
    limit: float | None = None
    basis: str | None = None
    repeats: tuple[int, int] | None = None
    interleaved: bool = False
    checks: list[Check] = field(default_factory=list)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """By the name of the check. Empty with no limit, or if the two are not comparable."""
    functions: list[Change] = field(default_factory=list)
    lines: list[Change] = field(default_factory=list)
    mismatches: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    broken: bool = False
    """The later run failed, and not as the earlier one did."""

    def failed_check(self) -> Check | None:
        """Counts or libraries, whichever rose more. They say more than the whole energy does."""
        failed = [check for check in self.checks if self.verdicts.get(check.name) == Verdict.FAIL]
        return max(failed, key=lambda check: (check.name != ENERGY, check.change), default=None)

    def cause(self) -> Change | None:
        """What rose most by that check: a function for counts, and otherwise a line."""
        if not (check := self.failed_check()):
            return None
        if check.name == COUNTS:
            return max(self.functions, key=lambda row: row.counted.change)
        rows = self.lines or self.functions
        return max(rows, key=lambda row: row.apportioned.change, default=None)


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
                return f"{cause}; record both sides alike, or add --allow-mismatch"
        checks = [check for found in self.gated for check in found.checks]
        if checks and not any(c.interval or (c.name == COUNTS and c.change) for c in checks):
            return checks[0].doubt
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
        if Verdict.PASS in verdicts:
            return Verdict.PASS
        return Verdict.UNSURE if verdicts else Verdict.NO_LIMIT


def compare_profiles(before: Profile, after: Profile, policy: Policy, name: str) -> Decision:
    return Decision([_judge(name, before, after, policy, None)], False, policy)


def compare_suites(before: Suite, after: Suite, policy: Policy) -> Decision:
    shared = before.keys() & after.keys()
    judgements = [
        _judge(name, before[name](), after[name](), policy, len(shared))
        if name in shared
        else Judgement(name, Presence.NEW if name in after else Presence.GONE)
        for name in sorted({*before, *after})
    ]
    warnings = [
        Notice(
            "unused-limit",
            f"The limit for {pattern} fits no test",
            "A test's name is that of its profile's file",
            pattern,
        )
        for pattern in policy.tests
        if not any(pattern == d.name or fnmatchcase(d.name, pattern) for d in judgements)
    ]
    return Decision(judgements, True, policy, warnings)


def _judge(
    name: str, first: Profile, second: Profile, policy: Policy, tests: int | None
) -> Judgement:
    """`tests` is how many share the chance of a false alarm, or None outside a suite."""
    before, after = Costs(first, policy.excludes), Costs(second, policy.excludes)
    matching = Matching(before, after)
    changes = Changes(before, after, matching)
    varies = conditions.path_varies(before, after, matching, changes.functions)
    doubt = conditions.energy_mismatch(first, second)
    checks = [
        check_counts(before, after, tests or 1, varies),
        check_libraries(before, after, tests or 1, doubt),
        check_energy(before, after, tests or 1, doubt),
    ]
    limit = policy.limit_of(name)
    mismatches = list(conditions.mismatches(first, second, is_test=tests is not None))
    verdicts = {}
    if limit is None:
        verdict = Verdict.NO_LIMIT
    elif mismatches and not policy.allow_mismatch:
        verdict = Verdict.NOT_COMPARABLE
    else:
        verdicts = {check.name: check.verdict(limit, policy.floor_joules) for check in checks}
        verdict = _overall(verdicts, counted=before.counted and after.counted)
    return Judgement(
        name=name,
        verdict=verdict,
        limit=limit,
        basis=" and ".join(dict.fromkeys([first.basis, second.basis])),
        repeats=(before.repeats, after.repeats),
        interleaved=interleaved(before, after),
        checks=checks,
        verdicts=verdicts,
        functions=changes.functions,
        lines=changes.lines,
        mismatches=mismatches,
        warnings=list(conditions.remarks(first, second)),
        broken=conditions.failure(second) not in (0, conditions.failure(first)),
    )


def _overall(verdicts: dict[str, Verdict], counted: bool) -> Verdict:
    """Any check can fail it. Only the counts can pass it, or with none the energy."""
    if Verdict.FAIL in verdicts.values():
        return Verdict.FAIL
    deciding = verdicts[COUNTS] if counted else verdicts[ENERGY]
    return Verdict.UNSURE if deciding == Verdict.NOT_JUDGED else deciding
