"""The findings of `greencc advise` on real projects, and what acting on the best one saves.

    python -m benchmarks.advice --list    every finding, to hold against the source
    python -m benchmarks.advice           the claimed joules beside the measured saving

Builds are kept in build/benchmarks. Claims come from greencc's build, and savings from clang's.
"""

import argparse
import json
import random
import shlex
import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks import programs, sources
from benchmarks.commands import FOLDER, GREENCC, WORKLOADS, output_of, print_table
from benchmarks.programs import Program, clang
from greencc.base.words import quantity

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


def serd() -> Program:
    folder = sources.debian("serd")
    library = [path for path in sorted(folder.glob("src/*.c")) if path.name != "serdi.c"]
    flags = [f"-I{folder}/include", "-D_POSIX_C_SOURCE=200809L", "-DNDEBUG"]

    def arguments(seconds: float) -> list[str]:
        line = 'x:item{0} a x:Item ; x:name "item number {0}" ; x:price {0} .\n'
        lines = map(line.format, range(round(seconds * 200_000)))
        start = "@prefix x: <urn:example:> .\n"
        return [_input(f"items-{seconds:g}.ttl", lambda: start + "".join(lines))]

    return Program("serd", folder / "src" / "serdi.c", library, flags, arguments)


def libconfig() -> Program:
    folder = sources.debian("libconfig") / "lib"
    main, library = DRIVERS / "libconfig.c", sorted(folder.glob("*.c"))
    return Program("libconfig", main, library, [f"-I{folder}"], lambda s: [f"{s * 1000:.0f}"])


def double_conversion() -> Program:
    folder, main = sources.debian("double-conversion"), DRIVERS / "double_conversion.cpp"
    library, flags = sorted(folder.glob("double-conversion/*.cc")), [f"-I{folder}", "-DNDEBUG"]
    return Program("double-conversion", main, library, flags, lambda s: [f"{s * 4e6:.0f}"])


def http_parser() -> Program:
    folder, main = sources.debian("http-parser"), DRIVERS / "http_parser.c"
    library, flags = [folder / "http_parser.c"], [f"-I{folder}", "-DNDEBUG"]
    return Program("http-parser", main, library, flags, lambda s: [f"{s * 3e6:.0f}"])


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
    "serd": Subject(serd, shared=True),
    "libconfig": Subject(libconfig, shared=True),
    "double-conversion": Subject(double_conversion),
    "http-parser": Subject(http_parser),
    "sqlite": Subject(programs.sqlite),
    "leveldb": Subject(programs.leveldb, shared=True),
}


def advice_on(name: str, seconds: float, *options: str) -> dict[str, Any]:
    program, profile = SUBJECTS[name].program(), HOME / f"{name}.greencc"
    binary = program.build(GREENCC, shared=SUBJECTS[name].shared)
    HOME.mkdir(parents=True, exist_ok=True)
    output_of(GREENCC, "run", "-q", *options, "-o", profile, binary, *program.arguments(seconds))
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


@dataclass(frozen=True)
class Fix:
    """What the advice of a project's best finding says to do."""

    about: str
    kind: str
    file: str
    """The source that is edited. The finding is in it, or in its header."""
    edits: tuple[tuple[str, str], ...] = ()
    flags: tuple[str, ...] = ()


_ARENA = """
static unsigned char arena[1 << 24];
static size_t arena_used, arena_live;
static void *take(const internal_hooks *hooks, size_t size) {
  if (size > sizeof arena - arena_used) return hooks->allocate(size);
  arena_live++, arena_used += size;
  return arena + arena_used - size;
}
static void give_back(void *text) {
  if ((size_t)text - (size_t)arena >= sizeof arena) global_hooks.deallocate(text);
  else if (!--arena_live) arena_used = 0;
}
"""
_CONSTRUCTOR = "/* Internal constructor. */"

