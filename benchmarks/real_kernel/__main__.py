"""Boots a guest, shows its console, and exits with its verdict."""

import argparse
import platform
import shutil
import subprocess
import threading
from pathlib import Path

from benchmarks.real_kernel import image
from benchmarks.real_kernel.cache import FOLDER
from benchmarks.real_kernel.guest.steps import PASSED
from benchmarks.real_kernel.kernel import kernel
from benchmarks.real_kernel.machines import MACHINES, Machine
from greencc.base.cleanup import child, scratch_folder

_LONGEST_SECONDS = 3600


def _require_tools(machine: Machine) -> None:
    if not machine.compiles and platform.machine() != machine.isa:
        raise SystemExit(f"This guest's kernel module builds only on {machine.isa}.")
    tools = {
        f"qemu-system-{machine.isa}": machine.qemu_package,
        f"{machine.target}-g++": f"g++-{machine.target.replace('_', '-')}",
        "/sbin/mkfs.ext4": "e2fsprogs",
        "cpio": "cpio",
        "make": "make",
    }
    if missing := [package for tool, package in tools.items() if not shutil.which(tool)]:
        raise SystemExit(f"Tools are missing. Run `sudo apt install {' '.join(missing)}`.")


def _qemu(machine: Machine, scratch: Path, only: list[str]) -> list[str]:
    command = [f"qemu-system-{machine.isa}", "-nodefaults", "-nic", "none", "-display", "none"]
    command += ["-accel", "tcg,thread=single", "-m", "4G", "-serial", "stdio"]
    # What the guest writes lasts over its reboots, until qemu ends.
    for disk in (image.system_disk(machine), image.checkout_disk(machine, scratch)):
        command += [
            "-drive",
            f"if=virtio,format=raw,snapshot=on,file={str(disk).replace(',', ',,')}",
        ]
    folder = kernel(machine)
    command += ["-kernel", str(folder / "vmlinuz"), "-initrd", str(folder / "initrd")]
    options = f"quiet cryptomgr.notests steps={machine.steps} only={','.join(only)}"
    return [
        *command,
        *machine.qemu_options.split(),
        "-append",
        f"{machine.kernel_options} {options}",
    ]


def _passes(command: list[str]) -> bool:
    passed = False
    with child(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
        assert qemu.stdout
        (limit := threading.Timer(_LONGEST_SECONDS, qemu.kill)).start()
        try:
            for raw in qemu.stdout:
                print(line := raw.decode(errors="replace").rstrip(), flush=True)
                passed |= line == PASSED
                if "Kernel panic" in line:
                    qemu.kill()
        finally:
            limit.cancel()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real_kernel")
    parser.add_argument("machine", choices=MACHINES)
    parser.add_argument("steps", nargs="*", help="run only these")
    parser.add_argument("--kernel", metavar="PACKAGE", help="boot another of Debian's kernels")
    parser.add_argument("--shell", action="store_true", help="root's shell in place of the steps")
    options = parser.parse_args()
    machine = MACHINES[options.machine]
    machine = machine._replace(kernel=options.kernel or machine.kernel)
    _require_tools(machine)
    FOLDER.mkdir(parents=True, exist_ok=True)
    with scratch_folder(str(FOLDER)) as scratch:
        if options.shell:
            with child(_qemu(machine._replace(steps="shell"), scratch, [])) as qemu:
                return qemu.wait()
        if not _passes(_qemu(machine, scratch, options.steps)):
            raise SystemExit("The guest did not pass every step.")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
