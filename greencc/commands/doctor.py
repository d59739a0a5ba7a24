import json
import sys
import textwrap
from dataclasses import asdict

import click

from greencc.analysis.doctor import Diagnosis, diagnose
from greencc.reports.terminal import Page

_COLOURS = {"ok": "green", "limited": "yellow", "absent": "dim", "denied": "red", "broken": "red"}
_STATE_WIDTH = max(map(len, _COLOURS)) + 2


@click.command("doctor")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
def command(form: str) -> None:
    """Show what this machine offers, what it lacks, and how to enable that."""
    diagnosis = diagnose()
    if form == "json":
        checks = [
            {"section": heading.lower()} | asdict(finding)
            for heading, findings in diagnosis.sections.items()
            for finding in findings
        ]
        document = {"schema": 1, "checks": checks, "run": asdict(diagnosis.run)}
        click.echo(json.dumps(document, indent=1))
    else:
        _show(Page(sys.stdout), diagnosis)


def _show(page: Page, diagnosis: Diagnosis) -> None:
    width = max(len(f.name) for findings in diagnosis.sections.values() for f in findings) + 2
    indent = " " * (2 + width + _STATE_WIDTH)
    room = max(page.width - len(indent), 30)
    for heading, findings in diagnosis.sections.items():
        page.say((heading, "bold"))
        for finding in findings:
            first, *rest = textwrap.wrap(
                finding.detail, room, break_long_words=False, break_on_hyphens=False
            )
            state = finding.state.ljust(_STATE_WIDTH), _COLOURS[finding.state]
            page.say(f"  {finding.name:<{width}}", state, first, wrap=False)
            for line in rest:
                page.say(indent + line, wrap=False)
            if finding.remedy:  # on one line, so that its command can be copied
                page.say(indent, (f"-> {finding.remedy}", "cyan"), wrap=False)
    run = diagnosis.run
    model = "hardware event counts" if diagnosis.counts_events else "CPU time"
    source = f"by {run.meter}" if run.basis == "measured" else f"from {model}"
    page.say()
    page.say(
        ("greencc run", "bold"),
        f" will sample with {run.sampler}" if run.sampler else " cannot sample here",
        " and trace with Intel PT" if run.tracer == "pt" else "",
        f", and its energy will be {run.basis} {source}.",
    )
