"""Reads a table of numbers from CSV, as loggers and spreadsheets save it."""

import csv
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from greencc.base import limits
from greencc.base.errors import BadInput
from greencc.base.reading import WINDOWS_1252, read_text

_MOST_TITLE_ROWS = 100
_KEEP_LESS = "keep only the rows and columns that matter"
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_MISSING = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"}
_FORMULA_ERRORS = {"#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#N/A"}
_FIGURE = re.compile(r"[-+−'.,]?\d")
_SPACING = str.maketrans({"−": "-"} | dict.fromkeys(" \xa0\u202f'\u2019"))
_WRITTEN_WITH = {
    ".": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})?(\.\d*)?(e[-+]?\d+)?"),
    ",": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)?(,\d*)?(e[-+]?\d+)?"),
}
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|average|summe|gesamt|ergebnis|mittelwert) ?:?|.+ (sub)?total", re.I
)
# A program or a kernel may have such a name, so the row's figures must bear it out.
_STATISTICS: dict[str, Callable[[np.ndarray], Any]]
_STATISTICS = {"sum": np.nansum, "mean": np.nanmean, "avg": np.nanmean, "median": np.nanmedian}
_STATISTICS |= {"min": np.nanmin, "max": np.nanmax, "": np.nansum}
_FEWEST_SUMMED = 5  # with fewer, a steady series can end in its own sum
_MOST_SUMMARIES = 8

_Row = tuple[int, list[str]]


def words(heading: str) -> list[str]:
    """Split a heading into lower-case words: `ActivePower [mW]` has active, power and mw."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading)
    return re.findall(r"[^\W_]+", spaced.lower().replace("µ", "u").replace("μ", "u"))


@dataclass(frozen=True)
class Sheet:
    path: str
    delimiter: str
    headings: list[str]
    rows: list[_Row]
    """Each with its line number."""

    def cells(self, column: int) -> list[str]:
        return [cells[column] if column < len(cells) else "" for _, cells in self.rows]

    def error(self, row: int, cause: str, remedy: str) -> BadInput:
        return BadInput(f"{self.path}, line {self.rows[row][0]}: {cause}", remedy)

    def refuse(self, faulty: np.ndarray, cause: str, remedy: str) -> None:
        """Raise an error at the first of the rows that `faulty` marks, if there is one."""
        if faulty.any():
            raise self.error(int(faulty.argmax()), cause, remedy)

    def numbers(self, column: int, unit: str = "", most: float = limits.NUMBER) -> np.ndarray:
        """Return a column's numbers, with NaN for an empty cell. A cell may end with the unit."""
        cells = self.cells(column)
        texts = ["" if c.lower() in _MISSING else _plain(c).removesuffix(unit) for c in cells]
        mark = self._decimal_mark(texts)
        is_written, thousands = _WRITTEN_WITH[mark].fullmatch, ".,".replace(mark, "")
        values = np.full(len(texts), math.nan)
        for row, text in enumerate(texts):
            value = math.nan
            if _FIGURE.match(text) and is_written(text):
                value = values[row] = float(text.replace(thousands, "").replace(",", "."))
            if text and not abs(value) < most:
                where = f"{cells[row][:40]!r} under {self.headings[column][:40]!r}"
                fault = f"is not a number like 1{mark}5"
                fault = f"is over the limit of {most:.0e}" if math.isfinite(value) else fault
                raise self.error(row, f"{where} {fault}", "mend or delete it")
        values[abs(values) < 1 / limits.NUMBER] = 0  # so that it is safe to divide by the others
        return values

    def _decimal_mark(self, texts: list[str]) -> str:
        if mark := _evident_mark(texts) or self._mark_anywhere:
            return mark
        usual, unusual = ",." if self.delimiter == ";" else ".,"
        for row, text in enumerate(texts):
            if unusual in text and _WRITTEN_WITH[usual].fullmatch(text):
                problem = f"the {unusual!r} in {text[:40]} may mark decimals or thousands"
                raise self.error(row, problem, "save the numbers with another count of decimals")
        return usual

    @cached_property
    def _mark_anywhere(self) -> str | None:
        cells = (cell for _, cells in self.rows for cell in cells if "." in cell or "," in cell)
        return _evident_mark(map(_plain, cells))


def _plain(cell: str) -> str:
    return cell if cell.replace(".", "").isdigit() else cell.translate(_SPACING).lower()


def _evident_mark(texts: Iterable[str]) -> str | None:
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(text)]
            if len(marks) == 1:
                return marks[0]
    return None


