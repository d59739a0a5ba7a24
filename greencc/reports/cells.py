"""The text of a table's cells. The link report imports this, so it must load quickly."""

import os

from greencc.base.names import short_names
from greencc.base.words import count, quantity


def amount(value: float | None, unit: str = "J") -> str:
    """Return a quantity, or a dash if it is unknown."""
    return "-" if value is None else quantity(value, unit)


def runs(value: float | None, inexact: object) -> str:
    """Return a count of executions, marked if it is only a lower bound."""
    return ("≥" if inexact and value is not None else "") + count(value)


def percent(fraction: float | None, sign: str = "") -> str:
    return "-" if fraction is None else f"{fraction:{sign}.1%}"


def place(file: str | None, line: int | None) -> str:
    """Return `file:line`, or as much of that as is known."""
    return f"{file}:{line}" if file and line else file or ""


def shorten_column(rows: list[list[str]], column: int, width: int) -> None:
    for row, name in zip(rows, short_names([row[column] for row in rows], width), strict=True):
        row[column] = name


def brief_place(file: str | None, line: int | None) -> str:
    """Return a place without its folder, which is enough beside a function's name."""
    return os.path.basename(place(file, line))
