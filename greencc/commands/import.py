import os
from pathlib import Path

import click

from greencc.attribute.attribution import attribute
from greencc.base.errors import BadUsage
from greencc.commands.options import PATH
from greencc.commands.output import check_profile_path, protect_inputs
from greencc.commands.summary import summarise
from greencc.meters.choice import CPU_TIME_MODELS, MODEL
from greencc.meters.wattmeter_csv import split_heading
from greencc.profile.folder import new_path
from greencc.profile.store import write_profile
from greencc.record.importing import EnergyLog, import_recording


@click.command("import")
@click.argument("path", metavar="PERF_DATA_OR_TEXT", type=PATH)
@click.option("-o", "--output", type=PATH, help="Store the profile here, not under .greencc/.")
@click.option(
    "--energy", type=PATH, metavar="CSV", help="Times on perf's clock, and watts or joules."
)
@click.option(
    "--energy-offset",
    type=float,
    metavar="SECONDS",
    help="Add this to the times in the CSV, to put them on perf's clock.",
)
@click.option(
    "--idle",
    type=click.FloatRange(0, 1e9),
    metavar="WATTS",
    help="Take this idle power off the readings.",
)
@click.option(
    "--symfs",
    type=click.Path(exists=True, file_okay=False),
    metavar="FOLDER",
    help="Look for the recorded programs and libraries under this folder.",
)
@click.option(
    "--meter",
    type=click.Choice(list(CPU_TIME_MODELS)),
    help="The model of energy, if there is no --energy.",
)
@click.option("-q", "--quiet", is_flag=True, help="Print no summary.")
def command(
    path: Path,
    output: Path | None,
    energy: Path | None,
    energy_offset: float | None,
    idle: float | None,
    symfs: str | None,
    meter: str | None,
    quiet: bool,
) -> None:
    """Make a profile from a perf.data of samples or Intel PT, or from `perf script` branch text."""
    if not energy and (idle or energy_offset is not None):
        raise BadUsage("--idle and --energy-offset apply to readings", "add --energy CSV")
    if energy and meter:
        raise BadUsage("--energy and --meter both say where energy comes from", "give one")
    if not abs(energy_offset or 0) + (idle or 0) < 4e9:
        raise BadUsage("--idle or --energy-offset is out of range", "give watts and seconds")
    output = output or new_path(path.name)
    protect_inputs(
        output, [path, energy and split_heading(str(energy))[0]], "what is being imported"
    )
    check_profile_path(output)
    log = EnergyLog(energy, energy_offset or 0, idle or 0) if energy else None
    with import_recording(path, os.path.abspath(symfs) if symfs else "", log) as recording:
        recording.tenancy = CPU_TIME_MODELS.get(meter or MODEL)
        profile = attribute(recording)
    write_profile(profile, output)
    if not quiet:
        summarise(profile, output)
