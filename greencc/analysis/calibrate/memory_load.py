"""A workload that misses every cache. Its arguments are a kind, mebibytes and seconds."""

import sys
import time

import numpy as np

KINDS = ("stream", "gather")


def main(kind: str, mebibytes: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    cells = np.ones(mebibytes << 17, np.int64)
    places = np.random.default_rng(0).integers(len(cells), size=len(cells) // 16)
    while time.monotonic() < deadline:
        if kind == "stream":
            cells += 1
        else:
            cells.take(places)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
