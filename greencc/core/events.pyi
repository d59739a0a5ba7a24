from collections.abc import Callable
from mmap import mmap

KERNEL: int
"""The file number of a sample taken in the kernel."""
UNMAPPED: int
"""The file number of a sample at an address with no known mapping."""
GENERATED: str
"""The path of code in no file. Its inode is its process's id, and its offsets are addresses."""
LEFT_OUT: int
"""The file number of a node that stands for frames which a full call tree had no room for."""
RING_FILE_BYTES: int
MOST_COPY_BYTES: int
"""Of the stack, in one of perf's samples."""

def open_cpu_clock(
    tid: int, cpu: int, period_ns: int, kernel: bool, copy_bytes: int = 0, wake_bytes: int = 0
) -> int:
    """A perf event that samples a thread and all that it starts.

    For thread 0 it is whatever the caller goes on to start, from its exec. With `wake_bytes` it
    records context switches too, and wakes its reader each time that much has been written.
    """

def open_page_faults(cpu: int, kernel: bool, wake_bytes: int) -> int:
    """A perf event that reports the page faults of each thread that the caller starts, at exit."""

def open_uninherited() -> int:
    """A perf event that does nothing, and that the caller's children do not get."""

def answer_request(memory: mmap) -> None: ...

class Regions:
    """The tree of named regions, and which is open in each thread."""

    unmatched: int
    """Ends that had no begin."""
    def rows(self) -> list[tuple[int, str, int, float]]:
        """Parent (-1 for none), name, entries and seconds, by region number."""

class Pump:
    """Empties perf's rings. They must stay mapped until `stop` has been called."""

    def __init__(self, rings: list[mmap], page_bytes: int, copy_bytes: int, rest_ns: int) -> None:
        """While stacks fit their copies, it rests after each time that it is woken."""
    def run(self, poll: int) -> None:
        """Empty them whenever an epoll descriptor is ready, until its first event after `stop`."""
    def stop(self) -> None: ...

class Tasks:
    sampled_births: int
    """The threads that perf saw start, and went on to sample."""
    def living(self) -> list[tuple[int, int]]:
        """The process and thread id of each thread that has not been seen to end."""
    def end(self, tid: int) -> None: ...
    def tell_totals(self, pid: int, tid: int, wakeups: int, preemptions: int, faults: int) -> None:
        """Take a reading of a thread's whole life. Whatever is below an earlier one is ignored."""
    def rows(
        self,
    ) -> dict[tuple[int, int], tuple[int, int, int, list[int], tuple[int, int] | None]]:
        """By process and thread id, the fields of a ThreadUse."""

class Pacing:
    """Of the timers."""

    in_step_ns: int
    """The CPU time whose samples are biased, as their thread kept step with the kernel's tick."""
    after_waking_ns: int
    """The CPU time within a tick of a wake-up, at most."""
    estimated_ns: int
    """How far the samples' weights go beyond the CPU time that their threads reported."""

class CallTree:
    last_starved_ns: int
    """When a stack was last found to be larger than one record holds."""
    def nodes(self) -> list[tuple[int, int, int]]:
        """Parent, file number and offset. A root's parent is negative, as in stacks.pxi."""

class Decoder:
    def __init__(
        self, find_rule: Callable[[str, int, int, int], tuple[int, ...]] | None = None
    ) -> None:
        """Given a source of unwind rules by file and offset, it follows stacks too."""
    calls: CallTree | None
    files: list[tuple[str, int, int]]
    """The path, inode and device of each mapped file, by file number."""
    mappers: list[int]
    """The first process that mapped each."""
    names: dict[int, str]
    """Thread names, by thread id."""
    lost: int
    regions: Regions
    tasks: Tasks
    pacing: Pacing
    obstacles: set[int]
    """What kept the timers from sampling, by its number in cython_core/records.h."""
    def switch(self, counting: bool, time_ns: int) -> None:
        """Pause or resume the counting of regions and of what threads use."""
    def clear(self) -> None:
        """Forget what has been counted."""
    def add_mapping(
        self, pid: int, address: int, end: int, offset: int, file: tuple[str, int, int]
    ) -> None: ...
    def add_thread(self, pid: int, tid: int, name: str) -> None: ...
    def drain_pump(self, pump: Pump) -> None: ...
    def drain_ring(self, memory: mmap, last: bool) -> None: ...
    def take_samples(self, before_ns: int, is_live: bool = False) -> bytes:
        """The drained samples that are older than a time, in order.

        If they are of a live program, its memory may be read for the callers that they lack.
        """

def replay(decoder: Decoder, ring: bytearray, records: bytes | bytearray) -> bytes:
    """Decode records in the samplers' layout, by way of a spare ring, and return their samples."""

def place_of(decoder: Decoder, pid: int, address: int) -> tuple[int, int]:
    """The file number and offset of an address, by the mappings so far."""
