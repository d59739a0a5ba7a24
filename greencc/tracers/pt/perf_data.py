"""What greencc needs to know of a perf.data before perf decodes it.

The format is in tools/perf/Documentation/perf.data-file-format.txt of Linux.
"""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from greencc.base.errors import BadInput

MAGIC = b"PERFILE2"
_HEADER = struct.Struct("<8sQ8x16xQQ16x32s")
_PIPE_HEADER_BYTES = 16
_RECORD = struct.Struct("<IHH")
_TRACING_DATA, _AUXTRACE_INFO, _AUXTRACE = 66, 70, 71
_INTEL_PT = 1
_BUILD_IDS, _CPUS, _COMMAND_LINE = 2, 7, 11
_TEXTS = {3: "host", 4: "kernel", 6: "architecture", 8: "cpu", 9: "cpuid"}
_USER_MODE, _SIZED_BUILD_ID = 2, 1 << 15


@dataclass(frozen=True)
class TimeConversion:
    shift: int
    multiplier: int
    zero: int

    def to_ns(self, tsc: int) -> int:
        """The time that perf gives to a value of the TSC."""
        return (self.zero + (tsc * self.multiplier >> self.shift)) % 2**64


_NO_CONVERSION = TimeConversion(0, 0, 0)


@dataclass
class PerfData:
    path: Path
    conversion: TimeConversion = _NO_CONVERSION
    chunks: list[tuple[int, int]] = field(default_factory=list)
    """For each piece of trace, the TSC's value when it was written, and its bytes."""
    build_ids: dict[str, str] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    """The recording machine's host, kernel, architecture, cpu and cpuid, where they are given."""
    cpus: int | None = None
    command_line: list[str] = field(default_factory=list)
    """Of `perf record` itself."""


def read_perf_data(path: Path) -> PerfData:
    data = PerfData(path)
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        try:
            _, header_bytes, start, length, features = _HEADER.unpack(file.read(_HEADER.size))
            if header_bytes == _PIPE_HEADER_BYTES:
                start, length, features = header_bytes, size - header_bytes, b""
            if not length or start + length > size:
                raise EOFError
            _read_records(data, file, start, start + length)
            _read_features(data, file, start + length, features, size)
        except (EOFError, struct.error) as error:
            raise BadInput(
                f"{path} is truncated or damaged",
                "copy it again, or record again and let `perf record` finish",
            ) from error
    if data.conversion is _NO_CONVERSION or not data.chunks:
        raise BadInput(f"{path} holds no Intel PT", "record with `perf record -e intel_pt//u`")
    return data


def _read_records(data: PerfData, file: BinaryIO, at: int, end: int) -> None:
    while at < end:
        file.seek(at)
        kind, _, size = _RECORD.unpack(file.read(_RECORD.size))
        if kind == _AUXTRACE_INFO:
            tracer, *conversion = struct.unpack("<I4x8xQQQ", file.read(40))
            if tracer == _INTEL_PT:
                data.conversion = TimeConversion(*conversion)
        elif kind == _AUXTRACE:
            payload, tsc = struct.unpack("<Q8xQ", file.read(24))
            data.chunks.append((tsc, payload))
            size += payload
        elif kind == _TRACING_DATA:
            size += struct.unpack("<I", file.read(4))[0]
        at += size
        if size < _RECORD.size or at > end:
            raise EOFError


def _read_features(data: PerfData, file: BinaryIO, table: int, features: bytes, end: int) -> None:
    bits = int.from_bytes(features, "little")
    present = [bit for bit in range(bits.bit_length()) if bits >> bit & 1]
    for index, feature in enumerate(present):
        file.seek(table + 16 * index)
        offset, size = struct.unpack("<QQ", file.read(16))
        if offset + size > end:
            raise EOFError
        file.seek(offset)
        if feature == _BUILD_IDS:
            data.build_ids = dict(_build_ids(file.read(size)))
        elif feature == _CPUS:
            data.cpus = struct.unpack_from("<4xI", file.read(size))[0]
        elif feature == _COMMAND_LINE:
            data.command_line = list(_strings(file.read(size)[4:]))
        elif feature in _TEXTS:
            data.texts[_TEXTS[feature]] = next(_strings(file.read(size)), "")


def _build_ids(section: bytes) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(section):
        misc, size, identity, length = struct.unpack_from("<4xHH4x20sB", section, at)
        if size <= 36:
            raise EOFError
        if misc & 7 == _USER_MODE:
            identity = identity[:length] if misc & _SIZED_BUILD_ID else identity
            yield _text(section[at + 36 : at + size]), identity.hex()
        at += size


def _strings(section: bytes) -> Iterator[str]:
    at = 0
    while at < len(section):
        start, at = at + 4, at + 4 + int.from_bytes(section[at : at + 4], "little")
        yield _text(section[start:at])


def _text(padded: bytes) -> str:
    return os.fsdecode(padded.partition(b"\0")[0])
