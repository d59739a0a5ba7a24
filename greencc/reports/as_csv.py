"""One table as CSV."""

import csv
import io
import json
from collections.abc import Sequence

from greencc.base.words import printable
from greencc.reports import part_summary
from greencc.reports.formats import Report
from greencc.reports.listings import LISTINGS
from greencc.reports.tables import Row

_FORMULA_STARTS = ("=", "+", "-", "@")


def render_listing(report: Report) -> str:
    view, listing = report.view, LISTINGS[report.by]
    rows = listing.rows_of(view)[: report.top]
    if not view.part:
        return render_csv(rows, view.profile.basis)
    whole = [key for row in rows[:1] for key in row if key in part_summary.WHOLE_RUN_COLUMNS]
    part = {
        "part": part_summary.name(view),
        "part_share": part_summary.share(view),
        "whole_run_columns": " ".join(whole) if listing.narrows else "all",
    }
    return render_csv([row | part for row in rows], view.profile.basis)


def render_csv(rows: Sequence[Row], basis: str) -> str:
    """Return CSV in which each row names its basis, so that a copied row does not lose it."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*(rows[0] if rows else ["joules"]), "basis"])
    writer.writerows([*map(_cell, row.values()), basis] for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run a name that looks like a formula.
    return ("'" if value.startswith(_FORMULA_STARTS) else "") + printable(value.replace("\n", "; "))
