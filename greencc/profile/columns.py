"""A large table, kept as one array for each field and read as a sequence of rows or by column."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, count
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, get_args, overload

import numpy as np

from greencc.base.arrays import Strings, appended

NONE = -1
"""Stands for None in a column. No field that may be None is ever negative."""

_CHUNK_ROWS = 256
REPEATING = "text"  # its values are too many to be worth making distinct
_Row = TypeVar("_Row")


class Texts(NamedTuple):
    """A column of text, as positions in a list of values. Those are distinct but in `text`."""

    codes: np.ndarray
    values: Sequence[str]

    @classmethod
    def of(cls, texts: Iterable[str | None]) -> "Texts":
        known: dict[Any, int] = defaultdict(count().__next__, {None: NONE})
        codes = np.fromiter(map(known.__getitem__, texts), np.int32)
        return cls(codes, list(known)[1:])

    def take(self, rows: np.ndarray | slice) -> "Texts":
        return Texts(self.codes[rows], self.values)

    def equal(self, text: str) -> np.ndarray:
        found: np.ndarray = np.array([*(value == text for value in self.values), False])[self.codes]
        return found

    def tolist(self) -> list[Any]:
        values, codes = self.values, self.codes.tolist()
        if isinstance(values, Strings):
            if 4 * len(codes) > len(values):  # then one pass over all is the quicker
                return Texts(self.codes, list(values)).tolist()
            known = {code: None if code < 0 else values[code] for code in set(codes)}
            return list(map(known.__getitem__, codes))
        if self.codes.min(initial=0) >= 0:
            return list(map(values.__getitem__, codes))
        return [None if code < 0 else values[code] for code in codes]


Column = np.ndarray | Texts


def in_common(*columns: Texts) -> list[Texts]:
    """Return these columns with one list of distinct values, so that their codes compare."""
    joined = Texts.of(chain.from_iterable(column.values for column in columns))
    found, start = [], 0
    for codes, values in columns:
        moved = appended(joined.codes[start : start + len(values)], np.int32(NONE))
        found.append(Texts(moved[codes], joined.values))
        start += len(values)
    return found


def terminated(values: Sequence[str]) -> bytes:
    """Return texts in UTF-8, with a null byte after each."""
    if isinstance(values, Strings):
        return values.data
    texts = "\0".join([*values, ""]).encode()
    if texts.count(0) != len(values):  # a name from a JIT map or a trace may hold anything
        return terminated([value.replace("\0", "\\x00") for value in values])
    return texts


def _side_by_side(columns: list[Texts]) -> list[Texts]:
    """The same with repeated values, for a column that is never None."""
    values = Strings(b"".join(terminated(column.values) for column in columns))
    starts = accumulate((len(column.values) for column in columns), initial=0)
    return [Texts(c.codes + np.int32(at), values) for c, at in zip(columns, starts, strict=False)]


def optional_numbers(numbers: np.ndarray) -> list[Any]:
    """Return a column of numbers as a list, with None where it is unknown."""
    if len(numbers) and numbers.min() < 0:
        numbers = np.where(numbers < 0, np.array(None), numbers)
    found: list[Any] = numbers.tolist()
    return found


class Kind(NamedTuple):
    type: type
    optional: bool


def kinds(row_type: type) -> dict[str, Kind]:
    """Return what each field of a row holds: bool, int, float or str, and whether None too."""
    hints = row_type.__annotations__
    return {n: Kind((get_args(h) or [h])[0], bool(get_args(h))) for n, h in hints.items()}


def column_of(values: Sequence[Any], kind: Kind) -> Column:
    if kind.type is str:
        return Texts.of(values)
    types = set(map(type, values)) if kind.optional or kind.type is int else set()
    if kind.optional and type(None) in types:
        values = [NONE if value is None else value for value in values]
    # A count for each unit of work has a fraction.
    return np.fromiter(values, float if float in types else kind.type, len(values))


class Table(Sequence[_Row]):
    """Rows are made when they are asked for, and cannot be changed. Nor may the arrays be.

    A loop over all the instructions of a large program takes seconds. Use the columns for that.
    """

    def __init__(self, row_type: type[_Row], columns: Mapping[str, Column]) -> None:
        self.row_type: type = row_type
        self.kinds = kinds(self.row_type)
        self._columns = {name: columns[name] for name in self.kinds}
        lengths = {len(c.codes if isinstance(c, Texts) else c) for c in self._columns.values()}
        if len(lengths) > 1:
            raise ValueError("the columns of a table differ in length")
        self._length = lengths.pop()
        self._chunks: dict[int, list[_Row]] = {}

    @classmethod
    def of(cls, row_type: type[_Row], rows: Iterable[_Row] = ()) -> "Table[_Row]":
        known = kinds(row_type)
        values = list(chain.from_iterable(map(attrgetter(*known), rows)))
        columns = {
            name: column_of(values[at :: len(known)], known[name]) for at, name in enumerate(known)
        }
        return cls(row_type, columns)

    @classmethod
    def joined(cls, tables: Sequence["Table[_Row]"], use_up: bool = False) -> "Table[_Row]":
        """Return the rows of one or more tables, one table after another.

        To `use_up` those frees each of their columns as soon as it has been copied.
        """
        first, *others = [table for table in tables if table] or tables[:1]
        if not others:
            return first
        columns: dict[str, Column] = {}
        for name, kind in first.kinds.items():
            if kind.type is str:
                parts = [table.texts(name) for table in (first, *others)]
                parts = _side_by_side(parts) if name == REPEATING else in_common(*parts)
                columns[name] = Texts(np.concatenate([p.codes for p in parts]), parts[0].values)
            else:
                columns[name] = np.concatenate([t.column(name) for t in (first, *others)])
            for table in (first, *others) if use_up else ():
                del table._columns[name]
        return cls(first.row_type, columns)

    def column(self, name: str) -> np.ndarray:
        """Return a field's numbers, or the codes of its texts. NONE stands for None."""
        found = self._columns[name]
        return found.codes if isinstance(found, Texts) else found

    def texts(self, name: str) -> Texts:
        found = self._columns[name]
        assert isinstance(found, Texts), name
        return found

    def values(self, name: str, rows: np.ndarray | slice = slice(None)) -> list[Any]:
        """Return a field of some rows, as the rows themselves have it."""
        found = self._columns[name]
        if isinstance(found, Texts):
            return found.take(rows).tolist()
        numbers = found[rows]
        return optional_numbers(numbers) if self.kinds[name].optional else list(numbers.tolist())

    def take(self, rows: np.ndarray | slice) -> "Table[_Row]":
        """Return the rows at these positions, or where this mask is true."""
        parts = self._columns.items()
        columns = {name: c.take(rows) if isinstance(c, Texts) else c[rows] for name, c in parts}
        return Table(self.row_type, columns)

    def replace(self, **columns: Column) -> "Table[_Row]":
        return Table(self.row_type, self._columns | columns)

    def _rows(self, start: int, length: int) -> list[_Row]:
        span = slice(start, start + length)
        return list(map(self.row_type, *(self.values(name, span) for name in self._columns)))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[_Row]:
        step = 16 * _CHUNK_ROWS
        return chain.from_iterable(self._rows(at, step) for at in range(0, len(self), step))

    @overload
    def __getitem__(self, index: int) -> _Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Table[_Row]": ...
    def __getitem__(self, index: int | slice) -> "_Row | Table[_Row]":
        if isinstance(index, slice):
            return self.take(index)
        if not -self._length <= index < self._length:
            raise IndexError("there is no such row")
        chunk, place = divmod(index % self._length, _CHUNK_ROWS)
        if chunk not in self._chunks:
            self._chunks[chunk] = self._rows(chunk * _CHUNK_ROWS, _CHUNK_ROWS)
        return self._chunks[chunk][place]

    def __add__(self, rows: Iterable[_Row]) -> "Table[_Row]":
        return Table.joined([self, Table.of(self.row_type, rows)])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} rows of {self.row_type.__name__}>"
