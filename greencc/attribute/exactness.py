"""Tells when a function's block counts are only lower bounds, and why."""

import signal
from collections.abc import Iterable, Iterator

import numpy as np

from greencc.base.notices import Notice
from greencc.base.words import first_of, listed
from greencc.binary.binary import Binary
from greencc.binary.blocks import Code
from greencc.binary.counts import in_uncounted_loops
from greencc.profile.model import Inexact
from greencc.tracers.tracer import FileCounts

# A function finds its slot once, so a frame that moves to another thread races with the first.
_CONTEXT_SWITCHES = (
    *("swapcontext", "makecontext", "jump_fcontext", "co_switch", "coro_transfer", "coctx_swap"),
    *("mco_resume", "acosw", "slp_switch", "libucontext_swapcontext", "_st_md_cxt_restore"),
)
_RETRIES = ("lock cmpxchg", "stxr", "stlxr", "stxp", "stlxp", "cas")
_MOST_NAMES = 3
_BY_SIGNAL = range(129, 129 + signal.SIGRTMAX)  # exit statuses


def uncounted_loops(code: Code, counts: np.ndarray) -> dict[int, Inexact]:
    """The plugin cannot see a loop in inline assembly, or one that the back end makes."""
    looping, owners = in_uncounted_loops(code.blocks), code.function_of_blocks()
    if not (functions := owners[looping & (counts > 0)].tolist()):
        return {}
    retries = code.instructions.by_form(lambda mnemonic, _: mnemonic.startswith(_RETRIES))
    retrying = set(owners[looping & (code.by_block(retries) > 0)].tolist())
    return {f: Inexact.RETRIES if f in retrying else Inexact.LOOP for f in functions}


def possible_race(binary: Binary, recorded: FileCounts) -> Inexact | None:
    if recorded.shared:
        return Inexact.SHARED
    if not recorded.threaded:
        return None
    names = binary.elf.section(".dynstr") + binary.elf.section(".strtab")
    switches = any(f"{name}{end}".encode() in names for name in _CONTEXT_SWITCHES for end in "\0@")
    return Inexact.FIBERS if switches else None


def advise_on_counts(name: str, found: Iterable[tuple[str, Inexact]]) -> Iterator[Notice]:
    """`found` has the functions of the file `name`. The recorder speaks of shared counters."""
    reasons = dict(found)
    if looping := [function for function, why in reasons.items() if why is Inexact.LOOP]:
        names = listed(looping) if len(looping) <= _MOST_NAMES else first_of(looping)
        yield Notice(
            "loop-not-counted",
            f"The instruction counts of {names} are lower bounds: a loop in inline assembly, or "
            "one that the code generator made, is counted as one pass",
            "Use --tracer simulate to count every pass",
            name,
        )
    if Inexact.FIBERS in reasons.values():
        yield Notice(
            "fibers-race",
            f"{name} switches contexts and ran on several threads. A fiber that changes thread "
            "can lose increments, so its counts of blocks are lower bounds; calls are exact",
            "Keep each fiber on one thread, or use --tracer simulate",
            name,
        )


def advise_on_ending(
    name: str, binary: Binary, functions: np.ndarray, exit_code: int | None, is_window: bool
) -> Iterator[Notice]:
    """`functions` are those of the file `name` that ran."""
    cause, remedy = "The run covers only a window", "Record the whole run to count every round"
    if exit_code in _BY_SIGNAL:
        cause = f"The program ended with status {exit_code}, as a signal ends it"
        remedy = "Let the program exit by itself to count every round"
    elif not is_window:
        return
    extents = binary.extents_of(functions["address"][functions["has_probes"]].tolist())
    probes = (p for extent in extents for p in binary.probes.within(extent.address, extent.size))
    if any(probe.size == 0 for probe in probes):
        yield Notice(
            "loop-cut-short",
            f"{cause}, and some loops of {name} are counted only when they finish. If one was "
            "running, the rounds of that pass are missing; calls are exact",
            remedy,
            name,
        )
