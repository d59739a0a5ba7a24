"""Gives each cost of a simulation to its function and line, and a library's to its caller too."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from greencc.attribute.code import RanFile
from greencc.attribute.rows import UNKNOWN
from greencc.attribute.traced import TYPICAL_PICOJOULES
from greencc.base.notices import Notice
from greencc.binary.costs import shipped_costs, split_instruction
from greencc.binary.probes import RUNTIME_PREFIX
from greencc.models.simulation import SimulationWeights, simulation_weights
from greencc.models.system_calls import multiple_after
from greencc.profile import model
from greencc.record.recording import Recording
from greencc.tracers.tracer import Events, InstructionCounts

# The columns of an array of counts. The others are in the order of `Events`.
_INSTRUCTIONS, _PAGE_FAULTS, _PICOJOULES, _SMALL_CALLS = 0, 5, 6, 7
_MOST_STEPS = 2000
_BRIEF_SECONDS = 0.05
_SLOWER_MACHINE = 3
_UNSEEN_SHARE = 0.25
_STRAYED_SHARE = 0.05


class _Site(NamedTuple):
    """Where an instruction is: the first five are those of a SimulatedCost."""

    function: int
    file: str | None
    line: int | None
    user_file: str | None
    user_line: int | None
    node: int
    """In the call graph: its function or, since one function holds all call stubs, its stub."""


def add_simulated(run: model.Run, files: Sequence[RanFile], recording: Recording) -> list[Notice]:
    """Make the simulation's figures the run's counted ones, and warn of what it cannot see."""
    lines, sites = _own_costs(run, files, recording.instruction_counts)
    counts = np.array(list(lines.values()), float)
    # valgrind sees no page faults. Most come from a first write, which misses the last-level cache.
    counts[:, _PAGE_FAULTS] *= recording.ending.page_faults / (counts[:, _PAGE_FAULTS].sum() or 1)
    weights = simulation_weights()
    run.simulated = _rows(weights, zip(lines, counts, strict=True), called=False)

    for function in run.functions:
        function.instructions = function.counted_joules = None
    for row in run.simulated:
        function = run.functions[row.function]
        function.instructions = (function.instructions or 0) + round(row.instructions)
        function.counted_joules = (function.counted_joules or 0) + row.counted_joules
    run.totals.counted_instructions = sum(f.instructions or 0 for f in run.functions)
    run.totals.counted_joules = math.fsum(row.counted_joules for row in run.simulated)
    notices = [*_strayed(files), *_unexplained(run, weights, recording.ending.system_seconds)]

    by_node = np.zeros((len(run.functions) + 1 + len(run.blocks), counts.shape[1]))
    np.add.at(by_node, [site.node for site in lines], counts)
    charged = _charge_callers(by_node, _calls(sites, files, recording.instruction_counts))
    run.simulated += _rows(weights, charged, called=True)
    return notices


def _own_costs(
    run: model.Run, files: Sequence[RanFile], seen: Mapping[str, InstructionCounts]
) -> tuple[dict[_Site, list[int]], list[dict[int, _Site]]]:
    """Return the counts of each line, without probes; and for each file, each address's line."""
    lines: dict[_Site, list[int]] = defaultdict(lambda: [0] * (_SMALL_CALLS + 1))
    sites: list[dict[int, _Site]] = [{} for _ in files]
    isas = [file.binary.elf.isa if file.binary else "" for file in files]
    cost = cache(lambda isa, text: shipped_costs(isa).picojoules(*split_instruction(text)))

    def add(
        line: _Site, times: int, picojoules: int, events: Events | None, multiple: int = 1
    ) -> None:
        total = lines[line]
        total[_INSTRUCTIONS] += times
        total[_PICOJOULES] += times * picojoules
        total[_SMALL_CALLS] += events.system_calls * multiple if events else 0
        for column, number in enumerate(events[1:] if events else (), 1):
            total[column] += number

    multiple, last = 1, None
    for row in run.instructions:
        block = run.blocks[row.block]
        function = run.functions[block.function]
        owner = function.object or 0
        multiple = multiple_after(isas[owner], row.text, multiple if function is last else 1)
        last = function
        node = len(run.functions) + 1 + block.id if function.name == "[plt]" else function.id
        line = _Site(function.id, row.file, row.line, row.user_file, row.user_line, node)
        sites[owner][row.address] = line
        file = seen.get(files[owner].path)
        if file and not row.probe and (times := file.counts.get(row.address)):
            # valgrind counts each round of a `rep` instruction, whose cost is for all of them.
            times = min(times, block.count or times) if row.text.startswith("rep") else times
            add(line, times, cost(isas[owner], row.text), file.events.get(row.address), multiple)

    # Generated code, and any other that could not be read, still costs something.
    known = {file.path: (file, its) for file, its in zip(files, sites, strict=True)}
    for path, file in seen.items():
        ran, placed = known.get(path, (None, {}))
        for address in file.counts.keys() - placed.keys():
            extent = ran.binary.symbols.find(address) if ran and ran.binary else None
            if not (extent and (extent.symbol or "").startswith(RUNTIME_PREFIX)):
                line = _Site(unknown := _unknown(run), None, None, None, None, unknown)
                add(line, file.counts[address], TYPICAL_PICOJOULES, file.events.get(address))
    return lines, sites


