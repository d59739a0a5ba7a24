import sys
import textwrap
from dataclasses import asdict

import click

from greencc.analysis.doctor import Diagnosis, diagnose
from greencc.commands.options import format_option
from greencc.profile.header import Basis
from greencc.reports.schema import json_text
from greencc.reports.terminal import Page, Styled
from greencc.tracers.request import Tracing

_COLOURS = {"ok": "green", "limited": "yellow", "absent": "dim", "denied": "red", "broken": "red"}
_STATE_WIDTH = max(map(len, _COLOURS)) + 2


@click.command("doctor")
@format_option("text", "json")
def command(form: str) -> None:
    """Show what this machine offers, what it lacks, and how to enable that."""
    diagnosis = diagnose()
    if form == "json":
        checks = [
            {"section": heading.lower()} | asdict(row)
            for heading, rows in diagnosis.sections.items()
            for row in rows
        ]
        click.echo(json_text({"checks": checks, "run": diagnosis.run}))
    else:
        _show(Page(sys.stdout), diagnosis)


def _show(page: Page, diagnosis: Diagnosis) -> None:
    width = max(len(row.name) for section in diagnosis.sections.values() for row in section)
    room = max(page.width - width - _STATE_WIDTH - 4, 30)
    wrap = textwrap.TextWrapper(room, break_long_words=False, break_on_hyphens=False).wrap
    rows: list[list[Styled]] = []
    for heading, section in diagnosis.sections.items():
        rows.append([(heading, "bold")])
        for row in section:
            first, *rest = wrap(row.detail)
            rows.append([f"  {row.name}", (row.state, _COLOURS[row.state]), first])
            rows += (["", "", line] for line in rest)
            if row.remedy:  # on one line, so that its command can be copied
                rows.append(["", "", (f"-> {row.remedy}", "cyan")])
            rows += (["", "", (f"   {line}", "cyan")] for line in row.commands)
            rows += (["", "", line] for line in wrap(f"Risk: {row.risk}" if row.risk else ""))
    page.table([], rows, left=range(3))
    run = diagnosis.run
    model = "hardware event counts" if diagnosis.counts_events else "CPU time"
    source = f"by {run.meter}" if run.basis == Basis.MEASURED else f"from {model}"
    page.say()
    page.say(
        ("greencc run", "bold"),
        f" will sample with {run.sampler}" if run.sampler else " cannot sample here",
        " and trace with Intel PT" if run.tracer == Tracing.PT else "",
        f", and its energy will be {run.basis} {source}.",
    )
