"""The options that `tune` and `inline` share."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from greencc.analysis.compare.comparison import METRICS
from greencc.base.cleanup import scratch_folder
from greencc.base.notices import warn
from greencc.commands.measuring import alpha_option, measuring_options, stderr_option, unread_input
from greencc.commands.options import FILE, count_option, format_option, options
from greencc.commands.progress import say
from greencc.driver.toolchain import find_toolchain
from greencc.experiments.tune.bench import Bench, Design
from greencc.experiments.tune.builder import Builder
from greencc.experiments.tune.project import BuildFolder
from greencc.experiments.tune.views import FORMATS
from greencc.tracers.request import Tracing

SETTINGS = {"show_default": True, "allow_interspersed_args": False}

project_options = options(
    click.argument("words", nargs=-1, required=True, metavar="-- PROGRAM [ARGS]..."),
    click.option(
        "-p",
        "--build",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        default=".",
        help="The folder with compile_commands.json or a Makefile.",
    ),
    click.option("--link", metavar="COMMAND", help="The link command, if the build tool has none."),
    count_option("-j", "--workers", help="Compile N files at once."),
)
verdict_options = options(
    alpha_option,
    click.option(
        "--metric",
        type=click.Choice(list(METRICS)),
        default="total",
        help="What the verdict is on.",
    ),
    click.option("--ignore-output", is_flag=True, help="Check only the exit status of variants."),
    stderr_option,
    measuring_options,
    format_option(*FORMATS),
    click.option("-o", "--output", type=FILE, help="Write the report to this file."),
    click.option("--plot", type=FILE, help="Draw energy and size in a .png or .svg file."),
)


def growth(text: str) -> float:
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        percent = math.nan
    # A bare 0.25 could be a fraction or a percentage.
    if not (text.endswith("%") or percent == 0) or not 0 <= percent < math.inf:
        raise ValueError(f"{text} is not a percentage such as 25%.")
    return percent / 100


@contextmanager
def opened_bench(given: dict[str, Any], **more: Any) -> Iterator[Bench]:
    """Build the baseline in a scratch folder. `more` has further fields of the Design."""
    program, *arguments = given["words"]
    for notice in unread_input():
        warn(notice)
    request = replace(given["request"], tracer=Tracing.NONE, discard_output=True)
    design = Design(
        arguments,
        replace(request, show_stderr=given["show_stderr"]),
        repeats=given["repeat"],
        alpha=given["alpha"],
        metric=METRICS[given["metric"]],
        max_growth=given["max_growth"],
        check_output=not given["ignore_output"],
        **more,
    )
    folder = BuildFolder(given["build"], given["link"])
    workers = given["workers"] or len(os.sched_getaffinity(0))
    with scratch_folder() as scratch:
        try:
            yield Bench(Builder(folder, program, find_toolchain(), scratch, workers), design, say)
        finally:
            say("\r")
