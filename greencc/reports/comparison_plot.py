"""A comparison as a picture: each command's spread, and its runs in order, which shows drift."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from greencc.analysis.compare.comparison import Comparison
from greencc.base.words import printable
from greencc.reports.comparison import basis, conditions, title, unit, verdict
from greencc.reports.plots import drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "osD^v"
_NAME_LETTERS = 90


def write_plot(comparison: Comparison, path: Path) -> None:
    candidates, metric = comparison.candidates, comparison.metric
    metrics = [metric, "wall_seconds"] if unit(metric) == "J" else ["total_joules", metric]
    heading = [*(verdict(comparison, one) for one in candidates[1:]), basis(conditions(comparison))]
    with drawing(path, (9, 6 + 0.4 * len(candidates)), *heading) as figure:
        rows = figure.subplots(2, 2, sharex="col", sharey="row", width_ratios=[1, 2])
        for shown, (spread, order) in zip(metrics, rows, strict=True):
            _draw(comparison, shown, spread, order)
        rows[-1][1].set_xlabel("Run, in order")
        names = [f"{one.label}  {printable(one.name)[:_NAME_LETTERS]}" for one in candidates]
        legend = figure.legend(rows[0][1].lines, names, loc="outside lower left", frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)  # a command's dollar signs are the shell's


def _draw(comparison: Comparison, metric: str, spread: "Axes", order: "Axes") -> None:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    for index, candidate in enumerate(comparison.candidates):
        values = [getattr(trial.totals, metric) for trial in candidate.trials]
        colour, marker = f"C{index}", _MARKERS[index % len(_MARKERS)]
        median = {"color": colour, "linewidth": 2}
        spread.boxplot(values, positions=[index], widths=0.6, showfliers=False, medianprops=median)
        beside = index + np.linspace(-0.2, 0.2, len(values))
        spread.plot(beside, values, marker, color=colour, markersize=3, alpha=0.6)
        numbers = [trial.number for trial in candidate.trials]
        order.plot(numbers, values, marker=marker, color=colour, markersize=4, linewidth=0.6)
    labels = [candidate.label for candidate in comparison.candidates]
    spread.set_xticks(range(len(labels)), labels)
    spread.set_ylabel(title(metric, conditions(comparison)))
    spread.yaxis.set_major_formatter(EngFormatter(unit(metric)))
    order.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in (spread, order):
        axes.grid(axis="y", alpha=0.3)
