from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from greencc.analysis.gate.files import compare_paths
from greencc.analysis.gate.judgement import Decision
from greencc.analysis.gate.policy import Policy, percentage, read_policy
from greencc.base.errors import BadInput, GreenccError
from greencc.base.processes import without_blas_threads
from greencc.base.statistics import Verdict
from greencc.base.words import printable
from greencc.commands.options import FILE, PATH, count_option, format_option, options
from greencc.commands.output import check_writable, protect_inputs, report_file
from greencc.reports.difference_formats import FORMATS, write_decision

judging_options = options(
    click.option("--fail-above", metavar="N%", help="Exit 1 if energy rose by more than this."),
    click.option("--per", metavar="FUNCTION|REGION", help="Judge energy per call or per entry."),
    click.option("--config", type=FILE, help="A TOML file of limits, a floor and exclusions."),
    click.option(
        "--allow-mismatch",
        is_flag=True,
        help="Apply the limit although a run failed, or the commands or cost tables differ.",
    ),
    format_option(*FORMATS, help="Of the report."),
    count_option(
        "--top",
        least=0,
        default=10,
        help="Show the N largest changes in text and Markdown, or 0 for all.",
    ),
    click.option("-o", "--output", type=FILE, help="Write to this file."),
)


class Judge:
    """The options that `diff` and `gate` share."""

    def __init__(
        self,
        fail_above: str | None,
        per: str | None,
        config: Path | None,
        allow_mismatch: bool,
        form: str,
        top: int,
        output: Path | None,
    ) -> None:
        self.form, self.top, self.output = form, top or None, output
        self.policy = replace(
            read_policy(config) if config else Policy(), allow_mismatch=allow_mismatch, per=per
        )
        try:
            if fail_above is not None:
                self.policy = replace(self.policy, limit=percentage(fail_above))
        except GreenccError as error:
            raise error.within("--fail-above ") from None
        check_writable(output)
        protect_inputs(output, [config], "the config file")

    def report(self, decision: Decision) -> int:
        """Write the decision, and return the exit status."""
        with report_file(self.output) as file:
            write_decision(file, decision, self.form, self.top)
        if decision.verdict == Verdict.FAIL:
            return 1
        if decision.obstacle:
            raise BadInput(f"cannot apply the limit: {printable(decision.obstacle)}")
        return 0


@click.command("diff", context_settings={"show_default": True})
@click.argument("before", type=PATH)
@click.argument("after", type=PATH)
@judging_options
def command(before: Path, after: Path, **given: Any) -> int:
    """Show what changed between two profiles or two folders of them, and fail on a rise."""
    judge = Judge(**given)
    protect_inputs(judge.output, [before, after], "one of the profiles")
    with without_blas_threads():
        return judge.report(compare_paths(before, after, judge.policy))
