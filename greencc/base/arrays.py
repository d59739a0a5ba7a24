"""Grouping and summing over columns of numbers, and a compact list of texts."""

from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_MOST_KEYS = 2**62


class Groups(NamedTuple):
    """Rows that have equal keys. Groups are numbered in the order of their first rows."""

    of: np.ndarray
    """Each row's group."""
    first: np.ndarray
    """Each group's first row."""

    def sum(self, values: np.ndarray) -> np.ndarray:
        return sum_by(self.of, values, len(self.first))


class Strings(Sequence[str]):
    """Texts that each end in a null byte, in a quarter of the memory of a list."""

    def __init__(self, data: bytes) -> None:
        self.data, self._length = data, data.count(0)

    @cached_property
    def _starts(self) -> Sequence[int]:
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == 0)
        return array("q", appended(0, ends + 1).tobytes())

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        return iter(self.data.decode(errors="replace").split("\0")[:-1])

    def __getitem__(self, index: Any) -> Any:
        """Return the text at a position from the start. Slices are not supported."""
        starts = self._starts
        return self.data[starts[index] : starts[index + 1] - 1].decode(errors="replace")


def group(*columns: np.ndarray) -> Groups:
    """Group rows by some columns of whole numbers."""
    if not (rows := len(columns[0])):
        return Groups(np.zeros(0, np.intp), np.zeros(0, np.intp))
    keys, size = np.zeros(rows, np.int64), 1
    for column in columns:
        least = column.min()
        if size * (span := int(column.max()) - int(least) + 1) > _MOST_KEYS:
            keys, column = (np.unique(its, return_inverse=True)[1] for its in (keys, column))
            size, span, least = int(keys.max()) + 1, int(column.max()) + 1, np.intp(0)
        keys *= span
        keys += column.astype(np.int64, copy=False) - least.astype(np.int64)
        size *= span
    # Neighbours are often alike, and only the first of each stretch need be sorted.
    heads = np.flatnonzero(changes(keys))
    _, first, inverse = np.unique(keys[heads], return_index=True, return_inverse=True)
    order = first.argsort(kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return Groups(rank[inverse].repeat(np.diff(heads, append=rows)), heads[first[order]])


def sum_by(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Return the sum of each of `count` groups. Whole numbers are added exactly."""
    if values.dtype.kind == "f":
        return np.bincount(groups, values, count).astype(float, copy=False)
    sums = np.zeros(count, np.int64)
    np.add.at(sums, groups, values.astype(np.int64, copy=False))
    return sums


def changes(values: np.ndarray) -> np.ndarray:
    """Return, for each value, whether it is the first or differs from the one before."""
    found = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=found[1:])
    return found


def distinct(values: np.ndarray) -> np.ndarray:
    """Return them in order. np.unique would first import numpy.ma, which takes a while."""
    values = np.sort(values)
    found: np.ndarray = values[changes(values)]
    return found


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    """Divide where the divisor is above zero."""
    result = np.full(len(top), otherwise, float)
    np.divide(top, bottom, out=result, where=bottom > 0)
    return result


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the numbers of several ranges, one range after another."""
    numbers: np.ndarray = (starts - (lengths.cumsum() - lengths)).repeat(lengths)
    numbers += np.arange(len(numbers))
    return numbers


def appended(first: ArrayLike, rest: ArrayLike) -> np.ndarray:
    """Join arrays or numbers. `np.append` warns from NumPy 2.6 that its types will change."""
    return np.concatenate((np.ravel(first), np.ravel(rest)))
