"""When the program's energy was spent, by thread, region, stack and block."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from greencc.base.arrays import appended, group, ratio, sum_by
from greencc.profile import model
from greencc.profile.columns import NONE, Table, kinds
from greencc.profile.timeline import beyond, laid_out, span_edges
from greencc.record.recording import Recording
from greencc.record.slices import TRACED

_KEYS = ("span", "pid", "tid", "region", "stack", "file", "offset")
_AMOUNTS = ("samples", "seconds", "joules")
_NO_PLACE = {"file": TRACED, "offset": 0}
_NO_CODE = _NO_PLACE | {"stack": NONE}
_NO_TASK = {"pid": NONE, "tid": NONE, "region": NONE}
_ROUNDING = 1e-9
# Unsampled time is known only by window, so a region may have a little more of it than its own
# spans hold. This is a share of the region's energy.
_MOST_BORROWED = 0.05

_Cells = dict[str, np.ndarray]
Leaf = tuple[int, int]
"""The row of a function and that of a frame. Either may be NONE."""


class Code(NamedTuple):
    """What the places and stacks of samples came to in a run. A place is a file and an offset."""

    leaf_of: Callable[[int, int, int], Leaf]
    """Takes a stack and a place."""
    address_of: Callable[[int, int], int]
    gains: Mapping[tuple[int, int], float]
    """What became of a sampled joule at each place, in its thread."""


class SampledSpans:
    """Adds up samples, which come in order of time, in memory that does not grow with the run."""

    def __init__(self, recording: Recording) -> None:
        times_ns = recording.checkpoints["time_ns"]
        self._start_ns = times_ns[0]
        self.edges = span_edges(float(times_ns[-1] - times_ns[0]) / 1e9)
        self.unsampled_joules = np.zeros(len(times_ns) - 1)
        """In each window of the recording, where a meter tells them apart."""
        self._closed: list[_Cells] = []
        self._open = {name: np.zeros(0, np.int64) for name in (*_KEYS, *_AMOUNTS)}

    def book(self, samples: np.ndarray, joules: np.ndarray, seconds_per_ns: float) -> None:
        if not len(samples):
            return
        sampled = samples["file"] != TRACED
        new = {name: samples[name] for name in ("pid", "tid", "region", "stack", "file")} | {
            "span": self.edges[1:-1].searchsorted((samples["time_ns"] - self._start_ns) / 1e9),
            "offset": samples["offset"].astype(np.int64) * sampled,
            "samples": sampled,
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
    for times, blank in ((2, _NO_PLACE), (6, _NO_CODE), (10, _NO_CODE | _NO_TASK)):
        each = np.arange(len(cells["span"]))
        over = beyond(times * model.MOST_SPAN_ROWS, cells["span"], cells["joules"], each)
        if blank is _NO_PLACE:  # without a stack, only the place tells the function
            over &= cells["stack"] >= 0
        if over.any():
            cells = _added(cells | {n: np.where(over, its, cells[n]) for n, its in blank.items()})
    return cells


def add_timeline(
    run: model.Run,
    spans: SampledSpans,
    thread_rows: Mapping[tuple[int, int], int],
    code: Code,
    unsampled: Sequence[np.ndarray],
) -> None:
    """`unsampled` has the joules and CPU time without samples, and the wall time, in each span.

    Regions then lose the unsampled energy that cannot have been spent while they ran.
    """
    cells = spans.cells()
    span, region, file = cells["span"], cells["region"], cells["file"]
    offset = cells["offset"].astype(np.uint64)
    thread = _each(lambda *task: thread_rows.get(task, NONE), cells["pid"], cells["tid"])
    bare = cells["stack"] < 0
    leaves = _each(code.leaf_of, cells["stack"], np.where(bare, file, TRACED), offset * bare)
    function, frame = leaves.reshape(-1, 2).T.astype(int)
    block = _blocks_at(run, function, _each(code.address_of, file, offset))
    gains = _each(lambda *place: code.gains.get(place, np.nan), file, offset)
    joules = _as_in_threads(run, cells["joules"], gains, function, thread.astype(int))

    # Counts give some of what was sampled in a function to others, which the samples missed.
    leaf = group(function, frame)
    owned = [
        run.frames[at].joules if at != NONE else run.functions[row].joules if row != NONE else 0
        for row, at in zip(function[leaf.first].tolist(), frame[leaf.first].tolist(), strict=True)
    ]
    named = joules * ratio(np.array(owned, float), leaf.sum(joules)).clip(0, 1)[leaf.of]
    given = joules - named

    # A region's own row leaves out some of that, and takes in some of the time without samples.
    in_region = sum_by(region + 1, joules, len(run.regions) + 1)
    surplus = in_region - [in_region[0], *(row.joules for row in run.regions)]
    surplus *= abs(surplus) > _ROUNDING * in_region
    can_leave = sum_by(region + 1, given, len(surplus))
    left = given * ratio(surplus, can_leave).clip(0, 1)[region + 1]
    rest = max(run.totals.program_joules - joules.sum(), 0)
    wanted = (-surplus).clip(0) * (in_region > 0)
    wanted *= min(rest / (wanted.sum() or 1), 1)

    metered, seconds, wall = unsampled
    in_span = sum_by(span, joules, len(seconds))
    choices = metered, seconds, in_span, wall
    weights = next((its for its in choices if its.any()), np.ones(len(seconds)))
    unseen = rest * weights / weights.sum()
    room = joules * (ratio(unseen, in_span)[span] + _MOST_BORROWED)
    taken = room * ratio(wanted, sum_by(region + 1, room, len(wanted))).clip(0, 1)[region + 1]
    _take_from_regions(run, (wanted - sum_by(region + 1, taken, len(wanted)))[1:])
    elsewhere = (unseen - sum_by(span, taken, len(unseen))).clip(0)
    elsewhere *= max(rest - taken.sum(), 0) / (elsewhere.sum() or 1)
    evidence = {"samples": cells["samples"], "cpu_seconds": cells["seconds"]}
    where = {"function": function, "frame": frame, "block": block}
    parts, numbers = (
        [_rows(joules=named, thread=thread, region=region, **where, **evidence)],
        [span],
    )
    for columns in (
        {"joules": given - left, "thread": thread, "region": region},
        {"joules": left, "thread": thread},
        {"joules": taken, "region": region},
    ):
        # Few cells have any of these, and a long run has a million cells.
        kept = columns["joules"] > 0
        parts.append(_rows(**{name: column[kept] for name, column in columns.items()}))
        numbers.append(span[kept])
    rows = Table.joined([*parts, _rows(joules=elsewhere, cpu_seconds=seconds)])
    del parts, cells
    run.timeline = laid_out(rows, spans.edges, np.concatenate([*numbers, np.arange(len(seconds))]))


def _take_from_regions(run: model.Run, joules: np.ndarray) -> None:
    """Take back the unsampled energy that counts gave each region, but that fell at other times."""
    kept = 1 - ratio(joules, np.array([row.joules for row in run.regions])).clip(0, 1)
    for region, factor in zip(run.regions, kept.tolist(), strict=True):
        region.joules *= factor
    for share in run.shares:
        if share.kind == "regions":
            share.joules *= float(kept[share.row])


def _each(look_up: Callable[..., object], *keys: np.ndarray) -> np.ndarray:
    """Return a function's value for each row of keys, calling it once for each distinct row."""
    alike = group(*keys)
    values = list(map(look_up, *(column[alike.first].tolist() for column in keys)))
    found: np.ndarray = np.array(values)[alike.of]
    return found


