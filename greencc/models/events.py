"""The event model: energy is a weighted sum of event counts."""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from greencc.base.documents import Amount, convert, read_stored
from greencc.models.microarchitecture import Cpu

FORMAT = 1
DEFAULT = "haswell"

# The type and config of each, from linux/perf_event.h.
_CODES = {
    "cycles": (0, 0),
    "instructions": (0, 1),
    "cache-references": (0, 2),
    "cache-misses": (0, 3),
    "branches": (0, 4),
    "branch-misses": (0, 5),
    "bus-cycles": (0, 6),
    "stalled-cycles-frontend": (0, 7),
    "stalled-cycles-backend": (0, 8),
    "ref-cycles": (0, 9),
    "task-clock": (1, 1),
    "page-faults": (1, 2),
    "context-switches": (1, 3),
    "cpu-migrations": (1, 4),
    "l1-dcache-loads": (3, 0),
    "l1-dcache-load-misses": (3, 0x10000),
    "llc-load-misses": (3, 0x10002),
}
SOFTWARE, RAW = 1, 4
_ZEN_MEMORY_FILLS = "r4843"  # the data cache's demand fills from near and far DRAM


def event_code(name: str) -> tuple[int, int] | None:
    """Return the type and config of an event as `perf list` names it, or raw like r01c2."""
    raw = re.fullmatch(r"r([0-9a-f]{1,16})", name.lower())
    return (RAW, int(raw[1], 16)) if raw else _CODES.get(name.lower())


@dataclass(frozen=True)
class EventModel:
    name: str
    nanojoules: dict[str, Amount]
    """Above idle, for one of each event."""
    low_factor: Annotated[float, Meta(ge=0, le=1)]
    high_factor: Annotated[float, Meta(ge=1)]
    """The range of measured over modelled energy."""
    source: str = ""
    beats_cpu_time: bool | None = None
    """Whether its error on held-out programs is below CPU time's. None if that is unknown."""
    vendor: str | None = None
    """Whose processor it was fitted on, which decides what its events meant: intel, amd or arm."""

    def __post_init__(self) -> None:
        if not any(self.nanojoules.values()):
            raise ValueError("no event has a weight")

    def joules(self, counts: dict[str, float]) -> float:
        return sum(weight * counts[event] for event, weight in self.nanojoules.items()) / 1e9

    def for_cpu(self, cpu: Cpu) -> "EventModel | None":
        """Return the model with events that mean here what they did in its fit, or None.

        `cache-misses` counts the last level on Intel, the second on AMD, and the first on Arm.
        """
        weights = dict(self.nanojoules)
        if self.vendor in (None, cpu.vendor) or not (weight := weights.pop("cache-misses", 0)):
            return self
        event = _ZEN_MEMORY_FILLS if cpu.zen else "llc-load-misses" if cpu.arm else None
        if self.vendor != "intel" or not event:
            return None
        return replace(self, nanojoules=weights | {event: weights.get(event, 0) + weight})

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}


def shipped_path(name: str) -> Path:
    return Path(__file__).with_name(f"events-{name}.json")


def shipped_names() -> list[str]:
    return [path.stem.removeprefix("events-") for path in Path(__file__).parent.glob("events-*")]


def read_event_model(name: str) -> EventModel:
    """A shipped model by its name, or any other by its path."""
    path = shipped_path(name) if name in shipped_names() else Path(name)
    remedy = f"name {DEFAULT}, or a file that `greencc calibrate -o FILE` wrote"
    return read_stored(path, FORMAT, _event_model, remedy)


def _event_model(values: dict[str, Any]) -> EventModel:
    return convert(values | {"source": str(values.get("source", ""))}, EventModel)
