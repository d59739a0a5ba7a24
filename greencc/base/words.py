"""Numbers and names as a person reads them."""

import math
import os
from collections.abc import Sequence
from enum import Enum

_PREFIXES = (
    *((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")),
    *((1.0, ""), (1e-3, "m"), (1e-6, "µ"), (1e-9, "n")),
)


class Word(str, Enum):
    """An enum whose members are stored and printed as their values, like Python 3.11's StrEnum."""

    def __str__(self) -> str:
        return str.__str__(self)


def quantity(value: float, unit: str, digits: int = 3) -> str:
    """Three significant digits with an SI prefix: 12.3 mJ."""
    if not value:
        return f"0 {unit}".rstrip()
    rounded = float(f"{value:.{digits}g}")
    largest = 1.0 if unit == "s" else math.inf
    fitting = (p for p in _PREFIXES if p[0] <= min(abs(rounded), largest))
    scale, prefix = next(fitting, (1e-12, "p"))
    scaled = rounded / scale
    decimals = digits - (1 if abs(scaled) < 10 else 2 if abs(scaled) < 100 else 3)
    return f"{scaled:.{decimals}f} {prefix}{unit}".rstrip()


def count(value: float | None) -> str:
    """A count per unit of work need not be whole."""
    if value is None:
        return "-"
    if value < 100 and value % 1:
        return f"{value:.3g}"
    return f"{value:,.0f}" if value < 10**7 else quantity(value, "")


def printable(text: str) -> str:
    """With control characters and stray bytes spelt out, so that a terminal cannot obey them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def short_path(path: str, folder: str) -> str:
    """Relative to a folder, where that is shorter."""
    return min(os.path.relpath(path, folder), path, key=len) if os.path.isabs(path) else path


def listed(names: Sequence[str], most: int = 3) -> str:
    """Join names as in a sentence: "a, b, c and 4 more"."""
    *others, last = [*names[:most], f"{len(names) - most} more"] if len(names) > most else names
    return f"{', '.join(others)} and {last}" if others else last


def first_of(names: list[str]) -> str:
    return f"{names[0]} and {len(names) - 1} more" if names[1:] else names[0]
