"""From a recording to a profile."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from greencc.attribute.blind_spots import cover_blind_spots
from greencc.attribute.booking import Booking
from greencc.attribute.breakdowns import Gains, add_domains, add_threads_and_regions
from greencc.attribute.code import RanFile, all_functions, find_code
from greencc.attribute.cpu_time import CpuTime
from greencc.attribute.executed import Executed
from greencc.attribute.frames import Node, add_frames, function_finder, warn_of_cut_stacks
from greencc.attribute.imports import add_imports
from greencc.attribute.inclusive import add_inclusive_lines
from greencc.attribute.kernel import KERNEL_FILE, name_kernel
from greencc.attribute.metered import TOTAL, Metered, book_metered
from greencc.attribute.modelled import book_modelled
from greencc.attribute.naming import finish_names, name_generated
from greencc.attribute.notices import advise
from greencc.attribute.rows import UNKNOWN, FileRows, add_file, add_row, common_gain
from greencc.attribute.shares import ENOUGH_SAMPLES, Tally, fractions, total
from greencc.attribute.simulated import add_simulated
from greencc.attribute.sources import add_sources
from greencc.attribute.starts import name_starts
from greencc.attribute.timeline import Code, Leaf, add_timeline, by_span
from greencc.attribute.traced import find_executed
from greencc.base.arrays import ratio
from greencc.base.notices import Notice
from greencc.binary.costs import load_costs, shipped_costs
from greencc.binary.debug_files import LINES, file_with
from greencc.binary.lines import unpack_early
from greencc.binary.origin import is_system_binary
from greencc.core.events import KERNEL, LEFT_OUT, UNMAPPED
from greencc.meters.choice import MODEL
from greencc.models.simulation import simulation_weights
from greencc.profile import model
from greencc.profile.columns import NONE, Table
from greencc.profile.header import Baseline, Basis, TraceSummary
from greencc.record.jit import JIT
from greencc.record.recording import Recording
from greencc.record.slices import TRACED
from greencc.tracers.pt.trace import Trace
from greencc.tracers.request import Tracing
from greencc.tracers.timers import LIBRARY
from greencc.tracers.tracer import MappedFile

_KERNEL, _PROBES = model.KERNEL, "[probes]"
_ROW_NAMES = {KERNEL: _KERNEL, UNMAPPED: UNKNOWN, LEFT_OUT: "[frames left out]"}


def attribute(recording: Recording) -> model.Profile:
    time, readings, trace = CpuTime(recording), recording.readings, recording.trace
    metered = book_metered(recording, time, readings) if readings else Metered({}, [])
    domains = dict(metered.bookings)
    booking, power_model = domains.pop(TOTAL, None), None
    if booking is None:
        booking, power_model = book_modelled(recording, time)

    warnings = [*recording.warnings, *metered.warnings]
    files, elsewhere, nodes = _find_places(recording, booking, domains, warnings)
    functions = all_functions(files)
    counted = functions[functions["counted"]]
    _share_out(counted, _place_unsampled(recording, time, booking, counted, elsewhere, warnings))
    functions[functions["counted"]] = counted
    warnings += cover_blind_spots(recording, functions, time.total)
    run = _make_run(recording, time, booking, files, functions, elsewhere)
    run.power = metered.power
    run.benchmarks = [model.Benchmark(name, *its) for name, its in recording.benchmarks.items()]
    simulated = recording.tracer == Tracing.SIMULATE
    if simulated:
        warnings += add_simulated(run, files, recording)
    own, leaves = add_frames(run, nodes, files, booking) if nodes else ([], {})
    finish_names(run)
    warnings += (
        warn_of_cut_stacks(run, nodes, own, files, booking, recording.sampler) if nodes else ()
    )
    add_inclusive_lines(run, nodes, own, files)
    add_imports(run, files)
    add_sources(run, [file.binary.elf.modified_at if file.binary else 0 for file in files])
    gains = _gains(run, recording, booking, files, functions)
    threads = add_threads_and_regions(run, recording, booking, gains)
    name_starts(run, recording, nodes, files)
    add_domains(run, threads, booking, domains, gains)
    by_window = booking.spans.unsampled_joules, time.unsampled.sum(axis=1), time.wall
    unsampled = [by_span(recording, booking.spans, its) for its in by_window]
    leaf_of = _leaf_finder(run, recording, files, leaves)
    code = Code(leaf_of, _address_finder(recording, files), gains.threads)
    add_timeline(run, booking.spans, threads, code, unsampled)
    warnings += advise(recording, files, run.totals.program_joules)

    isas = sorted({file.binary.elf.isa for file in files if file.binary and _is_counted(file)})
    profile = model.Profile(
        command=recording.command,
        folder=recording.folder,
        tracer=recording.tracer,
        sampler=recording.sampler,
        meter=MODEL,
        basis=Basis.MODELLED,
        domains=[],
        idle=None,
        model=power_model,
        cost_table=", ".join(_table_name(isa, simulated) for isa in isas) or None,
        machine=recording.machine,
        commit=recording.commit,
        warnings=list(dict.fromkeys(warnings)),
        runs=[run],
        trace=_trace_summary(trace) if trace else None,
        partial=recording.partial,
    )
    if readings and not power_model:
        profile.meter, profile.basis = readings.meter, Basis.MEASURED
        profile.domains = list(dict.fromkeys(c.domain for c in readings.channels if c.in_total))
        profile.idle = Baseline(readings.idle.watts, readings.idle.source)
    return profile


def _trace_summary(trace: Trace) -> TraceSummary:
    whole = trace.whole and not trace.limited_by
    return TraceSummary(whole, trace.branches, dict(trace.errors), trace.limited_by)


def _leaf_finder(
    run: model.Run, recording: Recording, files: list[RanFile], leaves: Mapping[int, model.Frame]
) -> Callable[[int, int, int], Leaf]:
    """Return a look-up of the rows of a sample's function and frame, by its stack or its place."""
    ids, function_at = {file.mapped: n for n, file in enumerate(files)}, function_finder(run, files)
    kernel = ids.get(KERNEL_FILE)

    def find(stack: int, number: int, offset: int) -> Leaf:
        if frame := leaves.get(stack):
            return frame.function, frame.id
        if number == TRACED or run.frames:  # frames hold all of their functions' joules
            return NONE, NONE
        if number == KERNEL and kernel is not None and offset in files[kernel].names:
            return function_at(kernel, offset), NONE
        owner = _owner(recording, number)
        return function_at(owner if isinstance(owner, str) else ids[owner], offset), NONE

    return find


