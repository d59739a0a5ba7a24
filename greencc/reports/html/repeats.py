"""Each repeat's timeline, from which the page gives a part the repeats' confidence intervals."""

from typing import Any

import numpy as np

from greencc.base.arrays import group
from greencc.base.statistics import critical_value
from greencc.profile.columns import NONE
from greencc.profile.model import Run
from greencc.profile.part import with_every_row_named
from greencc.profile.selection import positions_in_mean
from greencc.reports.view import CONFIDENCE, View

MOST_ROWS = 1_000_000  # keeps the file quick to open


def repeats_data(view: View, mean: Run) -> dict[str, Any] | None:
    """`mean` has every row named. Return None for a single run, or for too many rows.

    Functions are matched as in `View.function_margins`, so each has the `key` of the first like it.
    """
    runs = view.profile.runs
    if not runs[1:] or not mean.timeline or sum(len(run.timeline) for run in runs) > MOST_ROWS:
        return None
    keys = {(f.name, f.address): f.id for f in reversed(mean.functions)}

    def keys_of(run: Run) -> list[int]:
        return [keys.get((f.name, f.address), NONE) for f in run.functions]

    def rows_of(run: Run, threads: list[int], regions: list[int]) -> dict[str, np.ndarray]:
        rows, positions = run.timeline, {"thread": threads, "region": regions}
        columns = {name: rows.column(name) for name in ("start_seconds", "end_seconds")}
        for name, its in (positions | {"function": keys_of(run)}).items():
            columns[name] = np.array([*its, NONE])[rows.column(name)]
        alike = group(*(columns[name] for name in ("thread", "region", "function")), _spans(run))
        joules = alike.sum(rows.column("joules")) / view.units
        return {name: its[alike.first] for name, its in columns.items()} | {"joules": joules}

    pairs = zip(runs, positions_in_mean(view.profile, mean), strict=True)
    return {
        "criticalValue": critical_value(len(runs) - 1, 1 - CONFIDENCE),
        "key": np.array(keys_of(mean)),
        "runs": [rows_of(with_every_row_named(run), *positions) for run, positions in pairs],
    }


def _spans(run: Run) -> np.ndarray:
    return np.unique(run.timeline.column("start_seconds"), return_inverse=True)[1]
