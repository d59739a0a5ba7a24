"""RAPL through the kernel's powercap class, on Intel and AMD."""

import re
from collections.abc import Iterator
from pathlib import Path

from greencc.base.errors import Absent
from greencc.meters.access import read_energy
from greencc.meters.meter import Channel, Meter
from greencc.meters.registers import Register, RegisterMeter
from greencc.meters.sysfs import number, require_access, text
from greencc.models.microarchitecture import detect_cpu

_PACKAGE = re.compile(r"package-(\d{1,4})(?:-die-(\d{1,4}))?")
_INSIDE = {"core": "cores", "uncore": "uncore", "dram": "dram"}


def open_powercap(sysfs: str, amd: bool | None = None) -> Meter:
    folder = Path(sysfs, "class", "powercap")
    zones = list(_zones(folder, amd))
    if packages := [Path(zone.label) for zone in zones if zone.channel.domain == "package"]:
        grant = read_energy("powercap", "powercap", 'KERNEL=="intel-rapl:*"', ["energy_uj"])
        require_access(packages, grant)
        return RegisterMeter("powercap", folder, zones)
    if any(not link.exists() for link in folder.glob("intel-rapl:*")):
        raise Absent(
            f"the links in {folder} lead nowhere, as in most containers",
            "mount the host's /sys (docker run -v /sys:/host/sys:ro) "
            "and set GREENCC_SYSFS=/host/sys",
        )
    raise Absent(
        f"no RAPL package in {folder}",
        "on a physical Intel or AMD machine, run `sudo modprobe intel_rapl_msr`; "
        "virtual machines have none",
    )


def _zones(folder: Path, amd: bool | None) -> Iterator[Register]:
    # The folder is flat, and `intel-rapl-mmio` only repeats the package.
    for zone in sorted(folder.glob("intel-rapl:*")):
        amd = detect_cpu().zen if amd is None else amd
        name = text(zone / "name")
        nested = zone.name.count(":") > 1
        package = _PACKAGE.fullmatch(
            text(folder / zone.name.rpartition(":")[0] / "name") if nested else name
        )
        if name == "psys":
            channel = Channel("psys", None, in_total=False)
        elif not package or (nested and name not in _INSIDE):
            continue
        elif amd and (int(package[2] or 0) or name == "core"):
            # AMD counts per socket, whatever the dies; and its `core` is a single core.
            continue
        else:
            domain = _INSIDE[name] if nested else "package"
            channel = Channel(domain, int(package[1]), in_total=domain in ("package", "dram"))
        path = zone / "energy_uj"
        yield Register(channel, str(path), path, wraps_at=number(zone / "max_energy_range_uj") or 0)
