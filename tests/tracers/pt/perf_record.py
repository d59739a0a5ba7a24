"""Stands in for `perf record -e intel_pt//u -p PID --control ...` where there is no Intel PT.

It obeys perf's control protocol. Its perf.data holds the steps in steps.pickle, spread evenly over
the time for which it was tracing, and stamped by the real time-stamp counter. While it traces,
the file grows by TRACE_BYTES_PER_SECOND, as a real one would. What it was told goes to told.txt.
"""

import argparse
import os
import pickle
import select
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from greencc.core.branches import read_tsc
from tests.support.pt_recording import MARGIN_TSC, Recording, Timeline


def follow(pid, event, control, acknowledge, output):
    """The spans of tracing, in values of the counter. The first starts at the program's exec."""
    rate = float(os.environ.get("TRACE_BYTES_PER_SECOND", 0))
    launcher = os.readlink(f"/proc/{pid}/exe")
    spans, tracing, size, before = [], True, 0, time.monotonic()
    continuing = False
    with open("told.txt", "w") as told, open(output, "wb") as file:
        while True:
            ready = select.select([control], [], [], 0.001)[0]
            try:
                running = os.readlink(f"/proc/{pid}/exe") != launcher
            except OSError:
                return spans
            if running and tracing:
                spans += [] if continuing else [[read_tsc(), 0]]
                spans[-1][1] = read_tsc()
                size += rate * (time.monotonic() - before)
                file.truncate(int(size))
            continuing, before = running and tracing, time.monotonic()
            if ready:
                command = os.read(control, 64).decode().strip()
                print(command, file=told)
                os.write(acknowledge, b"ack\n\0")
                if command == "stop":
                    return spans
                tracing = {f"enable {event}": True, f"disable {event}": False}.get(command, tracing)


def leave_unfinished(path, share):
    """perf writes the size of its data, and what follows that, only as it ends."""
    with open(path, "r+b") as file:
        file.truncate(int(os.path.getsize(path) * share))
        file.seek(48)
        file.write(bytes(8))
    # It ignores a failure to write a piece of trace, so it can still exit with 0.
    print("failed to write perf data, error: No space left on device", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser()
    for option in ("-e", "-p", "-m", "-o", "--control"):
        parser.add_argument(option, required=True)
    options, _ = parser.parse_known_args()
    if refusal := os.environ.get("RECORD_FAILS"):
        sys.exit(f"Error:\n{refusal}")
    control, acknowledge = map(int, options.control.removeprefix("fd:").split(","))
    event = options.e.split("/")[1].removeprefix("name=")
    steps = pickle.loads(Path("steps.pickle").read_bytes())
    spans = follow(options.p, event, control, acknowledge, options.o)
    spans = np.array([span for span in spans if span[1] - span[0] > 10 * MARGIN_TSC])
    if len(spans):
        starts, lengths = spans[:, 0] + 4 * MARGIN_TSC, spans[:, 1] - spans[:, 0] - 8 * MARGIN_TSC
        elapsed = np.arange(len(steps.tids)) * lengths.sum() // len(steps.tids)
        span = lengths.cumsum().searchsorted(elapsed, "right")
        tsc = starts[span] + elapsed - (lengths.cumsum() - lengths)[span]
        pauses = set((np.flatnonzero(np.diff(span)) + 1).tolist())
        steps = replace(steps, tids=[int(options.p)] * len(tsc))
        Recording(steps, Timeline(tsc.tolist(), [0] * len(tsc), pauses=pauses)).write(options.o)
        if share := os.environ.get("RECORD_DIES_AT"):
            leave_unfinished(options.o, float(share))


main()
