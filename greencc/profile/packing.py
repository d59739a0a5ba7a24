"""Turns a column into the bytes that a profile stores, and back.

docs/reference/profiles.md has the forms.
"""

import zlib
from collections.abc import Iterable

import numpy as np

from greencc.base.arrays import Strings, appended
from greencc.profile.columns import NONE, REPEATING, Column, Kind, Texts, terminated

REALS = "f8"
_STEPS = ("i1", "i2", "i4", "i8")
_FASTEST = 1
# Other whole numbers take 32 bits where they fit. A product with one of these has 64.
_WIDE = ("address", "count", "traced")

Packed = tuple[str, bytes, bytes | None]
"""The form of the numbers, the numbers, and the texts that they stand for."""


def pack(column: Column) -> Packed:
    if not isinstance(column, Texts):
        return *_pack_numbers(column), None
    codes, values = column
    used = np.zeros(len(values) + 1, bool)
    used[codes] = True
    if 2 * np.count_nonzero(used) < len(values):  # a few rows of a larger table
        values = [values[code] for code in np.flatnonzero(used[:-1]).tolist()]
        codes = appended(used[:-1].cumsum() - 1, NONE)[codes]
    return *_pack_numbers(codes), _compressed([terminated(values)])


def _compressed(pieces: Iterable[bytes | memoryview]) -> bytes:
    stream = zlib.compressobj(_FASTEST)
    return b"".join([*map(stream.compress, pieces), stream.flush()])


def _pack_numbers(numbers: np.ndarray) -> tuple[str, bytes]:
    if numbers.dtype.kind == "f":
        return REALS, _compressed([np.ascontiguousarray(numbers, "<f8").data])
    is_narrow = numbers.min(initial=0) >= NONE and numbers.max(initial=0) < 2**31 - 1
    steps: np.ndarray = numbers.astype("<i4" if is_narrow else "<i8")
    np.subtract(numbers[1:], numbers[:-1], out=steps[1:], dtype=steps.dtype, casting="unsafe")
    least, most = steps.min(initial=0), steps.max(initial=0)
    form = next(f for f in _STEPS if np.iinfo(f).min <= least and most <= np.iinfo(f).max)
    planes = steps.view(np.uint8).reshape(-1, steps.itemsize).T[: int(form[1])]
    return form, _compressed(plane.tobytes() for plane in planes)


def unpack(packed: Packed, rows: int, name: str, kind: Kind) -> Column:
    """Raises ValueError, TypeError or zlib.error if it is not a column of that kind and length."""
    form, data, texts = packed
    if form not in ((REALS,) if kind.type is float else (*_STEPS, *[REALS] * (kind.type is int))):
        raise ValueError(f"a column cannot have the form {form!a:.20}")
    width, stream = int(form[1]), zlib.decompressobj()
    raw = stream.decompress(data, max(rows, 0) * width + 1)
    if len(raw) != rows * width or not stream.eof:
        raise ValueError("a column has the wrong length")
    if form == REALS:
        return np.frombuffer(raw, "<f8")
    planes, steps = np.frombuffer(raw, np.uint8).reshape(width, rows), np.empty((rows, width), "u1")
    for number, plane in enumerate(planes):
        steps[:, number] = plane
    numbers: np.ndarray = steps.view(f"<{form}").ravel().cumsum(dtype=np.int64)
    least, most = numbers.min(initial=0), numbers.max(initial=0)
    if kind.type is bool:
        return numbers.astype(bool)
    if name not in _WIDE and least >= NONE and most < 2**31:
        numbers = numbers.astype(np.int32)
    if kind.type is int:
        return numbers
    whole = zlib.decompress(texts or b"")
    values = Strings(whole) if name == REPEATING else whole.decode().split("\0")[:-1]
    if rows and (least < NONE * kind.optional or numbers.max() >= len(values)):
        raise ValueError("a column has lost some of its texts")
    return Texts(numbers, values)
