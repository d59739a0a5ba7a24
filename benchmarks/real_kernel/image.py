"""The guest's system disk, and the disk that brings it this checkout."""

import shutil
import sys
from importlib.metadata import requires
from pathlib import Path

from benchmarks.commands import GREENCC, ROOT, SAMPLES, output_of
from benchmarks.real_kernel import cross, debian
from benchmarks.real_kernel.cache import FOLDER, identity, made
from benchmarks.real_kernel.kernel import stand_ins
from benchmarks.real_kernel.machines import Machine
from greencc.driver.toolchain import find_toolchain

_PACKAGES = """
    base-files base-passwd bash coreutils dash findutils grep sed util-linux mount libc-bin
    libc6-dbg login passwd procps python3 libpython3-dev linux-perf
"""
_CHECKOUT = "greencc pass_plugin cmake_integration samples benchmarks/real_kernel/guest"


def _system(machine: Machine) -> Path:
    """Debian, with greencc's Python dependencies."""
    llvm, architecture = find_toolchain().major, machine.architecture
    packages = f"{_PACKAGES} {machine.packages}".split()
    packages += [f"clang-{llvm}", f"llvm-{llvm}", f"llvm-{llvm}-dev"] if machine.compiles else []
    wheels = [line for line in requires("greencc") or [] if "extra ==" not in line]

    def make(root: Path) -> None:
        debian.unpack(architecture, debian.with_dependencies(architecture, packages), root)
        _merge_usr(root)
        for archive in root.glob(f"usr/lib/llvm-{llvm}/lib/*.a"):
            archive.unlink()
        python = (root / "usr/bin/python3").readlink().name
        site = root / "usr/local/lib" / python / "dist-packages"
        glibcs = ["2014", *(f"_2_{minor}" for minor in range(18, 37))]
        output_of(
            *(sys.executable, "-m", "pip", "install", "--no-compile", "--target", site),
            *("--only-binary=:all:", f"--python-version={python.removeprefix('python')}"),
            *(f"--platform=manylinux{glibc}_{machine.isa}" for glibc in glibcs),
            *wheels,
        )
        _compile_python(root, root / "usr/lib" / python, site)

    return made(FOLDER / architecture / "system", [*packages, *wheels], make)


def _merge_usr(root: Path) -> None:
    """Debian 12's packages leave that to a script."""
    for name in ("bin", "sbin", "lib"):
        if (root / name).is_dir() and not (root / name).is_symlink():
            output_of("cp", "--archive", "--link", root / name, root / "usr")
            shutil.rmtree(root / name)
            (root / name).symlink_to(f"usr/{name}")


def _compile_python(root: Path, *folders: Path) -> None:
    """Bytecode is the same on every processor. A guest with another Python ignores it."""
    skipped = r"/(tests|matplotlib|fontTools|sitecustomize\.py)(/|$)"
    compile_all = [sys.executable, "-m", "compileall", "-q", "-x", skipped]
    output_of(*compile_all, "-s", root, "-p", "/", *folders)


def system_disk(machine: Machine) -> Path:
    def make(folder: Path) -> None:
        _format(root, folder / "disk", "4G")

    root = _system(machine)
    return made(root.with_name("disk"), [identity(root)], make) / "disk"


def checkout_disk(machine: Machine, scratch: Path) -> Path:
    """The working tree as it is now, with its native parts built for the guest."""
    root, tree = _system(machine), scratch / "checkout"
    for name in _CHECKOUT.split():
        shutil.copytree(ROOT / name, tree / name, ignore=shutil.ignore_patterns("*.so"))
    for library in cross.core(machine, root):
        shutil.copy(library, tree / "greencc/core")
    if machine.compiles:
        shutil.copytree(cross.plugin(machine, root), tree / "plugin")
        (tree / "plugin").chmod(0o755)
    else:
        shutil.copy(stand_ins(machine), tree)
        source = SAMPLES / "nqueens/nqueens.c"
        output_of(GREENCC, "-O2", "-g", "-pthread", source, "-o", tree / "nqueens")
    _compile_python(tree, tree / "greencc", tree / "benchmarks")
    _format(tree, scratch / "disk", "256M")
    return scratch / "disk"


def _format(tree: Path, disk: Path, size: str) -> None:
    # In a user namespace, the files of whoever runs this become root's.
    mkfs = ["/sbin/mkfs.ext4", "-q", "-O", "^has_journal", "-d"]
    output_of("unshare", "--map-root-user", *mkfs, tree, disk, size)
