"""Writes the perf.data that `perf record -e intel_pt//u` would have, for a single-stepped run."""

import os
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from greencc.binary.elf import Elf
from greencc.tracers.perf_data import TimeConversion
from tests.support.pt_packets import CONFIG, TIMING_PERIOD_TSC, TSC_PER_CRYSTAL_TICK, Encoder
from tests.support.pt_steps import Steps

CLOCK = TimeConversion(shift=31, multiplier=1 << 30, zero=7_000_000_123)
"""A counter of 2 GHz."""
MARGIN_TSC = 4000
"""Between a thread's instructions and the kernel's record of its arrival or departure."""

_PMU, _TRACE_ID, _TRACKING_ID = 8, 1, 2
_COMM, _EXIT, _FORK, _MMAP2, _ITRACE_START, _SWITCH = 3, 4, 7, 10, 12, 14
_FINISHED_ROUND, _AUXTRACE_INFO, _AUXTRACE, _TIME_CONV = 68, 70, 71, 79
_USER, _EXEC_OR_OUT = 2, 1 << 13
_BUILD_ID_FEATURE, _AUXTRACE_FEATURE = 2, 18
_HEADER_BYTES = 104


@dataclass
class Timeline:
    """When and where each step ran. Threads that share a CPU must be margins apart."""

    tsc: Sequence[int]
    cpus: Sequence[int]
    lost: range = range(0)
    """Steps that an overflow hides."""
    pauses: set[int] = field(default_factory=set)
    """Steps before which their thread is away for a while."""


