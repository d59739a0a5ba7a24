"""Unpacks Debian's packages from the host's own sources, and runs none of their scripts."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from benchmarks.commands import output_of
from benchmarks.real_kernel.cache import FOLDER
from greencc.base.cleanup import scratch_folder


@cache
def _apt(architecture: str) -> list[str]:
    """With a state of its own, apt takes nothing to be installed, and leaves the host's alone."""
    state = FOLDER / architecture / "apt"
    (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    settings = (
        f"APT::Architecture={architecture}",
        f"APT::Architectures={architecture}",
        "APT::Install-Recommends=false",
        f"Dir::State={state}",
        "Dir::State::status=/dev/null",
        f"Dir::Cache={state}",
        "Dir::Cache::pkgcache=pkgcache.bin",
    )
    command = ["apt-get", *(f"--option={setting}" for setting in settings)]
    output_of(*command, "update")
    return command


def with_dependencies(architecture: str, packages: Sequence[str]) -> list[str]:
    plan = output_of(*_apt(architecture), "--simulate", "install", *packages)
    return [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]


def unpack(architecture: str, packages: Sequence[str], root: Path) -> None:
    apt = _apt(architecture)
    with scratch_folder(str(FOLDER)) as downloads:
        output_of(*apt, "download", *packages, folder=downloads)
        for package in sorted(downloads.glob("*.deb")):
            output_of("dpkg-deb", "--extract", package, root)
