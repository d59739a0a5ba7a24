"""Every listing that `report --by` offers: its rows, and its columns in text and in HTML."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from greencc.base.words import count, short_path
from greencc.reports import breakdowns, tables
from greencc.reports.cells import amount, percent, place, runs
from greencc.reports.part_summary import WHOLE_RUN_COLUMNS
from greencc.reports.reasons import reasons
from greencc.reports.rows import Row, Rows, values_of
from greencc.reports.view import View
from greencc.tracers.request import Tracing

LARGE_TABLES = ("blocks", "instructions")
"""Machine code is most of a profile, and many reports show none of it."""
SOLVED = ("instructions", "count")
"""The keys whose values are lower bounds in a row that is `inexact`."""
_WHOLE_RUN_MARK = "*"
_ROUNDING = 1e-13  # of a part's energy
_FUNCTION_KEYS = {"name", "function", "caller", "callee"}
_TEXT_OF_KIND: dict[str, Callable[[Any], str]] = {
    "J": amount,
    "W": lambda watts: amount(watts, "W"),
    "s": lambda seconds: amount(seconds, "s"),
    "count": count,
    "percent": percent,
    "hex": hex,
}


class Column(NamedTuple):
    key: str
    heading: str
    kind: str
    """How its values are shown. "place" joins a row's file and line; "where" drops the folder."""

    def cell(self, row: Row, folder: str) -> str:
        """Return its text in a row. `folder` is where the program ran."""
        if self.kind in ("place", "where"):
            path = row["file"] and short_path(row["file"], folder)
            text = place(path, row.get("line")) or row.get("object") or ""
            return text if self.kind == "place" else os.path.basename(text)
        if self.kind == "task":
            return _task(row)[self.key]
        if self.key in SOLVED:
            return runs(row[self.key], row.get("inexact"))
        return _TEXT_OF_KIND.get(self.kind, str)(row[self.key]) if self.key else ""


@dataclass(frozen=True)
class Listing:
    rows: Callable[[View], Sequence[Row]]
    label: str
    """The name of its tab in HTML, under which `about` says what the rows mean."""
    about: str
    text: list[Column]
    """These follow energy, share and error. The last two are a name and a place."""
    html: list[Column]
    has_rows: Callable[[View], object] = lambda _: True
    """Whether it is worth a tab."""
    joules: str = "joules"
    adds_up: bool = True
    whole_runs: bool = False
    """Whether each row is a whole run, which needs no tracer and is not apportioned."""
    if_empty: str | None = None
    """What text says in place of a listing with no rows."""
    reads: Collection[str] = ()
    """Which of the profile's LARGE_TABLES it needs."""
    narrows: bool = True
    """Whether its rows are those of a part, where a view shows one."""

    def rows_of(self, view: View) -> Sequence[Row]:
        """Return its rows. If the view is narrowed to a function, only those that name it."""
        rows = self.rows(view)
        if view.part and not self.whole_runs:
            rows = _with_energy(rows, _ROUNDING * view.run.totals.program_joules)
        if not view.function or not rows or not (keys := rows[0].keys() & _FUNCTION_KEYS):
            return rows
        return [row for row in rows if any(view.function in str(row[key]) for key in keys)]

    def applies(self, view: View) -> bool:
        return self.whole_runs or view.profile.tracer != Tracing.NONE

    @property
    def ends_in_function(self) -> bool:
        return self.text[-1].key in _FUNCTION_KEYS

    def grid(self, view: View, rows: Sequence[Row]) -> "Grid":
        """Return some of its rows as text. There is no column of errors if no row has one."""
        whole = (view if self.narrows else view.whole).run.totals.program_joules or 1
        errors = any(error_of(row) is not None for row in rows)
        marked = [bool(view.part) and column.key in WHOLE_RUN_COLUMNS for column in self.text]
        headings = [c.heading + _WHOLE_RUN_MARK * m for c, m in zip(self.text, marked, strict=True)]

        def cells(row: Row) -> list[str]:
            joules, error = row[self.joules], error_of(row)
            figures = [amount(joules), percent(joules / whole)]
            figures += [percent(error and error / whole)] * errors
            return figures + [column.cell(row, view.profile.folder) for column in self.text]

        note = None
        if view.part and not self.narrows:
            note = "These rows cannot be cut, and cover the whole run."
        elif any(marked):
            note = f"{_WHOLE_RUN_MARK} This cannot be cut by time, and covers the whole run."
        return Grid(["Energy", "Share", *["±"] * errors, *headings], list(map(cells, rows)), note)


