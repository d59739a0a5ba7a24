"""A training as a picture: correlations, predicted against measured power, and importance."""

from pathlib import Path

from matplotlib.axes import Axes

from greencc.experiments.cuda.fit import correlations
from greencc.experiments.cuda.training import Training
from greencc.reports.plots import drawing

_MOST_BARS = 14
_TITLES = {"random": "Random split", "held_out": "Whole programs held out"}


def write_plot(training: Training, path: Path) -> None:
    with drawing(path, (13, 11), dpi=100) as figure:
        (heat, bars), scatters = figure.subplots(2, 2, height_ratios=[6, 5])
        _draw_correlations(training, heat)
        _draw_importance(training, bars)
        for split, axes in zip(_TITLES, scatters, strict=True):
            _draw_predictions(training, split, axes)


def _draw_correlations(training: Training, axes: Axes) -> None:
    names, pearson = correlations(training.table)
    image = axes.imshow(pearson, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    axes.figure.colorbar(image, label="Pearson's coefficient")
    size = min(9, 260 / len(names))
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
    axes.set_yticks(range(len(names)), names, fontsize=size)
    for label in axes.get_xticklabels() + axes.get_yticklabels():
        label.set_alpha(1 if training.standing[label.get_text()] == label.get_text() else 0.45)
    axes.set_title("Correlation of features (pruned ones in grey)")


def _draw_importance(training: Training, axes: Axes) -> None:
    names = list(training.importance)[:_MOST_BARS]
    axes.barh(names, [training.importance[name] * 100 for name in names])
    axes.invert_yaxis()
    axes.set(title=f"Importance in the {training.model.method}", xlabel="Share of all effects (%)")


def _draw_predictions(training: Training, split: str, axes: Axes) -> None:
    measured, score = training.table.watts, training.scores[training.model.method][split]
    ends = [measured.min(), measured.max()]
    axes.plot(ends, ends, color="grey", linewidth=1)
    axes.plot(measured, training.predicted[split], "o", markersize=3, alpha=0.4)
    axes.set(
        title=f"{_TITLES[split]}: R² {score.r2:.2f}, MAE {score.mae_watts:.1f} W",
        xlabel="Measured (W)",
        ylabel="Predicted (W)",
    )
    axes.grid(alpha=0.3)
