"""RAPL through perf's `power` PMU."""

from collections.abc import Iterator
from pathlib import Path

from greencc.base.errors import Absent, Broken, Denied
from greencc.core.counting import Event
from greencc.meters.access import ALL_PERF_EVENTS, perf_remedy
from greencc.meters.meter import Channel, Meter
from greencc.meters.pmu import pmu_folder
from greencc.meters.registers import Register, RegisterMeter
from greencc.meters.sysfs import cpu_list, cpu_place, text
from greencc.models.microarchitecture import detect_cpu

# perf's `gpu` is powercap's `uncore`: the graphics inside the package. AMD's `power_core` PMU is
# left alone, since each read would wake every core.
_DOMAINS = {"pkg": "package", "cores": "cores", "gpu": "uncore", "ram": "dram", "psys": "psys"}


def open_perf_power(sysfs: str, amd: bool | None = None) -> Meter:
    folder = pmu_folder(sysfs, "power")
    if not (folder / "events" / "energy-pkg").exists():
        raise Absent(
            f"no package energy event in {folder}",
            "on a physical Intel or AMD machine, run `sudo modprobe rapl`",
        )
    try:
        registers = list(_registers(sysfs, folder, detect_cpu().zen if amd is None else amd))
    except PermissionError as error:
        cause = "perf's power events are refused to this user"
        raise Denied(cause, _remedy(sysfs, error)) from error
    except (OSError, ValueError, OverflowError) as error:
        raise Broken(
            f"the events in {folder} do not open ({error})", "use --meter powercap"
        ) from error
    return RegisterMeter("perf", folder, registers)


def _remedy(sysfs: str, refusal: OSError) -> str:
    if any(zone.exists() for zone in Path(sysfs, "class", "powercap").glob("intel-rapl:*")):
        return "use the powercap meter, which reads the same registers with less privilege"
    return perf_remedy(refusal, ALL_PERF_EVENTS)


def _registers(sysfs: str, folder: Path, amd: bool) -> Iterator[Register]:
    seen = set()
    for cpu in cpu_list(text(folder / "cpumask")) or [0]:
        for suffix, domain in _DOMAINS.items():
            name = f"energy-{suffix}"
            socket = None if domain == "psys" else cpu_place(sysfs, cpu)[0]
            channel = Channel(domain, socket, in_total=domain in ("package", "dram"))
            # The mask has a CPU for each die. Only Intel's dies have registers of their own.
            repeated = channel in seen and (amd or domain == "psys")
            if not repeated and (folder / "events" / name).exists():
                seen.add(channel)
                joules_per_unit = float(text(folder / "events" / f"{name}.scale"))
                if not 0 < joules_per_unit < 1:
                    raise ValueError(f"{name} has the scale {joules_per_unit}")
                config = text(folder / "events" / name).removeprefix("event=")
                event = Event(int(text(folder / "type")), int(config, 0), pid=-1, cpu=cpu)
                yield Register(channel, f"perf's {name} on CPU {cpu}", event, joules_per_unit * 1e6)
