"""Finds the clang to wrap, and the LLVM tools and headers that were installed with it."""

import os
import sys

from greencc.base.errors import Absent, Broken, GreenccError
from greencc.driver.memo import digest, output_of, remembered_output
from greencc.driver.response import split

OLDEST_VERSION, REFERENCE_VERSION, NEWEST_TESTED_VERSION = 14, 19, 22
CHAIN_TOOLS = ("opt", "llc", "llvm-mc")

_NAMES = ("clang", *(f"clang-{n}" for n in (REFERENCE_VERSION, *range(25, OLDEST_VERSION - 1, -1))))
# LLVM 14 added this one, so the search passes over older installs without running them.
_HEADER = "llvm/Passes/OptimizationLevel.h"
_VERSION_HEADER = "llvm/Config/llvm-config.h"


class Toolchain:
    """One LLVM install. Nothing is run until an answer needs it, and answers are cached."""

    def __init__(self, clang: str) -> None:
        # Links are kept, since clang takes its language, target and error prefix from its name.
        self.clang = clang
        self._file = os.path.realpath(clang)
        self.is_wrapper = not _is_clang_binary(self._file)
        self._plain = ""

    @property
    def identity(self) -> str:
        """Changes when clang or LLVM is upgraded, and when a wrapper turns to another clang."""
        files = [self._file, self._binary, os.path.join(self.headers, _VERSION_HEADER)]
        return " ".join([os.uname().machine, *map(_stamp, files)])

    @property
    def version(self) -> str:
        """For example "19.1.7"."""
        return _version(self._plain_dry_run())

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def folder(self) -> str:
        """The install's `bin` folder."""
        return os.path.dirname(self._binary)

    @property
    def headers(self) -> str:
        return os.path.join(os.path.dirname(self.folder), "include")

    @property
    def has_headers(self) -> bool:
        return os.path.isfile(os.path.join(self.headers, _HEADER))

    @property
    def install_command(self) -> str:
        """What completes this install."""
        major, prefix = self.major, os.path.dirname(self.folder)
        return _installer(prefix, f"llvm-{major} llvm-{major}-dev", f"llvmdev={major}")

    def tool(self, name: str) -> str | None:
        """A program of this install, such as "llvm-symbolizer". PATH may hold another version."""
        path = os.path.join(self.folder, name)
        return path if os.access(path, os.X_OK) else None

    def require(self, name: str) -> str:
        path = self.tool(name)
        if path is None:
            raise Absent(f"{name} is not in {self.folder}", f"run `{self.install_command}`")
        return path

    def driver(self, cxx: bool) -> list[str]:
        """The start of a clang or clang++ command."""
        if not cxx:
            return [self.clang]
        before, _, after = self.clang.rpartition("clang")
        sibling = f"{before}clang++{after}"
        if os.path.realpath(sibling) == self._file:
            return [sibling]
        return [self.clang, "--driver-mode=g++"]

    def cc1_arguments(self, flags: list[str]) -> list[str]:
        """What clang's driver makes of `flags` for a C file. Empty if it rejects them."""
        self._plain_dry_run()  # so that an old clang is refused, not taken to reject the flags
        # Machines that share a home folder disagree on what "native" is.
        host = os.uname().nodename if any(flag.endswith("=native") for flag in flags) else ""
        return _cc1(remembered_output(self._dry_run(flags), self.identity + host) or "")

    def linker_identity(self, flags: list[str]) -> str:
        """Changes with the linker that these flags choose, and when that is upgraded."""
        command = [self.clang, "-###", *flags, os.devnull]
        text = remembered_output(command, self.identity + os.environ.get("PATH", "")) or "?"
        return digest(*flags, _stamp(os.path.realpath(split(text.splitlines()[-1])[0])))

    @property
    def _binary(self) -> str:
        """Behind a wrapper, only clang itself can tell."""
        return os.path.realpath(_cc1(self._plain_dry_run())[0]) if self.is_wrapper else self._file

    def _dry_run(self, flags: list[str]) -> list[str]:
        return [self.clang, "-###", *flags, "-c", "-x", "c", os.devnull]

    def _plain_dry_run(self) -> str:
        if self._plain:
            return self._plain
        # A wrapper may follow PATH, a variable or its own name, so its answer is never remembered.
        command = self._dry_run([])
        text = output_of(command) if self.is_wrapper else remembered_output(command, self.identity)
        if not text or "clang version " not in text or '"-cc1"' not in text:
            raise Broken(f"{self.clang} is not a working clang", "set GREENCC_CLANG to one")
        if int(_version(text).partition(".")[0]) < OLDEST_VERSION:
            raise Broken(
                f"{self.clang} is clang {_version(text)}, and greencc needs {OLDEST_VERSION} or "
                "later",
                f"run `{_clang_installer()}`, or set GREENCC_CLANG to a newer one",
            )
        self._plain = text
        return text


