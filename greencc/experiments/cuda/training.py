"""Trains a model, and scores each method on rows that it has not seen."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

from greencc.base.errors import BadInput
from greencc.base.notices import Notice
from greencc.experiments.cuda.analysis import Document
from greencc.experiments.cuda.fit import METHODS, fit, prune, splits
from greencc.experiments.cuda.model import COVERAGE, Model
from greencc.experiments.cuda.table import Table

SPLITS = ("random", "held_out")
_LEAST_ROWS = 20
_LEAST_PROGRAMS = 3


@dataclass(frozen=True)
class Score:
    r2: float
    rmsd_watts: float
    mae_watts: float
    launches_covered: float | None = None
    kernels_covered: float | None = None
    """As for launches, but every kernel weighs the same."""


@dataclass(frozen=True)
class Training:
    table: Table
    model: Model
    scores: dict[str, dict[str, Score]]
    """By method, with `mean` for guessing the mean, and then by split."""
    predicted: dict[str, np.ndarray]
    """By split, for the model's method."""
    standing: dict[str, str]
    importance: dict[str, float]
    """Each input's share of what moves a new kernel's prediction, the largest first."""

    @property
    def beats_the_mean(self) -> bool:
        own, mean = (self.scores[name]["held_out"] for name in (self.model.method, "mean"))
        return own.rmsd_watts < mean.rmsd_watts

    def document(self, model: Path | None, plot: Path | None, warnings: list[Notice]) -> Document:
        return {
            "gpu": self.table.gpu,
            "launches": len(self.table.watts),
            "programs": len(set(self.table.programs)),
            "method": self.model.method,
            "kept": [name for name, like in self.standing.items() if name == like],
            "pruned": {name: like for name, like in self.standing.items() if name != like},
            "scores": self.scores,
            "range_coverage": COVERAGE,
            "importance": self.importance,
            "model": model and str(model),
            "plot": plot and str(plot),
            "warnings": warnings,
        }


def train(table: Table, method: str, threshold: float) -> Training:
    rows, programs = len(table.watts), len(set(table.programs))
    if rows < _LEAST_ROWS or programs < _LEAST_PROGRAMS:
        raise BadInput(
            f"{rows} launches of {programs} program(s) are too few to test a model",
            f"measure at least {_LEAST_ROWS} launches of {_LEAST_PROGRAMS} programs",
        )
    standing = prune(table, threshold)
    if not standing or not np.ptp(table.watts):
        raise BadInput("the watts or the features never vary", "measure different launches")
    results = {
        name: {split: _cross_validate(table, name, split, threshold) for split in SPLITS}
        for name in ("mean", *METHODS)
    }
    scores = {name: {s: each[0] for s, each in by.items()} for name, by in results.items()}
    model = fit(table, method, threshold)
    moved = abs(replace(model, detail=[]).effects(table.columns)).mean(axis=0)
    shares = zip(model.inputs, (moved / (moved.sum() or 1)).tolist(), strict=True)
    return Training(
        table,
        replace(model, held_out_mae_watts=scores[method]["held_out"].mae_watts),
        scores,
        {split: watts for split, (_, watts) in results[method].items()},
        standing,
        dict(sorted(shares, key=lambda pair: -pair[1])),
    )


def _cross_validate(
    table: Table, method: str, split: str, threshold: float
) -> tuple[Score, np.ndarray]:
    measured = table.watts
    predicted, covered = np.empty(len(measured)), np.zeros(len(measured))
    for seen, unseen in splits(table, by_program=split == "held_out"):
        if method == "mean":
            predicted[unseen] = measured[seen].mean()
            continue
        model = fit(table.rows(seen), method, threshold)
        predicted[unseen] = model.predict(table.rows(unseen).columns)
        ratios = measured[unseen] / predicted[unseen]
        covered[unseen] = (model.low_factor <= ratios) & (ratios <= model.high_factor)
    score = Score(
        float(r2_score(measured, predicted)),
        float(mean_squared_error(measured, predicted) ** 0.5),
        float(mean_absolute_error(measured, predicted)),
    )
    if method != "mean":
        _, kernel = np.unique(table.kernels, return_inverse=True)
        by_kernel = float((np.bincount(kernel, covered) / np.bincount(kernel)).mean())
        score = replace(score, launches_covered=float(covered.mean()), kernels_covered=by_kernel)
    return score, predicted