def _address_finder(recording: Recording, files: list[RanFile]) -> Callable[[int, int], int]:
    """Return a look-up of a sample's address in its binary, or of NONE."""
    elves = {file.mapped: file.binary.elf for file in files if file.binary}

    def find(number: int, offset: int) -> int:
        elf = elves.get(recording.files[number]) if number >= 0 else None
        address = elf.address_at(offset) if elf else None
        return NONE if address is None else address % 2**62

    return find


def _table_name(isa: str, simulated: bool) -> str:
    if simulated:
        return f"{shipped_costs(isa).name}+{simulation_weights().name}"
    return load_costs(isa).name


def _find_places(
    recording: Recording, booking: Booking, domains: dict[str, Booking], warnings: list[Notice]
) -> tuple[list[RanFile], dict[str, Tally], list[Node]]:
    """The files that ran; the samples that lie in none, by their row's name; and the stacks."""
    by_domain = {name: domain.ledger.places() for name, domain in domains.items()}
    sampled: dict[MappedFile, dict[int, Tally]] = {file: {} for file in recording.counters}
    elsewhere: dict[str, Tally] = defaultdict(Tally)
    slices: dict[int, Tally] = {}
    in_kernel: dict[int, Tally] = {}
    all_samples = 0
    for index, (number, offset, samples, seconds, joules) in enumerate(booking.ledger.places()):
        parts = {name: places[index][-1] for name, places in by_domain.items()}
        tally = Tally(samples, seconds, joules, parts)
        all_samples += samples
        if number in (TRACED, KERNEL):
            (slices if number == TRACED else in_kernel)[offset] = tally
        elif isinstance(owner := _owner(recording, number), str):
            elsewhere[owner].add(tally)
        else:
            tally.add(sampled.setdefault(owner, {}).get(offset, Tally()))
            sampled[owner][offset] = tally
    stacks = _booked_stacks(recording, booking)
    owners = {number: _owner(recording, number) for _, number, _ in filter(None, stacks)}
    starts = {use.start[0] for use in recording.thread_use.values() if use.start}
    owners |= {number: _owner(recording, number) for number in starts}
    callers = {owner for owner in owners.values() if not isinstance(owner, str)}
    known = {file.path: file for file in (*recording.files, *sampled)}
    executed: dict[MappedFile, Executed] = {}
    for path, seen in find_executed(recording, slices).items():
        name = _row_name(path)
        if name is None or any(seen.named):
            executed[known.get(path, MappedFile(path or UNKNOWN, 0))] = seen
        else:
            elsewhere[name].add(total([*seen.named.values(), *seen.spent.values()]))
    mapped = sorted(callers.union(sampled, executed))
    found: dict[MappedFile, RanFile] = {}
    # Listing the kernel's symbols and unpacking libc's lines can go on beside the program's code.
    with ThreadPoolExecutor(1) as pool:
        naming = pool.submit(name_kernel, recording, in_kernel, all_samples, warnings)
        for file in sorted(mapped, key=lambda file: not is_system_binary(file.path)):
            by_offset, seen = sampled.get(file, {}), executed.get(file, Executed())
            if file.path == JIT and (jit_map := recording.held.jit.map_of(file.inode)):
                calls = {at for _, number, at in filter(None, stacks) if owners[number] == file}
                found[file] = name_generated(file, by_offset, calls, jit_map)
            else:
                counts = recording.counters.get(file)
                found[file] = ran = find_code(file, by_offset, counts, seen, recording)
                if ran.binary and ran.ran and (source := file_with(ran.binary.elf, LINES)):
                    pool.submit(unpack_early, source)
    files = [found[file] for file in mapped]
    ids = {file: position for position, file in enumerate(mapped)}
    kernel, unnamed = naming.result()
    elsewhere[_KERNEL].add(unnamed)
    files += [kernel] if kernel.named else []
    nodes: list[Node] = []
    for stack in stacks:
        if stack is None:
            nodes.append((-1, "", 0))
            continue
        parent, number, offset = stack
        if number == KERNEL and offset in kernel.names:
            nodes.append((parent, len(files) - 1, offset))
        elif isinstance(owner := owners[number], str):
            nodes.append((parent, "" if owner == _PROBES else owner, 0))
        else:
            nodes.append((parent, ids[owner], offset))
            files[ids[owner]].call_offsets.add(offset)
    return files, elsewhere, nodes


