"""What `greencc calibrate` stores: one file for each processor model."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from greencc.base.documents import Amount, convert, read_stored
from greencc.base.files import replacing
from greencc.base.paths import config_dir
from greencc.models.events import EventModel
from greencc.models.microarchitecture import Cpu, detect_cpu

FORMAT = 1


@dataclass(frozen=True)
class IdlePower:
    meter: str
    """The identity of the meter. Idle power belongs to one machine, unlike the rest."""
    channel_watts: list[Amount]
    busy_cpus: Amount
    taken_at: float | None = None
    """Seconds since the epoch. A file that lacks it is given its own time."""


@dataclass(frozen=True)
class StepAndSlope:
    step_watts: Amount
    """While any thread runs."""
    slope_watts: Amount
    """For each busy CPU."""
    low_factor: Amount
    high_factor: Amount
    error: Amount
    """The mean relative error on loads that were held out."""

    def __post_init__(self) -> None:
        if not (self.slope_watts and self.low_factor <= 1 <= self.high_factor):
            raise ValueError("its slope is zero, or outside its range")


@dataclass(frozen=True)
class CpuWatts:
    """For each busy CPU, under a light load."""

    watts: Amount
    low_watts: Amount
    high_watts: Amount
    line: StepAndSlope | None = None
    """Used in their place. None if the loads could not tell a step from a slope."""


@dataclass(frozen=True)
class ClassCosts:
    table: str
    factors: dict[str, Amount]
    """What that table's costs are multiplied by, for each class of instruction."""


@dataclass(frozen=True)
class Calibration:
    cpu: str
    microarchitecture: str | None
    idle: IdlePower | None = None
    cpu_watts: CpuWatts | None = None
    events: EventModel | None = None
    costs: ClassCosts | None = None


def calibration_path(cpu: Cpu) -> Path:
    return _folder() / (re.sub(r"[^a-z0-9]+", "-", cpu.name.lower()).strip("-") + ".json")


def find_calibration(cpu: Cpu | None = None) -> Calibration | None:
    """Return the stored calibration of a processor, by default this machine's."""
    if not _folder().is_dir():
        return None
    cpu = cpu or detect_cpu()
    if calibration_path(cpu).exists():
        return _read(calibration_path(cpu))
    # Many hypervisors hide the model number, and leave only the core to go by.
    if cpu.microarchitecture and not re.search(r"\d{3}", cpu.name):
        stored = map(_read, sorted(_folder().glob("*.json")))
        return next((c for c in stored if c.microarchitecture == cpu.microarchitecture), None)
    return None


def store_calibration(cpu: Cpu, calibration: Calibration) -> Path:
    path, events = calibration_path(cpu), calibration.events
    values = {"format": FORMAT, **asdict(calibration), "events": events and events.to_json()}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(values, indent=2) + "\n")
    return path


def _folder() -> Path:
    return Path(config_dir("calibration"))


def _read(path: Path) -> Calibration:
    calibration = read_stored(path, FORMAT, _parse, "delete it, and run `greencc calibrate` again")
    if (idle := calibration.idle) and idle.taken_at is None:
        return replace(calibration, idle=replace(idle, taken_at=path.stat().st_mtime))
    return calibration


def _parse(values: dict[str, Any]) -> Calibration:
    calibration = convert({k: None if v == {} else v for k, v in values.items()}, Calibration)
    watts = calibration.cpu_watts
    if watts and not (watts.watts and watts.low_watts <= watts.watts <= watts.high_watts):
        raise ValueError("its watts are zero, or outside their range")
    return calibration
