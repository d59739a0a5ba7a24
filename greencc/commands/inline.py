import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from greencc.analysis.compare.comparison import FEWEST_REPEATS, METRICS
from greencc.base.cleanup import scratch_folder
from greencc.base.errors import BadUsage
from greencc.commands.measuring import (
    alpha_option,
    early_stop_option,
    measuring_options,
    stderr_option,
)
from greencc.commands.options import FILE, count_option, format_option, seconds
from greencc.commands.output import check_writable, report_file
from greencc.commands.progress import say
from greencc.driver.inline_plan import MOST, Rule
from greencc.driver.toolchain import find_toolchain
from greencc.experiments.inline.builder import Builder
from greencc.experiments.inline.experiment import REFERENCES, Design, Experiment
from greencc.experiments.inline.plot import write_plot
from greencc.experiments.inline.project import load_project
from greencc.experiments.inline.report import FORMATS, plan_text, write_report
from greencc.experiments.inline.search import Effort
from greencc.measure.series import Procedure
from greencc.reports.plots import check_plot_path
from greencc.tracers.request import Tracing


def _growth(text: str) -> float:
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        percent = math.nan
    # A bare 0.25 could be a fraction or a percentage.
    if not (text.endswith("%") or percent == 0) or not 0 <= percent < math.inf:
        raise ValueError(f"{text} is not a percentage such as 25%.")
    return percent / 100


def _bounds(text: str) -> tuple[int, int]:
    low, _, high = text.partition(":")
    if not (low.isdecimal() and high.isdecimal() and 0 < int(low) <= int(high) <= MOST):
        raise ValueError(f"{text} is not a range such as 250:16000.")
    return int(low), int(high)


@click.command("inline", context_settings={"show_default": True, "allow_interspersed_args": False})
@click.argument("words", nargs=-1, required=True, metavar="-- PROGRAM [ARGS]...")
@click.option(
    "-p",
    "--build",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="The folder with compile_commands.json or a Makefile.",
)
@click.option("--link", metavar="COMMAND", help="The link command, if the build tool has none.")
@click.option("--marked", is_flag=True, help="Try the marked functions, in place of hot calls.")
@click.option("--match", multiple=True, metavar="PATTERN", help="Try functions with such names.")
@click.option("--all", "everything", is_flag=True, help="Try all functions.")
@click.option("--max-growth", type=_growth, default="25%", metavar="N%", help="Of machine code.")
@click.option(
    "--threshold", type=click.IntRange(1, MOST), metavar="N", help="Use this one, and tune none."
)
@click.option(
    "--cost", type=click.IntRange(-MOST, MOST), metavar="N", help="Replace LLVM's cost of a call."
)
@click.option(
    "--objective",
    type=click.Choice(["energy", "size"]),
    default="energy",
    help="The least energy, or the largest code within the limit.",
)
@click.option(
    "--bounds",
    type=_bounds,
    default="{}:{}".format(*Effort.bounds),
    metavar="LOW:HIGH",
    help="The thresholds to search.",
)
@click.option("--budget", type=seconds, default=Effort.seconds, help="Search for this long.")
@count_option("--trials", default=Effort.trials, help="Try N plans at most.")
@count_option("--callees", default=24, help="Tune the N most promising.")
@count_option("-j", "--workers", help="Compile N files at once.")
@count_option("--seed", least=0, default=0, help="For the search.")
@count_option("--finalists", default=3, help="Measure the best N plans.")
@click.option(
    "--reference",
    multiple=True,
    type=click.Choice(list(REFERENCES), case_sensitive=False),
    help="Measure such a build too.",
)
@count_option(
    "--repeat", least=FEWEST_REPEATS, default=20, help="Measure each build N times at most."
)
@early_stop_option
@alpha_option
@click.option(
    "--metric", type=click.Choice(list(METRICS)), default="total", help="What the verdict is on."
)
@click.option("--ignore-output", is_flag=True, help="Check only the exit status of variants.")
@stderr_option
@measuring_options
@click.option("--plan", type=FILE, default="greencc-inline.plan", help="Where the winner goes.")
@format_option(*FORMATS)
@click.option("-o", "--output", type=FILE, help="Write the report to this file.")
@click.option("--plot", type=FILE, help="Draw energy against size in a .png or .svg file.")
def command(
    words: tuple[str, ...],
    build: Path,
    link: str | None,
    plan: Path,
    form: str,
    output: Path | None,
    plot: Path | None,
    **options: Any,
) -> None:
    """Find out whether more inlining would save energy, and at what size."""
    check_plot_path(plot)
    check_writable(plan, output, plot)
    design = _design(list(words[1:]), **options)
    project = load_project(build, words[0], link)
    with scratch_folder() as scratch:
        builder = Builder(project, find_toolchain(), scratch, design.effort.workers)
        try:
            result = Experiment(builder, design, say).run()
        finally:
            say("\r")
    if result.winner:
        with report_file(plan) as file:
            file.write(plan_text(result, result.winner))
    with report_file(output) as file:
        write_report(file, form, result, plan if result.winner else None)
    if plot:
        write_plot(result, plot)


def _design(arguments: list[str], **given: Any) -> Design:
    if not all(pattern and pattern.isprintable() for pattern in given["match"]):
        raise BadUsage("a --match pattern is empty or unprintable", "give one such as 'tree_*'")
    chosen = [Rule("all")] * given["everything"] + [Rule("marked")] * given["marked"]
    chosen += [Rule("match", pattern) for pattern in given["match"]]
    bounds = (given["threshold"],) * 2 if given["threshold"] else given["bounds"]
    workers = given["workers"] or len(os.sched_getaffinity(0))
    return Design(
        arguments=arguments,
        chosen=tuple(chosen),
        references=list(dict.fromkeys(given["reference"])),
        effort=Effort(bounds, given["budget"], given["trials"], workers, given["seed"]),
        check_output=not given["ignore_output"],
        request=replace(
            given["request"],
            tracer=Tracing.NONE,
            discard_output=True,
            show_stderr=given["show_stderr"],
        ),
        stop_early=not given["no_early_stop"],
        procedure=Procedure(given["repeat"]),
        metric=METRICS[given["metric"]],
        **{key: given[key] for key in ("cost", "max_growth", "objective", "callees")},
        **{key: given[key] for key in ("finalists", "alpha")},
    )
