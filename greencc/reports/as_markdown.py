"""A profile for a pull request or a job summary: the totals, then one table."""

from collections.abc import Sequence

from greencc.base.words import quantity, short_name
from greencc.reports import overview
from greencc.reports.listings import LISTINGS
from greencc.reports.markdown import escape, table
from greencc.reports.view import View

_NAME_WIDTH = 80


def render_markdown(view: View, by: str, top: int | None, notes: Sequence[str]) -> str:
    totals = [[f.amount(), f.label, f.basis, f.note] for f in overview.figures(view)]
    parts = [
        f"### Energy of {escape(overview.title(view))}",
        escape(", ".join(overview.facts(view))),
        *map(escape, overview.scaling(view)),
        table(["Energy", "Part", "Basis", "Detail"], totals, right=1),
        *_listing(view, by, top),
        *map(escape, notes),
        *(f"> **Warning:** {escape(warning)}" for warning in view.profile.warnings),
    ]
    return "\n\n".join(part.rstrip("\n") for part in parts) + "\n"


def _listing(view: View, by: str, top: int | None) -> list[str]:
    listing = LISTINGS[by]
    rows = listing.rows_of(view)
    per_run = by in ("repeat", "rank")
    if view.profile.tracer == "none" and not per_run:
        return []
    whole = view.run.totals.program_joules or 1
    headings = ["Energy", "Share", "±", *filter(None, listing.headings)]
    cells = []
    for row in rows[:top]:
        joules, error = row[listing.joules], row.get("margin_joules") or row.get("error_joules")
        *numbers, name, place = listing.cells(row, view.profile.folder)
        shares = [f"{joules / whole:.1%}", "-" if error is None else f"{error / whole:.1%}"]
        line = [quantity(joules, "J"), *shares, *numbers, short_name(name, _NAME_WIDTH), place]
        cells.append(line[: len(headings)])
    parts = [table(headings, cells, right=len(listing.headings) + 1)]
    notes = [] if per_run else [f"Rows are {overview.share_basis(view)}."]
    notes += [f"{len(rows) - len(cells):,} more are not shown."] if rows[len(cells) :] else []
    return [*parts, escape(" ".join(notes))] if notes else parts
