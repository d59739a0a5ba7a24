"""A profile for a person: the program's energy with its basis, then one table."""

import textwrap

from greencc.base.words import quantity
from greencc.reports import overview
from greencc.reports.footprint import footprint_lines
from greencc.reports.formats import Report
from greencc.reports.listings import LISTINGS
from greencc.reports.rows import values_of
from greencc.reports.terminal import Page
from greencc.reports.view import View

_TITLE_WIDTH = 40
_LEAST_DETAIL_WIDTH = 20
_INDENT = "  "
_BASIS_STYLES = {"measured": "green", "modelled": "yellow"}


def show_report(page: Page, report: Report) -> None:
    show_profile(page, report.view, report.by, report.top)
    for note in footprint_lines(report.view, report.rates):
        page.say(note)


def show_profile(page: Page, view: View, by: str, top: int | None) -> None:
    _show_heading(page, view)
    _show_totals(page, view)
    if LISTINGS[by].applies(view):
        page.say()
        _show_listing(page, view, by, top)
    page.warn(view.profile.warnings)


def _show_listing(page: Page, view: View, by: str, top: int | None) -> None:
    listing = LISTINGS[by]
    rows = listing.rows_of(view)
    if listing.if_empty and not rows:
        page.say(listing.if_empty)
        return
    shown = list(rows[:top])
    if by == "function" and top and not view.function:  # mere callers would fill a short profile
        shown = [row for row in shown if row["joules"] or row["calls"]]
    headings, cells, note = listing.grid(view, shown)
    shares = [row[listing.joules] for row in shown]
    page.listing(headings, cells, shares, listing.ends_in_function)
    if rest := rows[len(shown) :]:
        joules = quantity(sum(values_of(rest, listing.joules)), "J")
        in_all = f", {joules} in all" if listing.adds_up else ""
        page.say((f"and {len(rest):,} more{in_all}", "dim"))
    if note:
        page.say((note, "dim"))


def _show_heading(page: Page, view: View) -> None:
    title = overview.title(view)
    if len(title) > _TITLE_WIDTH:
        title = title[: _TITLE_WIDTH - 1] + "…"
    page.say((title, "bold"), ": ", ", ".join(overview.facts(view)))
    for sentence in overview.scaling(view):
        page.say(sentence)


def _show_totals(page: Page, view: View) -> None:
    amount, basis, source, bounds, notes = overview.headline(view)
    lead, named = f"Program energy {amount}", "; ".join(bounds)
    fits = len(f"{lead}, {basis} {source}; {named}") <= page.width
    style = _BASIS_STYLES.get(basis, "")
    page.say((lead, "bold"), ", ", (basis, style), f" {source}", f"; {named}" if fits else "")
    if not fits:
        page.say(_INDENT, named)
    for note in notes:
        _show_detail(page, note, _INDENT)
    figures = [*overview.breakdown(view), *overview.apart(view)]
    width = max((len(figure.amount()) for figure in figures), default=0)
    for figure in figures:
        start = f"{_INDENT}{figure.label:<12}  {figure.amount():>{width}}  "
        _show_detail(page, f"{figure.basis} {figure.note}", start)


def _show_detail(page: Page, text: str, start: str) -> None:
    """Print some text after `start`, with its further lines indented as far."""
    for line in textwrap.wrap(text, max(page.width - len(start), _LEAST_DETAIL_WIDTH)):
        page.say((start + line, "dim"))
        start = " " * len(start)
