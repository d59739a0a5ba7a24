"""Finds the code that ran in one mapped file, from its samples and its counters."""

from dataclasses import dataclass, field

import numpy as np

from greencc.attribute.exactness import possible_race, uncounted_loops
from greencc.attribute.executed import Executed, block_counts, calls, entries, unlisted_extents
from greencc.attribute.shares import ENOUGH_SAMPLES, Tallies, Tally, total
from greencc.base.arrays import appended, ranges, sum_by
from greencc.base.errors import BadInput, GreenccError
from greencc.binary.binary import Binary
from greencc.binary.blocks import Code
from greencc.binary.counts import solve_blocks
from greencc.binary.debug_files import fetch_debug_file
from greencc.binary.elf import Elf
from greencc.binary.jit_map import JitMap
from greencc.binary.lines import Places
from greencc.binary.probes import RUNTIME_PREFIX
from greencc.binary.symbols import Extents
from greencc.profile.columns import NONE
from greencc.profile.model import Inexact
from greencc.record.identity import DELETED
from greencc.record.recording import Recording
from greencc.tracers.tracer import FileCounts, MappedFile

FUNCTION = np.dtype(
    [
        ("address", "i8"),
        ("calls", "i8"),
        # Of all its blocks, probes included: each one's count times its instructions' picojoules.
        ("cost", "f8"),
        ("probe_cost", "f8"),
        # What it gets, probes included. At first, just what was sampled in it.
        ("samples", "i8"),
        ("seconds", "f8"),
        ("joules", "f8"),
        # The part of those joules that is for time with no samples.
        ("unsampled_joules", "f8"),
        ("sampled_seconds", "f8"),
        ("sampled_joules", "f8"),
        # What a trace gave it, on top of all those.
        ("traced_seconds", "f8"),
        ("traced_joules", "f8"),
        # Its executions of blocks by the counters, and in a simulation, where it has both.
        ("native_blocks", "f8"),
        ("simulated_blocks", "f8"),
        ("has_probes", "?"),
        ("counted", "?"),
        # Its counts are part of the run's counted totals.
        ("in_totals", "?"),
    ],
    align=True,
)
"""A function that ran."""


@dataclass
class RanCode:
    """The machine code of a file's functions, and the evidence on it."""

    code: Code
    counts: np.ndarray
    """Of each block, or NONE in a function that was not counted."""
    traced: np.ndarray
    """How many executions of each block Intel PT saw, or NONE."""
    spent: Tallies
    """What the trace gave each instruction."""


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
    functions: np.ndarray = field(default_factory=lambda: np.zeros(0, FUNCTION))
    symbols: list[str | None] = field(default_factory=list)
    inexact: dict[int, Inexact] = field(default_factory=dict)
    """Why the counts of some of those functions may be too low."""
    sampled: Tallies = field(default_factory=Tallies.of)
    ran: RanCode | None = None
    """Until its rows are made."""
    first_row: int = 0
    """The place of its first function among the run's, once it has one."""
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
    located: Places = field(default_factory=Places.nowhere)
    """The inlined frames at its functions' entries and its calls, once its rows are made."""


