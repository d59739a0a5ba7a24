"""What a run leaves for attribution. The parts that grow with time are in temporary files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from greencc.meters.meter import Channel
from greencc.models.events import EventModel
from greencc.models.microarchitecture import Cpu
from greencc.models.tenancy import Tenancy
from greencc.profile.header import Commit, Machine
from greencc.record.held import HeldFiles
from greencc.record.packed import PackedRows
from greencc.tracers.tracer import Evidence

Spool = BinaryIO | PackedRows
IMPORTED = "perf record"
"""The sampler of an imported recording."""

SAMPLE = np.dtype(
    [
        ("time_ns", "i8"),
        ("weight_ns", "i8"),
        ("offset", "u8"),
        ("file", "i4"),
        ("pid", "i4"),
        ("tid", "i4"),
        ("cpu", "i4"),
        ("region", "i4"),
        ("stack", "i4"),
    ]
)


def checkpoint_type(sockets: int) -> np.dtype:
    """The first and last checkpoints are the run's start and end, and the rest cut it into windows.

    `measuring` is for the window that follows. The last two fields are CPU time so far: of the
    program (0 if the sampler cannot tell), and of each socket.
    """
    fields = [(name, "i8", ()) for name in ("time_ns", "measuring", "program_ns")]
    return np.dtype([*fields, ("machine_ns", "i8", (sockets,))])


@dataclass(frozen=True)
class Idle:
    watts: float
    busy_cpus: float
    """The background load that those watts include."""
    source: str
    channel_watts: tuple[float, ...] = ()


@dataclass
class Readings:
    meter: str
    channels: Sequence[Channel]
    spool: BinaryIO
    idle: Idle
    period_ns: int = 1_000_000
    doubted: set[int] = field(default_factory=set)
    """The channels whose readings are no measurement of this run. No report shows them."""

    def trusted(self) -> list[tuple[int, Channel]]:
        return [pair for pair in enumerate(self.channels) if pair[0] not in self.doubted]

    @property
    def has_total(self) -> bool:
        return any(channel.in_total for _, channel in self.trusted())


@dataclass
class ThreadEnergy:
    """What a counter model gave each thread."""

    spool: BinaryIO
    model: EventModel
    fitted: bool


def reading_type(channels: Sequence[Channel]) -> np.dtype:
    return np.dtype([("time_ns", "i8"), ("energy_uj", "i8", (len(channels),))])


@dataclass(frozen=True)
class Ending:
    exit_code: int | None
    """None if the program lives on, or is not greencc's child."""
    user_seconds: float
    system_seconds: float
    page_faults: int = 0
    """Of the whole run, if it has ended."""


@dataclass
class Recording(Evidence):
    command: list[str]
    started_at: float
    """Seconds since the epoch."""
    ending: Ending
    checkpoints: np.ndarray
    samples: Spool
    """Rows of SAMPLE, in order of time."""
    readings: Readings | None
    samples_alone: Spool | None = None
    """As they were before a trace's slices took the place of some."""
    held: HeldFiles = field(default_factory=HeldFiles)
    folder: str = field(default_factory=os.getcwd)
    program: str | None = None
    """The executable that the command named."""
    attached: bool = False
    sockets: dict[int, int] = field(default_factory=dict)
    """By CPU."""
    machine: Machine = field(default_factory=Machine)
    commit: Commit | None = None
    regions: list[tuple[int, str, int, float]] = field(default_factory=list)
    """What a sample's `region` refers to: parent, name, entries and seconds."""
    stacks: list[tuple[int, int, int]] = field(default_factory=list)
    """What a sample's `stack` refers to: parent, file and offset."""
    thread_energy: ThreadEnergy | None = None
    tenancy: Tenancy | None = None
    """The CPU-time model that was asked for by name."""
    cpu: Cpu | None = None
    """That of another machine, for an imported recording."""

    def ticks_ns(self) -> np.ndarray:
        if not self.readings:
            return self.checkpoints["time_ns"]
        self.readings.spool.seek(0)
        rows = np.frombuffer(self.readings.spool.read(), reading_type(self.readings.channels))
        return np.union1d(self.checkpoints["time_ns"], rows["time_ns"])


class Rows:
    """Reads a spool of rows that start with a time, a span at a time, in bounded memory."""

    def __init__(self, spool: Spool, dtype: np.dtype) -> None:
        spool.seek(0)
        self._spool, self._dtype = spool, dtype
        self._held = np.empty(0, dtype)

    def until(self, time_ns: int) -> np.ndarray:
        """The rows not yet taken, up to and including a time."""
        pieces = [self._held]
        while not len(pieces[-1]) or pieces[-1]["time_ns"][-1] <= time_ns:
            if not (data := self._spool.read(self._dtype.itemsize * 32768)):
                break
            pieces.append(np.frombuffer(data, self._dtype))
        if len(pieces) > 1:  # as bytes, which is several times as fast as field by field
            joined = np.concatenate([piece.view(np.uint8) for piece in pieces])
            self._held = joined.view(self._dtype)
        count = self._held["time_ns"].searchsorted(time_ns, "right")
        taken, self._held = self._held[:count], self._held[count:]
        return taken

    def peek(self) -> np.ndarray:
        """The row after those taken, or no row at the end."""
        return self._held[:1]
