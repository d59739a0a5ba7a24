"""The header and the records of a perf.data.

The format is in tools/perf/Documentation/perf.data-file-format.txt of Linux.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from greencc.base.errors import BadInput

MAGIC = b"PERFILE2"
KERNEL_PATH = "[kernel.kallsyms]"
_HEADER = struct.Struct("<8xQQQQQQ16x32s")
_SECTION = struct.Struct("<QQ")
_ATTRIBUTES = struct.Struct("<I4xQQQQQ24xQQ")
_PIPE_HEADER_BYTES = 16
_RECORD = struct.Struct("<IHH")
_EVENT, _TRACING_DATA, _BUILD_ID, _AUXTRACE_INFO, _AUXTRACE, _FEATURE = 64, 66, 67, 70, 71, 80
_LOST = 2
COMPRESSED, PADDED_COMPRESSED = 81, 83
_PAYLOAD_SIZES = {_TRACING_DATA: struct.Struct("<I"), _AUXTRACE: struct.Struct("<Q")}
_EXCLUDE_USER, _EXCLUDE_KERNEL, _ENABLE_ON_EXEC = 1 << 4, 1 << 5, 1 << 12
_INTEL_PT = 1
# Of its AUXTRACE_INFO, whose fields are listed in tools/perf/util/intel-pt.h.
_SNAPSHOT_MODE, _FILTER_LENGTH, _FILTER = slice(72, 80), slice(136, 144), slice(144, None)
_BUILD_IDS, _CPUS, _COMMAND_LINE, _EVENT_NAMES, _TRACE_INDEX = 2, 7, 11, 12, 18
_TEXTS = {3: "host", 4: "kernel", 6: "architecture", 8: "cpu", 9: "cpuid"}
_KERNEL_MODE, _USER_MODE, _SIZED_BUILD_ID = 1, 2, 1 << 15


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
class Event:
    """Its ids, then the fields of its perf_event_attr that are needed."""

    ids: list[int]
    type: int
    config: int
    period: int
    fields: int
    read_format: int
    flags: int
    branches: int
    registers: int
    name: str = ""

    @property
    def starts_at_exec(self) -> bool:
        return bool(self.flags & _ENABLE_ON_EXEC)

    @property
    def sees_user(self) -> bool:
        return not self.flags & _EXCLUDE_USER

    @property
    def sees_kernel(self) -> bool:
        return not self.flags & _EXCLUDE_KERNEL


@dataclass
class PerfData:
    path: Path
    modified_at: float = 0.0
    parts: list[tuple[Path, int, int]] = field(default_factory=list)
    """Each file that holds records, and where they start and end."""
    events: list[Event] = field(default_factory=list)
    compressed: bool = False
    kernel_build_id: str | None = None
    conversion: TimeConversion = _NO_CONVERSION
    chunks: list[tuple[int, int]] = field(default_factory=list)
    """For each piece of trace, the TSC's value when it was written, and its bytes."""
    losses: int = 0
    """How often the kernel dropped records because perf was behind."""
    address_filter: str = ""
    snapshots: bool = False
    """perf kept only the end of the trace, each time that it was asked to."""
    build_ids: dict[str, str] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    """The recording machine's host, kernel, architecture, cpu and cpuid, where they are given."""
    cpus: int | None = None
    command_line: list[str] = field(default_factory=list)
    """Of `perf record` itself."""

    @property
    def has_intel_pt(self) -> bool:
        return self.conversion is not _NO_CONVERSION and bool(self.chunks)

    @property
    def follows_its_command(self) -> bool:
        """perf recorded a command that it started, and not running processes or whole CPUs."""
        return any(event.starts_at_exec for event in self.events)


def damaged(path: Path) -> BadInput:
    return BadInput(
        f"{path} is truncated or damaged",
        "copy it again, or record again and let `perf record` finish",
    )


def read_perf_data(path: Path) -> PerfData:
    """`path` may be the folder that `perf record --threads` or `--kcore` writes."""
    data = PerfData(path)
    first, *others = [path / "data", *sorted(path.glob("data.*"))] if path.is_dir() else [path]
    with open(first, "rb") as file:
        status = os.fstat(file.fileno())
        size, data.modified_at = status.st_size, status.st_mtime
        try:
            header = _HEADER.unpack(file.read(_HEADER.size))
            header_bytes, event_bytes, events_at, events_bytes, start, length, features = header
            if header_bytes == _PIPE_HEADER_BYTES:
                start, length, features = header_bytes, size - header_bytes, b""
            else:
                data.events += _events(file, event_bytes, events_at, events_bytes, size)
            if not length or start + length > size:
                raise EOFError
            data.parts = [(first, start, start + length)]
            data.parts += [(other, 0, other.stat().st_size) for other in others]
            _read_records(data)
            _read_features(data, file, start + length, features, size)
        except (EOFError, struct.error) as error:
            raise damaged(path) from error
    return data


def mend(path: Path) -> None:
    """Complete a file that `perf record` never finished, so that it holds its whole records."""
    with open(path, "r+b") as file:
        try:
            *sizes, start, length, _ = _HEADER.unpack(file.read(_HEADER.size))
        except struct.error as error:
            raise damaged(path) from error
        if length:
            return
        end, traces = start, []
        with suppress(EOFError, struct.error):
            for kind, _, at, body in records(path, start, path.stat().st_size):
                end = at + _RECORD.size + len(body)
                if kind == _AUXTRACE:
                    traces.append(_SECTION.pack(at, end - at))
                    end += _PAYLOAD_SIZES[kind].unpack_from(body)[0]
        # With this index, perf decodes the pieces of trace in order of time, and not as they come.
        index = struct.pack("<Q", len(traces)) + b"".join(traces)
        file.truncate(file.seek(end))
        file.write(_SECTION.pack(end + _SECTION.size, len(index)) + index)
        features = (1 << _TRACE_INDEX).to_bytes(32, "little")
        file.seek(0)
        file.write(MAGIC + _HEADER.pack(*sizes, start, end - start, features)[len(MAGIC) :])


