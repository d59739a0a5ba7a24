"""Which processor this is, from /proc/cpuinfo.

The numbers follow Linux's intel-family.h, its AMD Zen model ranges and arm64's cputype.h.
"""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass

from greencc.base.paths import sysfs_root
from greencc.models.tenancy import has_guest_firmware


@dataclass(frozen=True)
class Cpu:
    name: str
    microarchitecture: str | None
    threads_per_core: int = 1
    server: bool = False
    """A Xeon, EPYC or Arm server part. Laptops and desktops run the same cores at other watts."""
    arm: bool = False
    virtual: bool = False
    """It is a virtual machine's. A container on bare metal is not virtual."""
    vendor: str | None = None
    """intel, amd or arm: whose meanings its perf events have."""

    @property
    def zen(self) -> bool:
        return (self.microarchitecture or "").startswith("Zen")


_Models = dict[str, Container[int]]

_INTEL_FAMILY_6: _Models = {
    "Core 2": (0x0F, 0x16, 0x17, 0x1D),
    "Nehalem": (0x1A, 0x1E, 0x1F, 0x2E),
    "Westmere": (0x25, 0x2C, 0x2F),
    "Sandy Bridge": (0x2A, 0x2D),
    "Ivy Bridge": (0x3A, 0x3E),
    "Haswell": (0x3C, 0x3F, 0x45, 0x46),
    "Broadwell": (0x3D, 0x47, 0x4F, 0x56),
    "Skylake": (0x4E, 0x55, 0x5E),
    "Kaby Lake": (0x8E, 0x9E),
    "Comet Lake": (0xA5, 0xA6),
    "Cannon Lake": (0x66,),
    "Ice Lake": (0x6A, 0x6C, 0x7D, 0x7E),
    "Rocket Lake": (0xA7,),
    "Tiger Lake": (0x8C, 0x8D),
    "Sapphire Rapids": (0x8F,),
    "Emerald Rapids": (0xCF,),
    "Granite Rapids": (0xAD, 0xAE),
    "Alder Lake": (0x97, 0x9A),
    "Raptor Lake": (0xB7, 0xBA, 0xBF),
    "Meteor Lake": (0xAA, 0xAC),
    "Arrow Lake": (0xB5, 0xC5, 0xC6),
    "Lunar Lake": (0xBD,),
    "Panther Lake": (0xCC,),
    "Silvermont": (0x37, 0x4A, 0x4C, 0x4D, 0x5A),
    "Goldmont": (0x5C, 0x5F, 0x7A),
    "Tremont": (0x86, 0x96, 0x9C),
    "Gracemont": (0xBE,),
    "Sierra Forest": (0xAF,),
    "Clearwater Forest": (0xDD,),
}

# Successors that kept their predecessor's model number, by their first stepping, newest first.
_INTEL_STEPPINGS = {
    0x55: ((10, "Cooper Lake"), (5, "Cascade Lake")),
    0x9E: ((10, "Coffee Lake"),),
}

_ANY = range(0x100)
_VENDORS = {"GenuineIntel": "intel", "AuthenticAMD": "amd", "HygonGenuine": "amd"}

_X86: dict[tuple[str, int], _Models] = {
    ("GenuineIntel", 6): _INTEL_FAMILY_6,
    ("AuthenticAMD", 0x10): {"K10": _ANY},
    ("AuthenticAMD", 0x15): {"Bulldozer": _ANY},
    ("AuthenticAMD", 0x17): {"Zen": (*range(0x30), *range(0x50, 0x60)), "Zen 2": _ANY},
    ("AuthenticAMD", 0x19): {"Zen 3": (*range(0x10), *range(0x20, 0x60)), "Zen 4": range(0xB0)},
    ("AuthenticAMD", 0x1A): {
        "Zen 5": (*range(0x50), *range(0x60, 0x80), *range(0xD0, 0xD8)),
        "Zen 6": range(0xF0),
    },
    ("HygonGenuine", 0x18): {"Zen": _ANY},
}

