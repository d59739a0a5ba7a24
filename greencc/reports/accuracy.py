"""The checks of a machine's accuracy, as text and JSON."""

from dataclasses import asdict
from typing import Any

from greencc.analysis.accuracy.checks import overall
from greencc.analysis.accuracy.machine import Accuracy
from greencc.base.statistics import Verdict
from greencc.base.words import listed
from greencc.reports.cells import percent
from greencc.reports.schema import json_text
from greencc.reports.terminal import Page

_STYLES = {
    Verdict.PASS: "green",
    Verdict.FAIL: "red",
    Verdict.UNSURE: "yellow",
    Verdict.NOT_JUDGED: "dim",
    Verdict.INCOMPLETE: "yellow",
}
_SHARE_HEADINGS = ("Function", "Apportioned", "Alone", "Difference", "By time")
_IF_UNSURE = " Quiet the machine, or raise --runs and --scale."
_OUTCOMES = {
    Verdict.FAIL: "Failed",
    Verdict.UNSURE: "Unsure",
    Verdict.PASS: "Passed",
    Verdict.NOT_JUDGED: "Not judged",
}


def findings_json(findings: Accuracy) -> str:
    return json_text({"verdict": overall(findings.checks), **asdict(findings)})


def show_findings(page: Page, findings: Accuracy) -> None:
    meter = f"the {findings.meter} meter" if findings.meter else "no meter"
    page.say((f"Accuracy on {findings.machine}, with {meter}", "bold"))
    for check in findings.checks:
        page.say()
        page.say((f"{check.name}: ", "bold"), (check.verdict, _STYLES[check.verdict]))
        page.say(check.summary)
        if rows := check.figures.get("functions"):
            page.table(_SHARE_HEADINGS, map(_shares, rows), indent=2)
    page.say()
    page.warn(findings.warnings)
    verdict = overall(findings.checks)
    page.say(("Verdict: ", "bold"), (verdict, f"bold {_STYLES[verdict]}"))
    for outcome, word in _OUTCOMES.items():
        if names := [check.name for check in findings.checks if check.verdict == outcome]:
            advice = _IF_UNSURE if outcome == Verdict.UNSURE else ""
            page.say(f"{word}: {listed(names, len(names))}.{advice}")
    if not findings.meter:
        page.say("No meter was read, so no claim can be made about joules.")


def _shares(row: dict[str, Any]) -> list[str]:
    ours, alone, time = (percent(row[f"{k}_share"]) for k in ("apportioned", "alone", "time"))
    difference = f"{row['error'] * 100:+.1f} ± {row['margin'] * 100:.1f}"
    return [row["name"], ours, alone, difference, time]
