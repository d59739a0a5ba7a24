import os
from pathlib import Path

import click

from greencc.base.errors import Failed
from greencc.commands.options import PATH, count_option
from greencc.compdb.chainfile import DEFAULT_NAME, read_chains
from greencc.compdb.runner import Runner
from greencc.driver.log import as_shell


@click.command("exec")
@click.argument("file", type=PATH, default=DEFAULT_NAME)
@count_option("-j", "--jobs", help="Chains to run at once. The default is one per core.")
@click.option("--keep", is_flag=True, help="Keep the bitcode and assembly beside each object.")
def command(file: Path, jobs: int | None, keep: bool) -> None:
    """Run the chains that `rewrite` wrote, stopping at the first failure."""
    failure = Runner(read_chains(file), keep).run(jobs or len(os.sched_getaffinity(0)))
    if failure:
        unit, step = failure.unit, failure.step
        click.echo(f"In {unit.directory}: {as_shell(step)}", err=True)
        raise Failed(
            f"{unit.file} (chain {failure.index}): step {step.name} {failure.cause}",
            f"correct the source, or that step in {file}",
            status=1,
        )
