"""Options, and types of option, that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)
FILE = click.Path(path_type=Path, dir_okay=False)


def options(*decorators: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    """Join click's decorators into one."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(decorators), command)


def format_option(*formats: str, help: str | None = None) -> Callable[[_Command], _Command]:
    """The first format is the default."""
    choice = click.Choice(formats)
    return click.option("--format", "form", type=choice, default=formats[0], help=help)


def seconds(value: str | float) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(str(value).removesuffix("s"))) < 1e9:
            return number
    raise ValueError(f"{value} is not a number of seconds.")


def count_option(*names: str, least: int = 1, **settings: Any) -> Callable[[_Command], _Command]:
    return click.option(*names, type=click.IntRange(min=least), metavar="N", **settings)
