"""The page of `report --format html`: its summary in words, and what its scripts read."""

from typing import Any

from greencc.analysis.advice.ranking import Advice, advise
from greencc.base.release import __version__
from greencc.base.words import quantity, short_path
from greencc.profile.combine import mean_run
from greencc.reports import findings, overview
from greencc.reports.cells import percent, place
from greencc.reports.footprint import footprint_lines
from greencc.reports.formats import Report
from greencc.reports.html.data import page_data
from greencc.reports.html.kit.one_file import one_file
from greencc.reports.html.meanings import BADGES, NAMES
from greencc.reports.html.places import lines_of
from greencc.reports.source import SourceTree

_SCRIPTS = (
    "columns tree figures part_limits margins labels rows "
    "tabs tables code code_rows timeline stacks main"
)


def render_html(report: Report) -> str:
    view = report.view.whole
    profile, tree = view.profile, SourceTree(view.run, report.source_dir)
    # Findings are of the whole run, even where the rest of the page is per unit of work.
    advice = advise(profile, mean_run(profile) if view.unit else view.run)
    places = lines_of([finding.place for _, finding in advice.findings])
    headline, breakdown = overview.headline(view), overview.breakdown(view)
    figures = [*breakdown, *overview.apart(view)]
    bases = {headline.basis, "apportioned", *(figure.basis for figure in figures)}
    bases |= {kind.basis for kind, _ in advice.findings}
    machine = {key: value for key, value in vars(profile.machine).items() if value is not None}
    return one_file(
        "report.html",
        ["report.css"],
        [f"{name}.js" for name in _SCRIPTS.split()],
        page_data(report.view, report.by, None if report.no_source else tree, places),
        title=overview.title(view),
        facts=[*overview.facts(view), *overview.scaling(view)],
        share_basis=overview.share_basis(view),
        headline=headline,
        figures=figures,
        parts=_parts(view.run.totals.program_joules, breakdown),
        footprint=footprint_lines(view, report.rates),
        **_findings(advice),
        badges={name: meaning for name, meaning in BADGES.items() if name in bases},
        names=NAMES,
        profile=profile,
        has_power=bool(view.run.power),
        has_stacks=bool(view.run.frames),
        machine=machine,
        version=__version__,
    )


def _findings(advice: Advice) -> dict[str, Any]:
    rows = findings.rows(advice)
    for row, (_, finding) in zip(rows, advice.findings, strict=True):
        row |= {"amount": quantity(row["joules"], "J"), "percent": percent(row["share"])}
        row["function_id"] = finding.place.function
        row["where"] = place(short_path(row["file"], advice.profile.folder), row["line"])
    basis = findings.basis(advice) if rows else findings.NONE_FOUND
    return {"findings": rows, "findings_basis": basis, "findings_notes": advice.notices}


def _parts(
    program_joules: float, breakdown: list[overview.Figure]
) -> list[tuple[str, float, float]]:
    """Return each part of the total with its start and width, in percent."""
    if not breakdown:
        return []
    total, *taken = breakdown
    joules = {"program": program_joules} | {
        figure.label.removeprefix("less "): figure.joules for figure in reversed(taken)
    }
    parts, start = [], 0.0
    for label in filter(joules.get, joules):
        width = max(100 * joules[label] / (total.joules or 1), 0)
        parts.append((label, round(start, 2), round(width, 2)))
        start += width
    return parts
