"""Small reads from sysfs, where any file may be missing or fail."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from greencc.base.errors import Denied

_LONGEST_TEXT = 1 << 16  # sysfs gives at most a page


def text(path: Path) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read(_LONGEST_TEXT).strip()
    except OSError:
        return ""


def number(path: Path) -> int | None:
    """The first word, since some files go on with a unit. All ones stands for unknown."""
    try:
        value = int(text(path).split()[0])
    except (IndexError, ValueError):
        return None
    return value if abs(value) < 2**63 else None


def cpu_list(listed: str) -> list[int]:
    """From the kernel's form, such as 0,4-7."""
    spans = re.findall(r"(?<![^,])(\d{1,5})(?:-(\d{1,5}))?(?![^,])", listed)
    return [cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)]


def online_cpus() -> list[int]:
    """For perf events, so it is this kernel's list whatever GREENCC_SYSFS says."""
    return cpu_list(text(Path("/sys/devices/system/cpu/online"))) or sorted(os.sched_getaffinity(0))


def cpu_place(sysfs: str, cpu: int) -> list[int]:
    """Its socket, die and core. For none, some machines give -1, or the same as unsigned."""
    folder = Path(sysfs, f"devices/system/cpu/cpu{cpu}/topology")
    ids = (number(folder / name) or 0 for name in ("physical_package_id", "die_id", "core_id"))
    return [each if 0 <= each < 2**20 else 0 for each in ids]


def is_asleep(device: Path) -> bool:
    """Return whether a device is powered down. Asking its driver anything would wake it."""
    return text(device / "power" / "runtime_status") in ("suspended", "suspending")


def require_access(paths: Iterable[Path], remedy: str) -> None:
    """Raise if a file is there but not for this user."""
    denied = [path for path in paths if path.exists() and not os.access(path, os.R_OK)]
    if denied:
        raise Denied(f"only root may read {denied[0]}", remedy)