class Recording:
    def __init__(self, steps: Steps, timeline: Timeline, address_filter: str = "") -> None:
        """The filter is only named in the file."""
        self._steps, self._pid, self._filter = steps, steps.tids[0], address_filter.encode()
        self._first, self._last = timeline.tsc[0], timeline.tsc[-1]
        self._encoders = [Encoder() for _ in range(max(timeline.cpus) + 1)]
        # Each arrival or departure: its time, its CPU, the thread, and whether it departs.
        self._switches: list[tuple[int, int, int, bool]] = []
        self._encode(timeline)

    def _encode(self, timeline: Timeline) -> None:
        steps, instructions = self._steps, self._steps.instructions()
        following: list[int | None] = [None] * len(steps.tids)
        latest: dict[int, int] = {}
        for index, tid in enumerate(steps.tids):
            if tid in latest:
                following[latest[tid]] = index
            latest[tid] = index
        running = set()
        for index, (tid, address) in enumerate(zip(steps.tids, steps.addresses, strict=True)):
            tsc, cpu, then = timeline.tsc[index], timeline.cpus[index], following[index]
            encoder = self._encoders[cpu]
            if index in timeline.lost:
                continue
            if index - 1 in timeline.lost:
                encoder.overflow(tsc, address)
            if tid not in running:
                running.add(tid)
                self._switches.append((tsc - MARGIN_TSC, cpu, tid, False))
            target = None if then is None else steps.addresses[then]
            encoder.step(tsc, address, *instructions[address], target)
            if then is None or timeline.cpus[then] != cpu or then in timeline.pauses:
                encoder.interrupt(tsc, target or instructions[address][1])
                running.remove(tid)
                self._switches.append((tsc + MARGIN_TSC, cpu, tid, True))

    def write(self, path: Path, repeats: int = 1, attr_bytes: int = 128) -> None:
        """With `repeats`, the whole run happens again and again, which makes a long trace."""
        attrs = _attrs(attr_bytes)
        index = []
        with open(path, "wb") as file:
            file.write(bytes(_HEADER_BYTES) + attrs)
            start = file.tell()
            for record, is_trace in self._records(repeats):
                index += [struct.pack("<QQ", file.tell(), 48)] * is_trace
                file.write(record)
            end = file.tell()
            sections = [self._build_ids(), struct.pack("<Q", len(index)) + b"".join(index)]
            at = end + 16 * len(sections)
            for section in sections:
                file.write(struct.pack("<QQ", at, len(section)))
                at += len(section)
            file.write(b"".join(sections))
            file.seek(0)
            sizes = (_HEADER_BYTES, attr_bytes + 16, _HEADER_BYTES + 16, len(attrs) - 16)
            features = 1 << _BUILD_ID_FEATURE | 1 << _AUXTRACE_FEATURE
            file.write(struct.pack("<8s6Q16xQ", b"PERFILE2", *sizes, start, end - start, features))

    def _records(self, repeats: int) -> Iterator[tuple[bytes, bool]]:
        period = ((self._last - self._first) // TIMING_PERIOD_TSC + 2) * TIMING_PERIOD_TSC
        yield b"".join(self._preamble()), False
        offsets = [0] * len(self._encoders)
        for shift in range(0, repeats * period, period):
            for tsc, cpu, tid, departs in self._switches:
                misc = _EXEC_OR_OUT * departs
                yield self._event(_SWITCH, b"", tsc + shift, cpu, tid, misc), False
            for cpu, encoder in enumerate(self._encoders):
                data = encoder.moved(shift)
                for (start, _), (end, tsc) in pairwise([*encoder.syncs, (len(data), self._last)]):
                    piece = _padded(bytes(data[start:end]))
                    fields = (len(piece), offsets[cpu], tsc + shift, cpu, self._pid, cpu)
                    yield _record(_AUXTRACE, struct.pack("<3Q3i4x", *fields)) + piece, True
                    offsets[cpu] += len(piece)
            yield _record(_FINISHED_ROUND, b""), False
        tsc = self._last + (repeats - 1) * period + 2 * MARGIN_TSC
        task = struct.pack("<4iQ", self._pid, 1, self._pid, 1, CLOCK.to_ns(tsc))
        yield self._event(_EXIT, task, tsc, 0, self._pid), False

    def _preamble(self) -> Iterator[bytes]:
        clock = CLOCK.shift, CLOCK.multiplier, CLOCK.zero
        yield _record(_TIME_CONV, struct.pack("<3Q", *clock))
        bits = (1, 0x400, 0x800, 2, 0, 1, 0x200, 0x3C000, TSC_PER_CRYSTAL_TICK, 1, 2, 20)
        info = struct.pack("<Q17Q", 1, _PMU, *clock, *bits, len(self._filter))
        yield _record(_AUXTRACE_INFO, info + (self._filter and _padded(self._filter + b"\0")))
        pid, tsc = self._pid, self._first - 2 * MARGIN_TSC
        ids = struct.pack("<ii", pid, pid)
        name = _padded(os.path.basename(self._steps.mappings[0].path).encode()[:15] + b"\0")
        yield self._event(_COMM, ids + name, tsc, 0, pid, _EXEC_OR_OUT)
        for start, end, offset, path in self._steps.mappings:
            fields = struct.pack("<3Q24xII", start, end - start, offset, 5, 2)
            path_bytes = _padded(os.fsencode(path) + b"\0")
            yield self._event(_MMAP2, ids + fields + path_bytes, tsc + 10, 0, pid, _USER)
        for tid in sorted(set(self._steps.tids) - {pid}):
            task = struct.pack("<4iQ", pid, pid, tid, pid, CLOCK.to_ns(tsc))
            yield self._event(_FORK, task, tsc + 20, 0, pid)
        for cpu in {switch[1] for switch in self._switches}:
            at, _, tid, _ = min(switch for switch in self._switches if switch[1] == cpu)
            yield self._event(_ITRACE_START, struct.pack("<ii", pid, tid), at, cpu, tid)

    def _event(self, kind: int, body: bytes, tsc: int, cpu: int, tid: int, misc: int = 0) -> bytes:
        identity = _TRACE_ID if kind == _ITRACE_START else _TRACKING_ID
        origin = struct.pack("<iiQQQ", self._pid, tid, CLOCK.to_ns(tsc), cpu, identity)
        return _record(kind, body + origin, misc)

    def _build_ids(self) -> bytes:
        records = b""
        for mapping in self._steps.mappings:
            if build_id := bytes.fromhex(Elf(mapping.path).build_id or ""):
                body = struct.pack("<i20sB3x", -1, build_id, len(build_id))
                name = _padded(os.fsencode(mapping.path) + b"\0", 64)
                records += _record(0, body + name, _USER | 1 << 15)
        return records


def _attrs(size: int) -> bytes:
    """The ids of two events, then their attributes."""
    flags = 1 << 1 | 1 << 5 | 1 << 6 | 1 << 18  # inherit, user mode only, sample_id_all
    tracking = 1 << 8 | 1 << 9 | 1 << 13 | 1 << 23 | 1 << 24 | 1 << 26  # mappings, tasks, switches
    fields = 0x10087  # address, thread, time, CPU and identifier
    data = struct.pack("<QQ", _TRACE_ID, _TRACKING_ID)
    for at, (kind, config, bits) in enumerate([(_PMU, CONFIG, flags), (1, 9, flags | tracking)]):
        attr = struct.pack("<II5Q", kind, size, config, 1, fields, 0, bits)
        data += attr.ljust(size, b"\0") + struct.pack("<QQ", _HEADER_BYTES + 8 * at, 8)
    return data


def _record(kind: int, body: bytes, misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def _padded(data: bytes, multiple: int = 8) -> bytes:
    return data + bytes(-len(data) % multiple)


def steady(steps: Steps, tsc_per_step: int = 20, migrate_every: int | None = None) -> Timeline:
    """Each thread on a CPU of its own. They change places every so many steps."""
    numbers = {tid: number for number, tid in enumerate(dict.fromkeys(steps.tids))}
    phases = [step // migrate_every if migrate_every else 0 for step in range(len(steps.tids))]
    arrivals = {(steps.tids[at], phases[at]): at for at in reversed(range(len(phases)))}
    start = 1000 * TIMING_PERIOD_TSC
    return Timeline(
        [start + step * tsc_per_step + phase * 4 * MARGIN_TSC for step, phase in enumerate(phases)],
        [
            (numbers[tid] + phase) % max(len(numbers), 2)
            for tid, phase in zip(steps.tids, phases, strict=True)
        ],
        # A thread that sleeps through a phase must still leave its CPU to the other.
        pauses=set(arrivals.values()),
    )
