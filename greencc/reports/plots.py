"""Makes and saves the picture of a plot."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from greencc.base.errors import BadUsage
from greencc.base.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg")


def check_plot_path(path: Path | None) -> None:
    if path and path.suffix.lower() not in SUFFIXES:
        raise BadUsage(f"cannot draw {path}", f"end its name with {' or '.join(SUFFIXES)}")


@contextmanager
def drawing(
    path: Path, inches: tuple[float, float], *title: str, dpi: int = 120
) -> Iterator["Figure"]:
    """Yield an empty figure under the sentences of its title, and save it when the block ends."""
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=inches, layout="constrained")
    if title:
        figure.suptitle("\n".join(textwrap.fill(line, 105) for line in title), fontsize="medium")
    yield figure
    with replacing(path) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks shows as a box
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=dpi)
