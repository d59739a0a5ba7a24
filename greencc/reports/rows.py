"""A listing's rows, of which only those that are shown are ever made."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

Row = dict[str, Any]
Getter = Callable[[np.ndarray], list[Any]]
"""Gives one key's values for some of the items that the rows are about."""

_CHUNK_ROWS = 4096


class Rows(Sequence[Row]):
    def __init__(self, order: np.ndarray, getters: Mapping[str, Getter]) -> None:
        self.order, self.getters = order, getters
        """Each row's item, such as the id of its function or block."""

    def __len__(self) -> int:
        return len(self.order)

    def __iter__(self) -> Iterator[Row]:
        for start in range(0, len(self), _CHUNK_ROWS):
            items = self.order[start : start + _CHUNK_ROWS]
            for cells in zip(*(getter(items) for getter in self.getters.values()), strict=True):
                yield dict(zip(self.getters, cells, strict=True))

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Rows": ...
    def __getitem__(self, index: int | slice) -> "Row | Rows":
        if isinstance(index, slice):
            return Rows(self.order[index], self.getters)
        return next(iter(Rows(self.order[[index]], self.getters)))


def values_of(rows: Sequence[Row], key: str) -> list[Any]:
    """Return one key of each row, or None where it has none."""
    if not isinstance(rows, Rows):
        return [row.get(key) for row in rows]
    return rows.getters[key](rows.order) if key in rows.getters else [None] * len(rows)
