"""A decoded trace: how often each straight run of code ran in each slice of a thread's time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

SLICE = np.dtype(
    [
        ("first_ns", "i8"),
        ("last_ns", "i8"),
        ("busy_ns", "i8"),
        ("pid", "i4"),
        ("tid", "i4"),
        ("cpu", "i4"),
        ("number", "i4"),
    ]
)
COUNT = np.dtype([("slice", "i4"), ("span", "i4"), ("times", "i8")])

KERNEL = "[kernel]"
TRACE_CUT = "trace-cut"
_ROWS_AT_ONCE = 1 << 16


class CodeSpan(NamedTuple):
    """Code that ran straight through, from a branch's target to the next taken branch."""

    path: str
    symbol: str | None
    """None if the code's place in the file is known. Otherwise its name, which may be empty."""
    offset: int
    """In the file; where that is not known, the address."""
    length: int
    """The distance to the last instruction."""
    completed: bool
    """False if an interrupt came before the last instruction."""
    resumed: bool
    """Tracing resumed at the first instruction, which need not start a block."""


@dataclass
class Trace:
    spans: list[CodeSpan]
    slices: np.ndarray
    """Rows of SLICE, by number."""
    counts: BinaryIO
    """Rows of COUNT. They are in a file because they grow with the trace."""
    branches: dict[str, int]
    """By kind, named as perf names them."""
    errors: Counter[str]
    """The gaps in the trace, by cause."""
    undecoded: set[str]
    """The files in which perf found no instruction to decode."""
    thread_names: dict[int, str]
    whole: bool = True
    """Tracing never paused."""
    limited_by: str | None = None
    """What kept an imported trace from the rest of its program, whose CPU time is then unknown."""
    ends_at_branches: bool = False
    """Tracing stopped at a plain call, return or jump, as only an address filter makes it."""
    root: str = ""
    """The folder that the recorded paths lie under."""

    def executions(self, slices: np.ndarray) -> np.ndarray:
        """How often each span ran in the slices for which `slices` is true."""
        total = np.zeros(len(self.spans), np.int64)
        for rows in self._rows():
            np.add.at(total, rows["span"], rows["times"] * slices[rows["slice"]])
        return total

    def spread(self, amounts: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Divide a row of amounts for each slice among its spans, by their counts times costs."""
        slice_costs = np.zeros(len(self.slices))
        for rows in self._rows():
            weights = rows["times"] * costs[rows["span"]]
            slice_costs += np.bincount(rows["slice"], weights, len(self.slices))
        shares = np.zeros((len(self.spans), amounts.shape[1]))
        for rows in self._rows():
            parts = rows["times"] * costs[rows["span"]] / slice_costs[rows["slice"]]
            for share, amount in zip(shares.T, amounts.T, strict=True):
                share += np.bincount(rows["span"], parts * amount[rows["slice"]], len(self.spans))
        return shares

    def _rows(self) -> Iterator[np.ndarray]:
        self.counts.seek(0)
        while data := self.counts.read(COUNT.itemsize * _ROWS_AT_ONCE):
            yield np.frombuffer(data, COUNT)
