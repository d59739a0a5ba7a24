from pathlib import Path

import click

from greencc.analysis.estimate.stored import StoredProfiles
from greencc.analysis.estimate.tables import ITERATION, KINDS
from greencc.analysis.estimate.targets import Target, estimate, find_binaries
from greencc.base.errors import BadUsage
from greencc.binary.binary import Binary
from greencc.binary.costs import CostTable
from greencc.commands.options import PATH, count_option, format_option
from greencc.commands.output import output_option, protect_inputs, report_file
from greencc.reports import estimate as views
from greencc.reports.as_csv import render_csv
from greencc.reports.link import LINK_CODE_BYTES
from greencc.reports.terminal import Page

_TEXT_ROWS = 10


@click.command("estimate")
@click.argument("path", metavar="BINARY_OR_BUILD_DIR", type=PATH)
@click.option(
    "--by",
    type=click.Choice([*KINDS, "target"]),
    help="What a row is. Default: a summary in text, functions in CSV, all in JSON.",
)
@format_option("text", "json", "csv")
@count_option(
    "--top",
    least=0,
    help=f"Show each target's N costliest rows; 0 is all. Default: {_TEXT_ROWS} in text, else all.",
)
@click.option(
    "--costs", type=PATH, help="Use the instruction costs that `greencc dataset --costs` fitted."
)
@output_option
def command(
    path: Path, by: str | None, form: str, top: int | None, costs: Path | None, output: Path | None
) -> None:
    """Estimate what a build changed since its last recorded run, without running anything.

    With no such run it shows the costliest loops. `--by function`, `loop` and `block` give the
    static estimate for one call of each function.
    """
    top = _TEXT_ROWS if top is None and form == "text" else top or None
    usual = {"text": (ITERATION,), "csv": ("function",), "json": tuple(KINDS)}[form]
    kinds, rows, code_bytes = (by,) if by else usual, top, None
    if by == "target":
        kinds, rows = ("function",), 1
        if form == "text":  # this table ends each build, so it must be quick
            kinds, code_bytes = (), LINK_CODE_BYTES
    profiles = StoredProfiles()
    targets = [
        estimate(name, binary, kinds, rows, code_bytes, _fitted(costs, binary), profiles)
        for name, binary in find_binaries(path)
    ]
    protect_inputs(output, [target.path for target in targets], "the binary itself")
    with report_file(output) as file:
        if form == "json":
            file.write(views.render_json(targets))
        elif form == "csv":
            by_target = by == "target"
            flat = views.project_rows(targets) if by_target else views.flat_rows(targets, kinds[0])
            file.write(render_csv(flat, views.BASIS))
        else:
            _show(Page(file), targets, by, top, path.is_dir())


def _fitted(path: Path | None, binary: Binary) -> CostTable | None:
    if not path:
        return None
    from greencc.analysis.dataset.fit import read_costs

    costs = read_costs(path)
    if costs.isa != binary.elf.isa:
        raise BadUsage(
            f"{path} is for {costs.isa}, and {binary.elf.path} for {binary.elf.isa}",
            "fit costs on that architecture",
        )
    return costs.cost_table()


def _show(
    page: Page, targets: list[Target], by: str | None, top: int | None, is_folder: bool
) -> None:
    for target in targets if by != "target" else ():
        views.show_target(page, target, top)
        if is_folder:
            page.say()
    if by == "target" or (is_folder and by is None):
        views.show_project(page, targets, top)
