"""Turns a column into the bytes that a profile stores, and back. docs/profiles.md has the forms."""

import zlib

import numpy as np

from greencc.profile.columns import NONE, Column, Kind, Texts

REALS = "f8"
_STEPS = ("i1", "i2", "i4", "i8")
_FASTEST = 1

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
        codes = np.append(used[:-1].cumsum() - 1, NONE)[codes]
    texts = "\0".join([*values, ""]).encode()
    if texts.count(0) != len(values):  # a name from a JIT map or a trace may hold anything
        texts = "".join(value.replace("\0", "\\x00") + "\0" for value in values).encode()
    return *_pack_numbers(codes), zlib.compress(texts, _FASTEST)


def _pack_numbers(numbers: np.ndarray) -> tuple[str, bytes]:
    if numbers.dtype.kind == "f":
        return REALS, zlib.compress(np.ascontiguousarray(numbers, "<f8").data, _FASTEST)
    wide = np.int64 if numbers.itemsize > 4 else np.int32
    steps: np.ndarray = numbers.astype(wide)
    steps[1:] -= numbers[:-1]
    least, most = steps.min(initial=0), steps.max(initial=0)
    form = next(f for f in _STEPS if np.iinfo(f).min <= least and most <= np.iinfo(f).max)
    planes = steps.astype(f"<{form}", copy=False).view(np.uint8).reshape(-1, int(form[1])).T
    return form, zlib.compress(np.ascontiguousarray(planes).data, _FASTEST)


def unpack(packed: Packed, rows: int, kind: Kind, wide: bool) -> Column:
    """Raises ValueError, TypeError or zlib.error if it is not a column of that kind and length.

    Whole numbers take 32 bits where they fit, unless they are to be `wide`.
    """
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
    if not wide and least >= NONE and most < 2**31:
        numbers = numbers.astype(np.int32)
    if kind.type is int:
        return numbers
    values = zlib.decompress(texts or b"").decode().split("\0")[:-1]
    if rows and (least < NONE * kind.optional or numbers.max() >= len(values)):
        raise ValueError("a column has lost some of its texts")
    return Texts(numbers, values)
