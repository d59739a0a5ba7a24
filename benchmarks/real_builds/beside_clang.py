"""Builds Debian's source packages with clang and with greencc, and prints where they differ."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from benchmarks.commands import FOLDER, GREENCC, print_table
from benchmarks.real_builds.comparing import ASPECTS, differences
from benchmarks.real_builds.observing import Observation, hardening_flags, observe
from benchmarks.real_builds.packages import PACKAGES
from greencc.base.files import replacing
from greencc.driver.toolchain import find_toolchain

_BUILDS = FOLDER / "real_builds"
_LINES_AT_EACH_END = 10


def check(names: Sequence[str], jobs: int) -> bool:
    rows, differing, unusable, cpu_seconds = [], [], [], 0.0
    for name in names:
        package = PACKAGES[name]
        # Both sides build at one path, so that paths in their output need no masking.
        tree = _BUILDS / name / "tree"
        clang = _with_clang(name, tree, jobs)
        if clang is None:
            unusable.append(name)
            continue
        compilers = (GREENCC, str(Path(GREENCC).with_name("green++")))
        ours = observe(name, compilers, tree, jobs, profiled=True)
        _store(ours, tree.with_name("greencc.json"))
        cpu_seconds += ours.cpu_seconds
        found = differences(package, clang, ours)
        times = [f"{side.cpu_seconds:.0f}" for side in (clang, ours)]
        verdict = "differs" if any(found.values()) else "same"
        print(f"{name}: {verdict} (clang {times[0]} s, greencc {times[1]} s of CPU)", flush=True)
        if any(found.values()):
            differing.append(name)
            _print_differences(found, tree)
        else:
            shutil.rmtree(tree)
        cells = ["differs" if found.get(key) else "same" if key in found else "" for key in ASPECTS]
        rows.append([name, package.system, *cells, *times])
    print()
    headings = [aspect.capitalize() for aspect in ASPECTS]
    print_table(["Package", "Build system", *headings, "Clang, CPU s", "greencc, CPU s"], rows)
    print(f"{len(differing)} of {len(rows)} packages differ from clang: {' '.join(differing)}")
    print(f"greencc's side took {cpu_seconds:.0f} s of CPU")
    if unusable:
        print(f"Not compared, since they fail with clang: {' '.join(unusable)}")
    return not differing and not unusable


def _with_clang(name: str, tree: Path, jobs: int) -> Observation | None:
    """Return clang's side, which is stored once it passes. Print the cause if it does not."""
    package, compilers = PACKAGES[name], _unversioned_clang()
    recipe = (package.configure, package.build, package.test, package.answers)
    inputs = repr((recipe, compilers, hardening_flags(tree), find_toolchain().identity))
    stored = tree.with_name(f"clang-{hashlib.sha256(inputs.encode()).hexdigest()[:12]}.json")
    if stored.exists():
        return msgspec.json.decode(stored.read_bytes(), type=Observation)
    seen = observe(name, compilers, tree, jobs, profiled=False)
    for step_name, step in seen.steps.items():
        if step.status:
            print(f"{name}: {step_name} fails with clang, in {tree}\n{step.output[-2000:]}")
            needs = ", ".join([package.system, *package.needs.split()])
            print(f"Check that these are installed: {needs}", flush=True)
            return None
    _store(seen, stored)
    return seen


def _unversioned_clang() -> tuple[str, str]:
    """Link `clang` and `clang++` to the clang that greencc wraps.

    CMake takes a version from the compiler's file name, and looks for `llvm-ar-19` and the like
    only if that is `clang-19`. The name `greencc` has no version, so its peer is plain `clang`.
    """
    _BUILDS.mkdir(parents=True, exist_ok=True)
    c, cxx = _BUILDS / "clang", _BUILDS / "clang++"
    for link in (c, cxx):
        link.unlink(missing_ok=True)
        link.symlink_to(find_toolchain().clang)
    return str(c), str(cxx)


def _store(seen: Observation, path: Path) -> None:
    with replacing(path) as temporary:
        Path(temporary).write_bytes(msgspec.json.encode(seen))


def _print_differences(found: dict[str, list[str]], tree: Path) -> None:
    for aspect, lines in found.items():
        if not lines:
            continue
        print(f"  {aspect} (- clang, + greencc):")
        if (left_out := len(lines) - 2 * _LINES_AT_EACH_END) > 1:
            gap = f"... {left_out} more lines"
            lines = [*lines[:_LINES_AT_EACH_END], gap, *lines[-_LINES_AT_EACH_END:]]
        print(*(f"    {line[:300]}" for line in lines), sep="\n")
    print(f"  greencc's build, and both sides' whole output, are in {tree.parent}", flush=True)
