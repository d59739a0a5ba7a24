"""The energy registers of a Cray or HPE Cray EX compute node."""

from pathlib import Path

from greencc.base.errors import Absent
from greencc.meters.meter import SECOND_NS, Channel, Meter
from greencc.meters.registers import Register, RegisterMeter
from greencc.meters.sysfs import number, require_access

_USUAL_HZ = 10


def open_cray(sysfs: str) -> Meter:
    folder = Path(sysfs, "cray", "pm_counters")
    if not (folder / "energy").exists():
        raise Absent(f"no {folder}", "only Cray compute nodes have it")
    require_access([folder / "energy"], "ask the site to let your group read it")
    channels = {
        folder / "energy": Channel("machine", None, in_total=True),
        folder / "cpu_energy": Channel("package", None, in_total=False),
        folder / "memory_energy": Channel("dram", None, in_total=False),
    }
    for index, path in enumerate(sorted(folder.glob("accel*_energy"))):
        channels[path] = Channel("gpu", index, in_total=False)
    registers = [Register(c, str(path), path, 1e6) for path, c in channels.items() if path.exists()]
    hertz = number(folder / "raw_scan_hz") or 0
    hertz = hertz if 1 <= hertz <= 1000 else _USUAL_HZ
    return RegisterMeter("cray", folder, registers, SECOND_NS // hertz)
