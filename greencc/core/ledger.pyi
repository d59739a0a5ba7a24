import numpy as np

def split_intervals(
    edges_ns: np.ndarray, joules: np.ndarray, samples: np.ndarray, shares: np.ndarray
) -> None:
    """Fill `shares` with each sample's part of the joules of the intervals that it overlaps."""

class Ledger:
    def book(self, samples: np.ndarray, joules: np.ndarray, seconds_per_ns: float) -> None: ...
    def places(self) -> list[tuple[int, int, int, float, float]]:
        """Rows of file number, offset, samples, seconds and joules, in order."""
    def threads(self) -> list[tuple[int, int, int, float, float]]:
        """Rows of process id, thread id, samples, seconds and joules, in order."""
    def regions(self) -> list[tuple[int, int, int, float, float]]:
        """Rows of region number (-1 for none), 0, samples, seconds and joules, in order."""
    def stacks(self) -> list[tuple[int, int, int, float, float]]:
        """The same by node of the call tree."""
    def thread_places(self) -> dict[tuple[tuple[int, int], tuple[int, int]], float]:
        """Joules by the keys of a thread and a place. Past a limit, new pairs are left out."""
    def region_places(self) -> dict[tuple[tuple[int, int], tuple[int, int]], float]:
        """The same by region."""
