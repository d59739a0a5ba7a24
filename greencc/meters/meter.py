"""What every meter offers."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import BinaryIO, Protocol, runtime_checkable

import numpy as np

from greencc.base.errors import NotStored
from greencc.base.notices import Notice

SECOND_NS = 1_000_000_000
NO_SPACE = "no space for the meter's readings", "set TMPDIR to a larger disk"
_FEWEST_UPDATES = 10
_SLOW_NS = 50_000_000

Reader = Callable[[], Sequence[int]]
"""Gives each channel's microjoules since it was opened."""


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

    def polling(self, spool: BinaryIO, warnings: list[Notice]) -> AbstractContextManager[None]:
        """Write readings to `spool` for the length of a `with` block.

        A reading is a row of int64: nanoseconds on CLOCK_MONOTONIC, then each channel's
        microjoules since the first row. What went wrong is added to `warnings` at the end.
        """

    def reading(self, warnings: list[Notice]) -> AbstractContextManager[Reader]:
        """Read on demand. The caller reads often enough to follow wraps and changes of power."""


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


def warn_if_brief(meter: Meter, elapsed_ns: int, warnings: list[Notice]) -> None:
    decides_total = any(channel.in_total for channel in meter.channels)
    if (
        decides_total
        and meter.period_ns >= _SLOW_NS
        and elapsed_ns < _FEWEST_UPDATES * meter.period_ns
    ):
        period = meter.period_ns / SECOND_NS
        warnings.append(
            Notice(
                "brief-run",
                f"The {meter.name} meter updates about every {period:.2g} s, so its joules are "
                "rough for so short a run",
                f"Make the run last {_FEWEST_UPDATES * period:.0f} s or more",
            )
        )
