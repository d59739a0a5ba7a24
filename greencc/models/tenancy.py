"""Whether a program has the machine to itself, or a share of a busy host."""

from contextlib import suppress
from pathlib import Path

from greencc.base.words import Word

# Arm has no CPU flag for a hypervisor, so its guests are known by their firmware. Each row is a
# file under /sys, and what a guest has in it.
_GUEST_FIRMWARE = {
    "hypervisor/type": ("xen",),
    "firmware/devicetree/base/hypervisor/compatible": ("xen", "kvm", "vmware"),
    "firmware/devicetree/base/compatible": ("dummy-virt", "qemu"),
    "class/dmi/id/sys_vendor": ("qemu", "vmware", "parallels", "xen", "amazon ec2", "openstack"),
    "class/dmi/id/product_name": (
        *("kvm", "virtual", "google compute engine", "cloud ecs", "openstack"),
        *("cloud-hypervisor", "vserver", "droplet"),
    ),
}


class Tenancy(Word):
    DEDICATED = "dedicated"
    SHARED = "shared"

    @property
    def meaning(self) -> str:
        """What the energy of this tenancy's model is."""
        host = "an idle machine" if self == Tenancy.DEDICATED else "a busy host"
        return f"what the program adds to {host}"


def has_guest_firmware(sysfs: str) -> bool:
    """Whether the firmware is a hypervisor's. A container shows that of its host."""
    if ".metal" in _text(Path(sysfs, "class/dmi/id/product_name")):  # EC2 rents out whole hosts too
        return False
    return any(
        sign in _text(Path(sysfs, name))
        for name, signs in _GUEST_FIRMWARE.items()
        for sign in signs
    )


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").lower()
    return ""
