"""Divides the energy of each slice of a trace among the instructions that ran in it, by cost."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from greencc.attribute.executed import LONGEST_INSTRUCTION_BYTES, Executed
from greencc.attribute.shares import Tally
from greencc.base.errors import GreenccError
from greencc.binary import x86_64
from greencc.binary.binary import Binary
from greencc.binary.costs import load_costs
from greencc.record.recording import Recording
from greencc.tracers.pt.trace import CodeSpan, Trace
from greencc.tracers.request import Tracing

# For code that cannot be read: a typical instruction's size, and its cost.
_TYPICAL_BYTES, TYPICAL_PICOJOULES = 4, 1250

_Code = list[tuple[int, int]]
"""The address and the picojoules of each instruction."""


def find_executed(recording: Recording, paid: Mapping[int, Tally]) -> dict[str, Executed]:
    """By path. `paid` is by slice, and leaves out those outside the measured time."""
    if not recording.trace:
        counted = recording.instruction_counts.items()
        simulated = recording.tracer == Tracing.SIMULATE
        return {
            path: Executed(file.counts, file.entries, simulated=simulated) for path, file in counted
        }
    found = _spread(recording.trace, paid)
    for executed in found.values():
        executed.whole, executed.has_gaps = recording.trace.whole, bool(recording.trace.errors)
        executed.in_totals = recording.counts_libraries or not recording.counters
    return found


def _spread(trace: Trace, paid: Mapping[int, Tally]) -> dict[str, Executed]:
    files: dict[str, _File] = {}
    code = []
    for span in trace.spans:
        if span.path not in files:
            files[span.path] = _File(span.path, trace.root)
        code.append(files[span.path].read(span))
    costs = np.array([_cost(span, its) for span, its in zip(trace.spans, code, strict=True)], float)

    domains = list(next(iter(paid.values()), Tally()).domains or ())
    amounts = np.zeros((len(trace.slices), 2 + len(domains)))
    measured = np.full(len(trace.slices), False)
    for number, tally in paid.items():
        amounts[number] = tally.seconds, tally.joules, *(tally.domains or {}).values()
        measured[number] = True
    executions = trace.executions(measured).tolist()
    shares = trace.spread(amounts, costs)
    for span, its, times, share, cost in zip(
        trace.spans, code, executions, shares, costs, strict=True
    ):
        if times:
            files[span.path].add(span, its, times, share, cost)
    return {path: file.finish(domains) for path, file in files.items()}


def _cost(span: CodeSpan, code: _Code | None) -> int:
    if code is None:
        return (span.length // _TYPICAL_BYTES + 1) * TYPICAL_PICOJOULES
    return sum(picojoules for _, picojoules in code)


class _File:
    def __init__(self, path: str, root: str) -> None:
        self._executed = Executed()
        self._counts: Counter[int] = Counter()
        self._decoded: dict[int, tuple[int, int]] = {}
        self._spent: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(1))
        self._named: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(1))
        try:
            if path.startswith("/") and not path.startswith("//"):
                self._executed.binary = Binary(root + path)
            else:
                self._executed.problem = f"{path or 'some code'} is not a file with a full path"
        except GreenccError as error:
            self._executed.problem = error.cause

    def read(self, span: CodeSpan) -> _Code | None:
        """Return a span's code, or None if the code is not here or is not what ran."""
        binary = self._executed.binary
        if not binary or span.symbol is not None or binary.elf.isa != "x86-64":
            return None
        at = binary.elf.address_at(span.offset)
        if at is None:
            return None
        last, code = at + span.length, []
        while at <= last:
            if at not in self._decoded:
                self._decode(binary, at, last)
            if at not in self._decoded:
                return None
            size, picojoules = self._decoded[at]
            code.append((at, picojoules))
            at += size
        if code[-1][0] != last:
            return None
        if not span.completed:
            # It may have been under way, as a long `rep` is, but it is counted when it resumes.
            code[-1] = (last, 0 if len(code) > 1 else code[-1][1])
        return code

    def _decode(self, binary: Binary, start: int, last: int) -> None:
        cost = load_costs(binary.elf.isa).picojoules
        data = binary.elf.read(start, last - start + LONGEST_INSTRUCTION_BYTES)
        for address, size, mnemonic, operands in x86_64.decode(data, start):
            if address > last:
                break
            self._decoded[address] = size, cost(mnemonic, operands)

    def add(
        self, span: CodeSpan, code: _Code | None, times: int, share: np.ndarray, cost: float
    ) -> None:
        if code is None:
            name = span.symbol or ""
            self._named[name] = self._named[name] + share
            return
        if not span.resumed:
            self._executed.entries.add(code[0][0])
        for index, (address, picojoules) in enumerate(code, 1):
            self._counts[address] += times if span.completed or index < len(code) else 0
            self._spent[address] = self._spent[address] + share * (picojoules / cost)

    def finish(self, domains: list[str]) -> Executed:
        def tally(amounts: np.ndarray) -> Tally:
            seconds, joules, *parts = amounts.tolist()
            return Tally(0, seconds, joules, dict(zip(domains, parts, strict=True)))

        self._executed.counts = self._counts
        self._executed.spent = {at: tally(amounts) for at, amounts in self._spent.items()}
        self._executed.named = {name: tally(amounts) for name, amounts in self._named.items()}
        return self._executed