def records(path: Path, at: int, end: int) -> Iterator[tuple[int, int, int, bytes]]:
    """Yield each record's type, misc, position and body. Raises EOFError or struct.error."""
    with open(path, "rb", buffering=1 << 20) as file:
        file.seek(at)
        while at < end:
            kind, misc, size = _RECORD.unpack(file.read(_RECORD.size))
            if size < _RECORD.size:
                raise EOFError
            body = file.read(size - _RECORD.size)
            start, at = at, at + size
            if payload := _PAYLOAD_SIZES.get(kind):
                at += payload.unpack_from(body)[0]
                file.seek(min(at, end))
            if at > end:
                raise EOFError
            yield kind, misc, start, body


def _read_records(data: PerfData) -> None:
    for kind, misc, _, body in (record for part in data.parts for record in records(*part)):
        if kind < _EVENT:
            data.losses += kind == _LOST
            continue
        if kind == _AUXTRACE_INFO:
            tracer, *conversion = struct.unpack_from("<I4x8xQQQ", body)
            if tracer == _INTEL_PT:
                data.conversion = TimeConversion(*conversion)
                data.snapshots = any(body[_SNAPSHOT_MODE])
                data.address_filter = text(body[_FILTER]) if any(body[_FILTER_LENGTH]) else ""
        elif kind == _AUXTRACE:
            payload, tsc = struct.unpack_from("<Q8xQ", body)
            data.chunks.append((tsc, payload))
        elif kind in (COMPRESSED, PADDED_COMPRESSED):
            data.compressed = True
        # The rest are how a recording that was written to a pipe gives its header.
        elif kind == _EVENT:
            size = struct.unpack_from("<4xI", body)[0]
            data.events.append(_event(body[:size], body[size:]))
        elif kind == _BUILD_ID:
            _read_feature(data, _BUILD_IDS, _RECORD.pack(kind, misc, 8 + len(body)) + body)
        elif kind == _FEATURE:
            _read_feature(data, struct.unpack_from("<Q", body)[0], body[8:])


def _events(file: BinaryIO, each: int, start: int, length: int, end: int) -> Iterator[Event]:
    """Each is a perf_event_attr, and then where its ids are."""
    if start + length > end or (length and each <= _SECTION.size):
        raise EOFError
    room = end
    for at in range(start, start + length, each or 1):
        file.seek(at)
        entry = file.read(min(each, length))
        offset, size = _SECTION.unpack(entry[-_SECTION.size :])
        if offset + size > end or (room := room - size) < 0:
            raise EOFError
        file.seek(offset)
        yield _event(entry[: -_SECTION.size], file.read(size))


def _event(attributes: bytes, ids: bytes) -> Event:
    numbers = [number for (number,) in struct.iter_unpack("<Q", ids)]
    return Event(numbers, *_ATTRIBUTES.unpack_from(attributes.ljust(_ATTRIBUTES.size, b"\0")))


def _read_features(data: PerfData, file: BinaryIO, table: int, features: bytes, end: int) -> None:
    bits = int.from_bytes(features, "little")
    present = [bit for bit in range(bits.bit_length()) if bits >> bit & 1]
    for index, feature in enumerate(present):
        file.seek(table + _SECTION.size * index)
        offset, size = _SECTION.unpack(file.read(_SECTION.size))
        if offset + size > end:
            raise EOFError
        file.seek(offset)
        _read_feature(data, feature, file.read(size))


def _read_feature(data: PerfData, feature: int, section: bytes) -> None:
    if feature == _BUILD_IDS:
        for mode, path, build_id in _build_ids(section):
            if mode == _USER_MODE:
                data.build_ids[path] = build_id
            elif mode == _KERNEL_MODE and path.startswith(KERNEL_PATH):
                data.kernel_build_id = build_id
    elif feature == _CPUS:
        data.cpus = struct.unpack_from("<4xI", section)[0]
    elif feature == _COMMAND_LINE:
        data.command_line = list(_strings(section[4:]))
    elif feature == _EVENT_NAMES:
        (count, attribute_bytes), at = struct.unpack_from("<II", section), 8
        for event in data.events[:count]:
            ids, letters = struct.unpack_from("<II", section, at := at + attribute_bytes)
            event.name = text(section[at + 8 : at + 8 + letters])
            at += 8 + letters + 8 * ids
    elif feature in _TEXTS:
        data.texts[_TEXTS[feature]] = next(_strings(section), "")


def _build_ids(section: bytes) -> Iterator[tuple[int, str, str]]:
    at = 0
    while at < len(section):
        misc, size, identity, length = struct.unpack_from("<4xHH4x20sB", section, at)
        if size <= 36:
            raise EOFError
        identity = identity[:length] if misc & _SIZED_BUILD_ID else identity
        yield misc & 7, text(section[at + 36 : at + size]), identity.hex()
        at += size


def _strings(section: bytes) -> Iterator[str]:
    at = 0
    while at < len(section):
        start, at = at + 4, at + 4 + int.from_bytes(section[at : at + 4], "little")
        yield text(section[start:at])


def text(padded: bytes) -> str:
    return os.fsdecode(padded.partition(b"\0")[0])
