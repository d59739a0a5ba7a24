"""A profile for a person: the totals with their basis, then one table."""

from greencc.base.words import quantity
from greencc.reports import overview
from greencc.reports.listings import LISTINGS
from greencc.reports.tables import Row
from greencc.reports.terminal import Page
from greencc.reports.view import View

_TITLE_WIDTH = 40
_BASIS_STYLES = {"measured": "green", "modelled": "yellow"}


def show_profile(page: Page, view: View, by: str, top: int | None) -> None:
    _show_heading(page, view)
    _show_totals(page, view)
    if view.profile.tracer != "none" or by in ("repeat", "rank"):
        page.say()
        _show_table(page, view, by, top)
    page.warn(view.profile.warnings)


def _show_table(page: Page, view: View, by: str, top: int | None) -> None:
    listing = LISTINGS[by]
    rows = listing.rows_of(view)
    whole = view.run.totals.program_joules or 1

    def figures(row: Row) -> list[str]:
        joules, error = row[listing.joules], row.get("margin_joules") or row.get("error_joules")
        spread = "-" if error is None else f"{error / whole:.1%}"
        return [quantity(joules, "J"), f"{joules / whole:.1%}", spread]

    shown = rows[:top]
    if by == "function" and top and not view.function:  # mere callers would fill a short profile
        shown = [row for row in shown if row["joules"] or row["calls"]]
    page.table(
        ["Energy", "Share", "±", *listing.headings],
        [[*figures(row), *listing.cells(row, view.profile.folder)] for row in shown],
        [row[listing.joules] for row in shown],
    )
    if rest := rows[len(shown) :]:
        joules = quantity(sum(row[listing.joules] for row in rest), "J")
        page.say(
            (f"and {len(rest):,} more" + (f", {joules} in all" if listing.adds_up else ""), "dim")
        )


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
