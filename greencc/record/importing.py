"""Makes a recording from a perf.data, or from `perf script` text, that was recorded elsewhere."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from greencc.base import limits
from greencc.base.cleanup import scratch_file, scratch_folder
from greencc.base.errors import BadInput, GreenccError
from greencc.base.notices import Notice
from greencc.base.words import listed
from greencc.binary.elf import Elf
from greencc.meters.meter import Channel, write_rows
from greencc.meters.trust import doubt, shortest_seconds
from greencc.meters.wattmeter_csv import Log, read_energy_csv, split_heading
from greencc.models.microarchitecture import Cpu, detect_cpu
from greencc.profile.header import Machine
from greencc.record.imported_scope import is_window, mark_limits, recorded_command
from greencc.record.packed import PackedRows
from greencc.record.recorded_files import SYMFS, has_build_id
from greencc.record.recorded_kernel import recorded_kernel_names
from greencc.record.recording import (
    IMPORTED,
    SAMPLE,
    Ending,
    Idle,
    Readings,
    Recording,
    checkpoint_type,
)
from greencc.record.replaying import Replay
from greencc.record.slices import merge_slices
from greencc.record.vetting import NO_IDLE, vet
from greencc.tracers.perf_data import MAGIC, PerfData, read_perf_data
from greencc.tracers.perf_zstd import unpack
from greencc.tracers.pt.decode import decode_perf_data, decode_text
from greencc.tracers.pt.perf import find_perf
from greencc.tracers.pt.reader import Reader
from greencc.tracers.pt.trace import Trace
from greencc.tracers.request import Tracing
from greencc.tracers.tracer import MappedFile

_WINDOW_NS = 100_000_000
_MOST_WINDOWS = 100_000
_MIDR = re.compile(r"0x([0-9a-f]+)")  # which is what perf gives as an Arm processor's cpuid
_SCRIPT = "perf script --itrace=be --ns -F +addr,+flags,+pid --show-mmap-events --show-task-events"


@dataclass(frozen=True)
class EnergyLog:
    path: Path
    offset_seconds: float
    """Added to the log's times, it gives those of the trace."""
    idle_watts: float


@contextmanager
def import_recording(path: Path, root: str, energy: EnergyLog | None) -> Iterator[Recording]:
    """Recorded paths are looked up under `root`. The recording lasts as long as the block."""
    with ExitStack() as files:
        data = read_perf_data(path) if _is_perf_data(path) else None
        warnings: list[Notice] = []
        read = _read_log(energy, path, warnings) if energy else Log(*np.empty((3, 0)))
        log = np.transpose([read.times * 1e9, read.joules * 1e6]).round().astype(np.int64)
        if data and not data.has_intel_pt:
            recording = _from_samples(data, root, files)
        else:
            recording = _from_trace(path, data, root, log, files)
        if energy:
            start_ns, end_ns = recording.checkpoints["time_ns"][[0, -1]].tolist()
            spool = files.enter_context(scratch_file())
            recording.readings = _readings(energy, log, start_ns, end_ns, spool, warnings)
            _vet(recording.readings, read, start_ns / 1e9, end_ns / 1e9, warnings)
        recording.warnings += warnings
        recording.partial |= bool(data and is_window(data, recording.thread_names))
        recording.attached, recording.cpu = True, _recording_cpu(data)
        recording.machine = _machine(data, recording.cpu)
        yield recording


