"""The estimate of one linked binary, or of each in a build folder."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from greencc.analysis.estimate.frequencies import Frequencies
from greencc.analysis.estimate.last_run import LastRun, last_run
from greencc.analysis.estimate.stored import StoredProfiles
from greencc.analysis.estimate.tables import ITERATION, Row, tabulate
from greencc.base.errors import BadInput, GreenccError
from greencc.binary.binary import Binary
from greencc.binary.costs import CostTable, load_costs
from greencc.binary.skipped import why_skipped

# Where CMake and Meson leave the programs that they test a compiler with.
_PROBE_FOLDERS = ("CMakeFiles", "meson-private")
_REBUILD = "build with CC=greencc CXX=green++, without GREENCC_PROBES=off"


@dataclass(slots=True)
class Target:
    name: str
    path: str
    is_program: bool
    cost_table: str
    tables: dict[str, list[Row]]
    last_run: LastRun | None


def find_binaries(path: Path) -> Iterator[tuple[str, Binary]]:
    """The binary at `path`, or those of that build that have probes, each with a name."""
    if not path.is_dir():
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a regular file", "name a binary or a build folder")
        binary = Binary(str(path))
        if not binary.probes:
            raise _no_probes(f"{path} has no probes to estimate from", [(path.name, binary)])
        yield path.name, binary
        return
    found = False
    skipped: list[tuple[str, Binary]] = []
    for file in (*_elf_files(path), *_built_elsewhere(path)):
        try:
            binary = Binary(str(file))
        except GreenccError:
            continue  # an object file, or a tool for another machine
        if binary.probes:
            found = True
            yield os.path.relpath(file, path), binary
        elif binary.probes.skipped and not skipped:
            skipped = [(file.name, binary)]
    if not found:
        raise _no_probes(f"no program or shared library in {path} has probes", skipped)


def _no_probes(cause: str, binaries: list[tuple[str, Binary]]) -> BadInput:
    for notice in (why for name, binary in binaries for why in why_skipped(name, binary.probes)):
        return BadInput(f"{cause}. {notice.cause}", notice.remedy)
    return BadInput(cause, _REBUILD)


def _elf_files(root: Path) -> Iterator[Path]:
    for folder, below, names in os.walk(root):
        # libtool keeps the real binaries in .libs.
        visible = (name for name in below if name == ".libs" or not name.startswith("."))
        below[:] = sorted(name for name in visible if name not in _PROBE_FOLDERS)
        for path in (Path(folder, name) for name in sorted(names) if not name.endswith(".o")):
            with suppress(OSError):
                if path.is_file() and not path.is_symlink():
                    with path.open("rb") as file:
                        if file.read(4) == b"\x7fELF":
                            yield path


def _built_elsewhere(root: Path) -> list[Path]:
    """Return the targets that the CMake package lists outside the build folder."""
    files = set()
    for listing in root.glob("CMakeFiles/greencc-targets-*.txt"):
        with suppress(OSError):
            files |= {Path(os.fsdecode(line)) for line in listing.read_bytes().splitlines()}
    built = (file for file in files if os.path.isfile(file))
    return sorted(file for file in built if not file.resolve().is_relative_to(root.resolve()))


def estimate(
    name: str,
    binary: Binary,
    kinds: Collection[str],
    top: int | None,
    code_bytes: int | None = None,
    costs: CostTable | None = None,
    profiles: StoredProfiles | None = None,
) -> Target:
    """Return the last run, and the static tables of these kinds.

    The table of iterations is made only if there is no run. With `code_bytes`, only about that much
    code is decoded, so a costly row may be missed.
    """
    run = last_run(binary, profiles or StoredProfiles(), top, code_bytes)
    tables = {}
    if kinds := [kind for kind in kinds if kind != ITERATION or not run]:
        weights = Frequencies(binary, costs)
        extents = weights.with_longest_loops(code_bytes) if code_bytes else weights.functions()
        tables = tabulate(binary.elf, weights.weigh(extents), kinds, top)
    path = os.path.abspath(binary.elf.path)
    costs = costs or load_costs(binary.elf.isa)
    # A library has no loader of its own, and a static program has no dynamic section.
    is_program = ".interp" in binary.elf.sections or ".dynamic" not in binary.elf.sections
    return Target(name, path, is_program, costs.name, tables, run)