FIXES = {
    "tinyxml2": Fix(
        "Reserve 128 KiB for the printer",
        "regrowing-container",
        "tinyxml2.cpp",
        (
            (
                "    _buffer.Push( 0 );",
                "_buffer.PushArr(1 << 16); _buffer.Clear(); _buffer.Push(0);",
            ),
        ),
    ),
    "serd": Fix(
        "Bind the library's calls to itself, and add -fno-plt",
        "call-through-plt",
        "writer.c",
        flags=("-fno-semantic-interposition", "-Wl,-Bsymbolic-functions", "-fno-plt"),
    ),
    "cjson": Fix(
        "Take parsed strings from an arena",
        "allocation-churn",
        "cJSON.c",
        (
            (_CONSTRUCTOR, _ARENA),
            ("input_buffer->hooks.allocate(", "take(&input_buffer->hooks, "),
            ("global_hooks.deallocate(item->valuestring)", "give_back(item->valuestring)"),
            ("global_hooks.deallocate(item->string)", "give_back(item->string)"),
        ),
    ),
}


def _fixed(program: Program, fix: Fix) -> Program:
    (source,) = (path for path in program.library if path.name == fix.file)
    text = source.read_text()
    for old, new in fix.edits:
        if old not in text:
            raise SystemExit(f"{source} has no `{old}`; mend FIXES for this version")
        text = text.replace(old, new)
    edited = Path(
        _input(f"{program.name}-{zlib.crc32(text.encode()):08x}{source.suffix}", lambda: text)
    )
    library = [edited if path == source else path for path in program.library]
    flags = [*program.flags, f"-I{source.parent}"]
    return replace(program, name=edited.stem, library=library, flags=flags)


def act_on(name: str, seconds: float, repeat: int) -> list[str]:
    subject, fix = SUBJECTS[name], FIXES[name]
    program = subject.program()
    before = program.build(clang(), shared=subject.shared)
    after = _fixed(program, fix).build(clang(), *fix.flags, shared=subject.shared)
    commands = [[str(binary), *program.arguments(seconds)] for binary in (before, after)]
    if output_of(*commands[0]) != output_of(*commands[1]):
        raise SystemExit(f"the edit changes what {name} prints")
    found = advice_on(name, seconds, "--repeat", "3")["findings"]
    wanted = fix.kind, Path(fix.file).stem
    fitting = (r for r in found if (r["kind"], Path(r["file"]).stem) == wanted)
    if not (row := next(fitting, None)):
        raise SystemExit(f"{name} has no {fix.kind} finding in {fix.file}")
    options = ["--repeat", str(repeat), "--no-early-stop", "--metric", "program"]
    compare = [GREENCC, "compare", *options, "--format", "json", *map(shlex.join, commands)]
    document = json.loads(output_of(*compare))
    change = document["commands"][1]["differences"]["program_joules"]
    return [
        name,
        f"{fix.kind} at {Path(row['file']).name}:{row['line']}, rank {found.index(row) + 1}",
        fix.about,
        f"{quantity(row['joules'], 'J')} ({row['share']:.1%}), {row['basis']}",
        f"{quantity(-change['change'], 'J')} ± {quantity(change['margin'], 'J')} "
        f"({-change['relative_change']:.1%}), {document['basis']}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", metavar="PROJECT", help=", ".join(SUBJECTS))
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--seconds", type=float, help="of each run: 0.5, or 2 with --list")
    parser.add_argument("--repeat", type=int, default=20)
    options = parser.parse_args()
    if unknown := set(options.projects) - set(SUBJECTS if options.list else FIXES):
        parser.error(f"there is no such project: {', '.join(unknown)}")
    if options.list:
        list_findings(options.projects or list(SUBJECTS), options.seconds or 2)
        return
    rows = [act_on(n, options.seconds or 0.5, options.repeat) for n in options.projects or FIXES]
    print_table(["Project", "Finding", "Change", "At stake", "Saving, by `compare`"], rows)


if __name__ == "__main__":
    main()
