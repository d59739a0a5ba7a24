"""An estimate's rows by function, loop or block. Joules are self cost in one call."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from greencc.analysis.estimate.frequencies import WeighedFunction
from greencc.analysis.estimate.loops import find_loops, returning_blocks
from greencc.binary.blocks import Block
from greencc.binary.demangling import demangle_rest
from greencc.binary.elf import Elf
from greencc.binary.lines import NOWHERE, locate
from greencc.binary.symbols import function_name

Row = dict[str, Any]

# The compiler gives a loop with no way out about 4,096 iterations, and most others 32.
_ENDLESS_ITERATIONS = 1000
_COLD_ITERATIONS = 0.5
_PLACES_TRIED = 4


class _Entry(NamedTuple):
    row: Row
    places: list[int]
    """The row's source line is that of the first of these addresses that has one."""


def _function(function: WeighedFunction, name: str) -> Iterator[_Entry]:
    lengths = (len(_own(block)) for block in function.blocks)
    row = {
        "name": name,
        "address": function.extent.address,
        "instructions": sum(n * f for n, f in zip(lengths, function.frequencies, strict=True)),
        "joules": sum(function.joules),
    }
    yield _Entry(row, [function.extent.address])


def _loops(function: WeighedFunction, name: str) -> Iterator[_Entry]:
    blocks, frequencies, live = function.blocks, function.frequencies, function.live_blocks()
    returning = returning_blocks(blocks, live)
    for loop in find_loops(blocks, live):
        iterations = max(frequencies[index] for index in loop.own)
        joules = sum(function.joules[index] for index in loop.own)
        if loop.depth == 1:  # and so it is for the loops inside it, which come next
            is_final = returning.isdisjoint(loop.blocks)
            # The compiler expects no loop to end that leads only to `exit`, as those of `main` may.
            is_long = iterations > _ENDLESS_ITERATIONS and name != "main"
            is_endless = is_final and (is_long or not loop.tests)
        is_cold = iterations < _COLD_ITERATIONS or (is_final and not is_endless and name != "main")
        row = {
            "function": name,
            "address": blocks[loop.own[0]].address,
            "depth": loop.depth,
            "iterations": iterations,
            "joules_with_inner_loops": sum(function.joules[index] for index in loop.blocks),
            "joules": joules,
            "joules_per_iteration": joules / iterations,
            "endless": is_endless,
            "cold": is_cold,
        }
        # The branch that ends a loop carries the line of its `for` or `while`.
        ends = [address for i in (*loop.tests, *loop.own) for address in _own(blocks[i])[-1:]]
        yield _Entry(row, ends)


def _costliest_iteration(function: WeighedFunction, name: str) -> Iterator[_Entry]:
    """Yield the one loop of a function that is worth a look before anything has run."""
    usual = [e for e in _loops(function, name) if not e.row["endless"] and not e.row["cold"]]
    for entry in heapq.nlargest(1, usual, lambda entry: entry.row["joules_per_iteration"]):
        yield _Entry(entry.row | {"joules": entry.row["joules_per_iteration"]}, entry.places)


def _blocks(function: WeighedFunction, name: str) -> Iterator[_Entry]:
    for index, block in enumerate(function.blocks):
        if function.joules[index]:
            own = _own(block)
            row = {
                "function": name,
                "address": block.address,
                "length": len(own),
                "frequency": function.frequencies[index],
                "joules": function.joules[index],
            }
            yield _Entry(row, own)


def _own(block: Block) -> list[int]:
    return [instruction.address for instruction in block.instructions if not instruction.probe]


KINDS: dict[str, Callable[[WeighedFunction, str], Iterator[_Entry]]] = {
    "function": _function,
    "loop": _loops,
    "block": _blocks,
}
ITERATION = "iteration"
_TABLES = KINDS | {ITERATION: _costliest_iteration}


def tabulate(
    elf: Elf, functions: Iterable[WeighedFunction], kinds: Collection[str], top: int | None
) -> dict[str, list[Row]]:
    """The `top` rows of each kind, costliest first. Only these are symbolised."""
    tables: dict[str, list[_Entry]] = {kind: [] for kind in kinds}
    for function in functions:
        name = function_name(function.extent.symbol, function.extent.address)
        for kind, entries in tables.items():
            entries += _TABLES[kind](function, name)
    for entries in tables.values():
        entries[:] = heapq.nlargest(top or len(entries), entries, lambda e: e.row["joules"])

    shown = (entry for entries in tables.values() for entry in entries)
    frames = locate(elf, {address for entry in shown for address in entry.places[:_PLACES_TRIED]})
    rows = [entry.row for entries in tables.values() for entry in entries]
    named = [(row, key) for row in rows for key in row.keys() & {"name", "function"}]
    names = demangle_rest(row[key] for row, key in named)
    for row, key in named:
        row[key] = names.get(row[key], row[key])
    for kind, entries in tables.items():
        # A function may start with code that was inlined into it.
        frame = -1 if kind == "function" else 0
        for row, places in entries:
            found = [frames[at][frame] for at in places[:_PLACES_TRIED] if frames[at]]
            row["file"], row["line"] = min(found, key=lambda at: not at.line, default=NOWHERE)
    return {kind: [entry.row for entry in entries] for kind, entries in tables.items()}
