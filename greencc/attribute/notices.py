"""Warnings about code that greencc could see less of than it might."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress

from greencc.attribute.code import RanFile
from greencc.attribute.exactness import advise_on_counts, advise_on_ending
from greencc.attribute.metered import is_slow
from greencc.attribute.naming import advise_on_jit_map, advise_on_symbols
from greencc.base.errors import GreenccError
from greencc.base.notices import Notice
from greencc.base.words import first_of, listed
from greencc.binary.demangling import is_rust
from greencc.binary.elf import Elf
from greencc.binary.probes import Probes
from greencc.binary.skipped import why_skipped
from greencc.binary.source_folders import ambiguous_sources
from greencc.binary.symbols import function_name
from greencc.record.recording import IMPORTED, Recording
from greencc.tracers.pt.trace import Trace
from greencc.tracers.request import Tracing

_WORTH_A_WORD = 0.05  # of the program's energy
_WORTH_A_NAME = 0.005
_REMEDIES = {
    "overflow": "The processor made packets faster than it could store them",
    "lost data": "Put TMPDIR on a faster disk, or raise kernel.perf_event_mlock_kb",
    "missing code": "Code that is made at run time, or whose file is gone, cannot be decoded",
    "mismatch": "The code that ran is not the code in the files",
}


def advise(recording: Recording, files: Sequence[RanFile], joules: float) -> Iterator[Notice]:
    if (readings := recording.readings) and is_slow(readings) and recording.tracer != Tracing.NONE:
        yield Notice(
            "slow-meter",
            f"The {readings.meter} meter is too slow to tell functions apart, so it gives totals "
            "only, and they are split by CPU time",
        )
    has_counters = not (
        recording.attached or recording.counts_lost or recording.tracer == Tracing.NONE
    )
    if (
        has_counters
        and not any(file.functions["counted"].any() for file in files)
        and not any(file.binary and file.binary.probes for file in files)
        and not any(file.problem or (file.binary and file.binary.probes.skipped) for file in files)
    ):
        yield from _why_no_counts(recording.program)
    if recording.trace:
        yield from _advise_on_trace(recording.trace, files)
    for file in files:
        if file.jit_map:
            yield from advise_on_jit_map(file, file.jit_map, joules * _WORTH_A_WORD)
        elif file.problem and not file.named:
            # A recording of a whole machine has many files with a sample or two.
            if recording.sampler != IMPORTED or file.unknown.joules > joules * _WORTH_A_NAME:
                yield _unreadable(file, recording)
        elif not file.named:
            yield from _advise_on(file, has_counters, joules * _WORTH_A_WORD)
            if file.binary and file.counted:
                name, code = os.path.basename(file.path), recording.ending.exit_code
                yield from advise_on_ending(
                    name, file.binary, file.functions, code, recording.partial
                )


def _why_no_counts(program: str | None) -> list[Notice]:
    """A short run leaves no sample in its program, whose notes may still give the reason."""
    with suppress(GreenccError):
        name, probes = os.path.basename(program or ""), Probes(Elf(program or ""))
        if probes or probes.skipped:
            return [*why_skipped(name, probes)] or [_nothing_counted(name)]
    cause = "No code built by greencc ran, so there are no exact counts"
    remedy = "To get them, rebuild with CC=greencc CXX=green++ and without GREENCC_PROBES=off"
    return [Notice("no-counts", cause, remedy)]


def _nothing_counted(name: str) -> Notice:
    return Notice(
        "nothing-counted",
        f"{name} has counters but recorded none, so it is only sampled",
        "A process must start as the same user, with /proc and with GREENCC_RECORDING set",
        name,
    )


def _advise_on_trace(trace: Trace, files: Sequence[RanFile]) -> Iterator[Notice]:
    if trace.errors:
        causes = ", ".join(f"{cause}: {count}" for cause, count in trace.errors.most_common())
        remedy = _REMEDIES[trace.errors.most_common(1)[0][0]]
        yield Notice(
            "trace-gaps",
            f"The trace has gaps ({causes}), so the counts from it are lower bounds",
            remedy,
        )
    if undecoded := sorted(filter(None, trace.undecoded)):
        yield Notice(
            "not-decoded",
            f"perf could not read the code of {listed(undecoded)}, so that is not traced",
        )
    if unread := [file.path for file in files if file.named and not file.names]:
        yield Notice(
            "code-missing",
            f"The code of {listed(unread)} is missing here or differs, so its functions share "
            "energy by the bytes that they ran, and have no blocks",
            "Copy the recorded files into a folder, at their full paths, and name it with --symfs",
        )


def _unreadable(file: RanFile, recording: Recording) -> Notice:
    counts = "" if recording.attached else ", and its counts are left out"
    cause = f"{file.problem}. Its energy is shown as [unknown]{counts}"
    return Notice("file-unreadable", cause, recording.held.remedy, file.path)


def _advise_on(file: RanFile, has_counters: bool, notable_joules: float) -> Iterator[Notice]:
    name, binary = os.path.basename(file.path), file.binary
    if binary is None:
        return
    if file.replaced:
        yield Notice(
            "file-replaced",
            f"{file.path} was replaced or deleted. This profile is of the code that was loaded",
            subject=file.path,
        )
    if file.unplaced:
        yield Notice(
            "counts-unplaced",
            f"{name} has no symbols or unwind tables for code that ran, so that code's counts are "
            "left out",
            "Build it without -s or strip",
            name,
        )
    yield from why_skipped(name, binary.probes)
    if has_counters and binary.probes and not file.counted:
        yield _nothing_counted(name)
    elif file.counted and not binary.probes.skipped and _ran_uncounted_cxx(file):
        has_cxx = any(symbol.startswith("_Z") for symbol in _symbols(file, counted=True))
        yield Notice(
            "cxx-not-counted",
            f"{name} has C++ code that was not built by greencc and is only sampled",
            "Build its static libraries with green++ too"
            if has_cxx
            else "Set CXX=green++ as well as CC=greencc, and configure again",
            name,
        )

    inexact = (
        (file.symbols[at], file.functions["address"].item(at), why)
        for at, why in file.inexact.items()
    )
    yield from advise_on_counts(name, ((function_name(s, at), why) for s, at, why in inexact))
    located = set(file.located.paths)
    if alike := [path for path in ambiguous_sources(binary.elf) if path in located]:
        yield Notice(
            "sources-alike",
            f"{name} has several sources named {first_of(alike)}, so their lines are added up, "
            "and their text is not shown",
            "Build with -g, which records each one's folder",
            name,
        )
    yield from advise_on_symbols(file, notable_joules)
    if file.located.unread:
        yield Notice(
            "no-symbolizer",
            f"There is no tool to read {name}'s source lines with",
            "Install binutils or llvm",
            name,
        )


def _symbols(file: RanFile, counted: bool) -> Iterator[str]:
    return filter(None, compress(file.symbols, (file.functions["counted"] == counted).tolist()))


def _ran_uncounted_cxx(file: RanFile) -> bool:
    # A static libstdc++ is nothing that the user could rebuild.
    library = ("_ZSt", "_ZNS", "_ZNKS", "_ZN9__gnu", "_ZNK10__cxx", "_ZN10__cxx", "_Zn", "_Zd")
    symbols = _symbols(file, counted=False)
    return any(s.startswith("_Z") and not s.startswith(library) and not is_rust(s) for s in symbols)
