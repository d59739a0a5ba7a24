"""What an experiment found, as plain data."""

from dataclasses import dataclass
from pathlib import Path

from greencc.analysis.compare.comparison import Comparison
from greencc.base.notices import Notice
from greencc.base.statistics import Difference, Summary
from greencc.experiments.inline.search import Rules

BASELINE, FINALIST, REFERENCE = "baseline", "finalist", "reference"
TOO_LARGE = "over the size limit"


@dataclass
class Variant:
    name: str
    role: str
    rules: Rules = ()
    program: Path | None = None
    code_bytes: int | None = None
    compile_seconds: float | None = None
    counted_joules: float | None = None
    rejected: str | None = None
    """Why it was not measured."""
    summary: Summary | None = None
    difference: Difference | None = None
    """The summary and the difference are in the comparison's metric."""

    @property
    def saves(self) -> bool:
        return bool(self.difference and self.difference.different and self.difference.change < 0)


@dataclass(frozen=True)
class Result:
    variants: list[Variant]
    """The baseline, the finalists and the references."""
    tried: list[Variant]
    """All that the search built."""
    limit_bytes: int
    objective: str
    comparison: Comparison
    warnings: list[Notice]

    @property
    def baseline(self) -> Variant:
        return self.variants[0]

    def measured(self, role: str) -> list[Variant]:
        return [one for one in self.variants if one.role == role and one.summary]

    def best(self, role: str) -> Variant | None:
        """Return the variant of this role with the largest saving that the runs confirm."""
        saving = [one for one in self.measured(role) if one.saves]
        return min(saving, key=lambda one: one.summary.mean if one.summary else 0, default=None)

    @property
    def winner(self) -> Variant | None:
        """The finalist whose plan is kept. The largest code need not save anything."""
        if self.objective == "size":
            return next(iter(self.measured(FINALIST)), None)
        return self.best(FINALIST)

    def growth(self, variant: Variant) -> float | None:
        if variant.code_bytes is None or not self.baseline.code_bytes:
            return None
        return variant.code_bytes / self.baseline.code_bytes - 1
