"""The rough model for a GPU that has no trained one."""

from dataclasses import dataclass
from pathlib import Path

from greencc.base.documents import convert, read_stored

FORMAT = 1
SHIPPED = Path(__file__).with_name("default.json")


@dataclass(frozen=True)
class DefaultModel:
    """A load is the fraction of the way from a card's idle power to its limit."""

    least_load: float
    """With clocks up and next to nothing to do."""
    full_load: float
    """Typical of a launch that fills the GPU."""
    low_error: float
    high_error: float
    source: str


def default_model() -> DefaultModel:
    return read_stored(
        SHIPPED,
        FORMAT,
        lambda values: convert(values.get("model"), DefaultModel),
        "install greencc again",
    )
