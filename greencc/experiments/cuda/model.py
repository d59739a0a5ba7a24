"""A trained model as plain data, which needs only numpy to use."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from greencc.base import limits
from greencc.base.documents import checked, read_stored
from greencc.base.files import replacing
from greencc.experiments.cuda.gpus import key, user_path
from greencc.experiments.cuda.inputs import MOST_VALUE, Columns, model_inputs
from greencc.experiments.cuda.kinds import KINDS

FORMAT = 1
COVERAGE = 0.8
"""The share of unseen kernels that a range is meant to cover."""


@dataclass(frozen=True)
class Span:
    """A column in training."""

    least: float
    median: float
    most: float


@dataclass(frozen=True)
class Tree:
    """Node by node, each before its children. A leaf's `left` is -1."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray

    def steps(self, matrix: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Level by level: the rows that go down, the input that decides, and the value's change."""
        rows, nodes = np.arange(len(matrix)), np.zeros(len(matrix), int)
        while (inner := self.left[nodes] >= 0).any():
            rows, nodes = rows[inner], nodes[inner]
            features = self.feature[nodes]
            goes_left = matrix[rows, features] <= self.threshold[nodes]
            children = np.where(goes_left, self.left[nodes], self.right[nodes])
            yield rows, features, self.value[children] - self.value[nodes]
            nodes = children


@dataclass(frozen=True)
class Model:
    """The logarithm of power is `typical`, plus a linear trend, plus what some trees add."""

    method: str
    gpu: str | None
    spans: dict[str, Span]
    watts: Span
    inputs: list[str]
    typical: float
    centres: np.ndarray
    slopes: np.ndarray
    trees: list[Tree]
    detail: list[Tree] = field(default_factory=list)
    """These fit each kernel's quirks, so they apply only to `familiar` ones."""
    familiar: list[str] = field(default_factory=list)
    low_factor: float = 1.0
    high_factor: float = 1.0
    held_out_mae_watts: float | None = None

    def matrix(self, columns: Columns) -> np.ndarray:
        inputs = model_inputs(filled(columns, self.spans))
        return np.column_stack([inputs[name] for name in self.inputs])

    def signatures(self, columns: Columns) -> list[str]:
        """What tells one kernel's code from another's, by row."""
        columns = filled(columns, self.spans)
        counts = [columns[name] for kind in KINDS if (name := f"{kind}_instructions") in columns]
        rows = range(len(next(iter(columns.values()))))
        return [" ".join(f"{column[row]:.0f}" for column in counts) for row in rows]

    def effects(self, columns: Columns) -> np.ndarray:
        """What each input adds to `typical`, by row. A split's change goes to its input."""
        matrix = self.matrix(columns)
        effects: np.ndarray = (matrix - self.centres) * self.slopes
        signatures = self.signatures(columns) if self.detail else []
        known = np.flatnonzero(np.isin(signatures, self.familiar))
        for trees, chosen in (self.trees, np.arange(len(matrix))), (self.detail, known):
            part = matrix[chosen]
            for tree in trees:
                for rows, features, changes in tree.steps(part):
                    effects[chosen[rows], features] += changes / len(trees)
        return effects

    def predict(self, columns: Columns) -> np.ndarray:
        """The trend would run on for ever, so watts stay within those seen in training."""
        logarithms = self.typical + self.effects(columns).sum(axis=1)
        watts: np.ndarray = np.exp(logarithms.clip(*np.log([self.watts.least, self.watts.most])))
        return watts


def filled(columns: Columns, spans: dict[str, Span]) -> Columns:
    return {name: np.nan_to_num(columns[name], nan=span.median) for name, span in spans.items()}


def model_path(gpu_name: str) -> Path:
    return user_path().with_name(f"model-{key(gpu_name)}.json")


def write_model(model: Model, path: Path) -> None:
    document = {"format": FORMAT, **asdict(model)}
    with replacing(path) as temporary:
        text = json.dumps(document, default=np.ndarray.tolist, separators=(",", ":"))
        temporary.write_text(text + "\n")


def read_model(path: Path) -> Model:
    remedy = "make a model with `greencc cuda train`"
    return read_stored(path, FORMAT, _model, remedy, limits.MODEL_BYTES)


def _model(document: dict[str, Any]) -> Model:
    inputs, error = list(document["inputs"]), document["held_out_mae_watts"]
    typical, low, high = _numbers([document[n] for n in ("typical", "low_factor", "high_factor")])
    model = Model(
        str(document["method"]),
        None if document["gpu"] is None else str(document["gpu"]),
        {name: _span(span) for name, span in document["spans"].items()},
        _span(document["watts"]),
        inputs,
        typical,
        _numbers(document["centres"]),
        _numbers(document["slopes"]),
        [_tree(tree, len(inputs)) for tree in document["trees"]],
        [_tree(tree, len(inputs)) for tree in document["detail"]],
        [str(signature) for signature in document["familiar"]],
        low,
        high,
        None if error is None else float(error),
    )
    offered = model_inputs({name: np.ones(1) for name in model.spans})
    if not (
        len(model.centres) == len(model.slopes) == len(inputs) > 0
        and offered.keys() >= set(inputs)
        and model.trees
        and model.watts.least > 0 < low <= 1 <= high
    ):
        raise ValueError("its parts do not fit together")
    return checked(model)


def _numbers(values: list[float]) -> np.ndarray:
    numbers = np.array(values, float)
    if numbers.ndim != 1 or not (abs(numbers) < MOST_VALUE).all():
        raise ValueError("a number is missing or out of range")
    return numbers


def _span(span: dict[str, float]) -> Span:
    least, median, most = _numbers([span["least"], span["median"], span["most"]]).tolist()
    if not 0 <= least <= median <= most:
        raise ValueError("a range is out of order")
    return Span(least, median, most)


def _tree(arrays: dict[str, Any], inputs: int) -> Tree:
    feature, left, right = (np.array(arrays[name], int) for name in ("feature", "left", "right"))
    tree = Tree(feature, _numbers(arrays["threshold"]), left, right, _numbers(arrays["value"]))
    nodes, inner = np.arange(len(tree.value)), left >= 0
    if not (
        len(nodes)
        and all(array.shape == nodes.shape for array in vars(tree).values())
        and all(((side > nodes) & (side < len(nodes)))[inner].all() for side in (left, right))
        and ((feature >= 0) & (feature < inputs))[inner].all()
    ):
        raise ValueError("a tree is broken")
    return tree
