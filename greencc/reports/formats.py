"""The formats of `greencc report`. To add one, write its renderer and give it a row here."""

from collections.abc import Collection
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple, TextIO

from greencc.base.errors import BadUsage
from greencc.profile.model import TABLES
from greencc.reports.footprint import Rates
from greencc.reports.listings import LARGE_TABLES, LISTINGS
from greencc.reports.terminal import Page
from greencc.reports.view import View

BRIEF_ROWS = 30
_ALL_TABLES = TABLES.keys() - {"inclusive_lines", "timeline"}  # that any format shows
_SMALL_TABLES = _ALL_TABLES - {*LARGE_TABLES}
_ROWS = ("function", "top")
_RATES = ("grid_intensity", "price")
_SOURCE = ("source_dir", "no_source")


@dataclass(frozen=True)
class Report:
    """What a renderer is given: a view, and the options that say how to show it."""

    view: View
    by: str
    top: int | None
    rates: Rates
    source_dir: Path | None
    no_source: bool


class Format(NamedTuple):
    renderer: str
    """`module:function` in this package, imported on use. It takes a Report and returns text."""
    tables: Collection[str]
    """The tables of a profile that it needs, besides those that the `--by` listing needs."""
    options: tuple[str, ...] = ()
    """Those that it uses, among the options that only some formats do."""
    top: int | None = None
    """How many rows it shows without `--top`. None is all."""
    terminal: bool = False
    """Whether the renderer instead takes a Page before the Report, and prints on that."""
    binary: bool = False
    """Whether the renderer instead returns bytes."""

    def tables_for(self, by: str) -> list[str]:
        return [name for name in TABLES if name in self.tables or name in LISTINGS[by].reads]

    def write(self, file: TextIO, report: Report) -> None:
        render = resolve_name(f"{__package__}.{self.renderer}")
        if self.terminal:
            render(Page(file), report)
        elif not self.binary:
            write_document(file, render(report))
        elif file.isatty():
            raise BadUsage("this format is binary, and would go to a terminal", "add -o FILE")
        else:
            file.buffer.write(render(report))


def write_document(file: TextIO, text: str) -> None:
    if isinstance(file, TextIOWrapper):
        file.reconfigure(encoding="utf-8")  # a document's encoding is not the terminal's
    file.write(text)


FORMATS = {
    "text": Format("as_text:show_report", _SMALL_TABLES, _ROWS + _RATES, BRIEF_ROWS, terminal=True),
    "json": Format("as_json:render_json", _ALL_TABLES, _ROWS + _RATES),
    "csv": Format("as_csv:render_listing", _SMALL_TABLES, _ROWS),
    "markdown": Format("as_markdown:render_markdown", _SMALL_TABLES, _ROWS + _RATES, BRIEF_ROWS),
    "html": Format("html.page:render_html", _ALL_TABLES | {"timeline"}, _RATES + _SOURCE),
    "callgrind": Format("as_callgrind:render_callgrind", _ALL_TABLES),
    "speedscope": Format("as_stacks:render_speedscope", _SMALL_TABLES),
    "folded": Format("as_stacks:render_folded", _SMALL_TABLES),
    "pprof": Format("pprof.document:render_pprof", _ALL_TABLES | {"timeline"}, binary=True),
    "firefox": Format(
        "firefox.document:render_firefox", {*_SMALL_TABLES, "timeline"}, ("grid_intensity",)
    ),
}
