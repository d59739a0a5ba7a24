"""Detects Intel's energy filtering, which adds noise to RAPL against the PLATYPUS attack."""

import os
from contextlib import suppress
from pathlib import Path

from greencc.base.notices import Notice
from greencc.meters.sysfs import number

_RAPL_METERS = ("powercap", "perf")
_PACKAGE_CONTROLS = 0xBC  # IA32_MISC_PACKAGE_CTLS, whose lowest bit turns filtering on


def filtering_notice(meter: str, sysfs: str) -> Notice | None:
    if meter not in _RAPL_METERS:
        return None
    if _has_sgx(Path(sysfs)):
        cause = "SGX is on, so Intel's microcode may add noise to RAPL's readings"
        return Notice("sgx", cause, "Turn SGX off in the firmware for the best figures")
    if _is_switched_on(Path(sysfs).parent / "dev" / "cpu" / "0" / "msr"):
        cause = "Energy filtering is on, so Intel's microcode adds noise to RAPL's readings"
        return Notice("energy-filtering", cause, "Turn it off in the firmware for the best figures")
    return None


def _has_sgx(sysfs: Path) -> bool:
    """Linux has its device only with launch control, but the firmware lists SGX's memory anyway."""
    memories = (sysfs / "bus" / "acpi" / "devices").glob("INT0E0C:*")
    is_present = any((number(memory / "status") or 0) & 1 for memory in memories)
    return is_present or (sysfs / "class" / "misc" / "sgx_enclave").exists()


def _is_switched_on(registers: Path) -> bool:
    """Only root can tell, and only with the msr module loaded."""
    with suppress(OSError), open(registers, "rb", buffering=0) as file:
        return bool(int.from_bytes(os.pread(file.fileno(), 8, _PACKAGE_CONTROLS), "little") & 1)
    return False
