"""Source lines as whole numbers, so that a large program's can be matched and added as arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

import numpy as np

from greencc.base.arrays import appended, distinct
from greencc.profile.calls import Line
from greencc.profile.columns import NONE, Texts

_LINE_BITS = 32
_LINE_MASK = (1 << _LINE_BITS) - 1
_Value = TypeVar("_Value")


class LineKeys:
    """A key is a file's number and a line in it, which is 0 if unknown. NONE is no line at all."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        self._numbers: dict[str, int] = {}

    def number(self, path: str) -> int:
        if path not in self._numbers:
            self._numbers[path] = len(self.paths)
            self.paths.append(path)
        return self._numbers[path]

    def of(self, files: Texts, lines: np.ndarray, rename: Callable[[str], str]) -> np.ndarray:
        numbers = [self.number(rename(path)) if path else NONE for path in files.values]
        keys: np.ndarray = (np.array([*numbers, NONE]) << _LINE_BITS)[files.codes]
        keys |= lines.clip(0, _LINE_MASK >> 1)
        return keys.clip(NONE, out=keys)

    def of_lines(self, lines: Iterable[Line]) -> np.ndarray:
        keys = (self.number(file) << _LINE_BITS | (line or 0) & _LINE_MASK for file, line in lines)
        return np.fromiter(keys, np.int64)

    def lines(self, keys: np.ndarray) -> list[Line]:
        files, lines = (keys >> _LINE_BITS).tolist(), (keys & _LINE_MASK).tolist()
        return [(self.paths[file], line or None) for file, line in zip(files, lines, strict=True)]

    def files(self, keys: np.ndarray) -> set[str]:
        return {self.paths[number] for number in distinct(keys >> _LINE_BITS).tolist()}

    def in_files(self, keys: np.ndarray, test: Callable[[str], bool]) -> np.ndarray:
        found: np.ndarray = np.array([*map(test, self.paths), False])[keys >> _LINE_BITS]
        return found

    def moved(self, keys: np.ndarray, to: "LineKeys", files: Mapping[str, str]) -> np.ndarray:
        """Return the keys of the same lines in other files, or NONE where `files` has none."""
        numbers = [to.number(files[path]) if path in files else NONE for path in self.paths]
        found = (np.array([*numbers, NONE]) << _LINE_BITS)[keys >> _LINE_BITS] | keys & _LINE_MASK
        return np.where(found < 0, NONE, found)


def has_number(keys: np.ndarray) -> np.ndarray:
    return np.where(keys == NONE, False, keys & _LINE_MASK != 0)


class Index:
    """Finds the positions of distinct whole numbers."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        order = self.keys.argsort(kind="stable")
        return appended(order, NONE), appended(self.keys[order], np.iinfo(np.int64).max)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return NONE for one that is not there."""
        order, known = self._sorted
        at = known.searchsorted(keys)
        found: np.ndarray = np.where(known[at] == keys, order[at], NONE)
        return found


class ByLine(Mapping[Line, _Value]):
    """Reads as a dictionary, but makes only the values that are asked for."""

    def __init__(self, names: LineKeys, keys: np.ndarray, value: Callable[[int], _Value]) -> None:
        self._names, self._index, self._value = names, Index(keys), value

    def __getitem__(self, line: Line) -> _Value:
        (at,) = self._index.find(self._names.of_lines([line])).tolist()
        if at == NONE:
            raise KeyError(line)
        return self._value(at)

    def __iter__(self) -> Iterator[Line]:
        return iter(self._names.lines(self._index.keys))

    def __len__(self) -> int:
        return len(self._index.keys)
