"""The records of a sampled perf.data, in order of time, and the CPU time that each sample is worth.

Their layouts are in perf_event_open(2).
"""

import os
import re
import struct
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from greencc.base import limits
from greencc.base.errors import BadInput
from greencc.base.words import listed, printable
from greencc.tracers.perf_data import Event, PerfData, damaged, records

MMAP, LOST, COMM, FORK, SAMPLE, MMAP2, LOST_SAMPLES = 1, 2, 3, 7, 9, 10, 13
# Bits of sample_type.
_IP, _TID, _TIME, _ADDR, _READ, _CALLCHAIN, _ID, _CPU, _PERIOD = (1 << bit for bit in range(9))
_STREAM_ID, _RAW, _BRANCHES, _USER_REGISTERS, _USER_STACK = (1 << bit for bit in range(9, 14))
_IDENTIFIER = 1 << 16
_FIRST_WORDS = (_IDENTIFIER, _IP, _TID, _TIME, _ADDR, _ID, _STREAM_ID, _CPU, _PERIOD)
_LAST_WORDS = (_TID, _TIME, _ID, _STREAM_ID, _CPU, _IDENTIFIER)
# Bits of read_format, and of branch_sample_type.
_READ_TIMES, _READ_PER_VALUE, _READ_GROUP = 0b11, 0b10100, 0b1000
_HARDWARE_INDEX, _BRANCH_COUNTERS = 1 << 17, 1 << 19
_FREQUENCY, _SAMPLE_ID_ALL, _NO_USER_CHAINS = 1 << 10, 1 << 18, 1 << 22
_HARDWARE, _SOFTWARE = 0, 1
_CYCLES = re.compile(r"(?:\w+/)?(?:cycles|cpu[-_]cycles|cpu_clk_unhalted\.\w+)\b", re.IGNORECASE)
_MODE_BITS, _GUEST_MODES = 7, (4, 5)
_LEAST_GAPS = 5
_STEADY_CHANGE = 0.1
_LEAST_PERIOD = 5000
_RECORD_AGAIN = "record with `perf record -e cpu-clock` or `-e cycles`"


class Sample(NamedTuple):
    ip: int
    pid: int
    tid: int
    cpu: int
    weight_ns: int
    chain: bytes
    """Addresses from the innermost, with perf's marks of kernel and user mode among them."""
    registers: dict[int, int]
    """The user's, by perf's numbers."""
    stack: bytes


class Record(NamedTuple):
    kind: int
    misc: int
    time_ns: int
    body: bytes
    sample: Sample | None


class _Layout:
    """Where one event's records have their fields, in words after the header."""

    def __init__(self, event: Event) -> None:
        self.event = event
        self.first = [bit for bit in _FIRST_WORDS if event.fields & bit]
        with_last = event.flags & _SAMPLE_ID_ALL
        self.last = [bit for bit in _LAST_WORDS if event.fields & bit and with_last]
        self._first = struct.Struct(f"<{len(self.first)}Q")

    def words(self, kind: int, body: bytes) -> dict[int, int]:
        if kind == SAMPLE:
            return dict(zip(self.first, self._first.unpack_from(body), strict=True))
        last = struct.unpack(f"<{len(self.last)}Q", body[len(body) - 8 * len(self.last) :])
        return dict(zip(self.last, last, strict=True))

    def period(self, words: dict[int, int]) -> int:
        return words.get(_PERIOD, self.event.period)

    def stacks(self, body: bytes) -> tuple[bytes, dict[int, int], bytes]:
        """Return a sample's chain, registers and copy of the stack."""
        event, at = self.event, self._first.size
        chain, registers, stack = b"", {}, b""

        def take(size: int) -> bytes:
            nonlocal at
            if (at := at + size) > len(body):
                raise EOFError
            return body[at - size : at]

        def word(size: int = 8) -> int:
            return int.from_bytes(take(size), "little")

        if event.fields & _READ:
            values = word() if event.read_format & _READ_GROUP else 1
            per_value = 1 + (event.read_format & _READ_PER_VALUE).bit_count()
            take(8 * ((event.read_format & _READ_TIMES).bit_count() + values * per_value))
        if event.fields & _CALLCHAIN:
            chain = take(8 * word())
        if event.fields & _RAW:
            take(word(4))
        if event.fields & _BRANCHES:
            per_branch = 32 if event.branches & _BRANCH_COUNTERS else 24
            take(per_branch * word() + 8 * bool(event.branches & _HARDWARE_INDEX))
        if event.fields & _USER_REGISTERS and word():
            registers = {bit: word() for bit in range(64) if event.registers >> bit & 1}
        if event.fields & _USER_STACK and (size := word()):
            stack = take(size)[: word()]
        return chain, registers, stack


