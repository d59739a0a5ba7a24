"""Puts a trace's slices in place of the samples that they cover, so that both are paid alike."""

from typing import BinaryIO

import numpy as np

from greencc.core.events import KERNEL
from greencc.record.recording import SAMPLE, Rows, Spool

TRACED = -3
"""The file number of a row that stands for a slice. Its offset is the slice's number."""

# A sample is taken in an interrupt, a little after the trace has left user mode.
_SLACK_NS = 10_000
_STEP_NS = 10_000_000_000


def merge_slices(samples: Spool, slices: np.ndarray, merged: BinaryIO) -> None:
    """Write rows of SAMPLE: the slices, and the samples outside them or in the kernel."""
    slices = slices[_middles(slices).argsort(kind="stable")]
    middles, rows = _middles(slices), Rows(samples, SAMPLE)
    start = 0
    rows.until(-1)  # for there to be a row to peek at
    while upcoming := [*middles[start : start + 1], *rows.peek()["time_ns"]]:
        end_ns = min(upcoming) + _STEP_NS
        taken, end = rows.until(end_ns), int(middles.searchsorted(end_ns, "right"))
        stand_ins = _as_samples(slices[start:end])
        kept = np.full(len(taken), True)
        for tid in np.unique(taken["tid"]):
            its, mine = taken["tid"] == tid, stand_ins["tid"] == tid
            kept[its] = ~_covered(taken[its], slices[slices["tid"] == tid])
            nearest = _nearest(taken[its], stand_ins["time_ns"][mine])
            for name in ("region", "stack"):
                stand_ins[name][mine] = nearest[name]
        both = np.concatenate([taken[kept], stand_ins])
        merged.write(both[both["time_ns"].argsort(kind="stable")].tobytes())
        start = end


def _middles(slices: np.ndarray) -> np.ndarray:
    middles: np.ndarray = (slices["first_ns"] + slices["last_ns"]) // 2
    return middles


def _as_samples(slices: np.ndarray) -> np.ndarray:
    rows = np.zeros(len(slices), SAMPLE)
    rows["time_ns"], rows["weight_ns"] = _middles(slices), slices["busy_ns"].clip(1)
    rows["file"], rows["offset"] = TRACED, slices["number"]
    rows["region"] = rows["stack"] = -1
    for name in ("pid", "tid", "cpu"):
        rows[name] = slices[name]
    return rows


def _covered(samples: np.ndarray, slices: np.ndarray) -> np.ndarray:
    if not len(slices):
        return np.full(len(samples), False)
    times = samples["time_ns"]
    latest = slices["first_ns"].searchsorted(times, "right") - 1
    inside = (latest >= 0) & (times <= slices["last_ns"][latest] + _SLACK_NS)
    covered: np.ndarray = inside & (samples["file"] != KERNEL)
    return covered


def _nearest(samples: np.ndarray, times_ns: np.ndarray) -> np.ndarray:
    between = (samples["time_ns"][:-1] + samples["time_ns"][1:]) // 2
    nearest: np.ndarray = samples[between.searchsorted(times_ns)]
    return nearest
