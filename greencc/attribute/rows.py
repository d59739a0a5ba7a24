"""Divides each function's energy among its blocks and instructions, as rows of a run."""

from typing import NamedTuple

import numpy as np

from greencc.attribute.code import RanCode, RanFile
from greencc.attribute.placing import Placed, place_code
from greencc.attribute.shares import Tallies, Tally, fractions_within
from greencc.base.arrays import appended, ranges, ratio, sum_by
from greencc.binary.lines import places_of
from greencc.binary.origin import is_system_binary
from greencc.binary.symbols import function_name
from greencc.profile import model
from greencc.profile.columns import NONE, Table, Texts, optional_numbers

UNKNOWN = "[unknown]"
# Nothing waits for a probe's result, so a core hides most of what the cost table gives it. The rest
# is fitted by `python -m benchmarks.probes --fit`. This is the mean of two machines' 0.58 and 0.28.
PROBE_EXPOSURE = 0.43
TABLE_PICOJOULES_PER_SECOND = 3e12  # the table's cycle is a nanojoule, at 3 GHz


class FileRows(NamedTuple):
    blocks: Table[model.Block]
    instructions: Table[model.Instruction]
    inclusive_lines: Table[model.InclusiveLine]
    """With what was inlined into each, and not yet with what it called."""


def add_row(run: model.Run, name: str, tally: Tally, object_id: int | None = None) -> None:
    """A row for energy that has no function."""
    if tally.samples or tally.joules:
        row = model.Function(len(run.functions), object_id, name)
        row.samples, row.cpu_seconds, row.joules = tally.samples, tally.seconds, tally.joules
        run.functions.append(row)
        for domain, joules in (tally.domains or {}).items() if tally.joules else ():
            run.shares.append(model.Share(domain, "functions", row.id, joules))


def add_file(
    run: model.Run, file: RanFile, gain: float | None, first_block: int
) -> FileRows | None:
    """Add its object and its functions, and return its machine code.

    `gain` is that of `common_gain`, in a run with nothing but counts.
    """
    binary, object_id = file.binary, len(run.objects)
    path = file.path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    build_id = binary.elf.build_id if binary else None
    run.objects.append(model.Object(object_id, path, build_id, bool(binary and binary.probes)))
    run.totals.probe_joules += file.runtime.joules
    add_row(run, UNKNOWN, file.unknown, object_id)
    for name, tally in file.named.items():
        add_row(run, name, tally, object_id)
    if binary is None:
        return None
    run.objects[-1].compiler_flags = "\n".join(binary.probes.flags) or None

    offsets = () if is_system_binary(file.path) else file.call_offsets
    calls = np.array([at % 2**62 for at in map(binary.elf.address_at, offsets) if at], np.int64)
    if not file.ran:
        file.located = places_of(binary.elf, np.sort(calls))
        return None
    ran, file.ran, file.first_row = _Ran(file.ran, file.sampled), None, len(run.functions)
    # A stable sort sees that the parts are in order.
    kept = np.sort(appended(ran.starts, calls), kind="stable")
    file.located = places_of(binary.elf, np.sort(appended(ran.address, kept), kind="stable"))
    placed = place_code(
        file.located, path, ran.starts, ran.address, ran.probe, ran.first, ran.owner
    )
    file.located.keep_only(kept)
    joules, traced_joules, spent = _divide(file.functions, ran, gain)
    _add_functions(run, file, ran, placed, joules + traced_joules, traced_joules)
    instructions = _instructions(ran, placed, joules, spent, first_block)
    blocks = _blocks(ran, instructions, joules + traced_joules, traced_joules, first_block)
    blocks = blocks.replace(function=ran.owner + np.int32(file.first_row))
    return FileRows(blocks, instructions, placed.inclusive(instructions.column("joules")))


