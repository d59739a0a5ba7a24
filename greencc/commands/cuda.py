import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from greencc.base.errors import Absent, BadUsage
from greencc.base.notices import Notice
from greencc.commands.options import PATH, format_option, options
from greencc.commands.output import check_writable, output_option, protect_inputs, report_file
from greencc.experiments.cuda import analysis, text
from greencc.experiments.cuda.gpus import read_gpus
from greencc.experiments.cuda.inputs import PRUNE_ABOVE
from greencc.experiments.cuda.model import model_path, write_model
from greencc.experiments.cuda.occupancy import MOST_THREAD_REGISTERS
from greencc.experiments.cuda.table import read_table, training_row
from greencc.reports.as_csv import render_csv
from greencc.reports.plots import check_plot_path
from greencc.reports.schema import json_text
from greencc.reports.terminal import Page

_analysis_options = options(
    click.argument("path", metavar="FILE", type=PATH),
    click.option("--grid", required=True, metavar="N", help="Blocks, like 4096 or 64,64."),
    click.option("--block", required=True, metavar="N", help="Threads a block, like 256 or 16,16."),
    click.option("--gpu", required=True, metavar="NAME", help="One that `cuda gpus` lists."),
    click.option(
        "--loops",
        multiple=True,
        metavar="N|LINE=N",
        help="Trips of the loops that the code leaves open, or of the one at a PTX line.",
    ),
    click.option("--kernel", metavar="NAME", help="Only kernels with this in their names."),
    click.option(
        "--registers",
        type=click.IntRange(1, MOST_THREAD_REGISTERS),
        metavar="N",
        help="Of a thread. Default: what ptxas says.",
    ),
    click.option(
        "--shared",
        type=click.IntRange(min=0),
        default=0,
        metavar="BYTES",
        help="Dynamic shared memory of a block.",
    ),
    click.option(
        "--compiler",
        type=click.Choice(["auto", "nvcc", "clang"]),
        default="auto",
        help="For CUDA source. Default: nvcc if it is there.",
    ),
    click.option("-X", "flags", multiple=True, metavar="FLAG", help="For the compiler: -X -DN=8."),
    format_option("text", "json", "csv"),
    output_option,
)


@click.group("cuda", no_args_is_help=False)
def command() -> None:
    """Predict a CUDA kernel's power from its PTX, without running it."""


@command.command()
@_analysis_options
def features(form: str, output: Path | None, **given: Any) -> None:
    """Show the fifteen static features of each kernel in a .ptx or .cu file."""
    protect_inputs(output, [given["path"]], "an input")
    found = analysis.analyse_file(**given)
    rows = [training_row(found.gpu.name, kernel) for kernel in found.kernels]
    _write(found.document, form, output, text.show_features, render_csv(rows, "static"))


@command.command()
@_analysis_options
@click.option("--model", "stored", type=PATH, help="Default: the one trained for the GPU, if any.")
@click.option("--duration", metavar="TIME", help="The kernel's, like 2.5 or 40ms, to get joules.")
def predict(
    stored: Path | None, duration: str | None, form: str, output: Path | None, **given: Any
) -> None:
    """Model the mean power of each kernel in a .ptx or .cu file."""
    protect_inputs(output, [given["path"], stored], "an input")
    seconds = None if duration is None else analysis.parse_duration(duration)
    document = analysis.predict_power(analysis.analyse_file(**given), stored, seconds)
    table = render_csv(analysis.prediction_rows(document), "modelled")
    _write(document, form, output, text.show_predictions, table)


