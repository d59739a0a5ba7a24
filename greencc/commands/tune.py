import time
from pathlib import Path
from typing import Any

import click

from greencc.analysis.compare.comparison import FEWEST_REPEATS
from greencc.base.errors import BadUsage
from greencc.commands.options import PATH, count_option, seconds
from greencc.commands.output import check_folder, check_writable, report_file
from greencc.commands.searching import (
    SETTINGS,
    growth,
    opened_bench,
    project_options,
    verdict_options,
)
from greencc.experiments.tune.hot_functions import hot_functions
from greencc.experiments.tune.lever import Lever
from greencc.experiments.tune.levers.table import LEVERS
from greencc.experiments.tune.plan_folder import check_plan_folder, write_plan_folder
from greencc.experiments.tune.plot import write_plot
from greencc.experiments.tune.references import stock_reference
from greencc.experiments.tune.report import Outcome, verdict, write_report
from greencc.experiments.tune.search import search
from greencc.reports.plots import check_plot_path

_LEVER = click.Choice([lever.name for lever in LEVERS])


@click.command("tune", context_settings=SETTINGS)
@project_options
@click.option("--budget", type=seconds, default=540, help="End within this time.")
@click.option(
    "--train", multiple=True, metavar="COMMAND", help="Train PGO on this. Repeat it for more."
)
@click.option("--test", metavar="COMMAND", help="Reject a variant for which this fails.")
@click.option("--max-growth", type=growth, metavar="N%", help="Limit the growth of machine code.")
@click.option("--native", is_flag=True, help="Try code that runs only on processors like this one.")
@click.option("--no-pie", is_flag=True, help="Try a fixed address, which weakens hardening.")
@click.option("--only", multiple=True, type=_LEVER, help="Try just this lever. Repeat it for more.")
@click.option("--skip", multiple=True, type=_LEVER, metavar="LEVER", help="Leave this lever out.")
@count_option(
    "--repeat", least=FEWEST_REPEATS, default=100, help="Measure each finalist N times at most."
)
@verdict_options
@click.option(
    "--plan", type=PATH, default="greencc-tune", metavar="FOLDER", help="Where the winner goes."
)
def command(plan: Path, form: str, output: Path | None, plot: Path | None, **given: Any) -> None:
    """Search for build settings that use less energy, and prove the saving."""
    started = time.monotonic()
    check_plot_path(plot)
    check_writable(output, plot)
    check_plan_folder(plan)
    check_folder(plan if plan.is_dir() else plan.absolute().parent)
    levers = _levers(given)
    design = {"budget_seconds": given["budget"], "training": given["train"], "test": given["test"]}
    with opened_bench(given, **design) as bench:
        result = search(bench, levers, stock_reference)
        outcome = Outcome(result, plan, bench.is_held_out, time.monotonic() - started)
        if winner := outcome.winner:
            hot = hot_functions(bench.builder, winner.recipe)
            write_plan_folder(plan, winner.recipe, hot, verdict(outcome))
    with report_file(output) as file:
        write_report(file, form, outcome)
    if plot:
        write_plot(outcome, plot)


def _levers(given: dict[str, Any]) -> list[Lever]:
    allowed = {"": True, "--native": given["native"], "--no-pie": given["no_pie"]}
    named = [lever for lever in LEVERS if lever.name in given["only"]]
    if unasked := next((lever for lever in named if not allowed[lever.option]), None):
        raise BadUsage(f"the lever {unasked.name} has a price", f"accept it with {unasked.option}")
    return [one for one in named or LEVERS if allowed[one.option] and one.name not in given["skip"]]
