"""One table as CSV."""

import csv
import io
import json
from collections.abc import Sequence

from greencc.base.words import printable
from greencc.reports.tables import Row

_FORMULA_STARTS = ("=", "+", "-", "@")


def render_csv(rows: Sequence[Row], basis: str) -> str:
    """Each row names its basis, which would otherwise be lost once the table is copied."""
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
