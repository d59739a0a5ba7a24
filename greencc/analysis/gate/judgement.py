"""The verdict on each test, and on all of them together."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace

import numpy as np

from greencc.analysis.gate.changes import Change, ChangeRows, Presence
from greencc.analysis.gate.checks import COUNTS, ENERGY, SIMULATED, Check
from greencc.analysis.gate.policy import Policy
from greencc.analysis.gate.ruling import Ruling
from greencc.analysis.gate.stacks import StackChanges
from greencc.base.notices import Notice
from greencc.base.statistics import Direction, Verdict
from greencc.profile.calls import Line

ITERATION = "iteration"
# An edited line is blamed for what it calls if that rose by this much of the whole rise, and by
# this many standard errors.
_EDIT_SHARE, _EDIT_ERRORS = 0.4, 2.5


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
    stacks: StackChanges | None = None
    """Only if the policy asks for them."""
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
        return placing_check(self.checks)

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


def placing_check(checks: Mapping[str, Check]) -> Check:
    """Return the check that says where a change lies. A simulation that is in doubt must not."""
    simulated, counts = checks.get(SIMULATED), checks[COUNTS]
    return (
        simulated if simulated and not (simulated.doubt and counts.change is not None) else counts
    )
