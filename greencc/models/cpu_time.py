"""Power from CPU time: a step while any thread runs, and a slope for each busy logical CPU."""

import json
import os
from dataclasses import dataclass
from typing import Any

from greencc.base.words import quantity
from greencc.models.calibration import CpuWatts, find_calibration
from greencc.models.microarchitecture import Cpu
from greencc.models.tenancy import Tenancy

FITTED_VALUES = os.path.join(os.path.dirname(__file__), "cpu_time.json")

# The nearest relative with measurements, for cores that have none of their own.
_RELATIVES = {
    "Comet Lake": "Coffee Lake",
    "Cannon Lake": "Ice Lake",
    "Tiger Lake": "Rocket Lake",
    "Alder Lake": "Sapphire Rapids",
    "Raptor Lake": "Emerald Rapids",
    "Meteor Lake": "Granite Rapids",
    "Zen 5": "Zen 4",
    "Zen 6": "Zen 4",
}
# These are a judgement, not a fit. All that is known is that the first busy core of two Arm
# machines added under 1 W, which leaves no room for a step. The range reaches up to the most frugal
# x86 servers, whose figures Cloud Carbon Footprint lends to Graviton.
_ARM_WATTS = 0.8, 0.25, 3.5


@dataclass(frozen=True)
class CpuTimeModel:
    """Watts above idle. `watts` and its range are those of one busy thread, with the step."""

    name: str
    tenancy: Tenancy
    watts: float
    low_watts: float
    high_watts: float
    fitted: bool
    """False when the watts come from other processors than this one."""
    step_watts: float = 0.0
    """The part that is paid once while any thread runs, however many do."""

    @property
    def slope_watts(self) -> float:
        return self.watts - self.step_watts

    def joules(self, cpu_seconds: float, running_seconds: float) -> float:
        """`running_seconds` is the time in which at least one thread ran."""
        return self.slope_watts * cpu_seconds + self.step_watts * running_seconds

    def describe(self) -> str:
        """Say which model this is, what it means and how far to trust it."""
        return (
            f"model:{self.tenancy} ({self.name}), {self.tenancy.meaning}: "
            f"{formula(self.step_watts, self.slope_watts)}; one thread's {self.watts:.1f} W has a "
            f"model range of {self.low_watts:.1f} to {self.high_watts:.1f} W"
        )


def formula(step_watts: float, slope_watts: float) -> str:
    """Return a model's watts in words."""
    step = f"{quantity(step_watts, 'W')} while any thread runs plus " if step_watts else ""
    return f"{step}{quantity(slope_watts, 'W')} per busy CPU"


def cpu_time_model(cpu: Cpu, tenancy: Tenancy | None = None) -> CpuTimeModel:
    """Return a processor's model. By default a virtual one is shared, and any other dedicated."""
    tenancy = tenancy or (Tenancy.SHARED if cpu.virtual else Tenancy.DEDICATED)
    calibration = find_calibration(cpu)
    if calibration and calibration.cpu_watts:
        return _calibrated_model(f"calibrated {calibration.cpu}", calibration.cpu_watts, tenancy)
    with open(FITTED_VALUES, "rb") as file:
        return shipped_model(cpu, tenancy, json.load(file))


def _calibrated_model(name: str, own: CpuWatts, tenancy: Tenancy) -> CpuTimeModel:
    if not (line := own.line):
        return CpuTimeModel(name, tenancy, own.watts, own.low_watts, own.high_watts, fitted=True)
    step = line.step_watts if tenancy == Tenancy.DEDICATED else 0.0
    watts = step + line.slope_watts
    low, high = watts * line.low_factor, watts * line.high_factor
    return CpuTimeModel(name, tenancy, watts, low, high, fitted=True, step_watts=step)


def shipped_model(cpu: Cpu, tenancy: Tenancy, values: dict[str, Any]) -> CpuTimeModel:
    """Return the model that `values`, as in FITTED_VALUES, give a processor."""
    if cpu.arm:
        return CpuTimeModel("Arm, a rough guess", tenancy, *_ARM_WATTS, fitted=False)
    if tenancy == Tenancy.DEDICATED:
        line = values["dedicated"]
        step, (low, high) = line["step_watts"], line["range"]
        watts = step + line["slope_watts"]
        return CpuTimeModel("generic x86", tenancy, watts, watts * low, watts * high, False, step)
    core = cpu.microarchitecture or ""
    if core in values["watts"]:
        name, watts = core, values["watts"][core]
    elif relative := _RELATIVES.get(core):
        name, watts = f"{core} (as {relative})", values["watts"][relative]
    else:
        name, watts = "generic", values["generic_watts"]
    fitted = name == core and cpu.server
    low, high = values["range"]["fitted" if fitted else "borrowed"]
    return CpuTimeModel(name, tenancy, watts, watts * low, watts * high, fitted)
