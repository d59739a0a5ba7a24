"""The rows of a loaded profile. Their fields are the JSON report's keys, and `basis`.

`basis` is that of the total which a row's joules are apportioned from. None means unknown.
A count is a float where it is per unit of work.
"""

from typing import NamedTuple


class Function(NamedTuple):
    name: str
    object: str | None
    address: int | None
    file: str | None
    line: int | None
    calls: float | None
    instructions: float | None
    counted_joules: float | None
    cpu_seconds: float
    samples: int
    joules: float
    basis: str
    inclusive_joules: float | None
    error_joules: float | None
    margin_joules: float | None
    traced_joules: float | None
    inexact: str | None


class Line(NamedTuple):
    file: str
    line: int | None
    instructions: float | None
    counted_joules: float | None
    samples: int
    joules: float
    basis: str
    error_joules: float | None
    traced_joules: float | None
    inexact: str | None


class File(NamedTuple):
    file: str
    instructions: float | None
    counted_joules: float | None
    samples: int
    joules: float
    basis: str
    error_joules: float | None
    traced_joules: float | None
    inexact: str | None


class Cause(NamedTuple):
    file: str
    line: int | None
    joules: float
    basis: str
    self_joules: float
    kernel_joules: float | None


class Reason(NamedTuple):
    file: str
    line: int | None
    joules: float
    basis: str
    reason: str
    counted_joules: float
    counted_share: float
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


class Block(NamedTuple):
    function: str
    object: str | None
    address: int
    size: int
    length: int
    probes: int
    file: str | None
    line: int | None
    count: float | None  # type: ignore[assignment]  # the JSON key hides a method of tuples
    samples: int
    joules: float
    basis: str
    error_joules: float | None
    traced: float | None
    traced_joules: float | None
    inexact: str | None


class Call(NamedTuple):
    caller: str
    callee: str
    joules: float
    basis: str


class Thread(NamedTuple):
    pid: int | None
    tid: int | None
    name: str | None
    label: str | None
    start_function: str | None
    samples: int
    cpu_seconds: float
    joules: float
    basis: str
    watts: float
    error_joules: float | None
    wakeups: float | None
    context_switches: float | None
    page_faults: float | None


class Region(NamedTuple):
    name: str
    entries: float | None
    seconds: float | None
    cpu_seconds: float
    samples: int
    joules: float
    basis: str
    self_joules: float
    error_joules: float | None


class Repeat(NamedTuple):
    repeat: int
    started_at: float
    exit_code: int | None
    wall_seconds: float
    cpu_seconds: float
    total_joules: float
    idle_joules: float
    other_joules: float
    probe_joules: float
    program_joules: float
    basis: str
    counted_instructions: float | None
    counted_joules: float | None
    traced_seconds: float | None


class Rank(NamedTuple):
    rank: int
    host: str
    started_at: float
    exit_code: int | None
    wall_seconds: float
    cpu_seconds: float
    joules: float
    basis: str
    counted_instructions: float | None
    counted_joules: float | None
    node_joules: float
    other_tenants: bool | None


class Power(NamedTuple):
    start_seconds: float
    end_seconds: float
    domain: str
    socket: int | None
    joules: float
    basis: str


class Activity(NamedTuple):
    """What one thread spent in one function and region, in one span of time."""

    start_seconds: float
    end_seconds: float
    tid: int | None
    region: str | None
    function: str
    cpu_seconds: float
    joules: float
    basis: str
