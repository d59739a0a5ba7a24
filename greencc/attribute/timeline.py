"""When the program's energy was spent, by thread, region and stack."""

from collections.abc import Callable, Mapping

import numpy as np

from greencc.base.arrays import group, ratio, sum_by
from greencc.core.ledger import Ledger
from greencc.profile import model
from greencc.profile.columns import NONE, Table
from greencc.profile.timeline import beyond, laid_out, span_edges
from greencc.record.recording import Recording
from greencc.record.slices import TRACED

_KEYS = ("span", "pid", "tid", "region", "stack", "file", "offset")
_AMOUNTS = ("samples", "seconds", "joules")
_NO_CODE = {"stack": NONE, "file": TRACED, "offset": 0}
_NO_TASK = {"pid": NONE, "tid": NONE, "region": NONE}

_Cells = dict[str, np.ndarray]
Leaf = tuple[int, int]
"""The row of a function and that of a frame. Either may be NONE."""


class SampledSpans:
    """Adds up samples, which come in order of time, in memory that does not grow with the run."""

    def __init__(self, recording: Recording) -> None:
        times_ns = recording.checkpoints["time_ns"]
        self._start_ns = times_ns[0]
        self.edges = span_edges(float(times_ns[-1] - times_ns[0]) / 1e9)
        self._closed: list[_Cells] = []
        self._open = {name: np.zeros(0, np.int64) for name in (*_KEYS, *_AMOUNTS)}

    def book(self, samples: np.ndarray, joules: np.ndarray, seconds_per_ns: float) -> None:
        if not len(samples):
            return
        by_place = (samples["stack"] < 0) & (samples["file"] != TRACED)
        new = {name: samples[name] for name in ("pid", "tid", "region", "stack")} | {
            "span": self.edges[1:-1].searchsorted((samples["time_ns"] - self._start_ns) / 1e9),
            "file": np.where(by_place, samples["file"], TRACED),
            "offset": samples["offset"].astype(np.int64) * by_place,
            "samples": samples["file"] != TRACED,
            "seconds": samples["weight_ns"] * seconds_per_ns,
            "joules": joules,
        }
        cells = _added(_joined([self._open, new]))
        is_open = cells["span"] == new["span"][-1]
        self._open = {name: column[is_open] for name, column in cells.items()}
        if not is_open.all():
            self._closed.append(_folded({name: column[~is_open] for name, column in cells.items()}))

    def cells(self) -> _Cells:
        return _joined([*self._closed, _folded(self._open)])


def _joined(parts: list[_Cells]) -> _Cells:
    return {name: np.concatenate([part[name] for part in parts]) for name in (*_KEYS, *_AMOUNTS)}


def _added(cells: _Cells) -> _Cells:
    groups = group(*(cells[name] for name in _KEYS))
    keys = {name: cells[name][groups.first] for name in _KEYS}
    return keys | {name: groups.sum(cells[name]) for name in _AMOUNTS}


def _folded(cells: _Cells) -> _Cells:
    """Many cells may yet become one row, so this keeps more of them than a profile does."""
    for times, blank in ((4, _NO_CODE), (8, _NO_CODE | _NO_TASK)):
        over = beyond(
            times * model.MOST_SPAN_ROWS,
            cells["span"],
            cells["joules"],
            np.arange(len(cells["span"])),
        )
        if over.any():
            cells = _added(cells | {n: np.where(over, its, cells[n]) for n, its in blank.items()})
    return cells


def add_timeline(
    run: model.Run,
    spans: SampledSpans,
    ledger: Ledger,
    thread_rows: Mapping[tuple[int, int], int],
    leaf_of: Callable[[int, int, int], Leaf],
    unsampled: tuple[np.ndarray, np.ndarray],
) -> None:
    """`leaf_of` takes a sample's stack, file and offset.

    `unsampled` has the CPU time that no sample stands for, and the wall time, in each span.
    """
    cells = spans.cells()
    tasks = group(cells["pid"], cells["tid"])
    keys = zip(*(cells[name][tasks.first].tolist() for name in ("pid", "tid")), strict=True)
    thread = np.array([thread_rows.get(task, NONE) for task in keys], int)[tasks.of]
    code = group(*(cells[name] for name in _NO_CODE))
    stacks, files, offsets = (cells[name][code.first] for name in _NO_CODE)
    leaves = map(leaf_of, stacks.tolist(), files.tolist(), offsets.astype(np.uint64).tolist())
    function, frame = np.array(list(leaves), int).reshape(-1, 2)[code.of].T

    # Each thread's cells add up to its own row, which is less its probes.
    sampled = np.zeros(len(run.threads) + 1)
    for pid, tid, *_, used in ledger.threads():
        sampled[thread_rows[pid, tid]] += used
    gains = ratio(np.array([*(row.joules for row in run.threads), 0]), sampled)
    gains[NONE] = sum(row.joules for row in run.threads) / (sampled.sum() or 1)
    joules = cells["joules"] * gains[thread]
    joules *= min(run.totals.program_joules / (joules.sum() or 1), 1)

    # Counts give some of what was sampled in a function to others, which the samples missed.
    leaf = group(function, frame)
    owned = [
        run.frames[at].joules if at != NONE else run.functions[row].joules if row != NONE else 0
        for row, at in zip(function[leaf.first].tolist(), frame[leaf.first].tolist(), strict=True)
    ]
    named = joules * ratio(np.array(owned, float), leaf.sum(joules)).clip(0, 1)[leaf.of]

    seconds, wall = unsampled
    count = len(seconds)
    choices = seconds, sum_by(cells["span"], joules, count), wall
    weights = next((its for its in choices if its.any()), np.ones(count))
    rest = max(run.totals.program_joules - joules.sum(), 0) * weights / weights.sum()
    none, zero = np.full(len(joules), NONE), np.zeros(len(joules), int)
    nobody, nothing = np.full(count, NONE), np.zeros(count, int)
    parts = {
        "start_seconds": (zero, zero, nothing),
        "end_seconds": (zero, zero, nothing),
        "thread": (thread, thread, nobody),
        "region": (cells["region"], cells["region"], nobody),
        "function": (function, none, nobody),
        "frame": (frame, none, nobody),
        "block": (none, none, nobody),
        "samples": (cells["samples"], zero, nothing),
        "cpu_seconds": (cells["seconds"], zero, seconds),
        "joules": (named, joules - named, rest),
    }
    rows = Table(model.Activity, {name: np.concatenate(its) for name, its in parts.items()})
    numbers = np.concatenate([cells["span"], cells["span"], np.arange(count)])
    run.timeline = laid_out(rows, spans.edges, numbers)


def by_span(recording: Recording, spans: SampledSpans, by_window: np.ndarray) -> np.ndarray:
    """Divide an amount for each window among the spans, evenly over the window's time."""
    times_ns = recording.checkpoints["time_ns"]
    so_far = np.append(0, by_window.cumsum())
    parts: np.ndarray = np.diff(np.interp(spans.edges, (times_ns - times_ns[0]) / 1e9, so_far))
    return parts.clip(0)
