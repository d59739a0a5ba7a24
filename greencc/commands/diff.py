from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import click

from greencc.analysis.gate.checks import FAIL
from greencc.analysis.gate.files import compare_paths
from greencc.analysis.gate.policy import Policy, percentage, read_policy
from greencc.base.errors import GreenccError
from greencc.base.processes import without_blas_threads
from greencc.base.words import printable
from greencc.commands.destinations import check_writable
from greencc.commands.output import protect_inputs, report_file
from greencc.reports.difference_formats import FORMATS, write_decision

_Command = TypeVar("_Command", bound=Callable[..., Any])
_PATH = click.Path(path_type=Path)
_FILE = click.Path(path_type=Path, dir_okay=False)

_OPTIONS = [
    click.option("--fail-above", metavar="N%", help="Exit 1 if energy rose by more than this."),
    click.option("--config", type=_FILE, help="A TOML file of limits, a floor and exclusions."),
    click.option(
        "--allow-mismatch",
        is_flag=True,
        help="Apply the limit although a run failed, or the commands or cost tables differ.",
    ),
    click.option(
        "--format", "form", type=click.Choice(FORMATS), default="text", help="Of the report."
    ),
    click.option(
        "--top",
        type=click.IntRange(min=0),
        default=10,
        metavar="N",
        help="Show the N largest changes in text and Markdown, or 0 for all.",
    ),
    click.option("-o", "--output", type=_FILE, help="Write to this file."),
]


def judging_options(command: _Command) -> _Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class Judge:
    """The options that `diff` and `gate` share."""

    policy: Policy
    form: str
    top: int | None
    output: Path | None

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> "Judge":
        config, limit, output = (options.pop(name) for name in ("config", "fail_above", "output"))
        policy = read_policy(config) if config else Policy()
        policy = replace(policy, allow_mismatch=options.pop("allow_mismatch"))
        try:
            policy = policy if limit is None else replace(policy, limit=percentage(limit))
        except ValueError as error:
            raise GreenccError(f"--fail-above {error}") from error
        check_writable(output)
        protect_inputs(output, [config], "the config file")
        return cls(policy, options.pop("form"), options.pop("top") or None, output)

    def report(self, before: Path, after: Path) -> int:
        """Give the exit status."""
        with without_blas_threads():
            decision = compare_paths(before, after, self.policy)
        with report_file(self.output) as file:
            write_decision(file, decision, self.form, self.top)
        if decision.verdict == FAIL:
            return 1
        if decision.obstacle:
            raise GreenccError(f"cannot apply the limit: {printable(decision.obstacle)}")
        return 0


@click.command("diff", context_settings={"show_default": True})
@click.argument("before", type=_PATH)
@click.argument("after", type=_PATH)
@judging_options
def command(before: Path, after: Path, **options: Any) -> int:
    """Show what changed between two profiles or two folders of them, and fail on a rise."""
    judge = Judge.take_from(options)
    protect_inputs(judge.output, [before, after], "one of the profiles")
    return judge.report(before, after)
