"""Lays out tables for a terminal."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from greencc.base.words import printable, short_name

_BAR_CELLS = 10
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

    def say(self, *parts: str | tuple[str, str], wrap: bool = True) -> None:
        """Print one paragraph. A pair is a text and its style."""
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        text = Text.assemble(*((self._encodable(words), style) for words, style in styled))
        self._console.print(text, soft_wrap=not wrap)

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self.say(("warning: ", "yellow"), warning)

    def _encodable(self, text: str) -> str:
        text, encoding = printable(text), self._console.encoding
        if encoding.startswith("utf"):
            return text
        return text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)

    def table(
        self, headings: Sequence[str], rows: Sequence[Sequence[str]], shares: Sequence[float]
    ) -> None:
        """Figures, then a name and a place in the last two columns. Each row gets a bar."""
        cells = [headings, *([printable(cell) for cell in row] for row in rows)]
        *widths, name, place = (max(map(cell_len, column)) for column in zip(*cells, strict=True))
        room = max(self.width - sum(widths) - 2 * len(widths) - _BAR_CELLS - 4, 20)
        place = min(place, max(room - name, room * 2 // 5))
        name = min(name, room - place)
        longest = max(shares, default=0) or 1
        for row, share in zip(cells, [None, *shares], strict=True):
            figures = [cell.rjust(width) + "  " for cell, width in zip(row, widths, strict=False)]
            label = short_name(row[-2], name)
            where = row[-1] if len(row[-1]) <= place else "…" + row[-1][1 - place :]
            style = "bold" if share is None else ""
            self.say(
                ("".join(figures[:2]), style),
                (self._encodable(_bar((share or 0) / longest)).ljust(_BAR_CELLS + 2), "green"),
                ("".join(figures[2:]) + label, style),
                (" " * (name - cell_len(label) + 2) + where if where else "", style or "dim"),
                wrap=False,
            )


def _bar(fraction: float) -> str:
    whole, eighths = divmod(round(fraction * _BAR_CELLS * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
