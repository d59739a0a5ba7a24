"""Unpacks the records of `perf record -z`, which are one Zstandard stream cut into pieces."""

import ctypes
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from greencc.base import limits
from greencc.base.errors import Absent
from greencc.tracers.perf_data import COMPRESSED, PADDED_COMPRESSED, PerfData, damaged, records


class _Buffer(ctypes.Structure):
    """ZSTD_inBuffer and ZSTD_outBuffer."""

    _fields_ = (("start", ctypes.c_char_p), ("size", ctypes.c_size_t), ("at", ctypes.c_size_t))


def unpack(data: PerfData, folder: Path) -> None:
    """Write the packed records into a folder, and add them to the parts of `data`."""
    for number, part in enumerate(list(data.parts)):
        with open(path := folder / str(number), "wb") as file:
            try:
                file.writelines(_decompress(_pieces(*part), data.path))
            except struct.error as error:
                raise damaged(data.path) from error
            data.parts.append((path, 0, file.tell()))


def _pieces(path: Path, start: int, end: int) -> Iterator[bytes]:
    for kind, _, _, body in records(path, start, end):
        if kind == COMPRESSED:
            yield body
        elif kind == PADDED_COMPRESSED:
            yield body[8 : 8 + struct.unpack_from("<Q", body)[0]]


def _decompress(pieces: Iterable[bytes], path: Path) -> Iterator[bytes]:
    try:
        zstd = ctypes.CDLL("libzstd.so.1")
    except OSError as error:
        cause = f"{path} is compressed, and there is no libzstd"
        raise Absent(cause, "install libzstd1, or record without -z") from error
    zstd.ZSTD_createDStream.restype = ctypes.c_void_p
    zstd.ZSTD_decompressStream.restype = ctypes.c_ssize_t  # its errors are small negative numbers
    stream, room = ctypes.c_void_p(zstd.ZSTD_createDStream()), (ctypes.c_char * limits.MIB)()
    try:
        for piece in pieces:
            given, is_full = _Buffer(piece, len(piece), 0), False
            while given.at < given.size or is_full:
                made = _Buffer(ctypes.addressof(room), len(room), 0)
                if zstd.ZSTD_decompressStream(stream, ctypes.byref(made), ctypes.byref(given)) < 0:
                    raise damaged(path)
                is_full = made.at == made.size
                yield ctypes.string_at(room, made.at)
    finally:
        zstd.ZSTD_freeDStream(stream)
