"""The decision of `diff` and `gate` where reviewers look: annotations, SARIF and JUnit."""

import os
from collections.abc import Iterator
from itertools import zip_longest
from xml.etree import ElementTree

from greencc.analysis.gate.changes import Change
from greencc.analysis.gate.checks import SIMULATED
from greencc.analysis.gate.judgement import Decision, Judgement
from greencc.base.names import short_name
from greencc.base.statistics import Direction, Verdict
from greencc.base.words import printable
from greencc.reports.cells import amount, place
from greencc.reports.difference import finding
from greencc.reports.sarif import Level, Result, Rule, in_repository, render_sarif

RISE = Rule(
    "energy-rise",
    "Energy rose past the limit",
    "The program's energy rose by more than the limit, and this line is among the largest causes.",
    Level.ERROR,
)
REFUSED = Rule(
    "energy-not-comparable",
    "The energy limit cannot be applied",
    "The two sides were not recorded alike, or there is nothing to judge them by.",
    Level.ERROR,
)
UNSURE = Rule(
    "energy-unsure",
    "Energy may have risen past the limit",
    "The evidence neither passes nor fails the change. More repeats or a simulation may decide it.",
    Level.WARNING,
)
SAVING = Rule("energy-saving", "Energy fell", "The program uses less energy.", Level.NOTE)
UNLIMITED = Rule(
    "energy-rise-without-limit",
    "Energy rose",
    "The program uses more energy. No limit is set, so nothing fails.",
    Level.NOTE,
)
RULES = (RISE, REFUSED, UNSURE, SAVING, UNLIMITED)

_COMMANDS = {Level.ERROR: "error", Level.WARNING: "warning", Level.NOTE: "notice"}
_MOST_ANNOTATIONS = 10  # GitHub shows this many of each level for a step, and drops the rest
_WORTH_A_MARK = 0.1  # of the line that changed most
_NAME_CELLS = 80
_MESSAGE = str.maketrans({"%": "%25"})
_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def _rule(found: Judgement) -> Rule | None:
    if found.verdict == Verdict.FAIL:
        return RISE
    if found.verdict in (Verdict.UNSURE, Verdict.NOT_COMPARABLE):
        return UNSURE
    if found.ruling.direction == Direction.BETTER:
        return SAVING
    rose = found.verdict == Verdict.NO_LIMIT and found.ruling.direction == Direction.WORSE
    return UNLIMITED if rose else None


def _marks(found: Judgement, top: int | None) -> list[tuple[Change, float]]:
    """Return the repository's lines that did most to move the total."""
    if not found.checks or found.verdict == Verdict.NOT_COMPARABLE or not found.ruling.change:
        return []
    moves = found.rises() if found.ruling.change > 0 else found.falls()
    least = _WORTH_A_MARK * max((abs(part) for _, part in moves), default=0)
    # A line of an unsure test is blamed only if its own change stands out from the noise.
    return [
        (row, part)
        for row, part in moves
        if in_repository(row.file) and row.line and abs(part) >= least
        if found.verdict != Verdict.UNSURE or row.counted.clear or row.apportioned.clear
    ][:top]


def _blame(found: Judgement, row: Change, part: float) -> str:
    name = row.name or found.owners.get((row.file or "", row.line))
    subject = f"This line of {short_name(name, _NAME_CELLS)}" if name else "This line"
    joules = amount(abs(part) * found.total_joules)
    # The verdict beside it may rest on other evidence, and then their figures differ.
    by = "simulation" if found.counts.name == SIMULATED else "counts"
    verb = "adds" if part > 0 else "saves"
    by = by if found.counts_explain and not row.inclusive else "samples"
    subject += ", with what it calls," * row.inclusive
    return f"{subject} {verb} {joules} by {by}, {abs(part):.1%} of the total."


