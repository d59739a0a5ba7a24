"""Divides each function's energy among its blocks and instructions, as rows of a run."""

import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from greencc.attribute.code import RanFile, RanFunction
from greencc.attribute.shares import Tally, energy_fractions, total
from greencc.binary.blocks import Block
from greencc.binary.lines import NOWHERE, Location, locate
from greencc.binary.origin import is_system_binary, users_location
from greencc.binary.symbols import function_name
from greencc.profile import model

UNKNOWN = "[unknown]"
# Nothing waits for a probe's result, so a core hides most of what the cost table gives it. The rest
# is fitted by `python -m benchmarks.probes --fit`.
PROBE_EXPOSURE = 0.58
TABLE_PICOJOULES_PER_SECOND = 3e12  # the table's cycle is a nanojoule, at 3 GHz


class _Made(NamedTuple):
    first_block: int
    blocks: list[model.Block]
    instructions: list[model.Instruction]


def add_row(run: model.Run, name: str, tally: Tally, object_id: int | None = None) -> None:
    """A row for energy that has no function."""
    if tally.samples or tally.joules:
        row = model.Function(len(run.functions), object_id, name)
        row.samples, row.cpu_seconds, row.joules = tally.samples, tally.seconds, tally.joules
        run.functions.append(row)
        _add_shares(run, row, tally)


def _add_shares(run: model.Run, row: model.Function, sampled: Tally) -> None:
    """The row's joules in each domain, in the proportions that its samples had."""
    for domain, joules in (sampled.domains or {}).items() if sampled.joules else ():
        part = row.joules * joules / sampled.joules
        run.shares.append(model.Share(domain, "functions", row.id, part))


def add_file(run: model.Run, file: RanFile, gain: float | None) -> None:
    """`gain` is that of `common_gain`, in a run with nothing but counts."""
    binary, object_id = file.binary, len(run.objects)
    path = file.path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    build_id = binary.elf.build_id if binary else None
    run.objects.append(model.Object(object_id, path, build_id, bool(binary and binary.probes)))
    run.totals.probe_joules += file.runtime.joules
    add_row(run, UNKNOWN, file.unknown, object_id)
    for name, tally in file.named.items():
        add_row(run, name, tally, object_id)
    if binary is None:
        return
    run.objects[-1].compiler_flags = "\n".join(binary.probes.flags) or None

    ran = [(function, _blocks_that_ran(function)) for function in file.functions]
    addresses = {function.code.address for function in file.functions}
    for function, indexes in ran:
        for index in indexes:
            addresses.update(i.address for i in function.code.blocks[index].instructions)
    if not is_system_binary(file.path):
        addresses.update(filter(None, map(binary.elf.address_at, file.call_offsets)))
    frames = file.located = locate(binary.elf, addresses)
    made = _Made(len(run.blocks), [], [])
    for function, indexes in ran:
        _add_function(run, made, object_id, function, indexes, frames, gain)
        function.code.blocks.clear()  # the rows take the memory that they leave
    run.blocks += made.blocks
    run.instructions += made.instructions


def _blocks_that_ran(function: RanFunction) -> dict[int, dict[int, Tally]]:
    """By the index of each block, the samples in it."""
    blocks: dict[int, dict[int, Tally]] = {
        index: {} for index, count in enumerate(function.counts or ()) if count
    }
    for address in function.spent:
        blocks.setdefault(function.code.block_index(address), {})
    for address, tally in function.sampled.items():
        blocks.setdefault(function.code.block_index(address), {})[address] = tally
    return dict(sorted(blocks.items()))


def _add_function(
    run: model.Run,
    made: _Made,
    object_id: int,
    function: RanFunction,
    ran: dict[int, dict[int, Tally]],
    frames: dict[int, list[Location]],
    gain: float | None,
) -> None:
    code, counts = function.code, function.counts
    where = (frames[code.address] or [NOWHERE])[-1]
    name = function_name(code.symbol, code.address)
    path = run.objects[object_id].path
    user = users_location(path, frames[code.address])
    row = model.Function(len(run.functions), object_id, name, code.symbol, code.address, *where)
    row.calls, row.samples = function.calls, function.share.samples
    traced = total(function.spent.values())
    row.cpu_seconds = function.share.seconds + traced.seconds
    function.row = row.id
    run.functions.append(row)

    tallies = [total(sampled.values()) for sampled in ran.values()]
    parts = energy_fractions(tallies, [function.costs[i] if counts else 0 for i in ran])
    spent = _spent_by_instruction(function)
    own_parts = [part * _own_fraction(code.blocks[i]) for i, part in zip(ran, parts, strict=True)]
    if code.probes:
        probes = {i.address for index in ran for i in code.blocks[index].instructions if i.probe}
        by_table = function.share.joules * sum(own_parts)
        by_table += sum(joules for address, joules in spent.items() if address not in probes)
        whole = function.share.joules + traced.joules
        if by_table > 0:
            kept = whole * (1 - _probe_fraction([function], 1 - by_table / whole, row.cpu_seconds))
            kept = by_table * gain if gain else kept
            own_parts = [part * kept / by_table for part in own_parts]
            spent = {address: joules * kept / by_table for address, joules in spent.items()}
    instructions = picojoules = 0
    for (index, sampled), tally, part in zip(ran.items(), tallies, own_parts, strict=True):
        block = code.blocks[index]
        own = [instruction for instruction in block.instructions if not instruction.probe]
        own_cost = sum(instruction.picojoules for instruction in own)
        joules = function.share.joules * part
        count = counts[index] if counts else None
        instructions += (count or 0) * len(own)
        picojoules += (count or 0) * own_cost
        traced_joules = sum(spent.get(instruction.address, 0.0) for instruction in own)
        row.joules += joules + traced_joules
        row.traced_joules += traced_joules

        # What the compiler gave no line belongs to the code around it.
        places = [(frames[i.address] or [NOWHERE])[0] for i in block.instructions]
        lined = (p for p, i in zip(places, block.instructions, strict=True) if not i.probe)
        where = next((place for place in lined if place.line), where)
        length = len(block.instructions)
        made.blocks.append(
            model.Block(
                made.first_block + len(made.blocks),
                row.id,
                *(block.address, block.size, length, length - len(own)),
                *(count, tally.samples, joules + traced_joules, *where),
                *(function.traced[index] if function.traced else None, traced_joules),
            )
        )
        where = _add_instructions(made, block, places, sampled, spent)
        if user:
            user = _add_users_lines(made.instructions, length, path, frames, user)
    if code.probes:
        run.totals.probe_joules += function.share.joules + traced.joules - row.joules
    _add_shares(run, row, total([*function.sampled.values(), *function.spent.values()]))
    if counts:
        row.instructions, row.inexact = instructions, function.inexact and function.inexact.value
        row.counted_joules = picojoules / 1e12 if function.in_totals else None


