"""Fits models with scikit-learn. Every choice is made from the rows given, and from no others."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold
from sklearn.tree import DecisionTreeRegressor

from greencc.experiments.cuda.inputs import PHYSICAL, Columns, model_inputs
from greencc.experiments.cuda.model import COVERAGE, Model, Tree, ValueSpan, filled
from greencc.experiments.cuda.table import Table

FOLDS = 5
METHODS = ("tree", "forest")

_TREES = 60
_TREES_WHILE_TUNING = 20
_CANDIDATES = ((True, 3), (True, 10), (False, 10))
"""Whether a forest sees only the physical inputs, and the fewest launches in a leaf."""
_RIDGE_PENALTY = 0.1
# Of a correlated group the earliest stays. These are the ones that the published method kept.
_PREFERRED = (
    *("issue_cycles", "threads_per_block", "occupancy", "global_instructions"),
    *("compute_instructions", "shared_instructions", "other_instructions"),
    *("global_on_sm", "other_on_sm"),
)


def splits(table: Table, by_program: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows to train on and to test on, fold by fold."""
    programs = len(set(table.programs))
    if by_program and programs > 1:
        yield from GroupKFold(min(FOLDS, programs)).split(table.watts, groups=table.programs)
    else:
        yield from KFold(FOLDS, shuffle=True, random_state=0).split(table.watts)


def correlations(table: Table) -> tuple[list[str], np.ndarray]:
    """Pearson's coefficients of the features that vary, on the scale that models see."""
    inputs = model_inputs(filled(table.columns, _spans(table.columns)))
    order = dict.fromkeys(name for name in (*_PREFERRED, *table.columns) if name in table.columns)
    names = [name for name in order if np.ptp(inputs[name])]
    rows = [inputs[name] for name in names]
    return names, np.atleast_2d(np.corrcoef(rows)) if rows else np.eye(0)


def prune(table: Table, threshold: float) -> dict[str, str]:
    """Map each feature that varies to the kept feature that stands for it, which may be itself."""
    names, pearson = correlations(table)
    kept: list[int] = []
    standing = {}
    for index, name in enumerate(names):
        like = next((other for other in kept if abs(pearson[index, other]) > threshold), index)
        kept += [index] if like == index else []
        standing[name] = names[like]
    return standing


def fit(table: Table, method: str, threshold: float) -> Model:
    """Fit a model. Cross-validation by program tunes it and sets its range."""
    candidates: list[Callable[[Table, float, int], Model]] = [_fit_tree]
    if method == "forest":
        candidates = [partial(_fit_forest, *candidate) for candidate in _CANDIDATES]
    predicted = np.empty((len(candidates), len(table.watts)))
    for seen, unseen in splits(table, by_program=True):
        for index, candidate in enumerate(candidates):
            trial = candidate(table.rows(seen), threshold, _TREES_WHILE_TUNING)
            predicted[index, unseen] = trial.predict(table.rows(unseen).columns)
    weights = _weights(table)
    best = int(((predicted - table.watts) ** 2 @ weights).argmin())
    ratios = table.watts / predicted[best]
    order = ratios.argsort()
    tail = (1 - COVERAGE) / 2
    low, high = np.interp([tail, 1 - tail], weights[order].cumsum() / weights.sum(), ratios[order])
    model = candidates[best](table, threshold, _TREES)
    model = _with_detail(model, table) if method == "forest" else model
    return replace(model, low_factor=min(float(low), 1), high_factor=max(float(high), 1))


def _fit_tree(table: Table, threshold: float, _size: int) -> Model:
    model = _constant("tree", table, threshold, [])
    tree = DecisionTreeRegressor(min_samples_leaf=2, random_state=0)
    tree.fit(model.matrix(table.columns), _residuals(model, table))
    return replace(model, trees=[_plain(tree, np.arange(len(model.inputs)))])


def _fit_forest(narrow: bool, leaf: int, table: Table, threshold: float, size: int) -> Model:
    inputs = model_inputs(filled(table.columns, _spans(table.columns)))
    physical = [name for name in PHYSICAL if name in inputs and np.ptp(inputs[name])]
    model = _constant("forest", table, threshold, physical)
    matrix, weights = model.matrix(table.columns), _weights(table)
    few = np.array([model.inputs.index(name) for name in physical], int)
    if physical:
        scales = matrix[:, few].std(axis=0)
        trend = Ridge(_RIDGE_PENALTY * len(matrix))
        trend.fit(matrix[:, few] / scales, _residuals(model, table), sample_weight=weights)
        model.slopes[few] = trend.coef_ / scales
    seen = few if narrow and physical else np.arange(len(model.inputs))
    forest = ExtraTreesRegressor(size, max_features=0.4, min_samples_leaf=leaf, random_state=0)
    forest.fit(matrix[:, seen], _residuals(model, table), sample_weight=weights)
    model = replace(model, trees=[_plain(tree, seen) for tree in forest.estimators_])
    return replace(model, typical=model.typical + float(_residuals(model, table).mean()))


def _with_detail(model: Model, table: Table) -> Model:
    forest = ExtraTreesRegressor(_TREES, max_features=0.7, min_samples_split=4, random_state=0)
    forest.fit(model.matrix(table.columns), _residuals(model, table))
    detail = [_plain(tree, np.arange(len(model.inputs))) for tree in forest.estimators_]
    return replace(model, detail=detail, familiar=sorted(set(model.signatures(table.columns))))


def _constant(method: str, table: Table, threshold: float, derived: list[str]) -> Model:
    """Return a model with its inputs chosen, which so far predicts one value for every row."""
    spans = _spans(table.columns)
    names = list(dict.fromkeys([*prune(table, threshold).values(), *derived])) or list(spans)[:1]
    inputs = model_inputs(filled(table.columns, spans))
    centres = np.array([inputs[name].mean() for name in names])
    typical, slopes = float(np.log(table.watts).mean()), np.zeros(len(names))
    return Model(method, table.gpu, spans, _span(table.watts), names, typical, centres, slopes, [])


def _residuals(model: Model, table: Table) -> np.ndarray:
    effects = model.effects(table.columns).sum(axis=1)
    residuals: np.ndarray = np.log(table.watts) - model.typical - effects
    return residuals


def _plain(estimator: Any, inputs: np.ndarray) -> Tree:
    """Convert a tree, rounding it now so that the model that is scored is the one stored."""
    tree = estimator.tree_
    return Tree(
        inputs[tree.feature.clip(0)],
        tree.threshold.round(6),
        tree.children_left.copy(),
        tree.children_right.copy(),
        tree.value.ravel().round(5),
    )


def _weights(table: Table) -> np.ndarray:
    """A program with a hundred launches says more than one with a single launch, but not 100×."""
    _, program, launches = np.unique(table.programs, return_inverse=True, return_counts=True)
    weights: np.ndarray = launches[program] ** -0.5
    weights /= weights.mean()
    return weights


def _spans(columns: Columns) -> dict[str, ValueSpan]:
    return {name: _span(values) for name, values in columns.items()}


def _span(values: np.ndarray) -> ValueSpan:
    known = values[~np.isnan(values)]
    return (
        ValueSpan(*np.quantile(known, [0, 0.5, 1]).tolist()) if len(known) else ValueSpan(0, 0, 0)
    )
