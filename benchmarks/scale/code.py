"""Builds with many source files, and binaries with many functions, all of which run."""

import os
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import GREENCC, Command, Usage, usage_of
from benchmarks.profilers import greencc_run
from benchmarks.programs import clang
from benchmarks.scale.steps import Steps, check_calls, under_perf

_SMALL_FILE_FUNCTIONS, _LARGE_FILE_FUNCTIONS = 10, 1000
_CALLS = 20_000_000
"""Roughly how many a run makes in all, so that its length does not grow with the program."""


def files(count: int, folder: Path) -> Steps:
    expected = write_program(folder, count, _SMALL_FILE_FUNCTIONS)
    steps = _build(folder, "-O2")
    usage_of(greencc_run(folder / "run.greencc", [folder / "counting"], "--tracer=count"))
    check_calls(folder / "run.greencc", expected)
    return steps


def functions(count: int, folder: Path) -> Steps:
    """Without optimisation, which at this size would take clang itself several minutes."""
    expected = write_program(folder, max(count // _LARGE_FILE_FUNCTIONS, 1), _LARGE_FILE_FUNCTIONS)
    steps, profile = _build(folder, "-O0"), folder / "run.greencc"
    steps["The program alone"] = usage_of([folder / "plain"])
    cache = str(folder / "cache")  # with no source lines in it yet
    run = greencc_run(profile, [folder / "counting"])
    steps["`greencc run`"] = usage_of(run, environment={"GREENCC_CACHE": cache})
    check_calls(profile, expected)
    steps["The profile"] = profile.stat().st_size
    steps |= under_perf([folder / "plain"], folder)
    for options in ("", " --by line", " --format html"):
        steps[f"`report{options}`"] = usage_of([GREENCC, "report", profile, *options.split()])
    steps["`diff`"] = usage_of([GREENCC, "diff", profile, profile])
    return steps


def write_program(folder: Path, parts: int, each: int) -> dict[str, int]:
    """A source file for each part, and one for `main`. It gives each function's calls."""
    chance, rounds = random.Random(1), max(_CALLS // (3 * parts * each), 1)
    expected: dict[str, int] = {}
    for part in range(parts):
        names = [f"step_{part}_{number}" for number in range(each)]
        (folder / f"part{part}.c").write_text("".join(_part(part, names, chance)))
        expected |= {name: rounds * (number % 5 + 1) for number, name in enumerate(names)}
    declarations = "".join(f"unsigned part{part}(unsigned);\n" for part in range(parts))
    calls = "".join(f"    x = part{part}(x);\n" for part in range(parts))
    (folder / "main.c").write_text(
        f"{declarations}int main(void) {{\n  unsigned x = 1;\n"
        f"  for (int round = 0; round < {rounds}; round++) {{\n{calls}  }}\n}}\n"
    )
    return expected


def _part(part: int, names: list[str], chance: random.Random) -> Iterator[str]:
    for name in names:
        yield (
            f"static unsigned {name}(unsigned x) {{\n"
            f"  if (x & {1 << chance.randrange(8, 24)})\n"
            f"    return x + {chance.getrandbits(31)};\n"
            f"  return x * {chance.getrandbits(30) | 1};\n}}\n"
        )
    yield (
        f"static unsigned (*volatile steps[])(unsigned) = {{{', '.join(names)}}};\n"
        f"unsigned part{part}(unsigned x) {{\n"
        f"  for (int at = 0; at < {len(names)}; at++)\n"
        "    for (int again = 0; again <= at % 5; again++)\n"
        "      x = steps[at](x);\n  return x;\n}\n"
    )


def _build(folder: Path, level: str) -> Steps:
    """Clang makes line tables too, as greencc does unasked."""
    sources = sorted(folder.glob("*.c"))
    (folder / "Makefile").write_text(
        f"all: {' '.join(f'{source.stem}.o' for source in sources)}\n"
        f"CFLAGS = {level} -gline-tables-only\n"
    )
    objects = [source.with_suffix(".o") for source in sources]

    def build(compiler: str, program: str) -> tuple[Usage, Usage]:
        make = ["make", "-B", f"-j{os.cpu_count()}", "-C", str(folder), f"CC={compiler}"]
        compiling = usage_of(make)
        link: Command = [compiler, *objects, "-o", folder / program]
        return compiling, usage_of(link, environment={"GREENCC_REPORT": "1"})

    plain, ours = build(clang(), "plain"), build(GREENCC, "counting")
    return {
        "Compiling with clang": plain[0],
        "Compiling with greencc": ours[0],
        "Linking with clang": plain[1],
        "Linking with greencc, and its report": ours[1],
    }
