"""Lays out a decision: what text would say, around a differential flame graph."""

from typing import Any

from greencc.analysis.gate.judgement import Decision
from greencc.base.names import short_names
from greencc.base.statistics import Verdict
from greencc.base.words import count
from greencc.reports.difference import Checks, Heading, Table, describe
from greencc.reports.html.diff.graphs import Graphs
from greencc.reports.html.kit.one_file import one_file

_TONES: dict[str, str] = {Verdict.FAIL: "bad", Verdict.PASS: "good", Verdict.NO_LIMIT: "plain"}
_NAME_CELLS = 80


def render_page(decision: Decision, top: int | None) -> str:
    graphs, test, parts = Graphs(decision), "", list[dict[str, Any]]()
    for part in describe(decision, top):
        if isinstance(part, Heading):
            tone = _TONES.get(part.verdict, "doubtful")
            parts.append({"kind": "heading", "text": part.text, "tone": tone})
        elif isinstance(part, Checks):
            test = part.test
            parts.append({"kind": "checks", "rows": part.rows})
        elif isinstance(part, Table):
            parts.append(_table(part, test, graphs))
        else:
            parts.append({"kind": "sentence", "text": part})
    return one_file(
        "diff/diff.html",
        ["diff/diff.css"],
        ["diff/diff.js"],
        graphs.data,
        title=_title(decision),
        facts=_facts(decision),
        parts=parts,
        obstacle=decision.obstacle,
        tests=[graph["test"] for graph in graphs.data] if decision.by_test else [],
        has_graph=bool(graphs.data),
        graph_notes=graphs.notes,
    )


def _table(table: Table, test: str, graphs: Graphs) -> dict[str, Any]:
    """A row of a function or a test links to it in the flame graph."""
    names, longest = [row[-2] for row in table.rows], max(table.sizes, default=0) or 1
    links = [graphs.link(test, change) for change in table.changes] or map(graphs.link, names)
    rows = [
        {
            "figures": cells[:-2],
            "name": cells[-2],
            "short": short,
            "note": cells[-1],
            "link": link,
            "bar": round(100 * size / longest, 1),
            "tone": "rise" if cells[0].startswith("+") else "fall",
        }
        for cells, short, link, size in zip(
            table.rows, short_names(names, _NAME_CELLS), links, table.sizes, strict=True
        )
    ]
    return {"kind": "table", "title": table.title, "headings": table.headings, "rows": rows}


def _title(decision: Decision) -> str:
    first, *others = decision.judgements
    return f"{count(len(decision.judgements))} tests" if others else first.name


def _facts(decision: Decision) -> list[str]:
    compared = [found for found in decision.judgements if found.repeats]
    bases = {found.basis for found in compared}
    facts = [f"energy from a {basis} total" for basis in bases]
    facts = ["energy from measured and modelled totals"] if facts[1:] else facts
    repeats = {found.repeats for found in compared}
    if len(repeats) == 1 and (runs := repeats.pop()):
        facts.append(f"{runs[0]} run{'s' * (runs[0] > 1)} before, {runs[1]} after")
    return facts + ["taking turns"] * bool(compared and all(f.interleaved for f in compared))
