"""How often `greencc gate` fails a change, and names its line, beside the change's true cost.

The truth comes from plain builds that take turns, so start it on a quiet machine. The gates then
run two at a time, each as the other's busy neighbour.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.changes import COUNTED, PLAIN, SIDES, Change, in_file, in_yaml_cpp
from benchmarks.commands import FOLDER, GREENCC, WORKLOADS, output_of, print_table, usage_of
from greencc.base.statistics import ALPHA, paired

Test = dict[str, Any]


def truth(change: Change, rounds: int) -> str:
    """Return the change in CPU time, with its 99% interval."""
    seconds: dict[str, list[float]] = {side: [] for side in SIDES}
    for number in range(rounds):
        for side in SIDES[:: -1 if number % 2 else 1]:
            command = [str(change.program(side, PLAIN)), *change.arguments]
            seconds[side].append(usage_of(command).cpu_seconds)
    found = paired(seconds["base"], seconds["work"], ALPHA)
    ends = " to ".join(f"{end:+.1%}" for end in found.relative_interval or ())
    return f"{found.relative_change:+.1%} ({ends})"


def gate(change: Change) -> Test:
    """The binaries are what is committed and changed, which saves two builds in each try."""
    git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(change.program("base", COUNTED), f"{name}/app")
        for arguments in (["init"], ["add", "app"], ["commit", "--no-gpg-sign", "-m", "Base"]):
            output_of(*git, *arguments, folder=Path(name))
        shutil.copy(change.program("work", COUNTED), f"{name}/app")
        command = [GREENCC, "gate", "--build=true", "--fail-above=2%", "--format=json", "./app"]
        started = time.monotonic()
        done = subprocess.run([*command, *change.arguments], cwd=name, capture_output=True)
    if not done.stdout:
        raise SystemExit(done.stderr.decode(errors="replace"))
    test: Test = json.loads(done.stdout)["tests"][0]
    return test | {"seconds": time.monotonic() - started}


def is_named(change: Change, test: Test) -> bool:
    if not (cause := test["cause"]) or not cause["line"]:
        return False
    paths = (change.folder / "work").rglob(Path(cause["file"]).name)
    lines = [path.read_text().splitlines()[cause["line"] - 1] for path in paths]
    return any(mark in line for mark in change.marks for line in lines)


def tally(tests: list[Test], key: str) -> str:
    return ", ".join(f"{n} {word}" for word, n in Counter(t[key] for t in tests).most_common())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="more, like workloads/changes.txt")
    parser.add_argument("--only", nargs="+", default=[""], help="the starts of changes' names")
    parser.add_argument("--rounds", type=int, default=40, help="of plain builds")
    parser.add_argument("--tries", type=int, default=10)
    options = parser.parse_args()
    changes = [c for path in [*options.files, WORKLOADS / "changes.txt"] for c in in_file(path)]
    changes += in_yaml_cpp() if any("yaml-cpp".startswith(w[:8]) for w in options.only) else ()
    changes = [change for change in changes if change.name.startswith(tuple(options.only))]
    truths, rows = [truth(change, options.rounds) for change in changes], []
    with ThreadPoolExecutor(2) as pool, open(FOLDER / "gate.jsonl", "w", buffering=1) as log:
        results = pool.map(gate, [change for change in changes for _ in range(options.tries)])
        for change, true_change in zip(changes, truths, strict=True):
            tests = [next(results) for _ in range(options.tries)]
            print(
                json.dumps({"change": change.name, "truth": true_change, "tests": tests}), file=log
            )
            rows.append(
                [
                    *(change.name, true_change, tally(tests, "verdict"), tally(tests, "evidence")),
                    f"{median(test['change'] or 0 for test in tests):+.1%}",
                    str(sum(is_named(change, test) for test in tests) or ""),
                    f"{median(test['seconds'] for test in tests):.0f} s",
                ]
            )
    print_table(["Change", "Truth", "Verdicts", "By", "Reported", "Named", "Wait"], rows)


if __name__ == "__main__":
    main()
