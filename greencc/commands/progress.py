"""Shows how far a series of measurements has come."""

import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

import click

_Item = TypeVar("_Item")


def with_progress(items: Sequence[_Item], label: str) -> Iterator[_Item]:
    """A bar that is drawn between runs only, so that it costs no energy during one."""
    if not sys.stderr.isatty():
        yield from items
        return
    with click.progressbar(items, label=label, file=sys.stderr) as bar:
        yield from bar