def all_functions(files: list[RanFile]) -> np.ndarray:
    """Return the functions of all files in one array, of which each file's then is a part."""
    joined = np.zeros(sum(len(file.functions) for file in files), FUNCTION)
    start = 0
    for file in files:
        part = joined[start : (start := start + len(file.functions))]
        part[:], file.functions = file.functions, part
    return joined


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
    # perf and valgrind go by the path, so they saw other code.
    if binary.elf.path.startswith("/proc/"):
        ran.unknown.add(total(executed.spent.values()))
        executed = Executed()
    by_address: dict[int, Tally] = {}
    for offset, tally in by_offset.items():
        by_address.setdefault((binary.elf.address_at(offset) or 0) % 2**62, Tally()).add(tally)
    sampled, spent = Tallies.of(by_address), Tallies.of(executed.spent)
    seen = np.array(sorted(executed.counts), np.int64)
    probes = np.array([] if counters is None else binary.probes.that_ran(counters), np.int64)
    extents = binary.symbols.holding(np.concatenate([sampled.address, seen, probes]))
    extents = extents.joined(Extents.of(unlisted_extents(binary, executed)))

    is_runtime = np.array([(s or "").startswith(RUNTIME_PREFIX) for s in extents.symbols], bool)
    kept = ~is_runtime & binary.can_read(extents)
    numbers = appended(np.where(kept, kept.cumsum() - 1, NONE), NONE)
    in_runtime = appended(is_runtime, False)
    ran.runtime_addresses = sampled.address[in_runtime[extents.owners(sampled.address)]].tolist()

    def placed(tallies: Tallies) -> Tallies:
        owners = extents.owners(tallies.address)
        ran.runtime.add(tallies.take(in_runtime[owners]).total())
        ran.unknown.add(tallies.take((numbers[owners] == NONE) & ~in_runtime[owners]).total())
        return tallies._replace(function=numbers[owners]).take(numbers[owners] != NONE)

    ran.sampled, spent, extents = placed(sampled), placed(spent), extents.take(kept)
    ran.symbols, ran.functions = extents.symbols, _tallied(len(extents.symbols), ran.sampled, spent)
    ran.functions["address"] = extents.address
    ran.unplaced = int((extents.owners(probes) == NONE).sum())
    if not extents.symbols:
        return ran
    code, its_probes = binary.code(extents)
    ran.functions["has_probes"][its_probes.function] = True
    none = np.full(len(code.blocks.transfer), NONE)
    ran.ran = found = RanCode(code, none, none, spent)
    if counters is not None:
        counting = its_probes.counts_calls.nonzero()[0][::-1]  # so that a function's first wins
        ran.functions["calls"][its_probes.function[counting]] = counters[
            its_probes.counter[counting]
        ]
        ran.functions["counted"] = ran.functions["has_probes"]
        found.counts = solve_blocks(code.blocks, ran.functions["counted"].nonzero()[0], counters)
        ran.inexact = {} if executed.simulated else uncounted_loops(code, found.counts)
    if len(seen):
        first, stop = (seen.searchsorted(extents.address + end) for end in (0, extents.size))
        _take_executed(ran, found, executed, stop > first)
    _add_costs(ran.functions, found)
    if recorded and not executed.simulated and (race := possible_race(binary, recorded)):
        ran.inexact |= dict.fromkeys(ran.functions["has_probes"].nonzero()[0].tolist(), race)
    return ran


def _tallied(count: int, sampled: Tallies, spent: Tallies) -> np.ndarray:
    functions = np.zeros(count, FUNCTION)
    functions["calls"], functions["in_totals"] = NONE, True
    functions["samples"] = sum_by(sampled.function, sampled.samples, count)
    for name in ("seconds", "joules"):
        amounts = sum_by(sampled.function, getattr(sampled, name), count)
        functions[name] = functions[f"sampled_{name}"] = amounts
        functions[f"traced_{name}"] = sum_by(spent.function, getattr(spent, name), count)
    return functions


def _take_executed(file: RanFile, ran: RanCode, executed: Executed, seen: np.ndarray) -> None:
    """Counters come first where there are any, so that counts do not depend on the tracer."""
    functions, code = file.functions, ran.code
    has_counters = functions["counted"].copy()
    if executed.simulated:
        owners, both = code.function_of_blocks(), has_counters & seen
        for name, counts in (("native", ran.counts), ("simulated", block_counts(code, executed))):
            functions[f"{name}_blocks"] = sum_by(owners, counts.astype(float), len(both)) * both
    recut = (seen & (~has_counters | executed.simulated)).nonzero()[0]
    first = code.instructions.first
    inside = ranges(first[recut], first[recut + 1] - first[recut])
    ran.code, source = code.cut_at(entries(code, inside, executed))
    owners, counts = ran.code.function_of_blocks(), block_counts(ran.code, executed)
    ran.traced = np.where(seen[owners] & bool(executed.spent), counts, NONE)
    alone = seen & ~has_counters & executed.whole
    functions["calls"][alone] = calls(ran.code, file.symbols, counts)[alone]
    functions["in_totals"][alone] = executed.in_totals
    if executed.has_gaps:
        file.inexact |= dict.fromkeys(alone.nonzero()[0].tolist(), Inexact.GAPS)
    taken = alone | (seen & executed.simulated)
    functions["counted"] |= taken
    ran.counts = np.where(taken[owners], counts, ran.counts[source])


def _add_costs(functions: np.ndarray, ran: RanCode) -> None:
    code, counts, owners = ran.code, ran.counts.clip(0).astype(float), ran.code.function_of_blocks()
    picojoules = code.instructions.picojoules
    for name, its in (("cost", picojoules), ("probe_cost", picojoules * code.instructions.probe)):
        functions[name] = sum_by(owners, counts * code.by_block(its), len(functions))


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
