"""Counts under LTO, against callgrind on clang's own LTO build with the same linker."""

import argparse
from itertools import product
from pathlib import Path

from benchmarks import programs
from benchmarks.commands import GREENCC, output_of, print_table
from greencc.base.cleanup import scratch_folder
from greencc.measure.series import measure_once
from greencc.tracers.request import Request, Tracing
from tests.support.callgrind import instruction_counts

PROGRAMS = {"lua": programs.lua, "tinyxml2": programs.tinyxml2, "yaml-cpp": programs.yaml_cpp}


def errors(program: programs.Program, kind: str, linkers: list[str], folder: Path) -> list[str]:
    is_cxx, arguments = program.main.suffix == ".cpp", program.arguments(0.03)
    ours = GREENCC.removesuffix("cc") + "++" if is_cxx else GREENCC
    flags, built = ["-O2", "-g0", "-w", kind, *program.flags], {}
    for side, compiler in enumerate((programs.clang(is_cxx), ours)):
        sources = [program.main, *program.library]
        objects = [folder / f"{source.stem}.o" for source in sources]
        for source, output in zip(sources, objects, strict=True):
            output_of(compiler, *flags, "-c", source, "-o", output)
        for linker in linkers:
            path = built[linker, side] = folder / f"{linker}-{side}"
            output_of(compiler, "-O2", kind, f"-fuse-ld={linker}", *objects, "-lm", "-o", path)
    cells = []
    for linker in linkers:
        profile = measure_once(Request(tracer=Tracing.COUNT), [str(built[linker, 1]), *arguments])
        truth = instruction_counts(built[linker, 0], *arguments).total()
        cells.append(f"{(profile.runs[0].totals.counted_instructions or 0) / truth - 1:+.2%}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=["lua", "tinyxml2"])
    parser.add_argument("--linkers", nargs="+", default=["lld", "bfd", "gold"])
    options = parser.parse_args()
    rows = []
    for name, kind in product(options.programs, ("-flto=thin", "-flto")):
        with scratch_folder() as folder:
            rows.append(
                [name, f"`{kind}`", *errors(PROGRAMS[name](), kind, options.linkers, folder)]
            )
    print_table(["Program", "LTO", *options.linkers], rows)


if __name__ == "__main__":
    main()
