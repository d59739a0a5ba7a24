"""What `greencc tune` saves on real projects, and whether clean rebuilds keep it.

`search` and `compare` need a quiet machine. Between them, `rebuild` builds each project in another
folder, under GREENCC_TUNE and by clang alone, and runs its tests.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.commands import FOLDER, GREENCC, output_of, print_table
from benchmarks.programs import clang
from benchmarks.tuning.subjects import SUBJECTS, Subject

PLAIN, TUNED, ALONE = "plain", "GREENCC_TUNE", "clang alone"


def home(name: str) -> Path:
    return FOLDER / "tuning" / name


def configure(subject: Subject, folder: Path, compilers: list[str], *cmake: str) -> Path:
    """Copy the project, and return its build folder."""
    shutil.rmtree(folder, ignore_errors=True)
    source = shutil.copytree(subject.source, folder / "source")
    for name, (old, new) in subject.edits.items():
        text = (source / name).read_text().replace(old, f"{new}\nCC={compilers[0]}")
        (source / name).write_text(text)
    if not subject.cmake:
        return source
    preface = "cmake_minimum_required(VERSION 3.16)\nproject(subject C CXX)\n"
    (folder / "CMakeLists.txt").write_text(f"{preface}{subject.cmake}\n")
    settings = ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_BUILD_TYPE=Release", *cmake]
    for language, compiler in zip(("C", "CXX"), compilers, strict=True):
        settings += [f"-DCMAKE_{language}_COMPILER={compiler}"]
        settings += [f"-DCMAKE_{language}_FLAGS_RELEASE=-O2 -DNDEBUG"]
    output_of("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build", *settings)
    return folder / "build"


def search(name: str, subject: Subject, options: list[str]) -> None:
    shutil.rmtree(home(name), ignore_errors=True)
    build = configure(subject, home(name) / "search", [clang(), clang(True)])
    program = str(build / subject.program)
    training = [f"--train={shlex.quote(program)} {rest}" for rest in subject.training]
    tune = [GREENCC, "tune", "-p", str(build), *training, *subject.options, *options]
    started = time.monotonic()
    command = [*tune, "--format=json", "--", program, *subject.judged]
    document = json.loads(subprocess.check_output(command, cwd=home(name)))
    document["whole_seconds"] = time.monotonic() - started
    (home(name) / "search.json").write_text(json.dumps(document, indent=1))


def rebuild(name: str, subject: Subject, _: list[str]) -> None:
    plan, clangs = home(name) / "greencc-tune", [clang(), clang(True)]
    flags = {
        f"TUNE_{variable}": output_of("sh", plan / "flags.sh", use).strip()
        for variable, use in (("CFLAGS", "compile"), ("LDFLAGS", "link"))
    }
    greenccs = [GREENCC, GREENCC.removesuffix("cc") + "++"]
    ways: dict[str, tuple[list[str], list[str], dict[str, str]]] = {
        PLAIN: (clangs, [], {}),
        TUNED: (greenccs, [], {"GREENCC_TUNE": str(plan)}),
        ALONE: (clangs, [f"-DCMAKE_PROJECT_INCLUDE={plan}/tune.cmake"], flags),
    }
    for way, (compilers, cmake, variables) in ways.items():
        folder = _folder(name, way)
        build = configure(subject, folder, compilers, *cmake)
        targets = [Path(subject.program).name, *subject.test_targets * (way != PLAIN)]
        tool = shlex.join(["ninja" if subject.cmake else "make", f"-j{os.cpu_count()}", *targets])
        said = output_of("sh", "-c", f"{tool} 2>&1", folder=build, environment=variables)
        if "greencc: warning" in said:
            raise SystemExit(said)
        if way != PLAIN:
            variables = variables | {"SOURCE": str(folder / "source")}
            output_of("sh", "-c", subject.test, folder=build, environment=variables)
            print(f"{name}, {way}: the tests pass", flush=True)


def _folder(name: str, way: str) -> Path:
    return home(name) / way[:5].lower()  # of one length, as are then the programs' arguments


def compare(name: str, subject: Subject, options: list[str]) -> None:
    inner = "build" if subject.cmake else "source"
    programs = (_folder(name, way) / inner / subject.program for way in (PLAIN, TUNED, ALONE))
    commands = [shlex.join([str(program), *subject.judged]) for program in programs]
    runs = ["--repeat", "30", "--no-early-stop", "--format", "json", *options]
    (home(name) / "compare.json").write_text(output_of(GREENCC, "compare", *runs, *commands))


def print_figures(names: list[str]) -> None:
    rows, ratios = [], []
    for name in (name for name in names if (home(name) / "search.json").exists()):
        found = json.loads((home(name) / "search.json").read_text())
        winner = found["winner"] or {"levers": {}, "change": 0, "growth": 0}
        stock = [v for v in found["variants"] if [*v["levers"].values()] == ["PGO", "ThinLTO"]]
        row = [name, ", ".join(winner["levers"].values()) or "none", _change(winner)]
        row += [_change(stock[0]) if stock else "", f"{winner['growth']:+.0%}"]
        rows.append([*row, f"{found['whole_seconds']:.0f} s", *_rebuilt(name)])
        ratios.append(1 + winner["change"])
    headings = ["Program", "Levers", "Change", "PGO with ThinLTO", "Code", "Search", TUNED, ALONE]
    print_table(headings, rows)
    print(f"Geometric mean: {geometric_mean(ratios) - 1:+.1%}. {found['note']}")


def _change(variant: dict[str, Any]) -> str:
    if variant.get("change_low") is None:
        return ""
    return "{change:+.1%} ({change_low:+.1%} to {change_high:+.1%})".format_map(variant)


def _rebuilt(name: str) -> list[str]:
    if not (path := home(name) / "compare.json").exists():
        return ["", ""]
    commands = json.loads(path.read_text())["commands"][1:]
    return [f"{one['differences']['total_joules']['relative_change']:+.1%}" for one in commands]


def main() -> None:
    steps = {step.__name__: step for step in (search, rebuild, compare)}
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to greencc.")
    parser.add_argument("--steps", nargs="*", choices=steps, default=list(steps))
    parser.add_argument("--programs", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    arguments, others = parser.parse_known_args()
    for step in arguments.steps:
        for name in arguments.programs:
            if step == "search" or (home(name) / "greencc-tune").exists():
                steps[step](name, SUBJECTS[name](), others)
    print_figures(arguments.programs)


if __name__ == "__main__":
    main()
