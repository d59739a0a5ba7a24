"""Prints paragraphs and tables on a terminal. What it is given stays text, never markup."""

import os
import shutil
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from greencc.base.names import short_names
from greencc.base.words import printable

Styled = str | tuple[str, str]
"""A text, or a text and its style."""

_BAR_CELLS = 10
_LEAST_PLACE_CELLS = 12
_UNLIMITED_WIDTH = 1 << 30
_PIPE_WIDTH = 100
_ASCII = str.maketrans(
    {"µ": "u", "±": "~", "…": "~", "█": "#", "×": "x"} | dict.fromkeys("▏▎▍▌▋▊▉")
)


class Page:
    def __init__(self, file: TextIO) -> None:
        self.width = shutil.get_terminal_size((_PIPE_WIDTH, 0)).columns
        with suppress(OSError, ValueError):
            self.width = os.get_terminal_size(file.fileno()).columns or self.width
        self._console = Console(file=file, width=self.width, highlight=False)

    def at_once(self) -> Console:
        """Return a context in which all that is printed goes out in one write, at its end."""
        return self._console

    def say(self, *parts: Styled, wrap: bool = True) -> None:
        """Print one paragraph."""
        self._console.print(self._text(*parts), soft_wrap=not wrap)

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self.say(("warning: ", "yellow"), warning)

    def _text(self, *parts: Styled) -> Text:
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        return Text.assemble(*((self._encodable(words), style) for words, style in styled))

    def _encodable(self, text: str) -> str:
        text, encoding = printable(text), self._console.encoding
        if encoding.startswith("utf"):
            return text
        return text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)

    def table(
        self,
        headings: Sequence[Styled],
        rows: Iterable[Sequence[Styled]],
        left: Container[int] = (0,),
        indent: int = 0,
    ) -> None:
        """Print a table, with or without headings. Only the columns in `left` align to the left.

        A table that is too wide runs past the edge, since rich would wrap or cut its figures.
        """
        columns = (Column(self._text(heading)) for heading in headings)
        table = Table(*columns, box=None, pad_edge=False, show_header=bool(headings))
        for row in rows:
            table.add_row(*map(self._text, row))
        for number, column in enumerate(table.columns):
            column.justify = "left" if number in left else "right"
        unlimited = self._console.options.update_width(_UNLIMITED_WIDTH)
        for segments in self._console.render_lines(table, unlimited, pad=False):
            line = Text.assemble(" " * indent, *((s.text, s.style or "") for s in segments))
            line.rstrip()
            self._console.print(line, soft_wrap=True)

    def listing(
        self,
        headings: Sequence[str],
        rows: Sequence[Sequence[str]],
        shares: Sequence[float],
        two_names: bool = False,
    ) -> None:
        """Print rows of figures that end in a name and a place, with a bar for each row's share.

        Names and places are shortened to fit. With `two_names`, the last column is no place but
        another name. Rich's table is too slow for thousands of rows.
        """
        cells = [headings, *([printable(cell) for cell in row] for row in rows)]
        *widths, name, place = (max(map(cell_len, column)) for column in zip(*cells, strict=True))
        room = max(self.width - sum(widths) - 2 * len(widths) - _BAR_CELLS - 4, 20)
        place = min(place, max(room - name, room // (2 if two_names else 3)))
        labels = short_names([row[-2] for row in cells], room - place)
        # A name that cannot be cut takes room from the places, and then from its own row's alone.
        name = min(max(map(cell_len, labels)), room - min(place, _LEAST_PLACE_CELLS))
        name = min(name, room - place) if two_names else name
        places = [row[-1] for row in cells]
        places = short_names(places, room - name) if two_names else places
        longest = max(shares, default=0) or 1
        for row, label, where, share in zip(cells, labels, places, [None, *shares], strict=True):
            figures = [cell.rjust(width) + "  " for cell, width in zip(row, widths, strict=False)]
            start = max(name, cell_len(label))
            where = where if two_names else _short_place(where, room - start)
            style = "bold" if share is None else ""
            self.say(
                ("".join(figures[:2]), style),
                (self._encodable(_bar((share or 0) / longest)).ljust(_BAR_CELLS + 2), "green"),
                ("".join(figures[2:]) + label, style),
                (" " * (start - cell_len(label) + 2) + where if where else "", style or "dim"),
                wrap=False,
            )


def _short_place(text: str, width: int) -> str:
    """A library is known by its start, and a source line by its end."""
    if len(text) <= width:
        return text
    if width <= _LEAST_PLACE_CELLS // 2:
        return ""
    return "…" + text[1 - width :] if ":" in text or "/" in text else text[: width - 1] + "…"


def _bar(fraction: float) -> str:
    whole, eighths = divmod(round(fraction * _BAR_CELLS * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
