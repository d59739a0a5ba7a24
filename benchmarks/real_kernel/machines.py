"""The emulated machines."""

from typing import NamedTuple


class Machine(NamedTuple):
    architecture: str
    """As Debian names it."""
    isa: str
    """As compilers, wheels and qemu name it."""
    steps: str
    """A module of guest/."""
    qemu_package: str
    qemu_options: str
    kernel: str
    """A Debian package."""
    kernel_options: str
    packages: str = ""
    modules: str = ""
    compiles: bool = False
    """It has the host's version of clang, and the plugin. Otherwise it has stand_ins.c."""

    @property
    def target(self) -> str:
        return f"{self.isa}-linux-gnu"


MACHINES = {
    "arm64": Machine(
        "arm64",
        "aarch64",
        "main_job",
        "qemu-system-arm",
        # qemu's own algorithm for signing pointers is far quicker to emulate than Arm's.
        "-machine virt,gic-version=3 -cpu max,pauth-impdef=on,sve=off "
        # The PMU counts instructions only so. Each takes a nanosecond, however busy the host is.
        "-icount shift=0,sleep=off",
        "linux-image-cloud-arm64",
        "console=ttyAMA0",
        compiles=True,
    ),
    "many-cpus": Machine(
        "amd64",
        "x86_64",
        "privileges",
        "qemu-system-x86",
        "-machine pc -cpu Nehalem -smp 16 -device ipmi-bmc-sim,id=bmc -device isa-ipmi-kcs,bmc=bmc",
        "linux-image-amd64",
        "console=ttyS0 tsc=reliable mitigations=off",
        packages="sudo udev systemd kmod libcap2-bin ipmitool",
        modules="ipmi_msghandler ipmi_si ipmi_devintf",
    ),
}
