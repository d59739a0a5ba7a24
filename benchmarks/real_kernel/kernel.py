"""The guest's kernel, the initrd that mounts its disks, and the module of stand-in devices."""

import shutil
import subprocess
from pathlib import Path

from benchmarks.commands import output_of
from benchmarks.real_kernel import debian
from benchmarks.real_kernel.cache import FOLDER, identity, made
from benchmarks.real_kernel.machines import Machine

_HERE = Path(__file__).parent
_BOOT_MODULES = """
    virtio virtio_ring virtio_pci virtio_pci_modern_dev virtio_pci_legacy_dev virtio_blk
    crc16 crc32c_generic mbcache jbd2 ext4
"""


def kernel(machine: Machine) -> Path:
    """Return a folder with `vmlinuz`, `initrd`, and the kernel's `release`."""
    wanted = f"{_BOOT_MODULES} {machine.modules}".split()

    def make(folder: Path) -> None:
        unpacked, initrd = folder / "unpacked", folder / "early"
        packages = debian.with_dependencies(machine.architecture, [machine.kernel])
        images = [package for package in packages if package.startswith("linux-image-")]
        debian.unpack(machine.architecture, [*images, "busybox-static"], unpacked)
        image = next(unpacked.glob("boot/vmlinuz-*"))
        (folder / "release").write_text(release := image.name.removeprefix("vmlinuz-"))
        image.rename(folder / "vmlinuz")
        (modules := initrd / "lib/modules" / release).mkdir(parents=True)
        for module in unpacked.rglob("*.ko*"):
            if module.name.partition(".")[0] in wanted:
                shutil.copy(module, modules)
        shutil.copy(next(unpacked.glob("**/bin/busybox")), initrd)
        shutil.copy(_HERE / "early_init", initrd / "init")
        names = "\n".join(str(path.relative_to(initrd)) for path in sorted(initrd.rglob("*")))
        archive = ["cpio", "--quiet", "--create", "--format=newc", "--file=../initrd"]
        subprocess.run(archive, input=names, text=True, cwd=initrd, check=True)
        shutil.rmtree(unpacked)

    inputs = [(_HERE / "early_init").read_text(), *wanted]
    return made(FOLDER / machine.architecture / machine.kernel, inputs, make)


def stand_ins(machine: Machine) -> Path:
    """Return stand_ins.c as a module, built by the kernel's own makefiles."""
    image, source = kernel(machine), _HERE / "stand_ins.c"
    package = f"linux-headers-{(image / 'release').read_text()}"

    def unpack(folder: Path) -> None:
        packages = debian.with_dependencies(machine.architecture, [package])
        parts = [name for name in packages if name.startswith(("linux-headers", "linux-kbuild"))]
        debian.unpack(machine.architecture, parts, folder)

    headers = made(image.with_name(f"{image.name}.headers"), [package], unpack) / "usr/src"

    def make(folder: Path) -> None:
        shutil.copy(source, folder)
        (folder / "Kbuild").write_text("obj-m := stand_ins.o\nccflags-y := -Werror\n")
        common = next(headers.glob("linux-headers-*-common"))
        output_of("make", "-C", common, f"O={headers / package}", f"M={folder}", "modules")

    inputs = [identity(image), source.read_text()]
    return made(image.with_name(f"{image.name}.module"), inputs, make) / "stand_ins.ko"
