"""Give a profile to the real pprof, Firefox Profiler code and pandas, and compare with its JSON.

Needs `go` and `profiler-cli` on the PATH, and pandas. Options of `report` may follow the profile.
"""

import argparse
import importlib
import json
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import greencc
from benchmarks.commands import GREENCC, output_of, print_table
from greencc.base.words import printable

_MOST_ERROR = 1e-6
"""In joules or seconds. The formats hold whole nanojoules, picowatt-hours and nanoseconds."""
_JOULES_PER_PICOWATT_HOUR = 3600e-12
_DAEMON_SECONDS = 10
_PPROF_ROW = re.compile(r"(?m)^ *(\d+)(?:nJ)? +\S+% +\S+% +(\d+)(?:nJ)? +\S+% +(.*)$")

Comparison = tuple[str, Mapping[Any, float], Mapping[Any, float]]
"""What is compared, the reader's figures, and the report's."""


def _sums(pairs: Iterable[tuple[Any, float]]) -> dict[Any, float]:
    sums: Counter[Any] = Counter()
    for key, value in pairs:
        sums.update({key: value})
    return dict(sums)


def _pprof(file: Path, document: Any) -> Iterator[Comparison]:
    def top(*options: str) -> tuple[str, list[tuple[str, float, float]]]:
        text = output_of("go", "tool", "pprof", "-top", "-nodefraction=0", *options, file)
        rows = _PPROF_ROW.findall(re.sub(r"(?m) \((partial-)?inline\)$", "", text))
        return text, [(name, int(flat) / 1e9, int(cum) / 1e9) for flat, cum, name in rows]

    (text, rows), functions = top(), document["functions"]
    total = int(re.findall(r"% of (\d+)nJ total", text)[0]) / 1e9
    yield "pprof: total", {0: total}, {0: document["energy"]["program_joules"]}
    own = _sums((printable(row["name"]), row["joules"]) for row in functions)
    yield "pprof: functions", _sums((name, flat) for name, flat, _ in rows), own
    # pprof takes functions of one name for one function.
    names = Counter(printable(row["name"]) for row in functions)
    inclusive = {
        name: row["inclusive_joules"] or row["joules"]
        for row in functions
        if names[name := printable(row["name"])] == 1
    }
    yield "pprof: with callees", {n: cum for n, _, cum in rows if n in inclusive}, inclusive
    lines = [row for row in document["lines"] if row["line"]]
    places = ((re.search(r"([^/ ]+:\d+)$", name), flat) for name, flat, _ in top("-lines")[1])
    yield (
        "pprof: lines",
        _sums((place[1], flat) for place, flat in places if place),
        _sums((f"{Path(row['file']).name}:{row['line']}", row["joules"]) for row in lines),
    )


def _firefox(file: Path, document: Any) -> Iterator[Comparison]:
    def ask(*words: str | Path) -> str:
        return output_of("profiler-cli", *words, "--session", "one", environment=settings)

    settings = {"PROFILER_CLI_SESSION_DIR": str(file.parent), "PROFILER_CLI_NO_SYMBOLICATE": "1"}
    try:
        try:
            ask("load", file)
        except SystemExit as failure:  # it gives its daemon only half a second to start
            if "still starting" not in str(failure):
                raise
            time.sleep(_DAEMON_SECONDS)
        counters = json.loads(ask("counter", "list", "--json"))["counters"]
        threads = json.loads(ask("thread", "list", "--json", "--limit", "0"))["threads"]
        trees = [
            json.loads(ask("thread", "functions", "--json", "--limit", "0", "--thread", handle))
            for handle in (thread["threadHandle"] for thread in threads)
        ]
    finally:
        ask("stop")
    joules = counters[0]["stats"][0]["value"] * _JOULES_PER_PICOWATT_HOUR
    yield f"Firefox: {counters[0]['name']}", {0: joules}, {0: document["energy"]["program_joules"]}
    rows = [row for row in document["threads"] if row["kind"] == "thread"]
    expected = _sums((row["tid"] or 0, row["cpu_seconds"]) for row in rows)
    tids = [int(str(thread["tid"]).partition(".")[0]) for thread in threads]
    in_tracks = (thread["cpuMs"] / 1e3 for thread in threads)
    in_trees = (sum(row["selfSamples"] for row in tree["functions"]) / 1e3 for tree in trees)
    for name, seconds in (("tracks", in_tracks), ("call trees", in_trees)):
        yield f"Firefox: CPU time in {name}", _sums(zip(tids, seconds, strict=True)), expected


def _pandas(path: Path, document: Any) -> Iterator[Comparison]:
    frame, profile = importlib.import_module("pandas").DataFrame, greencc.load(path)
    for table, key in (("functions", "name"), ("lines", "file")):
        found = frame(getattr(profile, table)).groupby(key).joules.sum().to_dict()
        yield f"pandas: {table}", found, _sums((row[key], row["joules"]) for row in document[table])
    total = document["energy"]["program_joules"]
    for table in ("threads", "timeline"):
        yield f"pandas: {table}", {0: frame(getattr(profile, table)).joules.sum()}, {0: total}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", type=Path)
    given, options = parser.parse_known_args()
    report = GREENCC, "report", given.profile
    document = json.loads(output_of(*report, *options, "--format", "json"))
    comparisons: list[Comparison] = []
    with tempfile.TemporaryDirectory() as scratch:
        for form, compare in (("pprof", _pprof), ("firefox", _firefox)):
            output_of(*report, *options, "--format", form, "-o", Path(scratch, form))
            comparisons += compare(Path(scratch, form), document)
    comparisons += [] if options else _pandas(given.profile, document)
    errors = {
        name: [abs(found.get(key, 0) - expected.get(key, 0)) for key in {*found, *expected}]
        for name, found, expected in comparisons
    }
    rows = [[name, str(len(its)), f"{max(its, default=0):.1e}"] for name, its in errors.items()]
    print_table(["Reader", "Figures", "Largest difference, J or s"], rows)
    if wrong := [name for name, its in errors.items() if max(its, default=0) > _MOST_ERROR]:
        raise SystemExit(f"These differ from the JSON report: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