class _Ran:
    """The blocks that ran, and their instructions. The tallies are told those by position."""

    def __init__(self, ran: RanCode, sampled: Tallies) -> None:
        code, whole = ran.code, ran.code.instructions
        self.sampled, self.spent, self.starts = sampled, ran.spent, whole.starts
        hit = [whole.index_at(its.function, its.address) for its in (sampled, ran.spent)]
        chosen = ran.counts > 0
        chosen[code.block_of(np.concatenate(hit))] = True
        blocks = np.flatnonzero(chosen)
        self.owner = code.function_of_blocks()[blocks].astype(np.int32)
        self.count, self.traced = ran.counts[blocks], ran.traced[blocks]
        self.length = np.diff(code.starts)[blocks].astype(np.int32)
        self.first = self.length.cumsum() - self.length

        kept = ranges(code.starts[blocks], self.length)
        self.sampled_at, self.spent_at = (kept.searchsorted(its) for its in hit)
        self.block = np.arange(len(blocks), dtype=np.int32).repeat(self.length)
        self.address, self.size, self.probe = (
            whole.address[kept],
            whole.size[kept],
            whole.probe[kept],
        )
        self.picojoules, self.text = whole.picojoules[kept], Texts(whole.text[kept], whole.texts)
        self.probes = self.by_block(self.probe)
        self.cost = self.by_block(self.picojoules)
        self.own_cost = self.cost - self.by_block(self.picojoules * self.probe)
        self.samples = self.sampled_by_block(sampled.samples)

    def by_block(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.first, dtype=np.int64)

    def sampled_by_block(self, values: np.ndarray) -> np.ndarray:
        return sum_by(self.block[self.sampled_at], values, len(self.first))