def _own_fraction(block: Block) -> float:
    """A sample lands after the instruction that stalled, so costs tell probes apart better."""
    whole = sum(instruction.picojoules for instruction in block.instructions)
    return 1 - _probe_picojoules(block) / whole if whole else 1


def _probe_picojoules(block: Block) -> int:
    return sum(instruction.picojoules for instruction in block.instructions if instruction.probe)


def common_gain(counted: Sequence[RanFunction]) -> float:
    """Return one factor for all functions' own costs, so that their joules follow those."""
    by_table = _picojoules_in_probes(counted) / (sum(sum(f.costs) for f in counted) or 1)
    seconds = sum(function.share.seconds for function in counted)
    return (1 - _probe_fraction(counted, by_table, seconds)) / (1 - by_table or 1)


def _probe_fraction(functions: Sequence[RanFunction], by_table: float, seconds: float) -> float:
    """Return the part of some functions' energy that their probes added.

    Time that they spent stalled, or in a library that was not sampled, is no part of that cost.
    """
    if seconds and any(function.counts for function in functions):
        in_probes = _picojoules_in_probes(functions) / TABLE_PICOJOULES_PER_SECOND
        by_table = min(by_table, in_probes / seconds)
    return PROBE_EXPOSURE * by_table


def _picojoules_in_probes(functions: Sequence[RanFunction]) -> int:
    return sum(
        count * _probe_picojoules(block)
        for function in functions
        if function.counts
        for block, count in zip(function.code.blocks, function.counts, strict=True)
        if count
    )


def _add_users_lines(
    rows: list[model.Instruction],
    length: int,
    path: str,
    frames: dict[int, list[Location]],
    before: Location,
) -> Location:
    """An instruction with no line borrows from the same one as it does for its `line`."""

    def own(row: model.Instruction) -> Location | None:
        found = users_location(path, frames[row.address])
        return found if found and found.line and not row.probe else None

    places = [own(row) for row in rows[-length:]]
    where = next(filter(None, places), before)
    for at, place in enumerate(places, -length):
        where = place or where
        rows[at] = structs.replace(rows[at], user_file=where.file, user_line=where.line)
    return where


def _spent_by_instruction(function: RanFunction) -> dict[int, float]:
    """The trace's joules. An address that the blocks do not list goes to the one before it."""
    joules: dict[int, float] = defaultdict(float)
    for address, tally in function.spent.items():
        code = function.code.blocks[function.code.block_index(address)].instructions
        index = bisect_right(code, address, key=lambda instruction: instruction.address) - 1
        joules[code[index].address] += tally.joules
    return joules


def _add_instructions(
    made: _Made,
    block: Block,
    places: list[Location],
    sampled: dict[int, Tally],
    spent: dict[int, float],
) -> Location:
    """Add those of the last block, and give the location that it ends at."""
    row = made.blocks[-1]
    own = [instruction for instruction in block.instructions if not instruction.probe]
    addresses = [instruction.address for instruction in own]
    tallies = [Tally() for _ in own]
    for address, tally in sampled.items() if own else ():
        tallies[max(bisect_right(addresses, address) - 1, 0)].add(tally)
    parts = energy_fractions(tallies, [instruction.picojoules for instruction in own])
    shares = iter(zip(tallies, parts, strict=True))
    where = Location(row.file, row.line)
    for instruction, place in zip(block.instructions, places, strict=True):
        where = place if place.line and not instruction.probe else where
        tally, part = (Tally(), 0.0) if instruction.probe else next(shares)
        traced_joules = 0.0 if instruction.probe else spent.get(instruction.address, 0.0)
        made.instructions.append(
            model.Instruction(
                block=row.id,
                address=instruction.address,
                text=sys.intern(instruction.text),
                probe=instruction.probe,
                picojoules=instruction.picojoules,
                file=where.file,
                line=where.line,
                samples=tally.samples,
                joules=max(row.joules - row.traced_joules, 0) * part + traced_joules,
            )
        )
    return where
