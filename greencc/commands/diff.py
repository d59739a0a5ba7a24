import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from greencc.analysis.gate.files import compare_paths
from greencc.analysis.gate.judgement import Decision
from greencc.analysis.gate.policy import Policy, percentage, read_policy
from greencc.base.errors import BadInput, BadUsage, GreenccError
from greencc.base.processes import without_blas_threads
from greencc.base.statistics import Verdict
from greencc.base.words import printable
from greencc.commands.options import FILE, PATH, count_option, format_option, options
from greencc.commands.output import check_writable, protect_inputs, report_file
from greencc.reports.difference_formats import FORMATS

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
        help="Show the N largest changes in tables and annotations, or 0 for all.",
    ),
    click.option("-o", "--output", type=FILE, help="Write to this file."),
    click.option(
        "--also",
        multiple=True,
        metavar="FORMAT:FILE",
        help="Write this format to this file too. It may be repeated.",
    ),
)


def _further_output(given: str) -> tuple[str, Path | None]:
    form, _, file = given.partition(":")
    if form not in FORMATS or not file:
        raise BadUsage(f"--also {given} is not FORMAT:FILE", f"choose from {', '.join(FORMATS)}")
    return form, Path(file)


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
        also: tuple[str, ...],
    ) -> None:
        self.top, self.outputs = top or None, [(form, output), *map(_further_output, also)]
        self.policy = replace(
            read_policy(config) if config else Policy(),
            allow_mismatch=allow_mismatch,
            per=per,
            stacks=any(form == "html" for form, _ in self.outputs),
        )
        try:
            if fail_above is not None:
                self.policy = replace(self.policy, limit=percentage(fail_above))
        except GreenccError as error:
            raise error.within("--fail-above ") from None
        paths = [path or Path("-") for _, path in self.outputs]
        if len({os.path.realpath(path) for path in paths}) < len(paths):
            raise BadUsage("two reports would go to one place", "give each a file of its own")
        check_writable(*paths)
        self.protect([config], "the config file")

    def protect(self, inputs: list[Path | None], what: str) -> None:
        for _, path in self.outputs:
            protect_inputs(path, inputs, what)

    def report(self, decision: Decision) -> int:
        """Write the decision, and return the exit status."""
        for form, path in self.outputs:
            with report_file(path) as file:
                FORMATS[form](file, decision, self.top)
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
    judge.protect([before, after], "one of the profiles")
    with without_blas_threads():
        return judge.report(compare_paths(before, after, judge.policy))