def _from_trace(
    path: Path, data: PerfData | None, root: str, log: np.ndarray, files: ExitStack
) -> Recording:
    counts, none, samples = (files.enter_context(scratch_file()) for _ in range(3))
    reader, missing = Reader(counts, log[:, 0].tolist(), root=root), []
    if data:
        missing = _check_builds(data, root)
        decode_perf_data(find_perf(), data, reader)
    else:
        decode_text(path, reader)
    trace = reader.finish()
    _check_trace(path, trace, missing, from_text=data is None)
    merge_slices(none, trace.slices, samples)
    warnings = mark_limits(trace, data)
    return Recording(
        command=recorded_command(path, data, reader.first_program, trace.thread_names),
        started_at=path.stat().st_mtime,
        ending=Ending(None, int(trace.slices["busy_ns"].clip(1).sum()) / 1e9, 0.0),
        checkpoints=_checkpoints(trace.slices["first_ns"].min(), trace.slices["last_ns"].max()),
        samples=samples,
        readings=None,
        thread_names=trace.thread_names,
        tracer=Tracing.PT,
        trace=trace,
        counts_libraries=True,
        partial=bool(trace.limited_by),
        warnings=warnings,
    )


def _from_samples(data: PerfData, root: str, files: ExitStack) -> Recording:
    if data.compressed:
        unpack(data, files.enter_context(scratch_folder()))
    samples = PackedRows(files.enter_context(scratch_file()), SAMPLE)
    replay = Replay(data, root, samples)
    held, totals = files.enter_context(closing(replay.held)), replay.totals
    mapped = [held.as_loaded(MappedFile(*file)) for file in replay.decoder.files]
    return Recording(
        command=recorded_command(data.path, data, replay.first_program, replay.decoder.names),
        started_at=data.modified_at - (totals.last_ns - totals.first_ns) / 1e9,
        ending=Ending(None, (totals.cpu_ns - totals.kernel_ns) / 1e9, totals.kernel_ns / 1e9),
        checkpoints=_checkpoints(totals.first_ns, totals.last_ns),
        samples=samples,
        readings=None,
        held=held,
        files=mapped,
        stacks=replay.stacks(),
        thread_names=replay.decoder.names,
        warnings=[*replay.notices(), *held.jit.warnings],
        tracer=Tracing.SAMPLE,
        sampler=IMPORTED,
        kernel_names=partial(recorded_kernel_names, data.kernel_build_id, replay.kernel_anchor),
    )


