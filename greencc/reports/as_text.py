"""A profile for a person: the totals with their basis, then one table."""

from greencc.base.words import quantity
from greencc.reports import overview
from greencc.reports.footprint import footprint_lines
from greencc.reports.formats import Report
from greencc.reports.listings import LISTINGS
from greencc.reports.terminal import Page
from greencc.reports.view import View

_TITLE_WIDTH = 40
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
    shown = rows[:top]
    if by == "function" and top and not view.function:  # mere callers would fill a short profile
        shown = [row for row in shown if row["joules"] or row["calls"]]
    cells = [listing.cells(view, row) for row in shown]
    page.listing(listing.headings(), cells, [row[listing.joules] for row in shown])
    if rest := rows[len(shown) :]:
        joules = quantity(sum(row[listing.joules] for row in rest), "J")
        in_all = f", {joules} in all" if listing.adds_up else ""
        page.say((f"and {len(rest):,} more{in_all}", "dim"))


def _show_heading(page: Page, view: View) -> None:
    title = overview.title(view)
    if len(title) > _TITLE_WIDTH:
        title = title[: _TITLE_WIDTH - 1] + "…"
    page.say((title, "bold"), ": ", ", ".join(overview.facts(view)))
    for sentence in overview.scaling(view):
        page.say(sentence)


def _show_totals(page: Page, view: View) -> None:
    for label, joules, basis, note, margin, stands_alone in overview.figures(view):
        page.say(
            f"{label:<8}",
            (f"{quantity(joules, 'J'):>8}  ", "bold"),
            "" if margin is None else f"± {quantity(margin, 'J'):>7}  ",
            "" if stands_alone else (f"{basis} ", _BASIS_STYLES.get(basis, "")),
            note,
        )