def _gains(
    run: model.Run, recording: Recording, booking: Booking, files: list[RanFile], ran: np.ndarray
) -> Gains:
    rows = (row for f in files for row in run.functions[f.first_row : f.first_row + len(f.symbols)])
    in_regions = np.array([row.joules - row.traced_joules for row in rows], float)
    in_threads = in_regions * (1 - ratio(ran["unsampled_joules"], ran["joules"]))
    # Functions without samples drew on a pool, and count where that pool's samples fell.
    sampled = ran["sampled_joules"]
    given = (sampled - ran["joules"] + ran["unsampled_joules"]).clip(0)
    returned = given * in_threads[sampled == 0].sum() / (given.sum() or 1)
    # One that is well sampled was in no pool, and a region that holds it alone equals it.
    in_regions += returned * (ran["samples"] < ENOUGH_SAMPLES)
    gains = np.transpose([ratio(in_threads + returned, sampled, 1), ratio(in_regions, sampled, 1)])
    by_file, start = {file.mapped: file for file in files}, 0
    functions: dict[tuple[MappedFile, int], tuple[float, float]] = {}
    for file in files:
        places = [(file.mapped, address) for address in file.sampled.address.tolist()]
        functions.update(zip(places, gains[start + file.sampled.function].tolist(), strict=True))
        functions |= {(file.mapped, address): (0, 0) for address in file.runtime_addresses}
        start += len(file.symbols)
    threads, regions = {}, {}
    for number, offset, *_ in booking.ledger.places():
        if number != TRACED:
            owner = _owner(recording, number)
            gain: tuple[float, float] = (0, 0) if owner == _PROBES else (1, 1)
            if not isinstance(owner, str) and (binary := by_file[owner].binary):
                gain = functions.get((owner, binary.elf.address_at(offset) or 0), gain)
            threads[number, offset], regions[number, offset] = gain
    return Gains(threads, regions)


def _booked_stacks(recording: Recording, booking: Booking) -> list[tuple[int, int, int] | None]:
    """The nodes of the call tree, with None for those sampled only outside the window."""
    kept: list[tuple[int, int, int] | None] = [None] * len(recording.stacks)
    for node, *_ in booking.ledger.stacks():
        while node >= 0 and not kept[node]:
            kept[node] = recording.stacks[node]
            node = recording.stacks[node][0]
    return kept


def _owner(recording: Recording, number: int) -> MappedFile | str:
    """The file with this number, or the name of the row for code that is in no file."""
    if number in _ROW_NAMES:
        return _ROW_NAMES[number]
    return _row_name(recording.files[number].path) or recording.files[number]


