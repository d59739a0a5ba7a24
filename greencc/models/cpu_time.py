"""The power model of last resort: a fixed number of watts for each busy logical CPU."""

import json
import os
from dataclasses import dataclass

from greencc.models.calibration import find_calibration
from greencc.models.microarchitecture import Cpu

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
# Cloud Carbon Footprint gives Graviton the figures of second-generation EPYC too.
_ARM_SERVER_RELATIVE = "Zen 2"
_ARM_SERVER_CORES = ("Neoverse", "AmpereOne")


@dataclass(frozen=True)
class CpuTimeModel:
    """Watts above idle per busy logical CPU. A program's joules are its CPU time times these."""

    name: str
    watts: float
    low_watts: float
    high_watts: float
    fitted: bool
    """False when the watts come from other processors than this one; the range is then wider."""


def cpu_time_model(cpu: Cpu) -> CpuTimeModel:
    calibration = find_calibration(cpu)
    if calibration and (own := calibration.cpu_watts):
        name = f"calibrated {calibration.cpu}"
        return CpuTimeModel(name, own.watts, own.low_watts, own.high_watts, fitted=True)
    return shipped_model(cpu)


def shipped_model(cpu: Cpu) -> CpuTimeModel:
    with open(FITTED_VALUES, "rb") as file:
        values = json.load(file)
    core = cpu.microarchitecture or ""
    relative = _ARM_SERVER_RELATIVE if core.startswith(_ARM_SERVER_CORES) else _RELATIVES.get(core)
    if core in values["watts"]:
        name, watts = core, values["watts"][core]
    elif relative:
        name, watts = f"{core} (as {relative})", values["watts"][relative]
    else:
        name, watts = "generic", values["generic_watts"]
    fitted = name == core and cpu.server
    low, high = values["range"]["fitted" if fitted else "borrowed"]
    return CpuTimeModel(name, watts, watts * low, watts * high, fitted)