class Grid(NamedTuple):
    headings: list[str]
    cells: list[list[str]]
    note: str | None
    """What a reader of a part of a run must know of the columns."""


def _with_energy(rows: Sequence[Row], least_joules: float) -> Sequence[Row]:
    """Leave out the code and the threads that ran only in other parts of the run."""
    own, inclusive = values_of(rows, "joules"), values_of(rows, "inclusive_joules")
    kept = [max(one, other or 0) > least_joules for one, other in zip(own, inclusive, strict=True)]
    if isinstance(rows, Rows):
        return Rows(rows.order[np.array(kept, bool)], rows.getters)
    return list(compress(rows, kept))


def error_of(row: Row) -> float | None:
    """Return half the repeats' confidence interval, or else the samples' standard error."""
    return row.get("margin_joules") or row.get("error_joules")


def _functions(view: View) -> Rows:
    margins, rows, functions = (
        view.function_margins(),
        tables.functions(view.run),
        view.run.functions,
    )

    def margins_of(ids: np.ndarray) -> list[float | None]:
        return [margins.get((f.name, f.address)) for f in map(functions.__getitem__, ids.tolist())]

    return Rows(rows.order, {**rows.getters, "margin_joules": margins_of})


def _task(row: Row) -> dict[str, str]:
    """Return a task's name and id as text, with a thread indented under its process."""
    if row["kind"] == "process":
        return {"name": row["name"] or "?", "id": f"process {row['pid']}"}
    name = ("  " if row["pid"] else "") + (row["label"] or "?")
    return {"name": name, "id": f"thread {row['tid']}" if row["tid"] else ""}


_SELF_BAR = Column("joules", "Self", "bar")
_ENERGY_BAR = Column("joules", "Energy", "bar")
_SELF = Column("self_joules", "Self", "J")
_INCLUSIVE = Column("inclusive_joules", "Incl.", "J")
_TOTAL = Column("total_joules", "Total", "J")
_ERROR = Column("error_joules", "±", "J")
_SIMULATED = Column("counted_share", "Simulated", "percent")
_CALLS = Column("calls", "Calls", "count")
_COUNT = Column("count", "Count", "count")
_ENTRIES = Column("entries", "Entries", "count")
_INSTRUCTIONS = Column("instructions", "Instructions", "count")
_EVIDENCE = [
    _ERROR,
    Column("samples", "Samples", "count"),
    _INSTRUCTIONS._replace(heading="Instr."),
]
_WALL = Column("wall_seconds", "Wall", "s")
_CPU = Column("cpu_seconds", "CPU", "s")
_USES = [
    Column("wakeups", "Wakes", "count"),
    Column("context_switches", "Switches", "count"),
    Column("page_faults", "Faults", "count"),
]
_KERNEL = Column("kernel_joules", "Kernel", "J")
_OPEN = Column("seconds", "Open", "s")
_ADDRESS = Column("address", "Address", "hex")
_FUNCTION = Column("name", "Function", "name")
_OWNER = Column("function", "Function", "name")
_CALLER = Column("caller", "Caller", "name")
_REGION = Column("name", "Region", "name")
_REPEAT = Column("repeat", "Repeat", "name")
_RANK = Column("rank", "Rank", "word")
_HOST = Column("host", "Host", "name")
_LINE = Column("file", "Line", "place")
_FILE = Column("file", "File", "place")
_WHERE = Column("file", "Where", "where")
_BLANK = Column("", "", "word")

