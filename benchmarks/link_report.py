"""What the report adds to a link of Lua: with no run, with one, and after an edit to its hot code.

Other binaries that greencc built can be named, and their reports are timed alone. Lua's objects and
profiles are kept, so only the first use compiles them.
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
from benchmarks.commands import print_table
from benchmarks.edited_lua import EDITS, NO_EDIT, EditedLua

LIMIT_SECONDS = 1.0
_REPORT = "import sys, greencc.reports.link as e; e.print_link_report(sys.argv[1])"
_CASES = [
    ("No recorded run", None, NO_EDIT, "static estimate"),
    ("A run, and the same binary", NO_EDIT, NO_EDIT, "in its last run"),
    ("A run, and an edit to a cold function", NO_EDIT, EDITS[-1], "No change since"),
    ("A run, and an edit to `luaV_execute`", NO_EDIT, EDITS[0], "Changed since"),
]


def wall_seconds(command: list[str], expected: str | None) -> float:
    """With an empty cache, since a binary that was just linked has no source lines there."""
    with tempfile.TemporaryDirectory() as cache:
        # Lua was compiled beside its binary, where its sources are found without the cache.
        report = {"GREENCC_REPORT": "1" if expected else "0", "GREENCC_CACHE": cache}
        start = time.perf_counter()
        done = subprocess.run(command, env=os.environ | report, check=True, capture_output=True)
        seconds = time.perf_counter() - start
    if (expected or "").encode() not in done.stderr or (done.stderr and not expected):
        raise SystemExit(f"unexpected output from {command[0]}: {done.stderr!r}")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    rounds = range(options.rounds)
    compileall.compile_dir(Path(greencc.__file__).parent, quiet=1)
    lua = EditedLua()
    added = {}
    for name, recorded, built, expected in _CASES:
        lua.make_last_run(recorded)
        link = lua.apply(built)
        added[name] = [wall_seconds(link, expected) - wall_seconds(link, None) for _ in rounds]
    slowest = max(map(statistics.median, added.values()))
    for path in options.binaries:
        alone = [sys.executable, "-c", _REPORT, str(path)]
        added[path.name] = [wall_seconds(alone, "greencc: ") for _ in rounds]
    print_table(
        ["Link", "Added, median", "Range"],
        [
            [name, f"{statistics.median(times):.2f} s", f"{min(times):.2f} to {max(times):.2f} s"]
            for name, times in added.items()
        ],
    )
    return 0 if slowest < LIMIT_SECONDS else 1


if __name__ == "__main__":
    raise SystemExit(main())
