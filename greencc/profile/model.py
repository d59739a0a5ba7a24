"""A profile as plain data. Each row class is a table of the stored file, field for column.

An `id` is the row's position in its list. None means unknown. The rows of the largest tables are
frozen, and those tables are kept by column.
"""

from dataclasses import dataclass, field, fields
from enum import Enum
from functools import partial
from typing import get_args, get_origin

from msgspec import Struct

from greencc.base.notices import Notice
from greencc.profile.columns import Table
from greencc.profile.header import Header

# These keep a long run's profile small.
MOST_POWER_SPANS = 2000
MOST_THREADS = 2000
MOST_TIMELINE_SPANS = 200
MOST_SPAN_ROWS = 500
"""That name a block. As many again may name only a stack, and as many only a thread and region."""

KERNEL = "[kernel]"
"""The function that holds the kernel's unnamed time, and stands above its named functions."""


class Inexact(str, Enum):
    """Why a function's instructions and the counts of its blocks are only lower bounds."""

    LOOP = "loop"
    """It has a loop that no counter is in."""
    RETRIES = "retries"
    """That loop only retries an atomic operation."""
    FIBERS = "fibers"
    SHARED = "shared"
    """Threads or processes counted in one slot."""
    GAPS = "gaps"
    """Its counts come from an Intel PT trace that has gaps."""


@dataclass(slots=True)
class Object:
    """An executable or a shared library."""

    id: int
    path: str
    build_id: str | None
    instrumented: bool
    compiler_flags: str | None = None
    """One line for each distinct set that its sources were built with."""


@dataclass(slots=True)
class Import:
    """A function that one of the user's objects calls through a PLT stub or a GOT slot."""

    object: int
    address: int
    """Of the stub, or else of the slot."""
    symbol: str
    definition: int | None
    """The function's address, if it is in the same object."""


@dataclass(slots=True)
class Function:
    id: int
    object: int | None
    name: str
    symbol: str | None = None
    address: int | None = None
    file: str | None = None
    line: int | None = None
    calls: int | None = None
    instructions: int | None = None
    counted_joules: float | None = None
    samples: int = 0
    cpu_seconds: float = 0.0
    joules: float = 0.0
    """Self cost, probes excluded."""
    traced_joules: float = 0.0
    """The part that Intel PT placed, which has no sampling error."""
    inexact: str | None = None
    """The value of an Inexact."""


class Block(Struct, frozen=True, gc=False):
    id: int
    function: int
    address: int
    size: int
    length: int
    """How many instructions it has, `probes` of them ours."""
    probes: int
    count: int | None
    samples: int
    joules: float
    file: str | None
    line: int | None
    traced: int | None = None
    """How many of its executions Intel PT saw."""
    traced_joules: float = 0.0
    """The part of `joules` that went to those."""


class Instruction(Struct, frozen=True, gc=False):
    block: int
    address: int
    text: str
    probe: bool
    picojoules: int
    """The cost table's figure for one execution."""
    file: str | None
    line: int | None
    samples: int
    joules: float
    user_file: str | None = None
    user_line: int | None = None
    """The user's line that it was inlined into, or its own. None in a library."""


@dataclass(slots=True)
class SimulatedCost:
    """What a simulation counted on one line of a function, and the counted joules of each kind.

    The rows that are not `called` add up to the run's. One that is has the part of the libraries'
    rows that a user's line is to blame for.
    """

    function: int
    file: str | None
    line: int | None
    user_file: str | None
    user_line: int | None
    called: bool
    instructions: float
    l1_misses: float
    last_level_misses: float
    mispredictions: float
    system_calls: float
    page_faults: float
    instruction_joules: float
    miss_joules: float
    misprediction_joules: float
    system_call_joules: float
    page_fault_joules: float

    @property
    def counted_joules(self) -> float:
        kernel = self.system_call_joules + self.page_fault_joules
        return self.instruction_joules + self.miss_joules + self.misprediction_joules + kernel


@dataclass(slots=True)
class Source:
    """One of the user's source files, as it was at the run."""

    path: str
    size: int | None
    sha256: str | None
    changed: bool
    """It was already newer than the binary that was built from it."""
    line_digests: str | None = None
    """LINE_DIGITS hex digits for each line, which tell the lines that a later build edited."""


LINE_DIGITS = 4


def digests_by_line(digests: str) -> list[str]:
    """Split a source's `line_digests` into one digest for each line."""
    return [digests[start : start + LINE_DIGITS] for start in range(0, len(digests), LINE_DIGITS)]


class InclusiveLine(Struct, frozen=True, gc=False):
    """One of the user's lines, with all that it called or that was inlined into it."""

    file: str
    line: int
    joules: float


