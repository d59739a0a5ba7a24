"""Writes the parts of a sysfs tree that meters read."""

import itertools
import threading
from contextlib import contextmanager


def write_zone(root, number, name, energy_uj=0, range_uj=65_532_610_987, kind="intel-rapl"):
    """As the kernel does: nested under devices/, with a flat link in class/powercap."""
    folder = root / "devices/virtual/powercap" / kind
    parts = number.split(":")
    for depth in range(1, len(parts) + 1):
        folder /= f"{kind}:{':'.join(parts[:depth])}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "name").write_text(f"{name}\n")
    (folder / "enabled").write_text("0\n")
    (folder / "max_energy_range_uj").write_text(f"{range_uj}\n")
    (folder / "energy_uj").write_text(f"{energy_uj}\n")
    (root / "class/powercap").mkdir(parents=True, exist_ok=True)
    (root / "class/powercap" / folder.name).symlink_to(folder)
    return folder / "energy_uj"


def write_files(folder, **values):
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in values.items():
        (folder / name).write_text(f"{value}\n")
    return folder


def write_hwmon(root, number, name, **values):
    return write_files(root / "class/hwmon" / f"hwmon{number}", name=name, **values)


def write_battery(root, name="BAT0", status="Discharging", **values):
    return write_files(root / "class/power_supply" / name, type="Battery", status=status, **values)


def write_sockets(root, sockets):
    """Give each CPU in turn its socket."""
    for cpu, socket in enumerate(sockets):
        write_files(root / f"devices/system/cpu/cpu{cpu}/topology", physical_package_id=socket)


def write_power_pmu(root, cpumask, **watts):
    """Each energy event is really the CPU clock, with a scale that makes it so many watts."""
    folder = write_files(root / "bus/event_source/devices/power", type=1, cpumask=cpumask)
    for name, value in watts.items():
        event = {f"energy-{name}": "event=0x00", f"energy-{name}.scale": f"{value / 1e9:e}"}
        write_files(folder / "events", **event)


def set_value(path, value):
    """Replace a file in one step, so that no reader sees it empty."""
    path.with_suffix(".new").write_text(f"{value}\n")
    path.with_suffix(".new").replace(path)


def wavering(sensor, microwatts):
    """Keep a power sensor alive, within a milliwatt of a value."""
    return _stepping(lambda step: set_value(sensor, microwatts + step % 1000), 0.005)


def ticking(*counters, unit=1000, suffix="", seconds=0.001):
    """Advance some counters by a millijoule, or another unit, every millisecond or so."""

    def tick(step):
        for counter in counters:
            set_value(counter, f"{step * unit}{suffix}")

    return _stepping(tick, seconds)


@contextmanager
def _stepping(action, seconds):
    stop = threading.Event()

    def tick():
        for step in itertools.takewhile(lambda _: not stop.is_set(), itertools.count(1)):
            action(step)
            stop.wait(seconds)

    thread = threading.Thread(target=tick)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