def _results_of(found: Judgement, named: bool, top: int | None) -> Iterator[Result]:
    if not (rule := _rule(found)):
        return
    sentence = f"{found.name}: " * named + finding(found) + "."
    facts = {"test": found.name, "change": found.ruling.change, "basis": found.basis}
    marks = _marks(found, 1 if rule is SAVING else top)
    for row, part in marks:
        message = f"{_blame(found, row, part)} {sentence}"
        yield Result(rule, message, row.file, row.line, facts | {"line_change": part})
    if not marks:
        yield Result(rule, sentence, properties=facts)


def _results(decision: Decision, top: int | None) -> list[Result]:
    """Every test's costliest line comes before any test's second, since readers cut the list."""
    judgements = sorted(decision.judgements, key=lambda found: -abs(found.ruling.change or 0))
    by_test = [list(_results_of(found, decision.by_test, top)) for found in judgements]
    results = [result for rank in zip_longest(*by_test) for result in rank if result]
    if decision.obstacle:
        results.insert(0, Result(REFUSED, f"Cannot apply the limit: {decision.obstacle}."))
    return sorted(results, key=lambda result: list(Level).index(result.rule.level))


def render_github(decision: Decision, top: int | None) -> str:
    """Return workflow commands, and a last line with the verdict."""
    results, lines = _results(decision, top), []
    for level, command in _COMMANDS.items():
        shown = [result for result in results if result.rule.level == level]
        if len(shown) > _MOST_ANNOTATIONS:
            rest = shown[_MOST_ANNOTATIONS - 1 :]
            more = Result(rest[0].rule, f"And {len(rest):,} more. The full report has them all.")
            shown[_MOST_ANNOTATIONS - 1 :] = [more]
        for result in shown:
            where = (
                {"file": os.path.normpath(result.file), "line": result.line} if result.file else {}
            )
            properties = ",".join(
                f"{key}={printable(str(value)).translate(_PROPERTY)}"
                for key, value in (where | {"title": result.rule.title}).items()
            )
            # `printable` spells out line breaks, which would start another command.
            lines.append(
                f"::{command} {properties}::{printable(result.message).translate(_MESSAGE)}"
            )
    return "\n".join([*lines, f"Energy gate: {decision.verdict}."]) + "\n"


def render_decision_sarif(decision: Decision, top: int | None) -> str:
    return render_sarif(RULES, _results(decision, top), successful=not decision.obstacle)


def render_junit(decision: Decision, top: int | None) -> str:
    """Return a case for each test. Only a test that was judged within its limit passes."""
    suite = ElementTree.Element("testsuite", name="greencc")
    for found in decision.judgements:
        case = ElementTree.SubElement(
            suite, "testcase", classname="energy", name=printable(found.name)
        )
        sentence = finding(found) if found.checks else f"Not judged: this test is {found.verdict}"
        marks = _marks(found, top) if _rule(found) else []
        lines = [f"{place(row.file, row.line)}: {_blame(found, row, part)}" for row, part in marks]
        if marks:
            case.attrib |= {
                "file": printable(marks[0][0].file or ""),
                "line": str(marks[0][0].line),
            }
        details = "\n".join(map(printable, [sentence, *lines, *found.mismatches, *found.warnings]))
        if found.verdict == Verdict.FAIL:
            failure = ElementTree.SubElement(case, "failure", message=printable(sentence))
            failure.set("type", RISE.id)
            failure.text = details
            continue
        if found.verdict != Verdict.PASS:
            ElementTree.SubElement(case, "skipped", message=printable(sentence))
        ElementTree.SubElement(case, "system-out").text = details
    if decision.obstacle:
        case = ElementTree.SubElement(suite, "testcase", classname="gate", name="apply the limit")
        ElementTree.SubElement(case, "error", message=printable(decision.obstacle), type=REFUSED.id)
    tags = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    counts = {name: str(len(suite.findall(tag))) for name, tag in tags.items()}
    suite.attrib |= counts | {"skipped": str(len(suite.findall("*/skipped")))}
    root = ElementTree.Element("testsuites", counts)
    root.append(suite)
    ElementTree.indent(root)
    # In ASCII, with character references, it is the same XML whatever stdout's encoding is.
    text = ElementTree.tostring(root, "us-ascii").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
