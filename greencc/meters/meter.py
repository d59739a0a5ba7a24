"""What every meter offers."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import BinaryIO, Protocol, runtime_checkable

import numpy as np

from greencc.base.errors import NotStored, Unavailable
from greencc.base.notices import Notice

SECOND_NS = 1_000_000_000
NO_SPACE = "no space for the meter's readings", "set TMPDIR to a larger disk"
RAPL_PERIOD_NS = 1_000_000
SLOW_PERIOD_NS = 50_000_000
"""A meter that updates no more often cannot tell one function from the next."""

Reader = Callable[[], Sequence[int]]
"""Gives each channel's microjoules since it was opened."""
Mark = Callable[[bool], None]
"""Asks for a reading now, and says whether every update is wanted from now on."""


@dataclass(frozen=True)
class Channel:
    domain: str
    """package, cores, uncore, dram, psys, gpu or machine."""
    socket: int | None
    """For a GPU, its number."""
    in_total: bool
    """False for a GPU, and for a domain that lies inside another or overlaps them all."""


class Meter(Protocol):
    name: str
    channels: Sequence[Channel]
    identity: str
    """Tells this meter from another machine's, for what is cached about it."""
    period_ns: int
    """How often it updates."""
    shortest_seconds: float
    """It is too slow for a shorter span."""

    def polling(self, spool: BinaryIO, warnings: list[Notice]) -> AbstractContextManager[Mark]:
        """Write readings to `spool` for the length of a `with` block.

        A meter of registers is read only a few times a second, unless the Mark asks for more.

        A reading is a row of int64: nanoseconds on CLOCK_MONOTONIC, then each channel's
        microjoules since the first row. What went wrong is added to `warnings` at the end.
        """

    def reading(self, warnings: list[Notice]) -> AbstractContextManager[Reader]:
        """Read on demand. The caller reads often enough to follow wraps and changes of power."""

    def doubts(self, seconds: float) -> Sequence[Unavailable | None]:
        """For each channel, why a span of the latest polling or reading is no measurement."""


def ignore_mark(fast: bool) -> None:
    """The Mark of a meter that keeps its own pace."""


@runtime_checkable
class LoggedMeter(Protocol):
    """A meter of one channel that was already logging before the run."""

    def recent_watts(self) -> float: ...


def write_rows(spool: BinaryIO, rows: np.ndarray | Sequence[int]) -> None:
    try:
        spool.write(np.asarray(rows, np.int64).tobytes())
        spool.flush()
    except OSError as error:
        raise NotStored(*NO_SPACE) from error


def read_rows(spool: BinaryIO, meter: Meter) -> np.ndarray:
    spool.seek(0)
    return np.frombuffer(spool.read(), np.int64).reshape(-1, 1 + len(meter.channels))


def energy_at(rows: np.ndarray, times_ns: np.ndarray | Sequence[int]) -> np.ndarray:
    """Each channel's microjoules at some times, a row for each."""
    wanted, known = np.asarray(times_ns) - rows[0, 0], rows[:, 0] - rows[0, 0]
    return np.transpose([np.interp(wanted, known, column) for column in rows[:, 1:].T])
