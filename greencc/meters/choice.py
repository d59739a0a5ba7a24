"""Picks the meter for a run."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path

from greencc.base.errors import Absent, BadUsage, Unavailable
from greencc.base.notices import Notice
from greencc.base.paths import sysfs_root
from greencc.meters import hwmon
from greencc.meters.battery import open_battery
from greencc.meters.combined import Combined
from greencc.meters.cray import open_cray
from greencc.meters.ipmi import open_ipmi
from greencc.meters.meter import Meter
from greencc.meters.nvml import open_nvml
from greencc.meters.perf_power import open_perf_power
from greencc.meters.powercap import Powercap

_Meters = dict[str, Callable[[str], Meter]]

_CPU_METERS: _Meters = {
    "powercap": Powercap,
    "perf": open_perf_power,
    "amd_energy": hwmon.open_amd_energy,
    "fam15h_power": hwmon.open_fam15h_power,
    "cray": open_cray,
    "amdgpu": hwmon.open_amdgpu,
    "acpi": hwmon.open_acpi,
    "ipmi": open_ipmi,
    "battery": open_battery,
}
_GPU_METERS: _Meters = {"nvml": open_nvml, "radeon": hwmon.open_radeon}

METERS = _CPU_METERS | _GPU_METERS
"""Best first. Each takes the root of sysfs, and raises Unavailable."""

MODEL, EVENTS = "model", "events"


def choose_meter(name: str, warnings: list[Notice]) -> Meter | None:
    """The named meter, or for "auto" the best that works, with any GPUs as further channels.

    A model must stand for the CPU if this gives None, or a meter with no channel in the total.
    """
    kind, _, path = name.partition(":")
    if name == MODEL or kind == EVENTS:
        return None
    if name in METERS:
        return METERS[name](sysfs_root())
    if kind == "csv" and path:
        from greencc.meters.wattmeter import Wattmeter

        return Wattmeter(path)
    if name != "auto":
        names = ", ".join(["auto", *METERS, "csv:FILE", EVENTS, f"{EVENTS}:FILE", MODEL])
        raise BadUsage(f"no meter is named {name!r}", f"give --meter one of {names}")
    best, problem = _best_cpu_meter()
    # No remedy is needed where another way to RAPL worked.
    if problem and not (best and best.name in ("perf", "amd_energy")):
        basis = f"read from the coarser {best.name} meter" if best else "modelled"
        warnings.append(Notice.because("meter-unavailable", f"Energy is {basis}", problem))
    sgx = Path(sysfs_root(), "class", "misc", "sgx_enclave")
    if best and best.name in ("powercap", "perf") and sgx.exists():
        warnings.append(
            Notice(
                "sgx",
                "SGX is on, so Intel's microcode may add noise to RAPL's readings",
                "Turn SGX off in the firmware for the best figures",
            )
        )
    meters = [best] if best else []
    if not any(channel.domain == "gpu" for meter in meters for channel in meter.channels):
        meters += _gpu_meters(warnings)
    return reduce(Combined, meters) if meters else None


def require_meter(name: str, otherwise: str = "") -> Meter:
    """The same where no model will do. `otherwise` ends the remedy if there is no meter."""
    if meter := choose_meter(name, []):
        return meter
    if name != "auto":
        raise BadUsage(f"{name} is a model, and this needs a meter", "name one, or auto")
    problem = _best_cpu_meter()[1] or Absent("no energy meter works here", "see `greencc doctor`")
    problem.remedy += otherwise
    raise problem


def _best_cpu_meter() -> tuple[Meter | None, Unavailable | None]:
    """With the first of the better ones that is there but does not work."""
    first = None
    for open_meter in _CPU_METERS.values():
        try:
            return open_meter(sysfs_root()), first
        except Unavailable as problem:
            if problem.code != "absent":
                first = first or problem
    return None, first


def _gpu_meters(warnings: list[Notice]) -> list[Meter]:
    meters = []
    for open_meter in _GPU_METERS.values():
        try:
            meters.append(open_meter(sysfs_root()))
        except Unavailable as problem:
            if problem.code != "absent":
                warnings.append(Notice.because("gpu-left-out", "GPU energy is left out", problem))
    return meters