def _rows(**known: np.ndarray) -> Table[model.Activity]:
    """Return rows that name nothing and have no amounts, but for the columns that are given."""
    count = len(known["joules"])
    amounts = ("start_seconds", "end_seconds", "samples", "cpu_seconds", "joules")
    columns: dict[str, np.ndarray] = {
        name: known.get(name, np.full(count, 0 if name in amounts else NONE)).astype(kind.type)
        for name, kind in kinds(model.Activity).items()
    }
    return Table(model.Activity, columns)


def _blocks_at(run: model.Run, function: np.ndarray, address: np.ndarray) -> np.ndarray:
    """Return the block of each function that holds each address, or NONE."""
    blocks = run.blocks.take(run.blocks.column("samples") > 0)
    if not blocks:
        return np.full(len(function), NONE)
    owners, starts = blocks.column("function"), blocks.column("address")
    keys = owners + 1j * starts  # complex numbers sort by their two parts in turn
    order = keys.argsort()
    at = order[keys[order].searchsorted(function + 1j * address, "right") - 1]
    holds = (starts[at] <= address) & (address < starts[at] + blocks.column("size")[at])
    found: np.ndarray = np.where(holds & (owners[at] == function), blocks.column("id")[at], NONE)
    return found


def _as_in_threads(
    run: model.Run, sampled: np.ndarray, gains: np.ndarray, function: np.ndarray, thread: np.ndarray
) -> np.ndarray:
    """Return the program's joules of each cell, which add up to each thread's.

    A cell whose place was folded away has no gain, and takes the mean of its function's others.
    """
    known, count = ~np.isnan(gains), len(run.functions) + 1
    joules: np.ndarray = sampled * np.nan_to_num(gains)
    usual = joules.sum() / (sampled[known].sum() or 1) or 1
    before, after = (sum_by(function + 1, its * known, count) for its in (sampled, joules))
    means = appended(usual, ratio(after, before, usual)[1:])
    joules = np.where(known, joules, sampled * means[function + 1])

    # The cells that were folded out of their threads hold what those then lack.
    due = np.array([row.joules for row in run.threads], float)
    have = sum_by(thread + 1, joules, len(due) + 1)
    factors = ratio(due, have[1:]).clip(0, 1 if have[0] else None)
    lacking = max(due.sum() - factors @ have[1:], 0)
    joules *= appended(lacking / (have[0] or 1), factors)[thread + 1]
    joules *= min(run.totals.program_joules / (joules.sum() or 1), 1)
    return joules


def by_span(recording: Recording, spans: SampledSpans, by_window: np.ndarray) -> np.ndarray:
    """Divide an amount for each window among the spans, evenly over the window's time."""
    times_ns = recording.checkpoints["time_ns"]
    so_far = appended(0, by_window.cumsum())
    parts: np.ndarray = np.diff(np.interp(spans.edges, (times_ns - times_ns[0]) / 1e9, so_far))
    return parts.clip(0)