@dataclass(slots=True)
class Thread:
    """What was sampled in a thread.

    Where there were very many, the cheapest of a process share a row whose `tid` is 0, and the
    cheapest processes one whose `pid` is 0 too.
    """

    pid: int
    tid: int
    name: str | None
    samples: int
    cpu_seconds: float
    joules: float
    start_function: str | None = None
    wakeups: int | None = None
    """How often it went to sleep, to be woken later."""
    context_switches: int | None = None
    """Its wake-ups, and the times that it was preempted."""
    page_faults: int | None = None
    rank: int | None = None
    """Its rank, if it is in a merged job."""

    @property
    def process(self) -> tuple[int | None, int]:
        """What tells its process from the others. Ranks on two hosts may have the same pid."""
        return self.rank, self.pid


@dataclass(slots=True)
class Frame:
    """A node of the call tree, with the self cost of the stack that ends in it.

    A function has one node for each of its lines that made calls, and one with no line for its
    own work. `file` and `line` are set only for the user's code. A parent precedes its children.
    """

    id: int
    parent: int | None
    function: int
    file: str | None
    line: int | None
    samples: int
    joules: float


@dataclass(slots=True)
class Region:
    """A node of the tree of marked regions. Its costs leave out the regions inside it."""

    id: int
    parent: int | None
    name: str
    entries: int
    seconds: float
    """How long it was open, added up over threads."""
    samples: int = 0
    cpu_seconds: float = 0.0
    joules: float = 0.0


@dataclass(slots=True)
class Benchmark:
    """What Google Benchmark reported of one benchmark: the iterations that it timed."""

    name: str
    iterations: int
    cpu_seconds: float


@dataclass(slots=True)
class Domain:
    """The totals of one of the meter's domains, on all sockets."""

    name: str
    total_joules: float
    idle_joules: float
    other_joules: float
    probe_joules: float
    program_joules: float


@dataclass(slots=True)
class Share:
    """A domain's joules for a row of the functions, threads or regions, given by its position."""

    domain: str
    kind: str
    row: int
    joules: float


@dataclass(slots=True)
class Power:
    """A meter's energy over a span, in seconds from the start of the run."""

    start_seconds: float
    end_seconds: float
    domain: str
    socket: int | None
    joules: float


class Activity(Struct, frozen=True, gc=False):
    """What was sampled in one block, stack, thread and region, in one of the run's equal spans.

    The rows add up to the program's joules, a thread's to that thread's, and a region's to that
    region's. A function's add up to its own at most. What the functions lack is in the rows that
    name none: the energy that counts placed, and the cheapest of a crowded span. A row with no
    thread is for time that no sample stands for.
    """

    start_seconds: float
    end_seconds: float
    thread: int | None
    """Its position among the threads."""
    region: int | None
    function: int | None
    frame: int | None
    samples: int
    cpu_seconds: float
    joules: float
    block: int | None = None


@dataclass(slots=True)
class Totals:
    started_at: float
    exit_code: int | None
    wall_seconds: float
    cpu_seconds: float
    total_joules: float
    idle_joules: float
    other_joules: float
    probe_joules: float
    program_joules: float
    counted_instructions: int | None
    counted_joules: float | None
    traced_seconds: float | None = None
    """The CPU time that Intel PT covered."""


@dataclass(slots=True)
class Run:
    totals: Totals
    objects: list[Object] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    blocks: Table[Block] = field(default_factory=partial(Table.of, Block))
    instructions: Table[Instruction] = field(default_factory=partial(Table.of, Instruction))
    sources: list[Source] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    power: list[Power] = field(default_factory=list)
    domains: list[Domain] = field(default_factory=list)
    shares: list[Share] = field(default_factory=list)
    simulated: list[SimulatedCost] = field(default_factory=list)
    benchmarks: list[Benchmark] = field(default_factory=list)
    inclusive_lines: Table[InclusiveLine] = field(default_factory=partial(Table.of, InclusiveLine))
    imports: list[Import] = field(default_factory=list)
    timeline: Table[Activity] = field(default_factory=partial(Table.of, Activity))
    """Empty in a profile of format 1."""

    def __setattr__(self, name: str, value: object) -> None:
        """Any table may be given as a list of rows."""
        if name in BY_COLUMN and isinstance(value, list):
            value = Table.of(TABLES[name], value)
        object.__setattr__(self, name, value)


@dataclass(kw_only=True)
class Profile(Header):
    warnings: list[Notice]
    runs: list[Run]
    """One for each repeat."""


TABLES: dict[str, type] = {f.name: get_args(f.type)[0] for f in fields(Run) if f.name != "totals"}
"""The class of each table's rows."""
BY_COLUMN = [f.name for f in fields(Run) if get_origin(f.type) is Table]


REFERENCES = {
    "functions": {"object": "objects"},
    "imports": {"object": "objects"},
    "blocks": {"function": "functions"},
    "instructions": {"block": "blocks"},
    "simulated": {"function": "functions"},
    "regions": {"parent": "regions"},
    "frames": {"parent": "frames", "function": "functions"},
    "timeline": {
        "thread": "threads",
        "region": "regions",
        "function": "functions",
        "frame": "frames",
        "block": "blocks",
    },
}
"""For each table, the table that each of its fields points into. A share names its own."""
