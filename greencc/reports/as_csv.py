"""One table as CSV."""

import csv
import io
import json
from collections.abc import Sequence

from greencc.base.words import printable
from greencc.reports.formats import Report
from greencc.reports.listings import LISTINGS
from greencc.reports.tables import Row

_FORMULA_STARTS = ("=", "+", "-", "@")


def render_listing(report: Report) -> str:
    rows = LISTINGS[report.by].rows_of(report.view)
    return render_csv(rows[: report.top], report.view.profile.basis)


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