LISTINGS = {
    "function": Listing(
        _functions,
        "Functions",
        "Self cost adds up to the program's energy; Incl. takes in callees.",
        text=[_INCLUSIVE, _CALLS, _FUNCTION, _WHERE],
        html=[_FUNCTION, _SELF_BAR, _ERROR, _INCLUSIVE, _CALLS],
    ),
    "cause": Listing(
        lambda view: tables.causes(view.run),
        "Your lines",
        "Each of your lines, with the library, header and kernel energy that it caused.",
        text=[_SELF, _KERNEL, Column("file", "Your line", "place"), _BLANK],
        html=[_LINE, _ENERGY_BAR, _SELF, _KERNEL],
        has_rows=lambda view: view.run.sources,
        reads=LARGE_TABLES,
    ),
    "line": Listing(
        lambda view: tables.by_source(view.run, by_line=True),
        "All lines",
        "The innermost line of each instruction, in libraries and headers too.",
        text=[_INSTRUCTIONS, _LINE, _BLANK],
        html=[_LINE, _SELF_BAR, *_EVIDENCE],
        reads=LARGE_TABLES,
    ),
    "reason": Listing(
        lambda view: reasons(view.run),
        "Why",
        "What the simulation counted on each of your lines and in the libraries that it called.",
        text=[
            _SIMULATED,
            Column("reason", "Why", "word"),
            Column("file", "Your line", "place"),
            _BLANK,
        ],
        html=[
            *(_LINE, _ENERGY_BAR, _SIMULATED, _INSTRUCTIONS._replace(heading="Instr.")),
            Column("l1_misses", "L1 misses", "count"),
            Column("last_level_misses", "LL misses", "count"),
            Column("mispredictions", "Mispred.", "count"),
            Column("system_calls", "Syscalls", "count"),
            Column("page_faults", "Faults", "count"),
        ],
        has_rows=lambda view: view.run.simulated,
        reads=LARGE_TABLES,
        if_empty="This profile has no simulation. Record one with `greencc run --tracer simulate`.",
    ),
    "call": Listing(
        lambda view: tables.calls(view.run),
        "Calls",
        "What a caller spent in a callee. These rows overlap.",
        text=[_CALLER, Column("callee", "Callee", "name")],
        html=[_CALLER, Column("callee", "Callee", "name"), _ENERGY_BAR],
        has_rows=lambda view: view.run.frames,
        adds_up=False,
    ),
    "block": Listing(
        lambda view: tables.blocks(view.run),
        "Blocks",
        "Machine basic blocks that ran.",
        text=[_COUNT, _ADDRESS, _OWNER, _WHERE],
        html=[_OWNER, _SELF_BAR, _ERROR, _ADDRESS, _COUNT],
        has_rows=lambda view: view.run.blocks,
        reads=["blocks"],
    ),
    "file": Listing(
        lambda view: tables.by_source(view.run, by_line=False),
        "Files",
        "Self cost by source file.",
        text=[_INSTRUCTIONS, _FILE, _BLANK],
        html=[_FILE, _SELF_BAR, *_EVIDENCE],
        reads=LARGE_TABLES,
    ),
    "thread": Listing(
        breakdowns.threads,
        "Threads",
        "A process's row is the sum of its threads'.",
        text=[
            *(_CPU, *_USES),
            *(Column("name", "Task", "task"), Column("id", "", "task")),
        ],
        html=[
            *(Column("label", "Task", "name"), _ENERGY_BAR, Column("kind", "Kind", "word")),
            *(Column("pid", "PID", "word"), Column("tid", "TID", "word"), _CPU, *_USES),
        ],
        has_rows=lambda view: view.run.threads[1:],
        adds_up=False,
    ),
    "region": Listing(
        breakdowns.regions,
        "Regions",
        "A region's energy takes in the regions inside it.",
        text=[_SELF, _ENTRIES, _OPEN, _REGION, _BLANK],
        html=[_REGION, _ENERGY_BAR, _SELF, _ENTRIES, _OPEN],
        has_rows=lambda view: view.run.regions,
        adds_up=False,
    ),
    "repeat": Listing(
        breakdowns.repeats,
        "Repeats",
        "Each whole run.",
        text=[_TOTAL, _WALL, _CPU, _REPEAT, _BLANK],
        html=[_REPEAT, Column("program_joules", "Program", "J"), _TOTAL, _WALL, _CPU],
        has_rows=lambda view: view.profile.runs[1:],
        joules="program_joules",
        whole_runs=True,
    ),
    "rank": Listing(
        breakdowns.ranks,
        "Ranks",
        "Each rank's whole run.",
        text=[_WALL, _CPU, _RANK, _HOST],
        html=[_HOST, _RANK, Column("joules", "Energy", "J"), _WALL, _CPU],
        has_rows=lambda view: view.profile.ranks,
        whole_runs=True,
        narrows=False,
    ),
}
