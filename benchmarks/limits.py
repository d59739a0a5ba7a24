"""Time and memory of the readers at one and at ten times the size, on usual and on awkward input.

It fails if either grows much faster than the input.
"""

import argparse
import json
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import GREENCC, Usage, in_bytes, print_table, usage_of

_MOST_GROWTH = 20
_HEADER = ".version 8.0\n.entry k() {\n"
_BRANCHES = "7/7 1.0: tr strt 0 => 401000\n7/7 1.1: jcc 401010 => 401000\n"

Text = Iterable[str]


class Shape(NamedTuple):
    text: Callable[[int], Text]
    smaller: int
    """What `text` is given at the smaller size."""
    command: list[str]
    """The file's name is added to it."""


def _reader(module: str, call: str) -> list[str]:
    """For what no command does by itself. A refusal counts as a result."""
    script = (
        f"import sys, pathlib, contextlib; from greencc.{module} import *\n"
        "from greencc.base.errors import GreenccError; path = pathlib.Path(sys.argv[1])\n"
        f"with contextlib.suppress(GreenccError): {call}"
    )
    return [sys.executable, "-c", script]


def _database(count: int) -> Iterator[str]:
    """Commands of the length and kind of Chromium's."""
    flags = " ".join(
        f'-DFEATURE_{n}=1 -I../../third_party/part{n}/include "-DNAME_{n}=\\"text\\"" -Wno-kind{n}'
        for n in range(60)
    )
    for n in range(count):
        command = f"clang++ -MMD -MF obj/{n}.o.d {flags} -O2 -c ../../{n}.cc -o obj/{n}.o"
        entry = {"directory": "/", "file": f"../../{n}.cc", "command": command}
        yield ("," if n else "[") + json.dumps(entry)
    yield "]"


def _entry(command: str) -> Text:
    return [json.dumps([{"directory": "/", "file": "a.c", "command": f"{command} -c a.c"}])]


