"""Energy against code size: what the runs showed, above what the search counted."""

from pathlib import Path
from typing import TYPE_CHECKING

from greencc.experiments.tune.inline.report import verdict
from greencc.experiments.tune.result import BASELINE, FINALIST, REFERENCE, Result
from greencc.experiments.tune.views import metric_title
from greencc.reports.comparison import basis, conditions
from greencc.reports.plots import drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = {BASELINE: "s", FINALIST: "o", REFERENCE: "D"}


def write_plot(result: Result, path: Path) -> None:
    from matplotlib.ticker import EngFormatter, PercentFormatter  # slow to import

    with drawing(path, (9, 6.5), verdict(result), basis(conditions(result.comparison))) as figure:
        runs, counts = figure.subplots(2, sharex=True, height_ratios=[3, 2])
        _draw_runs(result, runs)
        _draw_counts(result, counts)
        for axes in (runs, counts):
            axes.axhline(0, color="grey", linewidth=0.6)
            axes.axvline(result.limit_bytes or 0, color="grey", linestyle="--", label="size limit")
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        counts.xaxis.set_major_formatter(EngFormatter("B"))
        counts.set_xlabel("Machine code")


def _draw_runs(result: Result, axes: "Axes") -> None:
    for variant in (one for one in result.variants if one.summary):
        test = variant.difference
        change = (test and test.relative_change) or 0
        low, high = (test and test.relative_interval) or (change, change)
        reach, style = [[change - low], [high - change]], _MARKERS[variant.role]
        axes.errorbar(variant.code_bytes or 0, change, reach, fmt=style, label=variant.name)
    level = 1 - result.comparison.alpha
    axes.set_ylabel(f"Change in {metric_title(result)}\nwith its {level * 100:g}% interval")


def _draw_counts(result: Result, axes: "Axes") -> None:
    counted = [one for one in (result.baseline, *result.tried) if one.counted_joules]
    first = result.baseline.counted_joules or 1
    changes = [(one.counted_joules or 0) / first - 1 for one in counted]
    axes.plot([one.code_bytes or 0 for one in counted], changes, "k.", label="tried by the search")
    axes.set_ylabel("Change in counted energy")