def _is_perf_data(path: Path) -> bool:
    if path.is_fifo():
        return False
    if not (first := path / "data" if path.is_dir() else path).is_file():
        raise BadInput(f"{path} is not a file", "name a perf.data, or the text of `perf script`")
    with open(first, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC or path.is_dir()


def _check_builds(data: PerfData, root: str) -> list[str]:
    """The missing files. A changed one is an error: perf would decode it without a word."""
    changed, missing = [], []
    for path, recorded in data.build_ids.items():
        if path.startswith("/"):
            try:
                elf = Elf(root + path)
            except GreenccError:
                missing.append(path)
                continue
            if not has_build_id(elf, recorded):
                found = (elf.build_id or "none")[:12]
                changed.append(f"{path} (build id {found}, recorded {recorded[:12]})")
    if changed:
        also = f", and {listed(missing)} cannot be read" if missing else ""
        raise BadInput(f"{listed(changed)} changed since {data.path} was recorded{also}", SYMFS)
    return missing


def _check_trace(path: Path, trace: Trace, missing: list[str], from_text: bool) -> None:
    if not trace.branches and from_text:
        raise BadInput(
            f"{path} is neither a perf.data nor branch text", f"make that with `{_SCRIPT}`"
        )
    missing = missing or sorted(name for name in trace.undecoded if name.startswith("/"))
    if missing and not from_text and not any(span.length for span in trace.spans):
        raise BadInput(f"nothing in {path} can be decoded without {listed(missing)}", SYMFS)
    if not len(trace.slices) or trace.slices["last_ns"].max() == trace.slices["first_ns"].min():
        raise BadInput(
            f"{path} has no timed branches", "record with timestamps, and print them with --ns"
        )
    if trace.slices["last_ns"].max() > limits.SECONDS * 1e9:
        raise BadInput(
            f"{path} has times over the limit of {limits.SECONDS:.0e} s",
            "it is damaged, so copy or record it again",
        )


def _checkpoints(start_ns: int, end_ns: int) -> np.ndarray:
    step_ns = max(_WINDOW_NS, (end_ns - start_ns) // _MOST_WINDOWS)
    times_ns = [*range(start_ns, end_ns, step_ns), end_ns]
    checkpoints = np.zeros(len(times_ns), checkpoint_type(1))
    checkpoints["time_ns"], checkpoints["measuring"] = times_ns, 1
    return checkpoints


def _read_log(energy: EnergyLog, trace: Path, warnings: list[Notice]) -> Log:
    """Read the energy log, with its times moved to the trace's clock."""
    file, heading = split_heading(str(energy.path))
    times, joules, changes = read_energy_csv(file, warnings, None, heading, trace.stat().st_mtime)
    return Log(times + energy.offset_seconds, joules, changes + energy.offset_seconds)


def _vet(readings: Readings, log: Log, start: float, end: float, warnings: list[Notice]) -> None:
    shortest = shortest_seconds(readings.period_ns)
    found = doubt(readings.meter, shortest, end - start, log.moves(start, end))
    vet(readings, [found], end - start, warnings)


def _readings(
    energy: EnergyLog,
    log: np.ndarray,
    start_ns: int,
    end_ns: int,
    spool: BinaryIO,
    warnings: list[Notice],
) -> Readings:
    period_ns, (first_ns, last_ns) = int(np.median(np.diff(log[:, 0]))), log[[0, -1], 0]
    early_ns, late_ns = first_ns - start_ns, end_ns - last_ns
    if max(early_ns, late_ns) > period_ns or first_ns >= end_ns or last_ns <= start_ns:
        first, last, start, end = (f"{n / 1e9:.6f}" for n in (first_ns, last_ns, start_ns, end_ns))
        raise BadInput(
            f"{energy.path} runs from {first} to {last} s, which does not cover the trace's "
            f"{start} to {end} s",
            "move it onto perf's clock with --energy-offset",
        )
    # What lies before the first tick or after the last goes on at the nearest interval's power.
    if early_ns > 0:
        log = np.vstack([log[0] - (log[1] - log[0]) * 2, log])
    if late_ns > 0:
        log = np.vstack([log, log[-1] + (log[-1] - log[-2]) * 2])
    write_rows(spool, log)
    if not energy.idle_watts:
        cause = "Idle power is counted as the program's"
        warnings.append(Notice(NO_IDLE, cause, "Take it off with --idle WATTS"))
    idle = Idle(energy.idle_watts, 0, "--idle" if energy.idle_watts else "nothing")
    return Readings(
        f"csv:{energy.path.name}", [Channel("logged", None, True)], spool, idle, period_ns
    )


def _recording_cpu(data: PerfData | None) -> Cpu:
    """A perf.data does not say whether its machine was virtual, but this machine can."""
    texts = data.texts if data else {}
    if (texts.get("host"), texts.get("cpu")) == (os.uname().nodename, (own := detect_cpu()).name):
        return own
    if texts.get("architecture") == "aarch64":
        midr = int(found[1], 16) if (found := _MIDR.match(texts.get("cpuid", ""))) else 0
        return detect_cpu(f"CPU implementer: {midr >> 24 & 255}\nCPU part: {midr >> 4 & 4095}\n")
    keys = ("vendor_id", "cpu family", "model", "stepping")
    fields = [
        ("model name", texts.get("cpu", "")),
        *zip(keys, texts.get("cpuid", "").split(","), strict=False),
    ]
    return detect_cpu("".join(f"{key}: {value}\n" for key, value in fields))


def _machine(data: PerfData | None, cpu: Cpu) -> Machine:
    texts = data.texts if data else {}
    return Machine(
        host=texts.get("host"),
        kernel=texts.get("kernel"),
        architecture=texts.get("architecture", "x86_64"),
        cpu=texts.get("cpu"),
        microarchitecture=cpu.microarchitecture,
        cpus=data.cpus if data else None,
    )