def _log(count: int) -> Iterator[str]:
    yield "time,volts,amps,watts\n"
    for n in range(count):
        stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(1.7e9 + n // 10))
        yield f"{stamp}.{n % 10},230.{n % 7},0.4{n % 89},{90 + n % 13}.5\n"


def _wide_table(count: int) -> Iterator[str]:
    yield ",".join(["watts", *(f"r{n:04x}" for n in range(count))]) + "\n"
    yield from [",".join(["1"] * (count + 1)) + "\n"] * 200


def _loop(number: int, bound: str = "100") -> str:
    return (
        f"mov.u32 i, 0; L{number}: add.u32 i, i, 1; ld.global.u32 a, [b];"
        f"setp.lt.u32 p, i, {bound}; @p bra L{number};\n"
    )


def _ptx(*parts: Text) -> Text:
    return [_HEADER, *(line for part in parts for line in part), "ret; }"]


def _joined_loops(count: int) -> Text:
    """Each loop's bound is looked for through a block that every branch before it leads to."""
    branches = (f"mov.u32 n, {n}; @q bra JOIN;\n" for n in range(count))
    return _ptx(branches, ["JOIN:"], (_loop(n, "n") for n in range(count)))


def _mappings(count: int) -> Iterator[str]:
    for at in range(0x1000000, 0x1000000 + count * 4096, 4096):
        yield f"7/7 1.0: PERF_RECORD_MMAP2 7/7: [{at:#x}(0x1000) @ 0 00:00 0 0]: r-xp //anon\n"
    for n in range(count):
        at = 0x1000000 + n * 4096
        yield f"7/7 1.{n:09}: jmp {at + 8:x} => {at + 4096:x}\n"


def _gaps(count: int) -> Iterator[str]:
    for n in range(1, count):
        yield f"7/{n} 1.0: tr strt 0 => 401000\n"
        yield f" instruction trace error type 1 time 1.0 cpu 0 pid 7 tid {n} ip 0 code 7: Over\n"
    yield _BRANCHES


def _perf_data(count: int) -> Text:
    """A command line of many words."""
    section = bytes(4) + (struct.pack("<I", 4) + b"word") * count
    header = struct.pack("<8sQ24xQQ16xQ24x", b"PERFILE2", 104, 104, 8, 1 << 11)
    rest = struct.pack("<IHHQQ", 0, 0, 8, 128, len(section))
    return [(header + rest + section).decode("latin-1")]


_REWRITE = [GREENCC, "rewrite", "-o", "/dev/null"]
_LAUNCH = ["--grid", "1", "--block", "32", "--gpu", "H100", "--registers", "32"]
_FEATURES = [GREENCC, "cuda", "features", *_LAUNCH, "--format", "json"]
_IMPORT = [GREENCC, "import", "-q", "-o", "{}.greencc"]
_RESPONSE = _reader("driver.response", "expand([f'@{path}'])")
_CSV = _reader("meters.wattmeter_csv", "read_energy_csv(path)")
_PTX = _reader("cuda.ptx", "parse(path.read_text(), '')")
_POLICY = _reader("gate.policy", "read_policy(path)")
_PLAN = _reader("driver.inline_plan", "read_plan(path)")

USUAL = {
    "response": Shape(lambda n: (f"obj/part/file{i}.o\n" for i in range(n)), 250_000, _RESPONSE),
    "database": Shape(_database, 6000, _REWRITE),
    "log": Shape(_log, 86_400, _CSV),
    "ptx": Shape(lambda n: _ptx(["add.f32 %f1, %f2, %f3;\n"] * n), 200_000, _FEATURES),
    "trace": Shape(lambda n: [_BRANCHES] * n, 100_000, _IMPORT),
}
AWKWARD = {
    "response-word": Shape(lambda n: ["é\\ " * n], 300_000, _RESPONSE),
    "open-quotes": Shape(lambda n: _entry('cc "' + '\\"' * n + '"'), 200_000, _REWRITE),
    "launchers": Shape(lambda n: _entry("A=1 " * n + "cc"), 50_000, _REWRITE),
    "compiler-name": Shape(lambda n: _entry("a-cc-1." * n + "x"), 20_000, _REWRITE),
    "flags": Shape(lambda n: _entry("cc" + " -DA -fno-x -Ii" * n), 10_000, _REWRITE),
    "policy": Shape(
        lambda n: ["[tests]\n", *(f'a.t{i} = "1%"\n' for i in range(n))], 10**4, _POLICY
    ),
    "plan": Shape(lambda n: ["greencc-inline-plan 1\n", "function f cost=1\n" * n], 5000, _PLAN),
    "columns": Shape(_wide_table, 90, _reader("calibrate.from_csv", "read_observations(path)")),
    "blank-lines": Shape(lambda n: ["\n" * n, *_log(3)], 400_000, _CSV),
    "ptx-spaces": Shape(lambda n: _ptx([".shared .b8 a[", " " * n, "x];"]), 10**6, _PTX),
    "ptx-headings": Shape(lambda n: [".version 8.0\n", ".func .attribute(" * n, "{"], 5000, _PTX),
    "ptx-loops": Shape(lambda n: _ptx(map(_loop, range(n))), 200, _FEATURES),
    "ptx-joined-loops": Shape(_joined_loops, 1000, _FEATURES),
    "trace-line": Shape(
        lambda n: ["7 1.0: a " * n, "=> a", " " * n, "\n", _BRANCHES], 9000, _IMPORT
    ),
    "trace-notes": Shape(lambda n: ["PERF_RECORD_COMM: " * n, "\n", _BRANCHES], 5000, _IMPORT),
    "mappings": Shape(_mappings, 5000, _IMPORT),
    "gaps": Shape(_gaps, 5000, _IMPORT),
    "perf-data": Shape(_perf_data, 10**5, _reader("pt.perf_data", "read_perf_data(path)")),
}
SHAPES = USUAL | AWKWARD


def measure(shape: Shape, count: int) -> tuple[int, Usage]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        with open(path, "w", encoding="latin-1") as file:
            file.writelines(shape.text(count))
        command = [word.replace("{}", str(path)) for word in shape.command]
        return path.stat().st_size, usage_of([*command, path])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help=f"of {', '.join(SHAPES)}; by default all")
    names = parser.parse_args().shapes or list(SHAPES)
    if unknown := set(names) - SHAPES.keys():
        parser.error(f"there is no shape {min(unknown)}")
    measure(USUAL["database"], 1)  # which may have to build the plugin
    rows, too_steep = [], []
    for name in names:
        shape = SHAPES[name]
        results = [measure(shape, shape.smaller * times) for times in (1, 10)]
        (_, small), (_, large) = results
        growth = large.cpu_seconds / small.cpu_seconds, large.peak_bytes / small.peak_bytes
        cells = (
            f"{in_bytes(size)}: {used.cpu_seconds:.2f} s, {in_bytes(used.peak_bytes)}"
            for size, used in results
        )
        rows.append([name, *cells, f"{growth[0]:.1f}×, {growth[1]:.1f}×"])
        too_steep += [name] if max(growth) > _MOST_GROWTH else []
    print_table(["Input", "Size: CPU time, peak memory", "Ten times that", "Growth"], rows)
    if too_steep:
        raise SystemExit(f"Not linear: {', '.join(too_steep)}")


if __name__ == "__main__":
    main()