def _row_name(path: str) -> str | None:
    """Return the one row for all of a mapping's code, or None if it has rows of its own."""
    if path == str(LIBRARY):
        return _PROBES
    if path == JIT:
        return None
    if path.startswith("/") and not path.startswith(("//anon", "/memfd:", "/dev/zero")):
        return None
    return path if path in (_KERNEL, "[vdso]") else UNKNOWN


def _is_counted(file: RanFile) -> bool:
    return file.counted or bool(file.functions["counted"].any())


def _place_unsampled(
    recording: Recording,
    time: CpuTime,
    booking: Booking,
    counted: np.ndarray,
    elsewhere: dict[str, Tally],
    warnings: list[Notice],
) -> Tally:
    """Divide the time that has no samples, and return the part that goes to counted code."""
    seconds, joules = float(time.unsampled.sum()), booking.unsampled_joules
    if not seconds:
        elsewhere[UNKNOWN].joules += joules
        return Tally()
    sampled = sum(row[3] for row in booking.ledger.places() if row[0] == KERNEL)
    kernel = max(recording.ending.system_seconds - sampled, 0)
    # Counted code is owed what its counts predict and its samples lack.
    paid_joules = counted["joules"].sum() + counted["traced_joules"].sum()
    owed_joules = float(counted["cost"].sum() / 1e12 - paid_joules)
    owed = max(owed_joules, 0) * seconds / joules if joules else 0.0
    if counted["samples"].any() or recording.trace:
        kernel = min(kernel, seconds)
        code = min(owed, seconds - kernel)
    else:
        # The kernel divides time by ticks, so it may call the whole of a short run system time.
        code = min(owed, seconds if kernel > seconds * 0.99 else seconds - kernel)
        kernel = min(kernel, seconds - code)
    if len(counted) and not recording.sampler:
        code = seconds - kernel
    unknown = max(seconds - kernel - code, 0)
    if recording.sampler and unknown > max(0.1 * time.total, 0.05):
        warnings.append(
            Notice(
                "time-not-sampled",
                f"{unknown / time.total:.0%} of the CPU time was not sampled and is shown as "
                "[unknown]. Threads and processes that live for under a few milliseconds escape "
                "sampling; so do static programs where `greencc doctor` shows perf_event refused",
            )
        )
    for name, part in ((_KERNEL, kernel), (UNKNOWN, unknown)):
        elsewhere[name].add(Tally(0, part, joules * part / seconds))
    return Tally(0, code, joules * code / seconds)


def _share_out(counted: np.ndarray, unsampled: Tally) -> None:
    """Refine the shares of counted functions by their costs."""
    nothing = np.zeros(len(counted))
    by_cost = fractions(nothing, nothing, counted["cost"])
    for field in ("seconds", "joules"):
        parts = fractions(counted["samples"], counted[field], counted["cost"])
        counted[field] = counted[field].sum() * parts + getattr(unsampled, field) * by_cost
    counted["unsampled_joules"] = unsampled.joules * by_cost


def _make_run(
    recording: Recording,
    time: CpuTime,
    booking: Booking,
    files: list[RanFile],
    functions: np.ndarray,
    elsewhere: dict[str, Tally],
) -> model.Run:
    totals = model.Totals(
        started_at=recording.started_at,
        exit_code=recording.ending.exit_code,
        wall_seconds=float(time.wall.sum()),
        cpu_seconds=time.total,
        total_joules=booking.total_joules,
        idle_joules=booking.idle_joules,
        other_joules=booking.other_joules,
        probe_joules=elsewhere.pop(_PROBES, Tally()).joules,
        program_joules=0.0,
        counted_instructions=None,
        counted_joules=None,
        traced_seconds=time.traced if recording.trace else None,
    )
    run = model.Run(totals)
    gain = None
    if not (recording.sampler or recording.trace):
        gain = common_gain(functions[functions["counted"]])
    parts = [FileRows(run.blocks, run.instructions, run.inclusive_lines)]
    for file in files:
        parts += filter(None, [add_file(run, file, gain, sum(len(p.blocks) for p in parts))])
    run.blocks, run.instructions, run.inclusive_lines = (
        Table.joined(its, use_up=True) for its in zip(*parts, strict=True)
    )
    for name, tally in elsewhere.items():
        add_row(run, name, tally)
    totals.program_joules = math.fsum(function.joules for function in run.functions)
    if any(map(_is_counted, files)):
        counted = (function for function in run.functions if function.counted_joules is not None)
        totals.counted_instructions = sum(function.instructions or 0 for function in counted)
        totals.counted_joules = math.fsum(f.counted_joules or 0 for f in run.functions)
    return run
