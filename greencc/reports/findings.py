"""Findings as text that an editor can jump from, and as JSON, Markdown and SARIF."""

import os
import shlex
import textwrap
from collections.abc import Callable
from typing import Any

from greencc.analysis.advice.evidence.whole import LEAST_SHARE
from greencc.analysis.advice.finding import Finding
from greencc.analysis.advice.kinds import KINDS
from greencc.analysis.advice.ranking import Advice
from greencc.base.words import quantity
from greencc.reports import overview, part_summary
from greencc.reports.cells import percent, place
from greencc.reports.markdown import escape
from greencc.reports.schema import json_text
from greencc.reports.terminal import Page, Styled
from greencc.reports.view import View

NONE_FOUND = f"No finding has {LEAST_SHARE:.0%} of the energy at stake."
_BEST = 3
_LONGEST_COMMAND = 60
_INDENT = "  "


def rows(advice: Advice) -> list[dict[str, Any]]:
    """Return the findings as JSON has them. Every format is made from these."""
    return [
        {
            "kind": kind.name,
            "title": kind.title,
            "file": finding.place.file,
            "line": finding.place.line,
            "function": advice.run.functions[finding.place.function].name,
            "joules": finding.joules,
            "share": finding.joules / advice.run.totals.program_joules,
            "basis": kind.basis,
            "stake": kind.stake,
            "evidence": f"{finding.evidence}.",
            "figures": dict(finding.figures),
            "advice": _advice(advice, finding),
        }
        for kind, finding in advice.findings
    ]


def _advice(advice: Advice, finding: Finding) -> str:
    if not finding.tunable:
        return f"{finding.advice}."
    command = shlex.join(advice.profile.command)
    command = command if len(command) <= _LONGEST_COMMAND else "PROGRAM ARGS"
    return f"{finding.advice}. To try build settings: greencc tune -p BUILD_DIR -- {command}"


def basis(advice: Advice) -> str:
    joules = quantity(advice.run.totals.program_joules, "J")
    origin = overview.origin(View(advice.profile, advice.run))
    return f"Joules at stake are parts of the program's {joules}, of a total {origin}."


def _lead(advice: Advice, view: View) -> str:
    """Return what stands above the findings."""
    part = f"{part_summary.sentence(view)}. " if view.part else ""
    return part + (basis(advice) if advice.findings else NONE_FOUND)


def at_stake(row: dict[str, Any]) -> str:
    return f"{quantity(row['joules'], 'J')} ({percent(row['share'])}) {row['basis']}"


def _from_here(row: dict[str, Any]) -> str:
    """An editor opens a relative path from the folder that the command ran in."""
    try:
        file = row["file"].removeprefix(os.path.join(os.getcwd(), ""))
    except OSError:  # the program may have removed it
        file = row["file"]
    return place(file, row["line"] or 1)


def _heading(row: dict[str, Any]) -> list[Styled]:
    return [(f"{_from_here(row)}:", "bold"), f" {row['title']}, {at_stake(row)}"]


def _show_detail(page: Page, text: str, style: str = "") -> None:
    width = max(page.width - len(_INDENT), 20)
    for line in textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False):
        page.say((_INDENT + line, style), wrap=False)


def best_lines(advice: Advice, profile_name: str) -> list[list[Styled]]:
    """Return the few lines that close the summary of a run."""
    if not (found := rows(advice)):
        return []
    best = f"The best {_BEST} of {len(found)} findings" if found[_BEST:] else "Findings"
    lead = f"{best}; for the evidence and what to try: greencc advise {profile_name}"
    return [[lead], *map(_heading, found[:_BEST])]


def show_findings(page: Page, advice: Advice, view: View) -> None:
    page.say((shlex.join(advice.profile.command), "bold"))
    page.say(_lead(advice, view))
    for row in rows(advice):
        page.say()
        page.say(*_heading(row), wrap=False)
        _show_detail(page, row["evidence"])
        _show_detail(page, f"At stake: {row['stake']}.", "dim")
        _show_detail(page, row["advice"], "green")
    if advice.notices or advice.profile.warnings:
        page.say()
    for notice in advice.notices:
        page.say(("note: ", "dim"), notice)
    page.warn(advice.profile.warnings)


def render_json(advice: Advice, view: View) -> str:
    profile = advice.profile
    document = {
        **profile.as_json("command", "meter", "basis"),
        "program_joules": advice.run.totals.program_joules,
        "part": part_summary.as_json(view, ["findings.evidence", "findings.figures"]),
        "findings": rows(advice),
        "not_sought": [kind.name for kind in advice.unsought],
        "notices": [vars(notice) for notice in (*advice.notices, *profile.warnings)],
    }
    return json_text(document) + "\n"


def render_markdown(advice: Advice, view: View) -> str:
    parts = [f"### Findings for {escape(shlex.join(advice.profile.command))}"]
    parts.append(escape(_lead(advice, view)))
    for number, row in enumerate(rows(advice), 1):
        details = (row["evidence"], f"At stake: {row['stake']}.", row["advice"])
        heading = f"{number}. **{row['title']}** at {escape(_from_here(row))}: {at_stake(row)}"
        parts.append("\n".join([heading, *(f"    - {escape(text)}" for text in details)]))
    parts += [f"> **Note:** {escape(notice)}" for notice in advice.notices]
    parts += [f"> **Warning:** {escape(warning)}" for warning in advice.profile.warnings]
    return "\n\n".join(parts) + "\n"


def render_sarif(advice: Advice, view: View) -> str:
    """Paths are relative to the checkout of the run or, with none, to the folder of the run."""
    from greencc.reports import sarif  # which a run's summary should not wait for

    rules = {
        kind.name: sarif.Rule(kind.name, kind.title, f"At stake: {kind.stake}.", sarif.Level.NOTE)
        for kind in KINDS
    }
    commit, results = advice.profile.commit, []
    top = os.path.join((commit and commit.top) or advice.profile.folder, "")
    for row in rows(advice):
        file = row["file"].removeprefix(top)
        where = "" if sarif.in_repository(file) else f"{place(file, row['line'])}: "
        said = f"{where}{row['title']}, {at_stake(row)}. {row['evidence']} {_lead(advice, view)} "
        facts = {key: row[key] for key in ("joules", "share", "basis", "figures")}
        results.append(
            sarif.Result(rules[row["kind"]], said + row["advice"], file, row["line"], facts)
        )
    note = sarif.Rule("notice", "Notice", "A limit on the findings.", sarif.Level.NOTE)
    results += [sarif.Result(note, text) for text in (*advice.notices, *advice.profile.warnings)]
    return sarif.render_sarif(list(rules.values()), results)


DOCUMENTS: dict[str, Callable[[Advice, View], str]] = {
    "json": render_json,
    "markdown": render_markdown,
    "sarif": render_sarif,
}
