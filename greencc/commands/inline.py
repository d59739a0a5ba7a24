from functools import partial
from pathlib import Path
from typing import Any

import click

from greencc.analysis.compare.comparison import FEWEST_REPEATS
from greencc.base.errors import BadUsage
from greencc.commands.measuring import early_stop_option
from greencc.commands.options import FILE, count_option, seconds
from greencc.commands.output import check_writable, report_file
from greencc.commands.searching import (
    SETTINGS,
    growth,
    opened_bench,
    project_options,
    verdict_options,
)
from greencc.driver.inline_plan import MOST, Rule
from greencc.experiments.tune.inline.evolution import Effort
from greencc.experiments.tune.inline.plot import write_plot
from greencc.experiments.tune.inline.report import plan_text, winner, write_report
from greencc.experiments.tune.levers.inline import Inlining
from greencc.experiments.tune.references import REFERENCES, named_references
from greencc.experiments.tune.verdict import judge
from greencc.reports.plots import check_plot_path


def _bounds(text: str) -> tuple[int, int]:
    low, _, high = text.partition(":")
    if not (low.isdecimal() and high.isdecimal() and 0 < int(low) <= int(high) <= MOST):
        raise ValueError(f"{text} is not a range such as 250:16000.")
    return int(low), int(high)


@click.command("inline", context_settings=SETTINGS)
@project_options
@click.option("--marked", is_flag=True, help="Try the marked functions, in place of hot calls.")
@click.option("--match", multiple=True, metavar="PATTERN", help="Try functions with such names.")
@click.option("--all", "everything", is_flag=True, help="Try all functions.")
@click.option("--max-growth", type=growth, default="25%", metavar="N%", help="Of machine code.")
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
@verdict_options
@click.option("--plan", type=FILE, default="greencc-inline.plan", help="Where the winner goes.")
def command(plan: Path, form: str, output: Path | None, plot: Path | None, **given: Any) -> None:
    """Find out whether more inlining would save energy, and at what size."""
    check_plot_path(plot)
    check_writable(plan, output, plot)
    chosen, objective = _chosen(given), given["objective"]
    bounds = (given["threshold"],) * 2 if given["threshold"] else given["bounds"]
    references = partial(named_references, list(dict.fromkeys(given["reference"])))
    with opened_bench(given, stop_early=not given["no_early_stop"]) as bench:
        workers = bench.builder.workers
        effort = Effort(bounds, given["budget"], given["trials"], workers, given["seed"])
        how = Inlining(
            effort, chosen, given["cost"], objective, given["callees"], given["finalists"]
        )
        finalists = how.candidates(bench, bench.baseline)
        result = judge(bench, [*finalists, *references(bench, bench.baseline)])
    if kept := winner(result, objective):
        with report_file(plan) as file:
            file.write(plan_text(result, kept))
    with report_file(output) as file:
        write_report(file, form, result, objective, plan if kept else None)
    if plot:
        write_plot(result, plot)


def _chosen(given: dict[str, Any]) -> tuple[Rule, ...]:
    if not all(pattern and pattern.isprintable() for pattern in given["match"]):
        raise BadUsage("a --match pattern is empty or unprintable", "give one such as 'tree_*'")
    chosen = [Rule("all")] * given["everything"] + [Rule("marked")] * given["marked"]
    return (*chosen, *(Rule("match", pattern) for pattern in given["match"]))
