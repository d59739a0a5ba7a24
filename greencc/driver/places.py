"""The file of recorded counts by which the plugin places counters. The plugin reads its rows."""

import os

from greencc.base.errors import BadInput

VARIABLE = "GREENCC_PLACES"
HEADER = "greencc-places 1\n"


def checked_places(path: str) -> str:
    """Return the file's absolute path, if it is such a file."""
    remedy = f"make it with `greencc place` and give its absolute path, or unset {VARIABLE}"
    if not os.path.isfile(path):
        raise BadInput(f"{VARIABLE} names {path}, which is not a file", remedy)
    try:
        with open(path, "rb") as file:
            header = file.read(len(HEADER))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", remedy) from error
    if header != HEADER.encode():
        raise BadInput(f"{path} was not written by this release's `greencc place`", remedy)
    return os.path.abspath(path)
