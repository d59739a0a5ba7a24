from collections.abc import Callable
from mmap import mmap

KERNEL: int
"""The file number of a sample taken in the kernel."""
UNMAPPED: int
"""The file number of a sample at an address with no known mapping."""
GENERATED: str
"""The path of code in no file. Its inode is its process's id, and its offsets are addresses."""
RING_FILE_BYTES: int

def open_cpu_clock(tid: int, cpu: int, period_ns: int, kernel: bool, stacks: bool) -> int:
    """A perf event that samples a thread and all that it starts.

    For thread 0 it is whatever the caller goes on to start, from its exec.
    """

def set_period(memory: mmap, period_ns: int) -> None: ...
def answer_request(memory: mmap) -> None: ...

class Regions:
    """The tree of named regions, and which is open in each thread."""

    unmatched: int
    """Ends that had no begin."""
    def switch(self, counting: bool, time_ns: int) -> None:
        """Pause or resume the counting of entries and time."""
    def clear(self) -> None: ...
    def rows(self) -> list[tuple[int, str, int, float]]:
        """Parent (-1 for none), name, entries and seconds, by region number."""

class CallTree:
    def nodes(self) -> list[tuple[int, int, int]]:
        """Parent, file number and offset. A root's parent is -1, or -2 if callers are missing."""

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
    def add_mapping(
        self, pid: int, address: int, end: int, offset: int, file: tuple[str, int, int]
    ) -> None: ...
    def add_thread(self, pid: int, tid: int, name: str) -> None: ...
    def drain_perf(self, memory: mmap, page_bytes: int) -> None: ...
    def drain_ring(self, memory: mmap, last: bool) -> None: ...
    def take_samples(self, before_ns: int) -> bytes:
        """The drained samples that are older than a time, in order."""

def replay(decoder: Decoder, ring: bytearray, records: bytes | bytearray) -> bytes:
    """Decode records in the samplers' layout, by way of a spare ring, and return their samples."""

def place_of(decoder: Decoder, pid: int, address: int) -> tuple[int, int]:
    """The file number and offset of an address, by the mappings so far."""