def _divide(
    functions: np.ndarray, ran: _Ran, gain: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each block's joules by samples and counts, its joules by a trace, and the trace's."""
    count, owner = len(functions), ran.owner
    costs = ran.count.clip(0) * ran.cost.astype(float)
    parts = fractions_within(owner, ran.samples, ran.sampled_by_block(ran.sampled.joules), costs)
    # A sample lands after the instruction that stalled, so costs tell probes apart better.
    joules = functions["joules"][owner] * parts * ratio(ran.own_cost, ran.cost, 1)
    spent = ran.spent.joules * ~ran.probe[ran.spent_at]

    by_table = sum_by(owner, joules, count) + sum_by(ran.spent.function, spent, count)
    whole = functions["joules"] + functions["traced_joules"]
    seconds = (functions["seconds"] + functions["traced_seconds"]) * functions["counted"]
    lost = _probe_fraction(1 - ratio(by_table, whole), functions["probe_cost"], seconds)
    scale = np.full(count, gain) if gain else ratio(whole * (1 - lost), by_table)
    scale[~functions["has_probes"] | (by_table <= 0)] = 1
    spent *= scale[ran.spent.function]
    return joules * scale[owner], sum_by(ran.block[ran.spent_at], spent, len(owner)), spent


def common_gain(counted: np.ndarray) -> float:
    """Return one factor for all functions' own costs, so that their joules follow those."""
    cost, probes, seconds = (
        counted[n].sum(keepdims=True) for n in ("cost", "probe_cost", "seconds")
    )
    by_table = ratio(probes, cost)
    return float(1 - _probe_fraction(by_table, probes, seconds)[0]) / (float(1 - by_table[0]) or 1)


def _probe_fraction(
    by_table: np.ndarray, picojoules: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    """Return the part of some functions' energy that their probes added.

    Time that they spent stalled, or in a library that was not sampled, is no part of that cost.
    """
    most = ratio(picojoules / TABLE_PICOJOULES_PER_SECOND, seconds, np.inf)
    fraction: np.ndarray = PROBE_EXPOSURE * np.minimum(by_table, most)
    return fraction


def _add_functions(
    run: model.Run,
    file: RanFile,
    ran: _Ran,
    placed: Placed,
    block_joules: np.ndarray,
    traced_joules: np.ndarray,
) -> None:
    functions, first, count = file.functions, file.first_row, len(file.functions)
    joules, runs, counted = (
        sum_by(ran.owner, block_joules, count),
        ran.count.clip(0),
        functions["counted"],
    )
    instructions = sum_by(ran.owner, runs * (ran.length - ran.probes), count)
    picojoules = sum_by(ran.owner, runs * ran.own_cost.astype(float), count)
    addresses = ran.starts.tolist()
    files, lines = placed.locations(placed.entries)
    run.functions += map(
        model.Function,
        range(first, first + count),
        [len(run.objects) - 1] * count,
        map(function_name, file.symbols, addresses),
        file.symbols,
        addresses,
        files.tolist(),
        optional_numbers(lines),
        optional_numbers(functions["calls"]),
        optional_numbers(np.where(counted, instructions, NONE)),
        optional_numbers(np.where(counted & functions["in_totals"], picojoules / 1e12, NONE)),
        functions["samples"].tolist(),
        (functions["seconds"] + functions["traced_seconds"]).tolist(),
        joules.tolist(),
        sum_by(ran.owner, traced_joules, count).tolist(),
    )
    for index, why in file.inexact.items():
        run.functions[first + index].inexact = why.value if counted[index] else None
    whole = functions["joules"] + functions["traced_joules"]
    run.totals.probe_joules += float((whole - joules)[functions["has_probes"]].sum())
    file.inexact = {index: why for index, why in file.inexact.items() if functions["cost"][index]}

    # A function's joules in each domain are in the proportions that its samples had.
    sampled = functions["sampled_joules"] + functions["traced_joules"]
    rows = np.flatnonzero(sampled)
    for domain in ran.sampled.domains | ran.spent.domains:
        seen = (its for its in (ran.sampled, ran.spent) if domain in its.domains)
        in_domain = np.sum([sum_by(t.function, t.domains[domain], count) for t in seen], axis=0)
        parts = joules * ratio(in_domain, sampled)
        found = zip((rows + first).tolist(), parts[rows].tolist(), strict=True)
        run.shares += [model.Share(domain, "functions", row, part) for row, part in found]


def _instructions(
    ran: _Ran, placed: Placed, block_joules: np.ndarray, spent: np.ndarray, first_block: int
) -> Table[model.Instruction]:
    costs = ran.picojoules * ~ran.probe
    joules = ratio(block_joules.clip(0), ran.own_cost)[ran.block]
    joules *= costs
    samples = np.zeros(len(costs), np.int32)

    # A sample in a probe goes to the instruction before it in its block, or else to the next.
    blocks = np.flatnonzero((ran.samples > 0) & (ran.own_cost > 0))
    own = ranges(ran.first[blocks], ran.length[blocks])
    own = own[~ran.probe[own]]
    usable = ran.own_cost[ran.block[ran.sampled_at]] > 0
    hits = ran.sampled_at[usable]
    earliest = own.searchsorted(ran.first[ran.block[hits]])
    at = np.maximum(own.searchsorted(hits, "right") - 1, earliest)
    samples[own] = sum_by(at, ran.sampled.samples[usable], len(own))
    amounts = sum_by(at, ran.sampled.joules[usable], len(own))
    parts = fractions_within(ran.block[own], samples[own], amounts, costs[own].astype(float))
    joules[own] = block_joules.clip(0)[ran.block[own]] * parts
    np.add.at(joules, ran.spent_at, spent)

    (file, line), (user_file, user_line) = map(placed.locations, (placed.own, placed.users))
    columns = {
        "block": ran.block + np.int32(first_block),
        **{name: getattr(ran, name) for name in ("address", "text", "probe", "picojoules")},
        **{"file": file, "line": line, "user_file": user_file, "user_line": user_line},
        **{"samples": samples, "joules": joules},
    }
    return Table(model.Instruction, columns)


def _blocks(
    ran: _Ran,
    instructions: Table[model.Instruction],
    joules: np.ndarray,
    traced_joules: np.ndarray,
    first_block: int,
) -> Table[model.Block]:
    address, last = ran.address[ran.first], ran.first + ran.length - 1
    columns = {
        "id": np.arange(first_block, first_block + len(address), dtype=np.int32),
        "function": ran.owner,
        "address": address,
        "size": ran.address[last] + ran.size[last] - address,
        **{name: getattr(ran, name) for name in ("length", "probes", "count", "samples", "traced")},
        "file": instructions.texts("file").take(ran.first),
        "line": instructions.column("line")[ran.first],
        **{"joules": joules, "traced_joules": traced_joules},
    }
    return Table(model.Block, columns)
