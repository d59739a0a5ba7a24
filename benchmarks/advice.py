"""The findings of `greencc advise` on real projects, and what acting on the best one saves.

    python -m benchmarks.advice --list    every finding, to hold against the source
    python -m benchmarks.advice           the claimed joules beside the measured saving

Builds are kept in build/benchmarks. Claims come from greencc's build, and savings from clang's.
"""

import argparse
import json
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import programs, sources
from benchmarks.commands import FOLDER, GREENCC, WORKLOADS, output_of, print_table
from benchmarks.programs import Program, clang

HOME = FOLDER / "advice"
DRIVERS = WORKLOADS / "advice"


def _configured(name: str, *options: str) -> Path:
    """Return the folder in which CMake has written a project's headers."""
    folder = HOME / f"{name}-headers"
    if not (folder / "Makefile").exists():
        copy = shutil.copytree(sources.debian(name), folder / "source", dirs_exist_ok=True)
        output_of("cmake", "-S", copy, "-B", folder, f"-DCMAKE_C_COMPILER={clang()}", *options)
    return folder


def _input(name: str, make: Callable[[], str]) -> str:
    if not (HOME / name).exists():
        HOME.mkdir(parents=True, exist_ok=True)
        (HOME / name).write_text(make())
    return str(HOME / name)


def _records() -> str:
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(3000)]
    return json.dumps(
        [
            {
                "id": n,
                "tags": chance.choices(words, k=3),
                "text": " ".join(chance.choices(words, k=12)),
            }
            for n in range(5000)
        ]
    )


def cmark() -> Program:
    folder = sources.debian("cmark")
    headers = _configured("cmark", "-DCMARK_TESTS=OFF") / "src"
    library = [path for path in sorted(folder.glob("src/*.c")) if path.name != "main.c"]
    flags = [f"-I{headers}", "-DCMARK_STATIC_DEFINE", "-DNDEBUG"]
    text = (folder / "test" / "spec.txt").read_text

    def arguments(seconds: float) -> list[str]:
        return [_input(f"spec-{seconds:g}.md", lambda: text() * round(seconds * 200))]

    return Program("cmark", folder / "src" / "main.c", library, flags, arguments)


def jansson() -> Program:
    folder = sources.debian("jansson")
    headers = _configured("jansson", "-DJANSSON_BUILD_DOCS=OFF", "-DJANSSON_WITHOUT_TESTS=ON")
    flags = [f"-I{headers}/include", f"-I{headers}/private_include", "-DHAVE_CONFIG_H", "-DNDEBUG"]
    library, records = sorted(folder.glob("src/*.c")), _input("records.json", _records)
    main = DRIVERS / "jansson.c"
    return Program("jansson", main, library, flags, lambda s: [records, f"{s * 40:.0f}"])


def cjson() -> Program:
    folder, records = sources.debian("cjson"), _input("records.json", _records)
    main, library = DRIVERS / "cjson.c", [folder / "cJSON.c"]
    return Program("cjson", main, library, [f"-I{folder}"], lambda s: [records, f"{s * 100:.0f}"])


def pugixml() -> Program:
    folder, main = sources.debian("pugixml") / "src", DRIVERS / "pugixml.cpp"
    flags = [f"-I{folder}", "-DNDEBUG"]
    return Program("pugixml", main, [folder / "pugixml.cpp"], flags, lambda s: [f"{s * 300:.0f}"])


def muparser() -> Program:
    folder, main = sources.debian("muparser"), DRIVERS / "muparser.cpp"
    parts = ("", "Base", "Bytecode", "Callback", "Error", "TokenReader")
    library = [folder / "src" / f"muParser{part}.cpp" for part in parts]
    flags = [f"-I{folder}/include", "-DNDEBUG"]
    return Program("muparser", main, library, flags, lambda s: [f"{s * 40_000:.0f}"])


@dataclass(frozen=True)
class Subject:
    program: Callable[[], Program]
    shared: bool = False


SUBJECTS = {
    "cmark": Subject(cmark),
    "jansson": Subject(jansson, shared=True),
    "cjson": Subject(cjson, shared=True),
    "pugixml": Subject(pugixml),
    "yaml-cpp": Subject(programs.yaml_cpp),
    "muparser": Subject(muparser, shared=True),
    "libyaml": Subject(programs.libyaml, shared=True),
    "tinyxml2": Subject(programs.tinyxml2),
    "lua": Subject(programs.lua),
    "bzip2": Subject(programs.bzip2),
    "codec": Subject(programs.codec),
    "leveldb": Subject(programs.leveldb, shared=True),
}


def advice_on(name: str, seconds: float) -> dict[str, Any]:
    program, profile = SUBJECTS[name].program(), HOME / f"{name}.greencc"
    binary = program.build(GREENCC, shared=SUBJECTS[name].shared)
    HOME.mkdir(parents=True, exist_ok=True)
    output_of(GREENCC, "run", "-q", "-o", profile, binary, *program.arguments(seconds))
    document: dict[str, Any] = json.loads(output_of(GREENCC, "advise", profile, "--format", "json"))
    return document


def list_findings(names: list[str], seconds: float) -> None:
    rows = [
        [
            *(name, row["kind"], f"{Path(row['file']).name}:{row['line']}"),
            *(f"{row['share']:.1%}", row["evidence"]),
        ]
        for name in names
        for row in advice_on(name, seconds)["findings"]
    ]
    print_table(["Project", "Kind", "Line", "At stake", "Evidence"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--seconds", type=float, default=2)
    options = parser.parse_args()
    list_findings(options.projects or list(SUBJECTS), options.seconds)


if __name__ == "__main__":
    main()
