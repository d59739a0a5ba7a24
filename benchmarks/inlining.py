"""What the inlining search saves on four programs, beside a blanket threshold."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import sources
from benchmarks.commands import SAMPLES, WORKLOADS
from greencc.reports import markdown

LEVELS = ("O0", "O2", "O3")
HEADINGS = ["Program", "Level", "SD", "Plan", "Counted", "Code", "Blanket", "Code"]


@dataclass(frozen=True)
class Program:
    compiler: str
    files: list[Path]
    flags: list[str]
    arguments: list[str]


def _tinyxml2() -> Program:
    folder = sources.debian("tinyxml2")
    files = [folder / "tinyxml2.cpp", WORKLOADS / "catalogue.cpp"]
    return Program("c++", files, [f"-I{folder}"], ["40"])


def _lua() -> Program:
    # Lua seeds its hashes from the clock, which would give every run a path of its own.
    flags = ["-DLUA_USE_POSIX", "-Dluai_makeseed(L)=0"]
    return Program("cc", sources.lua_files(), flags, [str(WORKLOADS / "mixed.lua"), "10"])


PROGRAMS: dict[str, Callable[[], Program]] = {
    "treap": lambda: Program("c++", [SAMPLES / "treap/treap.cpp"], [], ["300000"]),
    "rbtree": lambda: Program("cc", [SAMPLES / "rbtree/rbtree.c"], [], ["800000"]),
    "tinyxml2": _tinyxml2,
    "lua": _lua,
}


def experiment(program: Program, level: str, options: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        compiler = [program.compiler, f"-{level}", "-g0", *program.flags, "-c"]
        database = [
            {"directory": folder, "file": str(file), "arguments": [*compiler, str(file)]}
            for file in program.files
        ]
        Path(folder, "compile_commands.json").write_text(json.dumps(database))
        objects = [f"{file.stem}.o" for file in program.files]
        link = shlex.join([program.compiler, *objects, "-lm", "-o", "program"])
        inline = [sys.executable, "-m", "greencc", "inline", "--link", link, "--format", "json"]
        command = [*inline, "--reference", "blanket", *options, "./program", *program.arguments]
        document: dict[str, Any] = json.loads(subprocess.check_output(command, cwd=folder))
    return document


def cells(document: dict[str, Any]) -> list[str]:
    """The winner or, if there is none, the plan that the search ranked first."""
    baseline, *others = document["variants"]
    plans = [one for one in others if one["role"] == "finalist"]
    blanket = next(one for one in others if one["name"].startswith("blanket"))
    plan = next((one for one in plans if one["name"] == document["winner"]), plans and plans[0])
    ours = ["none fits" if document["tried"] else "nothing to inline", "", ""]
    if plan:
        counted = plan["counted_joules"] / baseline["counted_joules"] - 1
        ours = [_change(plan), f"{counted:+.1%}", f"{plan['growth']:+.0%}"]
    noise = f"{baseline['deviation'] / baseline['mean']:.1%}"
    return [noise, *ours, _change(blanket), f"{blanket['growth'] or 0:+.0%}"]


def _change(variant: dict[str, Any]) -> str:
    if variant["rejected"]:
        return "rejected"
    interval = f"{variant['change_low']:+.1%} to {variant['change_high']:+.1%}"
    return f"{variant['change']:+.1%} ({interval}){'' if variant['different'] else ' n.d.'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `inline`.")
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--levels", nargs="+", choices=LEVELS, default=LEVELS)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for each experiment's JSON")
    arguments, others = parser.parse_known_args()
    options = ["--budget", "25", "--trials", "8", "--finalists", "2", "--repeat", "40", *others]
    print(markdown.table(HEADINGS, []), end="", flush=True)
    for level in arguments.levels:
        for name in arguments.programs:
            document = experiment(PROGRAMS[name](), level, options)
            if arguments.keep:
                arguments.keep.mkdir(parents=True, exist_ok=True)
                (arguments.keep / f"{name}-{level}.json").write_text(json.dumps(document))
            print(f"| {' | '.join([name, f'-{level}', *cells(document)])} |", flush=True)
    print(f"\n{document['note']} Intervals are at {1 - document['alpha']:.0%}.")
    print("SD is the baseline's, and n.d. stands for no detectable difference.")


if __name__ == "__main__":
    main()
