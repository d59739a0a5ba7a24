"""Puts the template, the style sheet, the scripts and a profile's data into one file."""

import base64
import hashlib
from importlib.resources import files

import jinja2
import msgspec
from markupsafe import Markup

from greencc.analysis.advice.ranking import advise
from greencc.base.release import __version__
from greencc.base.words import printable, quantity, short_path
from greencc.profile.combine import mean_run
from greencc.reports import findings, overview
from greencc.reports.cells import percent, place
from greencc.reports.footprint import footprint_lines
from greencc.reports.formats import Report
from greencc.reports.html.data import page_data
from greencc.reports.source import SourceTree
from greencc.reports.view import View

_SCRIPTS = ("common", "list", "power", "flame", "tables", "code", "main")


def render_html(report: Report) -> str:
    view = report.view
    tree = None if report.no_source else SourceTree(view.run, report.source_dir)
    style = _asset("report.css")
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    data = msgspec.json.encode(page_data(view, report.by, tree))
    breakdown = overview.breakdown(view)
    machine = {key: value for key, value in vars(view.profile.machine).items() if value is not None}
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined, finalize=_as_text
    )
    return environment.from_string(_asset("report.html")).render(
        title=overview.title(view),
        facts=[*overview.facts(view), *overview.scaling(view)],
        share_basis=overview.share_basis(view),
        headline=overview.headline(view),
        figures=[*breakdown, *overview.apart(view)],
        parts=_parts(view.run.totals.program_joules, breakdown),
        notes=footprint_lines(view, report.rates),
        **_findings(view),
        profile=view.profile,
        has_power=bool(view.run.power),
        has_stacks=bool(view.run.frames),
        machine=machine,
        version=__version__,
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
        style=Markup(style),
        script=Markup(script),
        # Inside a script element, only "<" can start something that the HTML parser obeys.
        data=Markup(data.replace(b"<", b"\\u003c").decode()),
    )


def _findings(view: View) -> dict[str, object]:
    """Findings are of the whole run, even where the rest of the page is per unit of work."""
    advice = advise(view.profile, mean_run(view.profile) if view.unit else view.run)
    rows = findings.rows(advice)
    for row, (_, finding) in zip(rows, advice.findings, strict=True):
        file = short_path(row["file"], view.profile.folder)
        row |= {"amount": quantity(row["joules"], "J"), "percent": percent(row["share"])}
        row |= {"function_id": finding.place.function, "short_file": file}
        row["where"] = place(file, row["line"])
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


def _asset(name: str) -> str:
    return files("greencc.reports.html").joinpath(name).read_text(encoding="utf-8")


def _as_text(value: object) -> object:
    return value if isinstance(value, Markup) else printable(str(value))


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
