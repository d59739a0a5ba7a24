"""Every table that `report --by` offers: its rows, and its columns in text."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass

from greencc.base.words import count, quantity, short_name, short_path
from greencc.reports import breakdowns, tables
from greencc.reports.tables import Row
from greencc.reports.view import View

LARGE_TABLES = ("blocks", "instructions")
_FUNCTION_KEYS = {"name", "function", "caller", "callee"}


@dataclass(frozen=True)
class Listing:
    rows: Callable[[View], list[Row]]
    headings: list[str]
    """After energy, share and error. The last two are a name and a place."""
    cells: Callable[[Row, str], list[str]]
    """Given a row and the folder that the program ran in."""
    joules: str = "joules"
    adds_up: bool = True
    reads: Collection[str] = ()
    """Which of the profile's LARGE_TABLES it needs."""

    def rows_of(self, view: View) -> list[Row]:
        """Those that name the function that the view is narrowed to, if it is."""
        rows = self.rows(view)
        if not view.function or not rows or not (keys := rows[0].keys() & _FUNCTION_KEYS):
            return rows
        return [row for row in rows if any(view.function in str(row[key]) for key in keys)]


def place(row: Row, folder: str) -> str:
    if not row["file"]:
        return str(row.get("object") or "")
    path = short_path(row["file"], folder)
    return f"{path}:{row['line']}" if row.get("line") else path


def _brief_place(row: Row, folder: str) -> str:
    """Beside a function's name, the file's own name is enough."""
    return os.path.basename(place(row, folder))


def _functions(view: View) -> list[Row]:
    margins = view.function_margins()
    rows = tables.functions(view.run)
    return [row | {"margin_joules": margins.get((row["name"], row["address"]))} for row in rows]


def _seconds(value: float | None) -> str:
    return "-" if value is None else quantity(value, "s")


def _task(row: Row) -> list[str]:
    if row["kind"] == "process":
        return [row["name"] or "?", f"process {row['pid']}"]
    indent = "  " if row["pid"] else ""
    return [indent + (row["name"] or "?"), f"thread {row['tid']}" if row["tid"] else ""]


LISTINGS = {
    "function": Listing(
        _functions,
        ["Incl.", "Calls", "Function", "Where"],
        lambda row, folder: [
            "-" if row["inclusive_joules"] is None else quantity(row["inclusive_joules"], "J"),
            *(count(row["calls"]), row["name"], _brief_place(row, folder)),
        ],
    ),
    "line": Listing(
        lambda view: tables.lines(view.run),
        ["Instructions", "Line", ""],
        lambda row, folder: [count(row["instructions"]), place(row, folder), ""],
        reads=LARGE_TABLES,
    ),
    "cause": Listing(
        lambda view: tables.causes(view.run),
        ["Self", "Your line", ""],
        lambda row, folder: [quantity(row["self_joules"], "J"), place(row, folder), ""],
        reads=LARGE_TABLES,
    ),
    "call": Listing(
        lambda view: tables.calls(view.run),
        ["Caller", "Callee"],
        lambda row, _: [row["caller"], short_name(row["callee"], 40)],
        adds_up=False,
    ),
    "block": Listing(
        lambda view: tables.blocks(view.run),
        ["Count", "Address", "Function", "Where"],
        lambda row, folder: [
            *(count(row["count"]), f"{row['address']:#x}"),
            *(row["function"], _brief_place(row, folder)),
        ],
        reads=["blocks"],
    ),
    "file": Listing(
        lambda view: tables.files(view.run),
        ["Instructions", "File", ""],
        lambda row, folder: [count(row["instructions"]), place(row, folder), ""],
        reads=LARGE_TABLES,
    ),
    "thread": Listing(
        breakdowns.threads,
        ["Mean", "CPU", "Task", ""],
        lambda row, _: [quantity(row["watts"], "W"), _seconds(row["cpu_seconds"]), *_task(row)],
        adds_up=False,
    ),
    "region": Listing(
        breakdowns.regions,
        ["Self", "Entries", "Open", "Region", ""],
        lambda row, _: [
            *(quantity(row["self_joules"], "J"), count(row["entries"])),
            *(_seconds(row["seconds"]), row["name"], ""),
        ],
        adds_up=False,
    ),
    "repeat": Listing(
        breakdowns.repeats,
        ["Total", "Wall", "CPU", "Repeat", ""],
        lambda row, _: [
            *(quantity(row["total_joules"], "J"), _seconds(row["wall_seconds"])),
            *(_seconds(row["cpu_seconds"]), str(row["repeat"]), ""),
        ],
        joules="program_joules",
    ),
    "rank": Listing(
        breakdowns.ranks,
        ["Wall", "CPU", "Rank", "Host"],
        lambda row, _: [
            *(_seconds(row["wall_seconds"]), _seconds(row["cpu_seconds"])),
            *(str(row["rank"]), row["host"]),
        ],
    ),
}
