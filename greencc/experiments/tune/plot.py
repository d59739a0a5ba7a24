"""The saving after each step, beside its cost in size."""

from pathlib import Path

from greencc.experiments.tune.report import Outcome, label, measured, verdict
from greencc.experiments.tune.result import REFERENCE
from greencc.experiments.tune.views import metric_title
from greencc.reports.comparison import basis, conditions
from greencc.reports.plots import drawing


def write_plot(outcome: Outcome, path: Path) -> None:
    from matplotlib.ticker import PercentFormatter  # slow to import

    result, variants = outcome.result, measured(outcome.result)
    title = verdict(outcome), basis(conditions(result.comparison))
    with drawing(path, (9, 2.4 + 0.4 * len(variants)), *title) as figure:
        energy, size = figure.subplots(1, 2, sharey=True, width_ratios=[3, 1])
        for place, variant in enumerate(variants):
            change, test = variant.change, variant.difference
            low, high = (test and test.relative_interval) or (change, change)
            colour = "darkgrey" if variant.role == REFERENCE else "darkseagreen"
            colour = "seagreen" if variant is outcome.winner else colour
            energy.barh(place, change, xerr=[[change - low], [high - change]], color=colour)
            size.barh(place, result.growth(variant) or 0, color=colour)
        energy.set_yticks(range(len(variants)), [label(one) for one in variants])
        energy.invert_yaxis()
        level = 100 - result.comparison.alpha * 100
        energy.set_xlabel(f"Change in {metric_title(result)}, with its {level:g}% interval")
        size.set_xlabel("Change in code size")
        for axes in (energy, size):
            axes.axvline(0, color="grey", linewidth=0.6)
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
