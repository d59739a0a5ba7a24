"""Picks the meter for a run."""

from collections.abc import Callable, Iterator
from functools import partial, reduce

from greencc.base.errors import Absent, BadUsage, Unavailable
from greencc.base.notices import Notice
from greencc.base.paths import sysfs_root
from greencc.meters import hwmon
from greencc.meters.battery import open_battery
from greencc.meters.combined import Combined
from greencc.meters.cray import open_cray
from greencc.meters.filtering import filtering_notice
from greencc.meters.ipmi import open_ipmi
from greencc.meters.meter import Meter
from greencc.meters.nvml import open_nvml
from greencc.meters.perf_power import open_perf_power
from greencc.meters.powercap import open_powercap
from greencc.models.tenancy import Tenancy


class ForGpus(partial[Meter]):
    """Flags a row of METERS that "auto" reads beside the CPU's meter, and never in its place."""


class ByName(partial[Meter]):
    """Flags a row of METERS that is too slow for most runs, so that "auto" prefers a model."""


METERS: dict[str, Callable[[str], Meter]] = {
    "powercap": open_powercap,
    "perf": open_perf_power,
    "amd_energy": hwmon.open_amd_energy,
    "fam15h_power": hwmon.open_fam15h_power,
    "cray": open_cray,
    "amdgpu": hwmon.open_amdgpu,
    "acpi": hwmon.open_acpi,
    "ipmi": open_ipmi,
    "battery": ByName(open_battery),
    "nvml": ForGpus(open_nvml),
    "radeon": ForGpus(hwmon.open_radeon),
}
"""Best first. Each function takes the root of sysfs, and returns a meter or raises Unavailable."""

MODEL, EVENTS = "model", "events"
CPU_TIME_MODELS = {MODEL: None, **{f"{MODEL}:{tenancy}": tenancy for tenancy in Tenancy}}
"""The names that ask for a CPU-time model, and which. None leaves that to the machine."""


def choose_meter(name: str, warnings: list[Notice]) -> Meter | None:
    """Return the named meter, or for "auto" the best that works, with GPUs as further channels.

    A model must stand for the CPU if this gives None, or a meter with no channel in the total.
    """
    kind, _, path = name.partition(":")
    if name in CPU_TIME_MODELS or kind == EVENTS:
        return None
    if name in METERS:
        meter = METERS[name](sysfs_root())
        warnings += filter(None, [filtering_notice(name, sysfs_root())])
        return meter
    if kind == "csv" and path:
        from greencc.meters.wattmeter import Wattmeter

        return Wattmeter(path)
    if name != "auto":
        names = ", ".join(["auto", *METERS, "csv:FILE", EVENTS, f"{EVENTS}:FILE", *CPU_TIME_MODELS])
        raise BadUsage(f"no meter is named {name!r}", f"give --meter one of {names}")
    problems: list[Unavailable] = []
    best = next(_open_each(problems), None)
    # No remedy is needed where another way to RAPL worked.
    if problems and not (best and best.name in ("perf", "amd_energy")):
        effect = f"The coarser {best.name} meter is read" if best else "Energy is modelled"
        warnings.append(Notice.because("meter-unavailable", effect, problems[0]))
    warnings += filter(None, [filtering_notice(best.name, sysfs_root()) if best else None])
    meters = [best] if best else []
    if not any(channel.domain == "gpu" for meter in meters for channel in meter.channels):
        problems.clear()
        meters += _open_each(problems, for_gpus=True)
        warnings += [Notice.because("gpu-left-out", "GPU energy is left out", p) for p in problems]
    return reduce(Combined, meters) if meters else None


def require_meter(name: str, otherwise: str = "") -> Meter:
    """Choose a meter where no model will do. `otherwise` ends the remedy if there is none."""
    if meter := choose_meter(name, []):
        return meter
    if name != "auto":
        raise BadUsage(f"{name} is a model, and this needs a meter", "name one, or auto")
    problems: list[Unavailable] = []
    next(_open_each(problems), None)
    problems.append(Absent("no energy meter works here", "see `greencc doctor`"))
    problems[0].remedy += otherwise
    raise problems[0]


def _open_each(problems: list[Unavailable], for_gpus: bool = False) -> Iterator[Meter]:
    """Yield the meters that work. Those that are present but do not work go into `problems`."""
    for open_meter in METERS.values():
        if isinstance(open_meter, ForGpus) == for_gpus and not isinstance(open_meter, ByName):
            try:
                yield open_meter(sysfs_root())
            except Unavailable as problem:
                if not isinstance(problem, Absent):
                    problems.append(problem)
