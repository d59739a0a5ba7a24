"""Compile time beside plain clang and `-fprofile-generate`, and the wrapper's own start.

Variants take turns on each file, and the measure is CPU time, so other load matters little.
"""

import argparse
import compileall
import os
import statistics
import tempfile
import venv
from pathlib import Path

from benchmarks import programs
from benchmarks.commands import GREENCC, ROOT, print_table, usage_of
from greencc.driver.classify import Command
from greencc.driver.plan import Step, make_plan
from greencc.driver.plugin import ensure_plugin
from greencc.driver.settings import Settings
from greencc.driver.toolchain import find_toolchain

LIMITS = {"chain": 1.75, "fused": 1.3}
START_LIMIT = 1.5
INSTALLED = Path("installed", "bin")


def install() -> None:
    """Start greencc as a wheel's install does. An editable one runs setuptools' finder first."""
    venv.create(INSTALLED.parent, symlinks=True)
    (packages,) = INSTALLED.parent.glob("lib/*/site-packages")
    (packages / "greencc").symlink_to(ROOT / "greencc")
    (packages / "pass_plugin").symlink_to(ROOT / "pass_plugin")
    # An install has bytecode, but a checkout under PYTHONDONTWRITEBYTECODE would never get any.
    compileall.compile_dir(ROOT / "greencc", quiet=1)
    for name in ("greencc", "green++"):
        script = Path(GREENCC).with_name(name).read_text().partition("\n")[2]
        (INSTALLED / name).write_text(f"#!{INSTALLED.absolute()}/python\n{script}")
        (INSTALLED / name).chmod(0o755)


def cpu_seconds(step: Step) -> float:
    return usage_of(step.arguments, environment=step.environment).cpu_seconds


def wrapped(words: list[str], cxx: bool, pipeline: str) -> Step:
    program = INSTALLED / ("green++" if cxx else "greencc")
    return Step(pipeline, [str(program), *words], {"GREENCC_PIPELINE": pipeline})


def compile_ratios(files: list[Path], flags: list[str], rounds: int) -> tuple[float, list[float]]:
    """Return clang's seconds, and over those the chain's, fused's and `-fprofile-generate`'s."""
    cxx = files[0].suffix != ".c"
    clang = find_toolchain().driver(cxx)
    by_file = []
    for number, file in enumerate(files):
        words = [*flags, "-w", "-c", str(file), "-o", "timed.o"]
        steps = [Step("plain", [*clang, *words]), *(wrapped(words, cxx, way) for way in LIMITS)]
        steps.append(Step("peer", [*clang, "-fprofile-generate", *words]))
        times: dict[Step, list[float]] = {step: [] for step in steps}
        # The first to read a file and its headers may pay more, so each has its turn at that.
        for turn in range(number, number + rounds * len(steps)):
            step = steps[turn % len(steps)]
            times[step].append(cpu_seconds(step))
        by_file.append([statistics.median(its) for its in times.values()])
    plain, *others = map(sum, zip(*by_file, strict=True))
    return plain, [seconds / plain for seconds in others]


def start_ratio(rounds: int) -> bool:
    """The wrapper's start is what a compile costs beyond the very processes that it runs."""
    Path("empty.c").write_text("int empty;\n")
    words = ["-O2", "-c", "empty.c"]
    plan = make_plan(words, Command(words), False, find_toolchain(), Settings())
    work = {"fused": [plan.whole], "chain": plan.chains[0].steps(["1.bc", "2.bc", "3.s", "4.o"])}
    python = Step("python", [str(INSTALLED / "python"), "-c", "pass"])
    passed = True
    for way, steps in work.items():
        own, empty = [], []
        for _ in range(rounds):
            own.append(cpu_seconds(wrapped(words, False, way)) - sum(map(cpu_seconds, steps)))
            empty.append(cpu_seconds(python))
        own_ms, empty_ms = 1000 * statistics.median(own), 1000 * statistics.median(empty)
        print(
            f"start, {way}: {own_ms:.1f} ms, `python -c pass` {empty_ms:.1f} ms: "
            f"{own_ms / empty_ms:.2f}× (limit {START_LIMIT}×)",
            flush=True,
        )
        passed &= own_ms <= START_LIMIT * empty_ms
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="of Lua; LevelDB gets one")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth file")
    options = parser.parse_args()
    lua, leveldb = programs.lua(), programs.leveldb()
    cases = (
        ("Lua", [lua.main, *lua.library], ["-O2", *lua.flags], options.rounds),
        ("LevelDB", leveldb.library[::2], ["-O2", *leveldb.flags], 1),
        ("LevelDB", leveldb.library[1::2], ["-O0", *leveldb.flags], 1),
    )
    ensure_plugin(find_toolchain())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        install()
        passed, rows = start_ratio(10 * options.rounds), []
        for name, files, flags, rounds in cases:
            files = files[:: options.every]
            plain, ratios = compile_ratios(files, flags, rounds)
            passed &= all(r <= limit for r, limit in zip(ratios, LIMITS.values(), strict=False))
            title = f"{name}, {len(files)} files at `{flags[0]}`"
            rows.append([title, f"{plain:.1f} s", *(f"{ratio:.2f}×" for ratio in ratios)])
    routes = [f"{way.title()} (limit {limit}×)" for way, limit in LIMITS.items()]
    print_table(["CPU time", "Clang", *routes, "`-fprofile-generate`"], rows)
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
