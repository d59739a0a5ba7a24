"""Builds greencc's native parts for the guest on the host, since emulation would take an hour."""

import sys
from pathlib import Path

from benchmarks.commands import ROOT, output_of
from benchmarks.real_kernel.cache import identity, made
from benchmarks.real_kernel.machines import Machine
from greencc.driver.plugin import LIBRARY, source_digest
from greencc.driver.plugin_build import build_once
from greencc.driver.toolchain import Toolchain, find_toolchain


def core(machine: Machine, root: Path) -> list[Path]:
    """Return the libraries of greencc/core/. Setuptools rebuilds only what has changed."""
    python = (root / "usr/bin/python3").readlink().name
    suffix = f".cpython-3{python.partition('.')[2]}-{machine.target}.so"
    if hosts := list(ROOT.glob(f"greencc/core/*{suffix}")):
        return hosts
    print(f"Updating {(folder := root.with_name('core'))}", flush=True)
    tools = {"CC": f"{machine.target}-gcc", "CXX": f"{machine.target}-g++"}
    output_of(
        *(sys.executable, "setup.py", "build_ext", "--build-lib", folder),
        *("--build-temp", root.with_name("objects")),
        folder=ROOT,
        environment={
            **tools,
            "LDSHARED": f"{tools['CC']} -shared",
            "LDCXXSHARED": f"{tools['CXX']} -shared",
            "CPPFLAGS": f"-I{root}/usr/include/{python} -idirafter {root}/usr/include",
            "CXXFLAGS": "-O1",
            "SETUPTOOLS_EXT_SUFFIX": suffix,
        },
    )
    return list(folder.glob("greencc/core/*.so"))


class _CrossToolchain(Toolchain):
    """The host's clang, with the guest's LLVM headers."""

    def __init__(self, target: str, root: Path) -> None:
        super().__init__((host := find_toolchain()).clang)
        self._target, self._headers = target, root / f"usr/lib/llvm-{host.major}/include"

    @property
    def headers(self) -> str:
        return str(self._headers)

    def driver(self, cxx: bool) -> list[str]:
        return [*super().driver(cxx), f"--target={self._target}"]


def plugin(machine: Machine, root: Path) -> Path:
    """Return what greencc would build into its cache at the guest's first compile."""

    def make(folder: Path) -> None:
        build_once(_CrossToolchain(machine.target, root), str(folder / "built" / LIBRARY))

    return made(root.with_name("plugin"), [identity(root), source_digest()], make) / "built"