def find_toolchain() -> Toolchain:
    """GREENCC_CLANG if it is set, or else a clang on PATH, by preference one with LLVM headers."""
    folders = [os.path.abspath(path) for path in os.environ.get("PATH", os.defpath).split(":")]
    if _is_conda(sys.prefix):  # its clang serves even when the environment is not active
        folders.append(os.path.join(sys.prefix, "bin"))
    if chosen := os.environ.get("GREENCC_CLANG"):
        return _chosen(chosen, folders)
    incomplete = None
    for name in _NAMES:
        for folder in folders:
            path = f"{folder}/{name}"
            if os.access(path, os.X_OK) and _is_clang_binary(os.path.realpath(path)):
                toolchain = Toolchain(path)
                if toolchain.has_headers:
                    return toolchain
                incomplete = incomplete or toolchain
    if incomplete is None:
        raise Absent(
            "clang is not on PATH",
            f"run `{_clang_installer()}` (any version from {OLDEST_VERSION} will do), or set "
            "GREENCC_CLANG",
        )
    return incomplete


def find_llvm_tool(name: str) -> str | None:
    """Return the toolchain's program of that name, or else the one on PATH."""
    from shutil import which

    try:
        return find_toolchain().tool(name) or which(name)
    except GreenccError:
        return which(name)


def _chosen(name: str, folders: list[str]) -> Toolchain:
    paths = [os.path.abspath(name)] if "/" in name else [f"{folder}/{name}" for folder in folders]
    for path in paths:
        runnable = os.path.isfile(path) and os.access(path, os.X_OK)
        if runnable and os.path.basename(os.path.realpath(path)) not in ("greencc", "green++"):
            return Toolchain(path)
    raise Absent(f"GREENCC_CLANG={name} names no clang", "set it to clang's path, or unset it")


def _is_clang_binary(real_path: str) -> bool:
    """False for what stands in for clang on PATH and may call us back: ccache, scripts, greencc."""
    if not os.path.basename(real_path).startswith(("clang", "llvm")):
        return False
    try:
        with open(real_path, "rb", buffering=0) as file:
            return file.read(4) == b"\x7fELF"
    except OSError:
        return False


def _clang_installer() -> str:
    major = REFERENCE_VERSION
    return _installer(
        sys.prefix, f"clang-{major} llvm-{major}-dev", f"clangxx={major} llvmdev={major}"
    )


def _installer(prefix: str, debian_packages: str, conda_packages: str) -> str:
    """The command that adds packages to what is installed under `prefix`."""
    if not _is_conda(prefix):
        return f"sudo apt install {debian_packages}"
    from shlex import quote

    manager = os.path.basename(os.environ.get("MAMBA_EXE") or "conda")
    return f"{manager} install -p {quote(prefix)} -c conda-forge {conda_packages}"


def _is_conda(prefix: str) -> bool:
    return os.path.isdir(os.path.join(prefix, "conda-meta"))


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return path
    return f"{path} {status.st_size} {status.st_mtime_ns}"


def _version(dry_run: str) -> str:
    return dry_run.partition("clang version ")[2].split()[0].partition("-")[0]


def _cc1(dry_run: str) -> list[str]:
    return next((split(line) for line in dry_run.splitlines() if '"-cc1"' in line), [])