# By implementer and part.
_ARM_SERVERS = {
    (0x41, 0xD0C): "Neoverse N1",  # Graviton2, Ampere Altra
    (0x41, 0xD40): "Neoverse V1",  # Graviton3
    (0x41, 0xD49): "Neoverse N2",
    (0x6D, 0xD49): "Neoverse N2",  # Azure Cobalt 100
    (0x41, 0xD4F): "Neoverse V2",  # Graviton4, Grace, Axion
    (0x41, 0xD84): "Neoverse V3",
    (0x41, 0xD8E): "Neoverse N3",
    (0x43, 0x0AF): "ThunderX2",
    (0x46, 0x001): "A64FX",
    (0x48, 0xD01): "TaiShan V110",
    (0xC0, 0xAC3): "AmpereOne",
    (0xC0, 0xAC4): "AmpereOne",
}
_ARM_CLIENTS = {
    (0x41, 0xD03): "Cortex-A53",
    (0x41, 0xD05): "Cortex-A55",
    (0x41, 0xD07): "Cortex-A57",
    (0x41, 0xD08): "Cortex-A72",
    (0x41, 0xD0B): "Cortex-A76",
    (0x41, 0xD41): "Cortex-A78",
    **{(0x61, part): "Apple M1" for part in (0x22, 0x23, 0x24, 0x25, 0x28, 0x29)},
    **{(0x61, part): "Apple M2" for part in (0x32, 0x33, 0x34, 0x35, 0x38, 0x39)},
}


def detect_cpu(cpuinfo: str | None = None) -> Cpu:
    """Describe the first processor of this machine, or of the given /proc/cpuinfo text."""
    local = cpuinfo is None
    if local:
        with suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
            # The first processor is enough, and the kernel takes a while to describe hundreds.
            cpuinfo = file.read(8192)
    fields: dict[str, str] = {}
    for line in (cpuinfo or "").splitlines():
        key, _, value = line.partition(":")
        fields.setdefault(key.strip(), " ".join(value.split()))
    if "CPU implementer" in fields:
        return _arm_cpu(fields, virtual=local and has_guest_firmware(sysfs_root()))
    return _x86_cpu(fields)


def _number(fields: dict[str, str], key: str) -> int:
    """A numeric field, or -1: hypervisors and emulators omit fields or print "unknown"."""
    try:
        return int(fields[key], 0)
    except (KeyError, ValueError):
        return -1


def _x86_cpu(fields: dict[str, str]) -> Cpu:
    name = fields.get("model name") or "unknown CPU"
    siblings, cores = _number(fields, "siblings"), _number(fields, "cpu cores")
    return Cpu(
        name,
        _x86_microarchitecture(fields),
        # Rounded up, since only some cores of a hybrid part have two threads.
        threads_per_core=-(-siblings // cores) if siblings > cores > 0 else 1,
        server=any(brand in name.lower() for brand in ("xeon", "epyc", "opteron")),
        virtual="hypervisor" in fields.get("flags", "").split(),
        vendor=_VENDORS.get(fields.get("vendor_id", "")),
    )


def _x86_microarchitecture(fields: dict[str, str]) -> str | None:
    family = _X86.get((fields.get("vendor_id", ""), _number(fields, "cpu family")), {})
    model = _number(fields, "model")
    if family is _INTEL_FAMILY_6:
        for first_stepping, successor in _INTEL_STEPPINGS.get(model, ()):
            if _number(fields, "stepping") >= first_stepping:
                return successor
    return next((name for name, models in family.items() if model in models), None)


def _arm_cpu(fields: dict[str, str], virtual: bool) -> Cpu:
    key = _number(fields, "CPU implementer"), _number(fields, "CPU part")
    core = _ARM_SERVERS.get(key) or _ARM_CLIENTS.get(key)
    unnamed = f"Arm implementer {fields['CPU implementer']} part {fields.get('CPU part', '?')}"
    return Cpu(
        core or unnamed, core, server=key in _ARM_SERVERS, arm=True, virtual=virtual, vendor="arm"
    )
