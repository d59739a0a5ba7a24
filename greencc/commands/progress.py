"""Shows on stderr how far a long job has come. Nothing is drawn while a run is measured."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from greencc.base.words import printable


def say(text: str) -> None:
    """A line that ends in a carriage return gives way to the next, and needs a terminal."""
    passing, terminal = text.endswith("\r"), bool(sys.stderr and sys.stderr.isatty())
    if terminal or (sys.stderr and not passing):
        line = "\033[K" * terminal + printable(text.removesuffix("\r"))
        print(line, end="\r" if passing else "\n", file=sys.stderr, flush=True)


def announce(text: str) -> None:
    say(f"greencc: {text}")


@contextmanager
def counting(total: int, label: str = "") -> Iterator[Callable[[int], None]]:
    """Give a function that shows how many runs are done."""
    try:
        yield lambda done: say(f"{label}{done} of {total} runs\r")
    finally:
        say("\r")
