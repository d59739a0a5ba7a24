"""Finds the code that ran in one mapped file, from its samples and its counters."""

from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np

from greencc.attribute.exactness import possible_race, uncounted_loop
from greencc.attribute.executed import (
    Executed,
    block_counts,
    calls,
    cut_at_entries,
    unlisted_extents,
)
from greencc.attribute.shares import ENOUGH_SAMPLES, Tally, total
from greencc.base.errors import BadInput, GreenccError
from greencc.binary.binary import Binary, Function
from greencc.binary.counts import solve_counts
from greencc.binary.debug_files import fetch_debug_file
from greencc.binary.elf import Elf
from greencc.binary.jit_map import JitMap
from greencc.binary.lines import Location
from greencc.binary.probes import RUNTIME_PREFIX
from greencc.profile.model import Inexact
from greencc.record.identity import DELETED
from greencc.record.recording import Recording
from greencc.tracers.tracer import FileCounts, MappedFile


@dataclass
class RanFunction:
    code: Function
    sampled: dict[int, Tally]
    """By instruction address."""
    calls: int | None = None
    counts: list[int] | None = None
    """Of each block. None in a function that was not counted."""
    inexact: Inexact | None = None
    """Why those may be too low."""
    costs: list[int] = field(default_factory=list)
    """Of each block, probes included: its count times its instructions' picojoules."""
    share: Tally = field(default_factory=Tally)
    """What the function gets, probes included. At first, just what was sampled in it."""
    unsampled_joules: float = 0.0
    """The part of `share` that is for time with no samples."""
    traced: list[int] | None = None
    """How many executions of each block Intel PT saw."""
    spent: dict[int, Tally] = field(default_factory=dict)
    """What the trace gave each instruction, on top of `share`."""
    both_counts: tuple[int, int] = (0, 0)
    """Its executions of blocks by the counters, and in a simulation."""
    row: int = 0
    """Its place among the run's functions, once it has one."""
    in_totals: bool = True
    """Its counts are part of the run's counted totals."""


@dataclass
class RanFile:
    mapped: MappedFile
    path: str
    binary: Binary | None = None
    problem: str | None = None
    """Why there is no `binary`."""
    counted: bool = False
    replaced: bool = False
    """Its path no longer leads to it."""
    unplaced: int = 0
    """How many probes ran where no function is known, so that their counts are lost."""
    functions: list[RanFunction] = field(default_factory=list)
    unknown: Tally = field(default_factory=Tally)
    runtime: Tally = field(default_factory=Tally)
    """Samples in greencc's own runtime."""
    runtime_addresses: list[int] = field(default_factory=list)
    named: dict[str, Tally] = field(default_factory=dict)
    """Code that could not be read, by the name that a trace or a JIT map gave it."""
    jit_map: JitMap | None = None
    names: dict[int, str] = field(default_factory=dict)
    """From that map, by address."""
    doubtful: Tally = field(default_factory=Tally)
    """What was sampled where that map has several names."""
    call_offsets: set[int] = field(default_factory=set)
    """Where the sampled stacks pass through it."""
    located: dict[int, list[Location]] = field(default_factory=dict)
    """The inlined frames at each address that matters, once its rows are made."""


def find_code(
    file: MappedFile,
    by_offset: dict[int, Tally],
    recorded: FileCounts | None,
    executed: Executed,
    recording: Recording,
) -> RanFile:
    ran = RanFile(file, file.path.removesuffix(DELETED), named=dict(executed.named))
    ran.unknown.add(ran.named.pop("", Tally()))
    try:
        samples = sum(tally.samples for tally in by_offset.values())
        binary = _open(ran, samples >= ENOUGH_SAMPLES or bool(recorded), executed, recording)
        counters = binary.probes.join(recorded.by_version) if recorded else None
        if recorded and counters is None:
            raise BadInput(f"{file.path} was rebuilt after it was loaded")
    except GreenccError as error:
        ran.problem = str(error)
        for tally in (*by_offset.values(), *executed.spent.values()):
            ran.unknown.add(tally)
        return ran

    ran.binary, ran.counted = binary, counters is not None
    if binary.elf.path.startswith(
        "/proc/"
    ):  # perf and valgrind go by the path, so they saw other code
        ran.unknown.add(total(executed.spent.values()))
        executed = Executed()
    sampled: dict[int, Tally] = {}
    for offset, tally in by_offset.items():
        sampled.setdefault(binary.elf.address_at(offset) or 0, Tally()).add(tally)
    spent, hits = dict(executed.spent), sorted({*sampled, *executed.counts})
    probes = [] if counters is None else binary.probes.that_ran(counters)
    for extent in (*binary.extents_of(sorted(hits + probes)), *unlisted_extents(binary, executed)):
        span = slice(*(bisect_left(hits, extent.address + end) for end in (0, extent.size)))
        inside = {address: sampled.pop(address) for address in hits[span] if address in sampled}
        function = RanFunction(binary.decode(extent), inside, share=total(inside.values()))
        function.spent = {address: spent.pop(address) for address in hits[span] if address in spent}
        is_runtime = (extent.symbol or "").startswith(RUNTIME_PREFIX)
        if is_runtime or not function.code.blocks:
            everything = total([function.share, *function.spent.values()])
            (ran.runtime if is_runtime else ran.unknown).add(everything)
            ran.runtime_addresses += inside if is_runtime else ()
        else:
            _count(function, counters if function.code.probes else None, executed, hits[span])
            ran.functions.append(function)
    ran.unknown.add(total([*sampled.values(), *spent.values()]))
    if recorded and (race := possible_race(binary, recorded)):
        for function in (f for f in ran.functions if f.code.probes and not executed.simulated):
            function.inexact = race
    placed = {probe.address for function in ran.functions for probe in function.code.probes}
    ran.unplaced = sum(address not in placed for address in probes)
    return ran


def _count(
    function: RanFunction, counters: np.ndarray | None, executed: Executed, hits: list[int]
) -> None:
    """Counters come first where there are any, so that counts do not depend on the tracer."""
    code = function.code
    if counters is not None:
        function.calls, function.counts = code.calls(counters), solve_counts(code.blocks, counters)
        function.inexact = None if executed.simulated else uncounted_loop(code, function.counts)
    if any(address in executed.counts for address in hits):
        if function.counts and executed.simulated:
            function.both_counts = sum(function.counts), sum(block_counts(code, executed.counts))
        if counters is None or executed.simulated:
            cut_at_entries(code, executed.entries)
        seen = block_counts(code, executed.counts)
        function.traced = seen if executed.spent else None
        if counters is None and executed.whole:
            function.calls, function.counts = calls(code, seen), seen
            function.in_totals = executed.in_totals
        elif executed.simulated:
            function.counts = seen
    if function.counts:
        function.costs = [
            count and count * sum(instruction.picojoules for instruction in block.instructions)
            for block, count in zip(code.blocks, function.counts, strict=True)
        ]


def _open(
    ran: RanFile,
    is_notable: bool,
    executed: Executed,
    recording: Recording,
) -> Binary:
    mapped = ran.mapped
    if executed.problem:
        raise BadInput(executed.problem)
    if executed.binary and not mapped.inode:  # only the trace knows of it, and not when it was made
        return executed.binary
    path, debug_paths, ran.replaced = recording.held.locate(mapped, recording.started_at)
    elf = Elf(path, ran.path, debug_paths)
    if is_notable or executed.counts:  # worth the wait
        fetch_debug_file(elf)
    return Binary(elf)
