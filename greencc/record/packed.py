"""Keeps samples in a fraction of their size, since a long run on many CPUs makes gigabytes."""

import struct
import zlib
from typing import BinaryIO

import numpy as np

_BATCH_ROWS = 8192
_HEADER = struct.Struct("=II")
"""Of a batch: how many rows it has, and how many bytes they were packed into."""


class PackedRows:
    """A spool of rows that start with a time. It is written to the end, and then read.

    A batch holds the steps between its times, and is stored byte column by byte column. Most
    columns never change, and only the others are deflated.
    """

    def __init__(self, file: BinaryIO, dtype: np.dtype) -> None:
        self._file, self._dtype = file, dtype
        self._unpacked = bytearray()

    def fileno(self) -> int:
        return self._file.fileno()

    def write(self, rows: bytes, /) -> None:
        self._unpacked += rows
        if len(self._unpacked) >= _BATCH_ROWS * self._dtype.itemsize:
            self.flush()

    def flush(self) -> None:
        rows, self._unpacked = np.frombuffer(self._unpacked, self._dtype), bytearray()
        if len(rows):
            first = rows[0].tobytes()
            rows["time_ns"] = np.diff(rows["time_ns"], prepend=rows["time_ns"][0])
            columns = rows.view(np.uint8).reshape(len(rows), -1).T.copy()
            changes = (columns != columns[:, :1]).any(axis=1)
            body = first + changes.tobytes() + zlib.compress(columns[changes].tobytes(), 1)
            self._file.write(_HEADER.pack(len(rows), len(body)) + body)
        self._file.flush()

    def seek(self, start: int, /) -> None:
        """Go back to the start, which is the only position that can be sought."""
        assert start == 0
        self.flush()
        self._file.seek(0)

    def read(self, _: int = -1, /) -> bytes:
        """The next batch, whatever its size."""
        if not (header := self._file.read(_HEADER.size)):
            return b""
        (count, size), width = _HEADER.unpack(header), self._dtype.itemsize
        body = self._file.read(size)
        rows = np.frombuffer(bytearray(body[:width] * count), self._dtype)
        start_ns, rows["time_ns"] = int(rows["time_ns"][0]), 0
        changes = np.flatnonzero(np.frombuffer(body, bool, width, width))
        columns = np.frombuffer(zlib.decompress(body[2 * width :]), np.uint8).reshape(-1, count)
        cells = rows.view(np.uint8).reshape(count, width)
        for position, column in zip(changes, columns, strict=True):
            cells[:, position] = column
        rows["time_ns"] = start_ns + rows["time_ns"].cumsum()
        return rows.tobytes()
