"""Costs for each class of instruction, fitted on a dataset, and their file."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from greencc.analysis.dataset.blocks import ISAS, BlockObservation, UniqueBlock, only_origin
from greencc.base.documents import Amount, convert, read_stored
from greencc.binary.costs import CostTable, read_table, shipped_costs

FORMAT = 1
# The strongest comes first, and so wins a tie.
_PRIOR_WEIGHTS = (10, 1, 0.1, 1e-2, 1e-3, 1e-4, 1e-6)
_PARTS = 5


@dataclass(frozen=True)
class FittedCosts:
    isa: str
    table: str
    factors: dict[str, Amount]
    """What that table's costs are multiplied by, for each class."""
    machine: str
    basis: str
    """The basis of the energy that the factors were fitted on."""

    def joules(self, class_picojoules: Mapping[str, int]) -> float:
        return sum(self.factors[name] * cost for name, cost in class_picojoules.items()) / 1e12

    def cost_table(self) -> CostTable:
        table = CostTable(read_table(self.isa), self.factors)
        table.name = table.name.replace("calibrated", f"fitted-on-{self.basis}")
        return table

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"


@dataclass
class _Fold:
    """Some blocks' weighted equations, reduced to a triangle, and their totals."""

    equations: np.ndarray
    listed: np.ndarray
    """What the table gives them, by class."""
    joules: float


def fit_costs(blocks: Sequence[UniqueBlock]) -> FittedCosts:
    """Fit a factor for each class to the blocks' energies, by non-negative least squares.

    A few hot loops can be explained by factors that suit no other code, so the factors are
    regularised towards a common value. Cross-validation over the programs sets the strength.
    """
    origin = only_origin(blocks)
    classes = sorted(read_table(origin.isa)["class_picojoules"])
    folds = _folds([seen for block in blocks for seen in block.observations], classes)

    def held_out_error(prior: float) -> float:
        return sum(
            abs(fold.listed @ _solve([*folds[:at], *folds[at + 1 :]], prior) / fold.joules - 1)
            for at, fold in enumerate(folds)
            if fold.joules and len(folds) > 1
        )

    factors = _solve(folds, min(_PRIOR_WEIGHTS, key=held_out_error))
    by_class = dict(zip(classes, factors.tolist(), strict=True))
    table = shipped_costs(origin.isa).name
    return FittedCosts(origin.isa, table, by_class, origin.machine, origin.basis)


def _folds(observations: Sequence[BlockObservation], classes: Sequence[str]) -> list[_Fold]:
    """Return a fold for each program, or split a lone program into several folds."""
    alone = len({seen.program for seen in observations}) == 1
    groups = defaultdict(list)
    for index, seen in enumerate(observations):
        each = [*(seen.class_picojoules.get(name, 0) / 1e12 for name in classes), seen.joules_each]
        groups[index % _PARTS if alone else seen.program].append(np.multiply(each, seen.executions))
    folds = []
    for rows in map(np.array, groups.values()):
        # A block's variance grows with its energy.
        weighted = rows / np.sqrt(rows[:, :-1].sum(axis=1, keepdims=True))
        folds.append(
            _Fold(np.asarray(np.linalg.qr(weighted, "r")), rows[:, :-1].sum(0), rows[:, -1].sum())
        )
    return folds


def _solve(folds: Sequence[_Fold], prior: float) -> np.ndarray:
    from scipy.optimize import nnls

    listed, classes = sum(fold.listed.sum() for fold in folds), len(folds[0].listed)
    common = sum(fold.joules for fold in folds) / listed
    drawn = np.sqrt(prior) * np.column_stack([np.eye(classes), np.full(classes, common)])
    rows = np.vstack([*(fold.equations / np.sqrt(listed) for fold in folds), drawn])
    factors: np.ndarray = nnls(rows[:, :-1], rows[:, -1])[0]
    return factors


def read_costs(path: Path) -> FittedCosts:
    return read_stored(path, FORMAT, _costs, f"`greencc dataset --costs {path}` writes one")


def _costs(values: dict[str, Any]) -> FittedCosts:
    costs = convert(values, FittedCosts)
    if costs.isa not in ISAS.values():
        raise ValueError(f"its ISA is {costs.isa!r:.20}")
    table = read_table(costs.isa)
    if costs.table != table["name"]:
        raise ValueError(f"it scales table {costs.table}, and this greencc has {table['name']}")
    if unknown := costs.factors.keys() - table["class_picojoules"].keys():
        raise ValueError(f"{min(unknown)!r:.40} is not a class of instruction")
    return costs
