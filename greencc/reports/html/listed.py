"""The page's tables: the columns of each, and the rows of those that its scripts do not make."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from greencc.base.words import printable
from greencc.profile.columns import NONE, Texts
from greencc.profile.model import Run
from greencc.profile.selection import OUTSIDE, region_label, thread_label
from greencc.reports.html.places import Lines
from greencc.reports.listings import LISTINGS, Column
from greencc.reports.part_summary import WHOLE_RUN_COLUMNS
from greencc.reports.rows import Row
from greencc.reports.tables import NO_LINE
from greencc.reports.view import View

_GIVEN = ("reason", "thread", "region", "repeat", "rank")
_TEXT_KINDS = ("name", "place", "word")


class Listed:
    def __init__(self, view: View, by: str) -> None:
        self._view = view
        self._names = [n for n, listing in LISTINGS.items() if n == by or listing.has_rows(view)]
        self._rows = {name: LISTINGS[name].rows(view) for name in _GIVEN}

    def reason_lines(self) -> Lines:
        """Return the line of each row of reasons. Without source lines, rows name functions."""
        rows, lined = self._rows["reason"], any(c.user_file for c in self._view.run.simulated)
        files = (row["file"] if lined and row["file"] != NO_LINE else None for row in rows)
        return Texts.of(files), np.array([row["line"] or 0 for row in rows], "i4")

    def data(self, reason_places: np.ndarray) -> dict[str, Any]:
        """A choice is a row of threads or regions: its positions, and how `report` names it."""
        run = self._view.run
        return {
            "tables": list(map(self._table, self._names)),
            "reasons": reason_places,
            "noLine": NO_LINE,
            "choices": {
                "thread": _thread_choices(run, self._rows["thread"]),
                "region": _region_choices(run, self._rows["region"]),
            },
        }

    def _table(self, name: str) -> dict[str, Any]:
        listing, rows = LISTINGS[name], self._rows.get(name, ())
        return {
            "name": name,
            "label": listing.label,
            "about": listing.about,
            "wholeRuns": listing.whole_runs,
            "columns": [
                column._asdict()
                | {
                    "whole": column.key in WHOLE_RUN_COLUMNS,
                    "values": [_cell(row, column) for row in rows],
                }
                # The energy comes first, where it stays in sight.
                for column in sorted(listing.html, key=lambda column: column.kind != "bar")
            ],
        }


def _cell(row: Row, column: Column) -> str | float | None:
    if (value := row.get(column.key)) is None:
        return None
    return printable(str(value)) if column.kind in _TEXT_KINDS else float(value)


def _choice(
    label: str, members: Sequence[int], option: str, words: Sequence[object], takes: Iterable[int]
) -> Row:
    """`takes` is what the command line understands by the words, which may be more."""
    options = (
        [f"{option}={word}"] if word.startswith("-") else [option, word] for word in map(str, words)
    )
    return {
        "label": printable(label),
        "members": members,
        "options": [printable(shlex.join(its)) for its in options],
        "takes": sorted(set(takes)),
    }


def _thread_choices(run: Run, rows: Sequence[Row]) -> list[Row]:
    waiting, of_process, by_word = defaultdict(list), defaultdict(list), defaultdict(list)
    # Threads on several hosts may share their ids, but their names give their ranks.
    processes = {(thread.pid, thread.name): thread.process for thread in run.threads}
    for at, thread in sorted(enumerate(run.threads), key=lambda pair: -pair[1].joules):
        waiting[thread.pid, thread.tid, thread.name].append(at)
        of_process[thread.process].append(at)

    def word(at: int) -> object:
        return (at != NONE and run.threads[at].tid) or thread_label(run, at)

    for at in (NONE, *range(len(run.threads))):
        by_word[word(at)].append(at)
    choices = []
    for row in rows:
        if row["kind"] == "process":
            members = sorted(of_process[processes[row["pid"], row["name"]]])
        else:
            found = waiting[row["pid"] or 0, row["tid"] or 0, row["name"]]
            members = [found.pop(0) if found else NONE]
        words = list(map(word, members))
        takes = (at for its in words for at in by_word[its])
        choice = _choice(row["label"] or "", members, "--thread", words, takes)
        choice["isFunction"] = bool(row["label"]) and row["label"] == row["start_function"]
        is_thread = row["kind"] == "thread" and members != [NONE]
        choices.append(choice | {"lane": is_thread, "tid": row["tid"]})
    return choices


def _region_choices(run: Run, rows: Sequence[Row]) -> list[Row]:
    inside, by_name = defaultdict(list, {OUTSIDE: [NONE]}), defaultdict(list)
    for region in run.regions:
        above: int | None = region.id
        while above is not None:
            inside[region_label(run, above)].append(region.id)
            by_name[run.regions[above].name].append(region.id)
            above = run.regions[above].parent
    names = [row["name"] for row in rows]
    return [
        _choice(n, inside[n], "--region", [n], inside[n] + by_name[n]) | {"lane": n != OUTSIDE}
        for n in names
    ]
