import sys
from pathlib import Path

import click

from greencc.analysis.dataset.blocks import merge, observations
from greencc.analysis.dataset.fit import fit_costs
from greencc.base.cleanup import scratch_folder
from greencc.base.errors import BadUsage
from greencc.commands.options import FILE
from greencc.commands.output import check_writable, report_file
from greencc.commands.workloads import profile_options, record_workloads
from greencc.profile.store import read_profile
from greencc.reports.dataset import show_distribution, write_rows
from greencc.reports.terminal import Page
from greencc.tracers.request import Request


@click.command("dataset", context_settings={"show_default": True})
@click.option("-o", "--output", type=FILE, required=True, help="Write the rows here; - is stdout.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl"]),
    help="Default: jsonl for a name that ends in .jsonl, .ndjson or .json, else csv.",
)
@click.option("--costs", type=FILE, help="Also write class costs for `greencc estimate --costs`.")
@profile_options
def command(
    output: Path,
    form: str | None,
    costs: Path | None,
    paths: tuple[Path, ...],
    workloads: bool,
    scale: float,
    tracer: str,
    request: Request,
) -> None:
    """Merge profiles into one row for each unique basic block, with its energy."""
    if not paths and not workloads:
        raise click.UsageError("Name some profiles, or give --workloads.")
    taken = {path.resolve() for path in paths}
    for path in filter(None, (output, costs)):
        if path.resolve() in taken:
            raise BadUsage(f"{path} is named twice", "give each output a name of its own")
        taken.add(path.resolve())
    check_writable(output, costs)
    seen = [one for path in paths for one in observations(read_profile(path))]
    if workloads:
        with scratch_folder() as folder:
            profiles = record_workloads(request, tracer, scale, folder)
        seen += [one for profile in profiles.values() for one in observations(profile)]
    blocks = merge(seen)
    fitted = fit_costs(blocks) if costs else None
    as_lines = output.suffix.lower() in (".jsonl", ".ndjson", ".json")
    with report_file(output) as file:
        write_rows(file, blocks, form or ("jsonl" if as_lines else "csv"))
    if fitted:
        with report_file(costs) as file:
            file.write(fitted.to_json())
    show_distribution(Page(sys.stderr if str(output) == "-" else sys.stdout), blocks)