def _unknown(run: model.Run) -> int:
    if (run.functions[-1].object, run.functions[-1].name) != (None, UNKNOWN):
        rows = (row for row in run.functions if (row.object, row.name) == (None, UNKNOWN))
        if row := next(rows, None):
            return row.id
        run.functions.append(model.Function(len(run.functions), None, UNKNOWN))
    return run.functions[-1].id


def _calls(
    sites: Sequence[dict[int, _Site]],
    files: Sequence[RanFile],
    seen: Mapping[str, InstructionCounts],
) -> list[tuple[_Site, int, Events]]:
    """Return the calls into library code: the calling line, the callee, and all that ran below."""
    by_path = {file.path: its for file, its in zip(files, sites, strict=True)}
    users = {site.node for its in sites for site in its.values() if site.user_file}
    calls = []
    for path, file in seen.items():
        for (at, callee_path, to), events in file.calls.items():
            caller, callee = by_path.get(path, {}).get(at), by_path.get(callee_path, {}).get(to)
            if caller and callee and callee.node != caller.node and callee.node not in users:
                calls.append((caller, callee.node, events))
    return calls


def _charge_callers(
    own: np.ndarray, calls: Sequence[tuple[_Site, int, Events]]
) -> Iterator[tuple[_Site, np.ndarray]]:
    """Pass each library function's counts up to its callers, until they reach the user's lines.

    Callers share each count as they shared callgrind's inclusive count. That is exact unless the
    library calls back or recurses, and even then nothing is charged twice.
    """
    if not calls:
        return
    callers = np.array([site.node for site, _, _ in calls])
    callees = np.array([callee for _, callee, _ in calls])
    inclusive = np.array(
        [(*events, events.instructions, events.system_calls) for _, _, events in calls], float
    )
    whole = np.zeros_like(own)
    np.add.at(whole, callees, inclusive)
    shares = inclusive / whole[callees].clip(1)
    is_users = np.array([bool(site.user_file) for site, _, _ in calls])

    charged, moving, negligible = np.zeros_like(shares), own, own.sum(axis=0) * 1e-9
    for _ in range(_MOST_STEPS):
        passed = moving[callees] * shares
        charged += passed
        moving = np.zeros_like(own)
        np.add.at(moving, callers[~is_users], passed[~is_users])
        if (moving.sum(axis=0) <= negligible).all():
            break
    for (site, _, _), counts in zip(calls, charged, strict=True):
        if site.user_file and counts.any():
            yield site._replace(file=site.user_file, line=site.user_line), counts


def _rows(
    weights: SimulationWeights, costs: Iterable[tuple[_Site, np.ndarray]], called: bool
) -> list[model.SimulatedCost]:
    lines: dict[_Site, np.ndarray] = {}
    for site, counts in costs:
        line = site._replace(node=0)
        lines[line] = counts + lines.get(line, 0)
    rows = []
    for line, counts in lines.items():
        instructions, l1, last_level, mispredictions, calls, faults, picojoules, small = (
            counts.tolist()
        )
        rows.append(
            model.SimulatedCost(
                *line[:-1],
                *(called, instructions, l1, last_level, mispredictions, calls, faults),
                instruction_joules=picojoules / 1e12 * weights.table_factor,
                miss_joules=l1 * weights.l1_miss_joules
                + last_level * weights.last_level_miss_joules,
                misprediction_joules=mispredictions * weights.misprediction_joules,
                system_call_joules=small * weights.system_call_joules,
                page_fault_joules=faults * weights.page_fault_joules,
            )
        )
    return rows


def _strayed(files: Sequence[RanFile]) -> Iterator[Notice]:
    pairs = [(f.functions["native_blocks"], f.functions["simulated_blocks"]) for f in files]
    most = sum(np.maximum(*pair).sum() for pair in pairs)
    share = sum(abs(native - again).sum() for native, again in pairs) / (most or 1)
    if share > _STRAYED_SHARE:
        yield Notice(
            "another-path",
            f"The program's own counts differ by {share:.0%} under valgrind, so the simulation is "
            "of other work than the energy",
            "Give it a fixed amount of work that does not depend on the clock or on thread timing",
        )


def _unexplained(
    run: model.Run, weights: SimulationWeights, system_seconds: float
) -> Iterator[Notice]:
    """Hold the simulated cost to the native CPU time, allowing for a slower machine."""
    seconds, joules_per_second = run.totals.cpu_seconds, weights.watts / _SLOWER_MACHINE
    kernel = sum(row.system_call_joules + row.page_fault_joules for row in run.simulated)
    if seconds < _BRIEF_SECONDS:
        return
    if system_seconds - kernel / joules_per_second > _UNSEEN_SHARE * seconds:
        yield Notice(
            "kernel-not-simulated",
            f"The kernel took {system_seconds / seconds:.0%} of the CPU time, far more than the "
            "simulation gives it, since it prices a system call by its kind, whatever that moves",
            "Judge changes in I/O by timed runs",
        )
    elif (run.totals.counted_joules or 0) / joules_per_second < (1 - _UNSEEN_SHARE) * seconds:
        yield Notice(
            "time-not-simulated",
            "The run took far more CPU time than its simulated cost explains. The simulation does "
            "not see chains of dependent instructions or loads, or contention between threads",
            "Judge changes in those by timed runs",
        )