def is_clock(event: Event) -> bool:
    return event.type == _SOFTWARE and event.config in (0, 1)  # cpu-clock, task-clock


def _counts_cycles(event: Event) -> bool:
    # The upper half of a hybrid processor's config names the kind of core.
    is_generic = event.type == _HARDWARE and not event.config & 0xFFFFFFFF
    return is_generic or bool(_CYCLES.match(event.name))


def has_copies(event: Event) -> bool:
    return bool(event.fields & _USER_STACK and event.fields & _USER_REGISTERS)


def has_chains(event: Event) -> bool:
    return bool(event.fields & _CALLCHAIN)


def has_user_chains(event: Event) -> bool:
    return has_chains(event) and not event.flags & _NO_USER_CHAINS


class Samples:
    """Reads the file twice: first for the order of its records, which perf writes CPU by CPU."""

    def __init__(self, data: PerfData) -> None:
        self._data = data
        self._layouts = [_Layout(event) for event in data.events]
        self._numbers = {id: n for n, event in enumerate(data.events) for id in event.ids}
        self.lost = 0
        try:
            index = self._index()
        except (EOFError, struct.error, OverflowError) as error:
            raise damaged(data.path) from error
        index = index[index["time_ns"].argsort(kind="stable")]
        is_sample = index["event"] >= 0
        chosen = self._choose(sorted(set(index["event"][is_sample].tolist())))
        self.events = [data.events[number] for number in chosen]
        """Those whose samples are used. A hybrid processor has one for each kind of core."""
        self._rows = index[~is_sample | np.isin(index["event"], chosen)]
        self.ns_per_unit = {n: self._ns_per_unit(index[index["event"] == n]) for n in chosen}
        """For each of those by number, the CPU time in one unit of its period."""

    def _event_of(self, kind: int, body: bytes) -> int:
        """perf sees to it that all events have their id in the same place."""
        if not self._layouts[1:]:
            return 0
        words = self._layouts[0].first if kind == SAMPLE else self._layouts[0].last
        bit = _IDENTIFIER if _IDENTIFIER in words else _ID
        if bit not in words:
            return 0
        at = words.index(bit) - (0 if kind == SAMPLE else len(words))
        return self._numbers.get(struct.unpack_from("<Q", body, 8 * at)[0], 0)

    def _index(self) -> np.ndarray:
        if not self._layouts:
            raise EOFError
        rows = array("q")
        for part, (path, start, end) in enumerate(self._data.parts):
            for kind, misc, at, body in records(path, start, end):
                if kind in (LOST, LOST_SAMPLES):
                    self.lost += struct.unpack_from("<Q", body, 8 * (kind == LOST))[0]
                if kind not in (SAMPLE, MMAP, MMAP2, COMM, FORK):
                    continue
                layout = self._layouts[event := self._event_of(kind, body)]
                words = layout.words(kind, body)
                ids, period = words.get(_TID, 1), layout.period(words)
                if kind != SAMPLE:
                    event, period = -1, 0
                elif not ids or misc & _MODE_BITS in _GUEST_MODES:  # an idle CPU, or a guest
                    continue
                lane = (ids >> 32) << 20 | words.get(_CPU, 0) & 0xFFFFF
                rows.extend((words.get(_TIME, 0), part, at, 8 + len(body), event, lane, period))
        names = ("time_ns", "part", "at", "size", "event", "lane", "period")
        return np.frombuffer(rows, [(name, "i8") for name in names])

    def _choose(self, sampled: Sequence[int]) -> list[int]:
        """Only time and cycles stand for CPU time. Of two such events, either is enough."""
        path, events = self._data.path, self._data.events
        if not sampled:
            raise BadInput(f"{path} holds no samples and no Intel PT", "record for longer")
        clocks = [number for number in sampled if is_clock(events[number])]
        cycles = [number for number in sampled if _counts_cycles(events[number])]
        if not clocks and not cycles:
            names = listed([printable(events[n].name) or "an unnamed event" for n in sampled])
            raise BadInput(f"{path} has samples of {names}, and none of time", _RECORD_AGAIN)
        # One for each PMU and privilege level, since those do not overlap.
        found: dict[object, int] = {}
        for number in clocks or cycles:
            event = events[number]
            unit = None if clocks else event.config >> 32 if event.type == _HARDWARE else event.type
            modes = {mode for mode in ("user", "kernel") if getattr(event, f"sees_{mode}")}
            if not any((unit, mode) in found for mode in modes):
                found |= {(unit, mode): number for mode in modes}
        chosen = sorted(set(found.values()))
        needed = _IP | _TID | _TIME
        for event in (events[number] for number in chosen):
            has_period = event.fields & _PERIOD or not event.flags & _FREQUENCY
            if event.fields & needed != needed or not has_period:
                raise BadInput(
                    f"{path}'s samples have no times or no periods", "record with -T and -P"
                )
        return chosen

    def _ns_per_unit(self, rows: np.ndarray) -> float:
        """A thread that keeps its CPU from one sample to the next shows how long a cycle takes.

        Waiting only ever lengthens a gap, so the lower quartile is taken.
        """
        if rows["time_ns"].min() < 0 or rows["time_ns"].max() > limits.SECONDS * 1e9:
            raise damaged(self._data.path)
        if is_clock(self._data.events[rows["event"][0]]):
            return 1.0
        rows = rows[rows["lane"].argsort(kind="stable")]
        before, periods = rows["period"][:-1].astype(float), rows["period"][1:]
        # While the kernel seeks a frequency, a sample may carry the next period for its own. It
        # starts from very short ones, in which its own interrupt dominates.
        steady = abs(periods - before) < _STEADY_CHANGE * before
        usable = (np.diff(rows["lane"]) == 0) & steady & (periods >= _LEAST_PERIOD)
        if usable.sum() < _LEAST_GAPS:
            raise BadInput(
                f"{self._data.path} has too few samples to tell how long a cycle took",
                "record for longer, or with `-e cpu-clock`",
            )
        return float(np.quantile(np.diff(rows["time_ns"])[usable] / periods[usable], 0.25))

    def __iter__(self) -> Iterator[Record]:
        with ExitStack() as stack:
            files = [stack.enter_context(open(part[0], "rb")) for part in self._data.parts]
            for row in self._rows:
                time_ns, part, at, size, event, _, period = row.item()
                data = os.pread(files[part].fileno(), size, at)
                try:
                    kind, misc = struct.unpack_from("<IH", data)
                    sample = self._sample(event, data[8:], period) if event >= 0 else None
                except (EOFError, struct.error) as error:
                    raise damaged(self._data.path) from error
                yield Record(kind, misc, max(time_ns, 0), data[8:], sample)

    def _sample(self, event: int, body: bytes, period: int) -> Sample:
        layout = self._layouts[event]
        words = layout.words(SAMPLE, body)
        weight_ns = round(period * self.ns_per_unit[event])
        if not 0 <= weight_ns < 2**63:
            raise EOFError
        # A task that is nearly gone has -1 for its ids.
        tid, pid = (number * (number < 1 << 31) for number in divmod(words[_TID], 1 << 32))
        cpu = words.get(_CPU, -1) & 0xFFFFFFFF
        return Sample(words[_IP], pid, tid, cpu, weight_ns, *layout.stacks(body))
