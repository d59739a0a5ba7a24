"""Follows the output of `perf script`: branches, and the mappings that say what code they ran."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from re import Match
from typing import BinaryIO

import numpy as np

from greencc.base import limits
from greencc.base.reading import too_large
from greencc.core.branches import Walker
from greencc.tracers.pt import lines
from greencc.tracers.pt.anchors import anchor
from greencc.tracers.pt.mappings import Mapping, Mappings
from greencc.tracers.pt.trace import KERNEL, SLICE, CodeSpan, Trace

OVERFLOW, LOST, NO_CODE, MISMATCH = "overflow", "lost data", "missing code", "mismatch"
_CAUSES = {5: NO_CODE, 7: OVERFLOW, 8: LOST}
_KERNEL_START = 1 << 63


class Reader:
    def __init__(
        self, counts: BinaryIO, edges_ns: Sequence[int], from_exec: bool = False, root: str = ""
    ) -> None:
        """`edges_ns` are the meter's ticks. With `from_exec`, what precedes an exec is ignored."""
        self.root = root
        self._walker = Walker(edges_ns, self._number_span)
        self._walker.paused = from_exec
        self._counts, self._slices, self._unused = counts, bytearray(), b""
        self._mappings: dict[int, Mappings] = defaultdict(Mappings)
        self._described: dict[tuple[int, int], str] = {}
        # A span that is known only by its address is another in each process.
        self._spans: dict[tuple[CodeSpan, int | None], int] = {}
        self._errors: Counter[str] = Counter()
        self._undecoded: set[str] = set()
        self._names: dict[int, str] = {}
        self.first_program: str | None = None
        """The name of the first process that was seen to start."""
        self._handlers = [
            (lines.MAPPING, self._map),
            (lines.NAMING, self._name),
            (lines.TASK, self._fork_or_exit),
            (lines.ERROR, self._note_error),
        ]

    @property
    def time_ns(self) -> int:
        return self._walker.time_ns

    @property
    def counts_bytes(self) -> int:
        return self._counts.tell()

    def feed(self, data: bytes | memoryview) -> None:
        unused = self._walker.feed(self._unused + data if self._unused else data, self._read_line)
        self._unused = _within_limit(unused)
        self._keep()

    def note_losses(self, count: int) -> None:
        self._errors += Counter({LOST: count})

    def finish(self) -> Trace:
        self._walker.lose_track(-1)
        self._keep()
        branches: Counter[str] = Counter()
        for flags, count in self._walker.kinds().items():
            branches[lines.kind_name(flags)] += count
        return Trace(
            anchor(list(self._spans), self._described, self.root),
            np.frombuffer(self._slices, SLICE),
            self._counts,
            dict(branches.most_common()),
            self._errors,
            self._undecoded,
            self._names,
            ends_at_branches=any(map(lines.ends_at_branch, self._walker.kinds())),
            root=self.root,
        )

    def _keep(self) -> None:
        slices, counts = self._walker.take()
        self._slices += slices
        self._counts.write(counts)

    def _read_line(self, data: bytes) -> None:
        line = os.fsdecode(_within_limit(data))
        if " => " in line and (parsed := lines.parse_branch(line)):
            branch, place = parsed
            self._walker.branch(*branch)
            if place:
                self._described[branch.pid, branch.target] = place
            return
        for pattern, handle in self._handlers:
            if found := pattern.search(line):
                handle(found)
                break

    def _map(self, found: Match[str]) -> None:
        pid, start, size, offset = (int(found[i], 0) for i in ("pid", "address", "size", "offset"))
        path = found["path"].rstrip(" ")  # text that is copied from a terminal is padded
        if size and self._mappings[pid].add(Mapping(start, start + size, offset, path)):
            self._walker.forget_code(pid)

    def _name(self, found: Match[str]) -> None:
        self._names[int(found["tid"])] = found["name"]
        if found["exec"]:
            self.first_program = self.first_program or found["name"]
            self._walker.paused = False
            self._walker.forget_code(int(found["pid"]))
            self._mappings.pop(int(found["pid"]), None)

    def _fork_or_exit(self, found: Match[str]) -> None:
        pid, tid, parent_pid, parent_tid = map(int, found.groups()[1:])
        self._walker.retire(tid)
        if found["event"] == "FORK":
            if pid != parent_pid:
                self._mappings[pid] = Mappings(self._mappings[parent_pid])
            if parent_tid in self._names:
                self._names[tid] = self._names[parent_tid]

    def _note_error(self, found: Match[str]) -> None:
        if not self._walker.paused:
            cause = _CAUSES.get(int(found["code"]), MISMATCH)
            self._errors[cause] += 1
            self._walker.lose_track(int(found["tid"]))
            if cause == NO_CODE:
                self._undecoded.add(self._locate(int(found["pid"]), int(found["address"], 0))[0])

    def _number_span(
        self, pid: int, start: int, length: int, completed: bool, resumed: bool
    ) -> int:
        span = CodeSpan(*self._locate(pid, start), length, completed, resumed)
        key = span, None if span.symbol is None else pid
        return self._spans.setdefault(key, len(self._spans))

    def _locate(self, pid: int, address: int) -> tuple[str, str | None, int]:
        if address >= _KERNEL_START:
            return KERNEL, None, 0
        if mapping := self._mappings[pid].at(address):
            return mapping.path, None, address - mapping.start + mapping.offset
        path, symbol, _ = lines.parse_place(self._described.get((pid, address), ""))
        return path or "", symbol or "", address


def _within_limit(line: bytes) -> bytes:
    if len(line) > limits.TRACE_LINE_BYTES:
        remedy = "give a perf.data, or the text of `perf script`"
        raise too_large("a line of the trace", limits.TRACE_LINE_BYTES, remedy)
    return line
