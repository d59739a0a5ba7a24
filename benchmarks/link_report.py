"""What the report after a link costs, and whether its shortlist finds the costliest rows.

Lua is linked with and without the report, in turns. Other binaries that greencc built can be
named, and their reports are timed alone.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import greencc
from benchmarks import sources
from benchmarks.commands import GREENCC
from greencc.analysis.estimate.targets import estimate
from greencc.binary.binary import Binary
from greencc.reports.link import LINK_CODE_BYTES, LINK_KINDS, LINK_ROWS

LIMIT_SECONDS = 1.0
_REPORT = "import sys, greencc.reports.link as e; e.print_link_report(sys.argv[1])"


def wall_seconds(command: list[str], report: str = "1") -> float:
    """With an empty cache, since a binary that was just linked has no source lines there."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"GREENCC_REPORT": report, "GREENCC_CACHE": cache}
        start = time.perf_counter()
        done = subprocess.run(command, env=environment, check=True, capture_output=True)
        seconds = time.perf_counter() - start
    if (b"static estimate" in done.stderr) != (report == "1"):
        raise SystemExit(f"unexpected output from {command[0]}: {done.stderr!r}")
    return seconds


def describe(path: Path, seconds: list[float]) -> None:
    binary = Binary(str(path))
    quick, whole = (
        estimate(path.name, binary, LINK_KINDS, LINK_ROWS, code_bytes).tables
        for code_bytes in (LINK_CODE_BYTES, None)
    )
    found = [row in quick[kind] for kind, rows in whole.items() for row in rows]
    print(
        f"{path.name}, {binary.elf.sections['.text'].size // 1024} KiB of code: "
        f"{statistics.median(seconds):.2f} s (median; {min(seconds):.2f} to {max(seconds):.2f}), "
        f"with {sum(found)} of the full estimate's {len(found)} top rows",
        flush=True,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    rounds = range(options.rounds)
    compileall.compile_dir(Path(greencc.__file__).parent, quiet=1)
    files = sources.lua_files()
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([GREENCC, "-O2", "-DLUA_USE_POSIX", "-c", *files], cwd=scratch, check=True)
        lua = Path(scratch, "lua")
        link = [GREENCC, *map(str, sorted(lua.parent.glob("*.o"))), "-lm", "-o", str(lua)]
        added = [wall_seconds(link) - wall_seconds(link, report="0") for _ in rounds]
        describe(lua, added)
    for path in options.binaries:
        describe(path, [wall_seconds([sys.executable, "-c", _REPORT, str(path)]) for _ in rounds])
    return 0 if statistics.median(added) < LIMIT_SECONDS else 1


if __name__ == "__main__":
    raise SystemExit(main())
