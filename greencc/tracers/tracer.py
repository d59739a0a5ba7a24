"""The protocol of every source of what ran."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from greencc.base.errors import Failed, GreenccError
from greencc.base.notices import Notice
from greencc.core.events import Decoder
from greencc.tracers.locked_memory import UNLIMITED
from greencc.tracers.pt.trace import Trace
from greencc.tracers.request import Tracing


class MappedFile(NamedTuple):
    path: str
    inode: int
    device: int = 0

    @classmethod
    def from_maps(cls, line: bytes) -> "MappedFile":
        """Read a line of /proc/PID/maps. Raises ValueError."""
        _, _, _, device, inode, *path = line.split(None, 5)
        major, minor = (int(number, 16) & 0xFFFFF for number in device.split(b":"))
        return cls(os.fsdecode(b"".join(path)), int(inode), os.makedev(major, minor))


class Witness(Protocol):
    def admits(self, file: MappedFile, modified_ns: int, counted_at_ns: int) -> bool:
        """Note a file that counted, as early as can be. False if it has changed since it ran."""


@dataclass
class Supplies:
    """What the recorder lends a tracer as it starts."""

    scratch: Path
    """A folder that the program can reach, and that goes when the program ends."""
    decoder: Decoder
    witness: Witness
    files: ExitStack
    """What is entered here lasts as long as the recording."""
    restart: Callable[[], None] = lambda: None
    """Leaves out the time so far, if the program was kept waiting."""
    most_ring_bytes: int = UNLIMITED
    """For the sampler on each CPU. A tracer that locks memory too may lower it."""


class Events(NamedTuple):
    """What a simulation counted."""

    instructions: int
    l1_misses: int
    last_level_misses: int
    mispredictions: int
    system_calls: int
    write_misses: int
    """Those of the last-level misses that were writes."""


@dataclass
class InstructionCounts:
    """How often each instruction of one file ran, by virtual address."""

    counts: Counter[int] = field(default_factory=Counter)
    entries: set[int] = field(default_factory=set)
    """Where control arrived by a branch."""
    events: dict[int, Events] = field(default_factory=dict)
    """From a simulation, for the instructions that missed, mispredicted or entered the kernel."""
    calls: dict[tuple[int, str, int], Events] = field(default_factory=dict)
    """From a simulation, all that ran below a call: by its address, and its target's place."""


@dataclass
class FileCounts:
    """What the probes of one executable or library counted."""

    by_version: dict[int, np.ndarray]
    """Objects of each release have a runtime and counters of their own."""
    threaded: bool = False
    """More than one thread of a process counted."""
    shared: bool = False
    """Some counted in another's slot, where increments can be lost."""

    def add(self, other: "FileCounts") -> None:
        for version, counts in other.by_version.items():
            self.by_version[version] = counts + self.by_version.get(version, 0)
        self.threaded |= other.threaded
        self.shared |= other.shared


class ThreadUse(NamedTuple):
    """What a thread cost that its CPU time does not show, and how it began."""

    wakeups: int
    context_switches: int
    page_faults: int
    stacks: list[int]
    """A few of its nodes in the call tree."""
    start: tuple[int, int] | None
    """The file number and offset of its start function, if it was seen to be created."""


@dataclass(kw_only=True)
class Evidence:
    """The part of a recording that tracers read and fill in."""

    tracer: Tracing = Tracing.NONE
    sampler: str | None = None
    files: list[MappedFile] = field(default_factory=list)
    """What a sample's `file` refers to."""
    thread_names: dict[int, str] = field(default_factory=dict)
    thread_use: dict[tuple[int, int], ThreadUse] = field(default_factory=dict)
    """By process and thread id."""
    kernel_names: Callable[[Collection[int]], dict[int, str]] | None = None
    """Finds the functions at the offsets of the kernel's samples. It may raise GreenccError."""
    sampled_births: int = 0
    """How many sampled threads began with a period in which no sample could fall."""
    in_step_ns: int = 0
    """The CPU time whose samples are biased, since its thread kept step with the sampler."""
    after_waking_ns: int = 0
    """The CPU time whose samples would be biased if the scheduler kept such a step."""
    estimated_ns: int = 0
    """How much of the samples' weight no thread's clock has confirmed."""
    counters: dict[MappedFile, FileCounts] = field(default_factory=dict)
    counts_lost: bool = False
    """Some counters were damaged or missing, which a warning already says."""
    trace: Trace | None = None
    """Its slices take the place of the samples that they cover."""
    instruction_counts: dict[str, InstructionCounts] = field(default_factory=dict)
    """From valgrind, by path."""
    counts_libraries: bool = False
    """The counted totals take in all that was traced, and not only code that has counters."""
    benchmarks: dict[str, tuple[int, float]] = field(default_factory=dict)
    """By name, the iterations that Google Benchmark timed, and their CPU time."""
    partial: bool = False
    """Only some of the program's life was measured."""
    interrupted: bool = False
    """greencc was asked to stop, so no more runs should follow."""
    status: int = 0
    """What `greencc run` exits with."""
    warnings: list[Notice] = field(default_factory=list)

    def ticks_ns(self) -> np.ndarray:
        """Return the moments at which energy is known, in order."""
        raise NotImplementedError


class Tracer:
    """A tracer overrides the steps that it needs. They are listed in the order of a run."""

    without_it = "Libraries are sampled and not traced,"
    """What the user loses if it fails."""
    before_exec: Callable[[], None] | None = None
    """Called in the program's process, between fork and exec."""

    def prepare(self, environment: dict[str, str]) -> None:
        """Add what the program's environment needs."""

    def check(self) -> None:
        """Raise if the run cannot go on, now that the program has been started."""

    def drain(self, decoder: Decoder, last: bool) -> None:
        """Take what has come since the last call."""

    def cpu_ns(self) -> int:
        """Return the CPU time of all that is being followed, or 0 if this tracer cannot tell."""
        return 0

    def requests(self) -> Iterable[bool]:
        """Give the program's own requests to start (True) and to stop measuring."""
        return ()

    def switch(self, measuring: bool) -> None:
        """Begin or end a measured span. One is open from the start."""

    def discard(self) -> None:
        """Forget the spans so far."""

    def close(self) -> None:
        """Stop following the program."""

    def linger(self) -> None:
        """Tidy up after a program that has outlived its window. Called every second."""

    def finish(self, evidence: Evidence) -> None:
        """Add what it saw. The program has done its work, so an error here costs only detail."""


@contextmanager
def sparing_samples(evidence: Evidence) -> Iterator[None]:
    """Turn whatever ends the work on a trace, Ctrl-C included, into an error that costs only it."""
    try:
        yield
    except GreenccError:
        raise
    except KeyboardInterrupt as interrupt:
        evidence.interrupted = True
        raise Failed("the trace's decoding was interrupted") from interrupt
    except OSError as error:
        cause = f"the trace could not be decoded ({error.strerror or error})"
        raise Failed(cause, "see that TMPDIR has room") from error
    except Exception as error:
        cause = f"the trace could not be decoded ({error!r})"
        raise Failed(cause, "report that as a fault of greencc") from error


Start = Callable[[Supplies], Tracer]
"""What a module's `choose` returns, or None if the request has no use for it.

`choose` starts nothing, and raises Unavailable or BadUsage if the tracer cannot serve the request.
"""
