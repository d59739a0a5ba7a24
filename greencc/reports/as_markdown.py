"""A profile for a pull request or a job summary: the program's energy, then one table."""

from greencc.reports import overview
from greencc.reports.cells import shorten_column
from greencc.reports.footprint import footprint_lines
from greencc.reports.formats import Report
from greencc.reports.listings import LISTINGS, Listing
from greencc.reports.markdown import escape, table
from greencc.reports.view import View

_NAME_WIDTH = 80


def render_markdown(report: Report) -> str:
    view, listing = report.view, LISTINGS[report.by]
    amount, basis, source, bounds, notes = overview.headline(view)
    figures = [*overview.breakdown(view), *overview.apart(view)]
    details = [*notes, *(f"{f.label}: {f.amount()}, {f.basis} {f.note}" for f in figures)]
    parts = [
        f"### Energy of {escape(overview.title(view))}",
        f"**Program energy {amount}**, " + escape(f"{basis} {source}; {'; '.join(bounds)}"),
        "\n".join(f"- {escape(detail)}" for detail in details),
        escape(", ".join(overview.facts(view))),
        *map(escape, overview.scaling(view)),
        *(_listing(view, listing, report.top) if listing.applies(view) else []),
        *map(escape, footprint_lines(view, report.rates)),
        *(f"> **Warning:** {escape(warning)}" for warning in view.profile.warnings),
    ]
    return "\n\n".join(part.rstrip("\n") for part in parts) + "\n"


def _listing(view: View, listing: Listing, top: int | None) -> list[str]:
    rows = listing.rows_of(view)
    columns, cells, note = listing.grid(view, rows[:top])
    headings = list(filter(None, columns))
    for column in (-2, -1) if listing.ends_in_function else (-2,):
        shorten_column(cells, column, _NAME_WIDTH)
    cells = [row[: len(headings)] for row in cells]
    parts = [table(headings, cells, right=len(columns) - 2)]
    notes = [] if listing.whole_runs else [f"Rows are {overview.share_basis(view)}."]
    notes += [f"{len(rows) - len(cells):,} more are not shown."] if rows[len(cells) :] else []
    notes += [note] if note else []
    return [*parts, escape(" ".join(notes))] if notes else parts
