"""Where a report goes."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click

from greencc.base.errors import BadUsage
from greencc.base.files import replacing
from greencc.commands.options import PATH

output_option = click.option("-o", "--output", type=PATH, help="Write to this file.")


@contextmanager
def report_file(path: Path | None) -> Iterator[TextIO]:
    """Yield standard output, or a file that appears whole or not at all."""
    if path is None or str(path) == "-":
        yield sys.stdout
    elif path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with open(path, "w", encoding="utf-8") as file:
            yield file
    else:
        with replacing(path) as temporary, open(temporary, "w", encoding="utf-8") as file:
            yield file


def protect_inputs(output: Path | None, inputs: Iterable[Path | str | None], what: str) -> None:
    """Refuse an output that would replace one of the command's own inputs."""
    if output and output.exists():
        for given in filter(None, inputs):
            if os.path.exists(given) and output.samefile(given):
                raise BadUsage(f"{output} is {what}", "give the output another name")
