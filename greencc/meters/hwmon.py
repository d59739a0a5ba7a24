"""Energy registers and power sensors of the kernel's hwmon class."""

import re
from functools import partial
from pathlib import Path

from greencc.base.errors import Absent, Broken, Unavailable
from greencc.meters.access import read_energy
from greencc.meters.meter import Channel, Meter
from greencc.meters.registers import Register, RegisterMeter
from greencc.meters.sensors import Sensor, SensorMeter
from greencc.meters.sysfs import is_asleep, number, require_access, text

_APM_PERIOD_NS = 10_000_000
_GPU_PERIOD_NS = 100_000_000
_LONGEST_AVERAGE_MS = 600_000
# Outside these lie firmware's "unknown", which is all ones, and readings in the wrong unit.
_CREDIBLE_WATTS = {"package": (0.2, 1000), "gpu": (0, 2000), "machine": (0.2, 100_000)}


def open_amd_energy(sysfs: str) -> Meter:
    """Open AMD's RAPL registers. Cores lie inside sockets, so only the sockets are read."""
    registers = []
    for device in _devices(sysfs, "amd_energy", "zenergy")[:1]:
        for label in sorted(device.glob("energy*_label")):
            if socket := re.fullmatch(r"Esocket(\d{1,4})", text(label)):
                path = label.with_name(label.name.replace("label", "input"))
                channel = Channel("package", int(socket[1]), in_total=True)
                registers.append(Register(channel, str(path), path))
    if not registers:
        raise _absence(sysfs, "amd_energy or zenergy", "on AMD Zen, install the zenergy driver")
    _require_access("amd_energy", [Path(register.label) for register in registers])
    return RegisterMeter("amd_energy", Path(sysfs), registers)


def open_fam15h_power(sysfs: str) -> Meter:
    """AMD's Application Power Management. Reading `power1_average` would sleep."""
    files = _power_files(_devices(sysfs, "fam15h_power"), "input")
    if not files:
        remedy = "on an AMD family 15h or 16h, run `sudo modprobe fam15h_power`"
        raise _absence(sysfs, "fam15h_power", remedy)
    return _power_meter("fam15h_power", "package", files, _APM_PERIOD_NS)


def open_amdgpu(sysfs: str) -> Meter:
    """An APU's graphics driver reports the power of the whole package."""
    files = _power_files([d for d in _devices(sysfs, "amdgpu") if _is_apu(d)], "input", "average")
    if not files:
        raise _absence(sysfs, "AMD APU", "only processors with Radeon graphics have one")
    return _power_meter("amdgpu", "package", files, _GPU_PERIOD_NS)


def open_radeon(sysfs: str) -> Meter:
    cards = [device for device in _devices(sysfs, "amdgpu") if not _is_apu(device)]
    files = _power_files(cards, "input", "average")
    if not files:
        raise _absence(sysfs, "AMD graphics card", "it needs one with the amdgpu driver")
    return _power_meter("radeon", "gpu", files, _GPU_PERIOD_NS)


def open_acpi(sysfs: str) -> Meter:
    # Further meters are of single power supplies or parts, which the first usually covers.
    files = _power_files(_devices(sysfs, "power_meter"), "average")[:1]
    if not files:
        raise _absence(sysfs, "ACPI power meter", "on a server, try `modprobe acpi_power_meter`")
    interval_ms = number(files[0].with_name("power1_average_interval")) or 0
    interval_ms = interval_ms if 1000 < interval_ms <= _LONGEST_AVERAGE_MS else 1000
    return _power_meter("acpi", "machine", files, interval_ms * 1_000_000)


def _devices(sysfs: str, *names: str) -> list[Path]:
    """Return the named devices in bus order, since hwmon's numbers change from boot to boot."""
    links = Path(sysfs, "class", "hwmon").glob("hwmon*")
    found = [d for d in links if (text(d / "name") or text(d / "device" / "name")) in names]
    return sorted(found, key=lambda device: (device / "device").resolve())


def _is_apu(device: Path) -> bool:
    return text(device / "in1_label") == "vddnb"  # only an APU has a north bridge


def _power_files(devices: list[Path], *kinds: str) -> list[Path]:
    files = []
    for device in devices:
        paths = (device / inner / f"power1_{kind}" for kind in kinds for inner in ("", "device"))
        files += [path for path in paths if path.exists()][:1]
    return files


def _power_meter(name: str, domain: str, files: list[Path], period_ns: int) -> Meter:
    _require_access(name, files)
    sensors = []
    for index, path in enumerate(files):
        if _watts(path, domain) is None:
            cause = f"{path} gives no credible power ({text(path) or 'no'} microwatts)"
            raise Broken(cause, "update the kernel or the firmware")
        channel = Channel(domain, None if domain == "machine" else index, domain != "gpu")
        sensors.append(Sensor(channel, partial(_watts, path, domain)))
    return SensorMeter(name, files[0].absolute(), sensors, period_ns)


def _require_access(meter: str, files: list[Path]) -> None:
    match = f'ATTR{{name}}=="{text(files[0].with_name("name"))}"'
    require_access(files, read_energy(meter, "hwmon", match, sorted({f.name for f in files})))


def _watts(path: Path, domain: str) -> float | None:
    if domain == "gpu" and is_asleep(path.with_name("device")):
        return 0.0
    least, most = _CREDIBLE_WATTS[domain]
    microwatts = number(path)
    return microwatts / 1e6 if microwatts is not None and least <= microwatts / 1e6 < most else None


def _absence(sysfs: str, what: str, remedy: str) -> Unavailable:
    return Absent(f"no {what} in {Path(sysfs, 'class', 'hwmon')}", remedy)
