import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from greencc.analysis.calibrate.from_csv import read_observations
from greencc.analysis.calibrate.loads import Load
from greencc.analysis.calibrate.machine import EVENTS, observe_machine
from greencc.analysis.calibrate.observations import Models, fit_models
from greencc.base.errors import BadUsage, GreenccError
from greencc.base.notices import Notice
from greencc.commands.options import PATH, format_option
from greencc.commands.output import check_writable, protect_inputs, report_file
from greencc.commands.progress import counting
from greencc.meters.choice import require_meter
from greencc.models.calibration import (
    Calibration,
    IdlePower,
    calibration_path,
    find_calibration,
    store_calibration,
)
from greencc.models.events import event_code
from greencc.models.microarchitecture import Cpu, detect_cpu
from greencc.reports.calibration import show_calibration
from greencc.reports.schema import json_text
from greencc.reports.terminal import Page


@click.command("calibrate")
@click.option("--meter", default="auto", metavar="NAME", help="The meter to fit to, as for run.")
@click.option(
    "--seconds",
    type=click.FloatRange(0.01, 3600),
    metavar="S",
    help="The length of each run. Default: 1, or longer for a slow meter.",
)
@click.option(
    "--events", default=",".join(EVENTS), metavar="A,B", show_default=True, help="Events to weigh."
)
@click.option(
    "--csv", "table", type=PATH, help="Run nothing, and fit this table of event counts and power."
)
@click.option("--power", multiple=True, metavar="COLUMN", help="The table's columns to add up.")
@click.option(
    "-o",
    "--output",
    type=PATH,
    help="Store nothing, and write the counter model here, for --meter events:FILE.",
)
@click.option("--dry-run", is_flag=True, help="Show the fit and store nothing.")
@click.option("--forget", is_flag=True, help="Delete this processor's calibration.")
@format_option("text", "json")
def command(
    meter: str,
    seconds: float | None,
    events: str,
    table: Path | None,
    power: tuple[str, ...],
    output: Path | None,
    dry_run: bool,
    forget: bool,
    form: str,
) -> None:
    """Fit the energy models to this machine's meter, for later runs to use."""
    cpu, idle = detect_cpu(), None
    if forget:
        path = calibration_path(cpu)
        click.echo(f"Deleted {path}" if path.exists() else f"{cpu.name} has no calibration")
        path.unlink(missing_ok=True)
        return
    protect_inputs(output, [table, meter.removeprefix("csv:")], "the table of readings")
    check_writable(None if dry_run else output)
    warnings: list[Notice] = []
    if table:
        seen = read_observations(table, power)
    else:
        names = _event_names(events)
        found = require_meter(meter, "; or fit readings from elsewhere with --csv FILE")
        if not any(channel.in_total for channel in found.channels):
            raise BadUsage(f"{found.name} measures GPUs only", "calibrate needs a CPU's meter")
        seen, idle = observe_machine(found, names, seconds, _track, warnings)
    models = fit_models(seen, output.stem if output else f"calibrated {cpu.name}")
    if models.events and not table:
        models.events = replace(models.events, vendor=cpu.vendor)
    stored = None if dry_run else _write(models, output) if output else _store(cpu, models, idle)
    if form == "json":
        about = {"source": seen.source, "stored": stored, "warnings": warnings}
        click.echo(json_text(about | asdict(models), indent=2))
    else:
        show_calibration(Page(sys.stdout), seen.source, models, stored, warnings)


def _track(loads: list[Load]) -> Iterator[Load]:
    with counting(len(loads), "Measuring: ") as progress:
        for done, load in enumerate(loads):
            progress(done)
            yield load


def _event_names(listed: str) -> list[str]:
    names = list(dict.fromkeys(listed.lower().replace(",", " ").split()))
    for name in names:
        if not event_code(name):
            raise BadUsage(f"no event is named {name}", "use perf's generic names, or rNNNN")
    return names


def _write(models: Models, output: Path) -> str:
    if not models.events:
        raise BadUsage("only CPU time was counted, so there is no counter model", "leave out -o")
    with report_file(output) as file:
        file.write(json.dumps(models.events.to_json(), indent=2) + "\n")
    return str(output)


def _store(cpu: Cpu, models: Models, idle: IdlePower | None) -> str:
    """Store the models. Those not fitted this time are kept, unless their file is damaged."""
    before = None
    with suppress(GreenccError):
        before = find_calibration(cpu) if calibration_path(cpu).exists() else None
    parts: dict[str, Any] = {name: getattr(models, name) for name in models.errors}
    calibration = before or Calibration(cpu.name, cpu.microarchitecture)
    return str(store_calibration(cpu, replace(calibration, idle=idle or calibration.idle, **parts)))