def read_sheet(
    path: str | os.PathLike[str],
    is_header: Callable[[list[str]], bool],
    needed: str,
    text: str | None = None,
) -> Sheet:
    """Read the table in the file, or in `text`. `needed` says what `is_header` looks for."""
    text = read_csv_text(path) if text is None else text
    lines = max(text.count("\n"), text.count("\r"))
    _check_size(path, lines, limits.TABLE_LINES, "lines")
    try:
        for delimiter in ";\t,|":
            _check_size(path, text.count(delimiter), limits.TABLE_CELLS, "cells")
            top = [cells for _, cells in islice(_rows(text, delimiter), _MOST_TITLE_ROWS)]
            _check_size(path, max(map(len, top), default=0), limits.TABLE_COLUMNS, "columns")
            if found := _find_header(top, is_header):
                header, headings, start = found
                _check_size(path, lines * len(headings), limits.TABLE_CELLS, "cells")
                body = islice(_rows(text, delimiter), start, None)
                rows = [row for row in body if row[1] != header and not row[1][0].startswith("#")]
                return _without_summaries(_checked(Sheet(str(path), delimiter, headings, rows)))
    except csv.Error as error:
        raise BadInput(f"{path} is not CSV ({error})", "save it as CSV") from error
    raise BadInput(
        f"{path} has no header row with readings under it", f"it needs columns named {needed}"
    )


def _check_size(path: object, count: int, most: int, what: str) -> None:
    if count > most:
        raise BadInput(f"{path} is over the limit of {most:,} {what}", _KEEP_LESS)


def read_csv_text(path: str | os.PathLike[str]) -> str:
    text = read_text(path, limits.TABLE_BYTES, "name a CSV file", _KEEP_LESS, WINDOWS_1252)
    if "\0" in text[:1024]:
        raise BadInput(f"{path} is not text, and may be a workbook", "save it as CSV")
    return text


def _rows(text: str, delimiter: str) -> Iterable[_Row]:
    lines = map(re.Match.group, _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        # A failed formula is an empty cell. At the start of a row it would pass for a comment.
        cells = ["" if cell in _FORMULA_ERRORS else cell for cell in map(str.strip, row)]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _find_header(
    rows: list[list[str]], is_header: Callable[[list[str]], bool]
) -> tuple[list[str], list[str], int] | None:
    """The header row, its headings with any units from the next row, and where the data starts."""

    def figures(cells: list[str]) -> int:
        return sum(bool(_FIGURE.match(cell)) for cell in cells)

    for index, cells in enumerate(rows[:-1]):
        below = rows[index + 1]
        if is_header(cells) and not figures(cells) and not is_header(below) and figures(below):
            return cells, cells, index + 1
        if is_header(cells) and not figures(below) and max(map(len, below)) <= len("[kWh]"):
            headings = [
                heading if set(words(unit)) <= set(words(heading)) else f"{heading} {unit}".strip()
                for heading, unit in zip_longest(cells, below, fillvalue="")
            ]
            return cells, headings, index + 2
    return None


def _checked(sheet: Sheet) -> Sheet:
    for row, (_, cells) in enumerate(sheet.rows):
        if any(map(str.isdigit, cells[len(sheet.headings) :])):
            cause = f"{len(cells)} cells under {len(sheet.headings)} headings"
            remedy = "name every column, and separate cells with semicolons if numbers have commas"
            raise sheet.error(row, cause, remedy)
    return sheet


def _without_summaries(sheet: Sheet) -> Sheet:
    """Drop the rows that a spreadsheet's user put under the readings, such as their total."""
    rows = [row for row in sheet.rows if not _is_total(row[1])]
    for start in range(max(len(rows) - _MOST_SUMMARIES, _FEWEST_SUMMED), len(rows)):
        names = [_label(cells).lower().rstrip(":.") for _, cells in rows[start:]]
        if set(names) <= _STATISTICS.keys() and (all(names) or len(names) == 1):
            above = replace(sheet, rows=rows[: start + 1])
            if _ends_in(above, _STATISTICS[names[0]]):
                return replace(sheet, rows=rows[:start])
    return replace(sheet, rows=rows)


def _is_total(cells: list[str]) -> bool:
    first = cells[0] or next(filter(None, cells))
    return first[-1] > "9" and bool(_TOTAL.fullmatch(first))


def _label(cells: list[str]) -> str:
    return next((cell for cell in cells if cell and not _FIGURE.match(cell)), "")


def _ends_in(sheet: Sheet, statistic: Callable[[np.ndarray], Any]) -> bool:
    """Whether each figure of the last row is that statistic of the figures above it."""
    agrees = False
    for column, cell in enumerate(sheet.rows[-1][1][: len(sheet.headings)]):
        if _FIGURE.match(cell):
            try:
                values = sheet.numbers(column)
            except BadInput:
                return False
            if np.isnan(values[:-1]).all():
                return False
            if not math.isclose(values[-1], statistic(values[:-1]), rel_tol=0.005):
                return False
            agrees |= bool(values[-1])
    return agrees