@command.command()
@click.argument("path", metavar="CSV", type=PATH)
@click.option("--gpu", metavar="NAME", help="What it was measured on. Default: its `gpu` column.")
@click.option("--method", type=click.Choice(["forest", "tree"]), default="forest", help="To store.")
@click.option(
    "--prune-above",
    type=click.FloatRange(0, 1),
    default=PRUNE_ABOVE,
    metavar="R",
    show_default=True,
    help="The correlation at which one of two features goes.",
)
@click.option("--all-columns", is_flag=True, help="Use numbers that PTX does not give as well.")
@click.option("--plot", type=PATH, help="A .png or .svg file. Default: beside the model.")
@format_option("text", "json")
@click.option("-o", "--output", type=PATH, help="The model. Default: where `predict` finds it.")
def train(
    path: Path,
    gpu: str | None,
    method: str,
    prune_above: float,
    all_columns: bool,
    plot: Path | None,
    form: str,
    output: Path | None,
) -> None:
    """Fit a model to measured launches, and score it on programs that it has not seen."""
    if find_spec("sklearn") is None:
        raise Absent("`cuda train` needs scikit-learn", "run `pip install 'greencc[cuda]'`")
    check_plot_path(plot)
    warnings: list[Notice] = []
    table = read_table(path, warnings, all_columns, gpu)
    if not output and table.gpu and not all_columns:
        output = model_path(table.gpu)
        output.parent.mkdir(parents=True, exist_ok=True)
    plot = plot or (output and output.parent / f"{output.name.removesuffix('.json')}.png")
    for written in (output, plot):
        protect_inputs(written, [path], "an input")

    from greencc.experiments.cuda import training  # scikit-learn and matplotlib are slow to import
    from greencc.experiments.cuda.plot import write_plot

    trained = training.train(table, method, prune_above)
    if not trained.beats_the_mean:
        cause = "On unseen programs this is no better than the mean"
        warnings.append(Notice("poor-model", cause, "Measure more programs"))
    if output:
        write_model(trained.model, output)
    else:
        warnings.append(Notice("not-stored", "The model is not stored", "Give -o FILE to keep it"))
    if plot:
        write_plot(trained, plot)
    _write(trained.document(output, plot, warnings), form, None, text.show_training)


@command.command(context_settings={"show_default": True})
@click.option("-o", "--output", type=PATH, default="cuda-power.csv", help="The table to write.")
@click.option(
    "--device", type=click.IntRange(0, 1023), default=0, metavar="N", help="The GPU's CUDA number."
)
@click.option("--kernel", metavar="NAME", help="Only kernels with this in their names.")
@click.option("--settle", default="2s", metavar="TIME", help="How long each runs unread.")
@click.option("--duration", default="2s", metavar="TIME", help="How long each is then read.")
def collect(output: Path, device: int, kernel: str | None, settle: str, duration: str) -> None:
    """Measure the shipped kernels on this machine's GPU, and write a table to train on."""
    from greencc.experiments.cuda.collect import Collection

    times = analysis.parse_duration(settle), analysis.parse_duration(duration)
    if output.exists():
        raise BadUsage(f"{output} already exists", "give -o another name")
    check_writable(output)
    collection, page = Collection(device, kernel), Page(sys.stderr)
    basis = "measured" if collection.settles(*times) else "unsettled"
    page.warn(collection.warnings)
    total = len(collection.runs)
    page.say(
        f"{total} launches on the {collection.gpu.name}: {total * sum(times) / 60:.0f} minutes"
    )
    for number, row in enumerate(collection.rows(*times), 1):
        header, line = render_csv([row], basis).splitlines(keepends=True)
        with open(output, "a", encoding="utf-8") as file:  # an interruption keeps what is done
            file.write(line if file.tell() else header + line)
        shape = f"{row['blocks']}×{row['threads_per_block']}"
        page.say(f"{number}/{total}  {row['program']} {shape}: {row['watts']:.1f} W, {basis}")
    page.say(f"Now run `greencc cuda train {output}`.")


@command.command()
def gpus() -> None:
    """List the GPUs that --gpu can name."""
    text.show_gpus(Page(sys.stdout), read_gpus())


def _write(
    document: analysis.Document,
    form: str,
    output: Path | None,
    show: Callable[[Page, analysis.Document], None],
    table: str = "",
) -> None:
    with report_file(output) as file:
        if form == "json":
            file.write(json_text(document, indent=2) + "\n")
        elif form == "csv":
            file.write(table)
            own = (f"{k['name']}: {each}" for k in document["kernels"] for each in k["warnings"])
            Page(sys.stderr).warn([*document["warnings"], *own])
        else:
            show(Page(file), document)
