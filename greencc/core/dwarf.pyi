from collections.abc import Mapping
from typing import Protocol

import numpy as np

class _Section(Protocol):
    def __getitem__(self, span: slice, /) -> bytes: ...

class SplitDwarf(Exception):
    """The inlined calls are in other files."""

def find_places(
    sections: Mapping[str, _Section], addresses: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, list[bytes]]:
    """`sections` are by the name after ".debug_", and `addresses` are in order.

    Returns each address's place; each place's file, line, and the place of the call that it was
    inlined at, which comes before it; and the files' paths. -1 stands for none.
    """
