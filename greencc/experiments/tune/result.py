"""What a search found, as plain data."""

from dataclasses import dataclass, field
from typing import NamedTuple

from greencc.analysis.compare.comparison import Comparison
from greencc.base.notices import Notice
from greencc.base.statistics import Difference, Summary
from greencc.experiments.tune.builder import Build
from greencc.experiments.tune.recipe import Recipe

BASELINE, FINALIST, REFERENCE = "baseline", "finalist", "reference"
TOO_LARGE = "over the size limit"
UNCHANGED = "the code is the same"


@dataclass(eq=False)
class Variant:
    name: str
    """What it adds to its parent."""
    role: str
    recipe: Recipe = field(default_factory=Recipe)
    parent: "Variant | None" = None
    build: Build | None = None
    counted_joules: float | None = None
    screened: float | None = None
    """Its relative change from its parent, in the runs that steered the search."""
    rejected: str | None = None
    """Why it was not measured."""
    summary: Summary | None = None
    difference: Difference | None = None
    """From the baseline. The summary and the differences are in the comparison's metric."""
    step: Difference | None = None
    """From its parent, if that was measured too."""

    @property
    def saves(self) -> bool:
        return bool(self.difference and self.difference.different and self.difference.change < 0)

    @property
    def change(self) -> float:
        return (self.difference and self.difference.relative_change) or 0

    @property
    def code_bytes(self) -> int | None:
        return self.build.code_bytes if self.build else None

    @property
    def compile_seconds(self) -> float | None:
        return self.build.compile_seconds if self.build else None

    def lineage(self) -> list["Variant"]:
        """Return the variants from the baseline to this one."""
        return [*(self.parent.lineage() if self.parent else []), self]


class Skipped(NamedTuple):
    """A lever, or one of its choices, that was not tried."""

    name: str
    cause: str
    remedy: str = ""


@dataclass(frozen=True)
class Result:
    variants: list[Variant]
    """The baseline, the finalists and the references."""
    tried: list[Variant]
    """All that the search built."""
    skipped: list[Skipped]
    limit_bytes: int | None
    comparison: Comparison
    warnings: list[Notice]

    @property
    def baseline(self) -> Variant:
        return self.variants[0]

    def measured(self, role: str) -> list[Variant]:
        return [one for one in self.variants if one.role == role and one.summary]

    def best(self, *roles: str) -> Variant | None:
        """Return the variant of these roles with the largest saving that the runs confirm."""
        saving = [one for one in self.variants if one.role in roles and one.saves]
        return min(saving, key=lambda one: one.change, default=None)

    def growth(self, variant: Variant) -> float | None:
        if variant.code_bytes is None or not self.baseline.code_bytes:
            return None
        return variant.code_bytes / self.baseline.code_bytes - 1
