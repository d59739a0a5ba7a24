"""A trained model as plain data, which needs only numpy to use."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from greencc.base import limits
from greencc.base.documents import convert, read_stored
from greencc.base.files import replacing
from greencc.experiments.cuda.gpus import key, user_path
from greencc.experiments.cuda.inputs import MOST_VALUE, Columns, model_inputs
from greencc.experiments.cuda.kinds import KINDS

FORMAT = 1
COVERAGE = 0.8
"""The share of unseen kernels that a range is meant to cover."""


@dataclass(frozen=True)
class ValueSpan:
    """The values that a column had in training."""

    least: float
    median: float
    most: float


@dataclass(frozen=True)
class Tree:
    """A regression tree, as arrays by node. Parents come first, and a leaf's `left` is -1."""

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
    spans: dict[str, ValueSpan]
    watts: ValueSpan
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
        """Return each row's instruction counts as text, which identifies its kernel's code."""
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
        """Return each row's watts. The trend has no bound, so they stay in the training range."""
        logarithms = self.typical + self.effects(columns).sum(axis=1)
        watts: np.ndarray = np.exp(logarithms.clip(*np.log([self.watts.least, self.watts.most])))
        return watts


def filled(columns: Columns, spans: dict[str, ValueSpan]) -> Columns:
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
    if missing := [each.name for each in fields(Model) if each.name not in document]:
        raise ValueError(f"it lacks {missing[0]!r}")
    model = convert(document, Model, dec_hook=_array)
    inputs, offered = len(model.inputs), model_inputs({name: np.ones(1) for name in model.spans})
    if not all(0 <= s.least <= s.median <= s.most for s in (model.watts, *model.spans.values())):
        raise ValueError("a range is out of order")
    if not all(_is_sound(tree, inputs) for tree in model.trees + model.detail):
        raise ValueError("a tree is broken")
    if not (
        len(model.centres) == len(model.slopes) == inputs > 0
        and offered.keys() >= set(model.inputs)
        and model.trees
        and model.watts.least > 0 < model.low_factor <= 1 <= model.high_factor
    ):
        raise ValueError("its parts do not fit together")
    return model


def _array(_: type, values: object) -> np.ndarray:
    numbers = np.array(values)
    if numbers.ndim != 1 or numbers.dtype.kind not in "if" or not (abs(numbers) < MOST_VALUE).all():
        raise ValueError("a number is missing or out of range")
    return numbers


def _is_sound(tree: Tree, inputs: int) -> bool:
    nodes, inner, sides = np.arange(len(tree.value)), tree.left >= 0, (tree.left, tree.right)
    return bool(
        len(nodes)
        and all(array.shape == nodes.shape for array in vars(tree).values())
        and all(indexes.dtype.kind == "i" for indexes in (tree.feature, *sides))
        and all(((side > nodes) & (side < len(nodes)))[inner].all() for side in sides)
        and ((tree.feature >= 0) & (tree.feature < inputs))[inner].all()
    )
