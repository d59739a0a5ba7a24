"""The Firefox Profiler's export, against the rules of version 58 of its processed format.

scripts/check_exports.py loads it with that project's own code.
"""

import json
from collections import Counter
from itertools import pairwise

import pytest

from greencc import load
from tests.support.commands import function, report, sh

JOULES_PER_COUNT = 3600e-12  # a power counter counts picowatt-hours
MAYBE_INT = int | None
# For each table, what each column holds: a type, or the table that it points into.
TABLES = {
    "samples": {"stack": "stackTable?", "time": float, "weight": float, "threadCPUDelta": int},
    "stackTable": {"frame": "frameTable", "prefix": "stackTable?"},
    "frameTable": {
        **{"func": "funcTable", "category": "categories", "nativeSymbol": "nativeSymbols?"},
        **dict.fromkeys(["address", "inlineDepth", "subcategory", "innerWindowID"], int),
        **dict.fromkeys(["line", "column"], MAYBE_INT),
    },
    "funcTable": {
        **{"name": "strings", "resource": "resourceTable-", "source": "sources?"},
        **{"isJS": bool, "relevantForJS": bool, "lineNumber": MAYBE_INT, "columnNumber": MAYBE_INT},
    },
    "resourceTable": {"lib": "libs", "name": "strings", "host": "strings?", "type": int},
    "nativeSymbols": {"libIndex": "libs", "address": int, "name": "strings", "functionSize": int},
    "markers": {
        **{"name": "strings", "category": "categories", "data": dict, "phase": int},
        **{"startTime": float, "endTime": float},
    },
}
THREAD = {
    **dict.fromkeys(["name", "pid", "processType"], str),
    **dict.fromkeys(["processStartupTime", "registerTime"], int),
    **dict.fromkeys(["processShutdownTime", "unregisterTime"], MAYBE_INT),
    **{"tid": int | str, "isMainThread": bool, "pausedRanges": list},
}
META = {
    **dict.fromkeys(["processType", "stackwalk", "version", "preprocessedProfileVersion"], int),
    **{"interval": float, "startTime": float, "product": str, "markerSchema": list},
}


def assert_table(table, columns, lengths):
    for name, kind in columns.items():
        assert len(table[name]) == table["length"], name
        for value in table[name]:
            if not isinstance(kind, str):
                assert isinstance(value, int | float if kind is float else kind), name
            elif (value, kind[-1]) not in ((None, "?"), (-1, "-")):
                assert value in range(lengths[kind.rstrip("?-")]), name


def export(show, path, *options):
    """Return the file, once it is seen to keep the format's rules."""
    document = json.loads(show("report", path, "--format", "firefox", *options))
    meta, shared, threads = document["meta"], document["shared"], document["threads"]
    assert all(isinstance(meta[key], kind) for key, kind in META.items())
    assert meta["preprocessedProfileVersion"] == 58
    assert "grey" in [category["color"] for category in meta["categories"]]
    assert all(text.isprintable() for text in shared["stringArray"])
    lengths = {"strings": len(shared["stringArray"]), "sources": shared["sources"]["length"]}
    lengths |= {"libs": len(document["libs"]), "categories": len(meta["categories"])}
    assert_table(shared["sources"], {"filename": "strings", "uuid": str | None}, lengths)
    for thread in threads:
        assert all(isinstance(thread[key], kind) for key, kind in THREAD.items())
        for name, columns in TABLES.items():
            assert_table(thread[name], columns, lengths | {t: thread[t]["length"] for t in TABLES})
        prefixes = thread["stackTable"]["prefix"]
        assert all(above is None or above < at for at, above in enumerate(prefixes))
        schemas = {schema["name"] for schema in meta["markerSchema"]}
        assert {data["type"] for data in thread["markers"]["data"]} <= schemas
    assert len({thread["tid"] for thread in threads}) == len(threads)
    mains = [thread["pid"] for thread in threads if thread["isMainThread"]]
    assert sorted(mains) == sorted({thread["pid"] for thread in threads})
    for counter in document["counters"]:
        assert_table(counter["samples"], {"time": float, "count": int}, {})
        assert counter["category"] == "power" and counter["samples"]["count"][0] == 0
        main = threads[counter["mainThreadIndex"]]
        assert main["isMainThread"] and main["pid"] == counter["pid"]
    for track in (*threads, *document["counters"]):
        times = meta["profilingStartTime"], *track["samples"]["time"], meta["profilingEndTime"]
        assert all(a <= b for a, b in pairwise(times))
    return document


def stacks(document, thread):
    """Yield each sample's time, its milliseconds of CPU time, and its functions' names."""
    samples, table = thread["samples"], thread["stackTable"]
    for time, weight, stack in zip(*map(samples.get, ("time", "weight", "stack")), strict=True):
        names = []
        while stack is not None:
            owner = thread["frameTable"]["func"][table["frame"][stack]]
            names.insert(0, document["shared"]["stringArray"][thread["funcTable"]["name"][owner]])
            stack = table["prefix"][stack]
        if names:
            yield time, weight, names


def joules(document):
    return {c["name"]: sum(c["samples"]["count"]) * JOULES_PER_COUNT for c in document["counters"]}


@pytest.mark.parametrize("options", ["", "--region sort", "--from 0.02"])
def test_power_and_threads_are_those_of_the_json_report(show, threaded, options):
    found, expected = export(show, threaded, *options.split()), report(threaded, *options.split())
    total = pytest.approx(expected["energy"]["program_joules"], abs=1e-6)
    assert joules(found) == {"Program (modelled)": total}
    seconds = {t["tid"]: sum(t["samples"]["weight"]) / 1e3 for t in found["threads"] if t["tid"]}
    rows = [row for row in expected["threads"] if row["tid"] and row["cpu_seconds"]]
    assert seconds == pytest.approx({row["tid"]: row["cpu_seconds"] for row in rows}, abs=1e-6)


def test_each_thread_has_its_own_stacks_and_regions_at_their_own_times(show, threaded):
    document, expected = export(show, threaded), report(threaded)
    strings, times, own = document["shared"]["stringArray"], {}, Counter()
    for region, name in (("count", "leaf"), ("sort", "sorting")):
        (thread,) = (
            t for t in document["threads"] if strings.index(name) in t["funcTable"]["name"]
        )
        assert thread["isMainThread"] == (name == "leaf")
        times[name] = [time for time, _, names in stacks(document, thread) if name in names]
        markers = thread["markers"]
        assert {strings[at] for at in markers["name"]} == {region}
        assert min(markers["startTime"]) <= min(times[name])
        assert max(markers["endTime"]) >= max(times[name])
        (row,) = (row for row in expected["regions"] if row["name"] == region)
        assert sum(data["joules"] for data in markers["data"]) == pytest.approx(row["joules"])
        for _, weight, names in stacks(document, thread):
            own[tuple(names[-3:])] += weight / 1e3
    assert max(times["leaf"]) < min(times["sorting"]) + document["meta"]["interval"]
    assert own["main", "heavy", "leaf"]
    in_leaf = sum(seconds for names, seconds in own.items() if names[-1] == "leaf")
    sampled = sum(row.cpu_seconds for row in load(threaded).timeline if row.function == "leaf")
    assert in_leaf == pytest.approx(sampled, abs=1e-6)
    # A report also moves a little time to the counted functions that no sample fell in.
    assert in_leaf == pytest.approx(function(expected, "leaf")["cpu_seconds"], rel=0.05)

    alone = export(show, threaded, "--thread", thread["tid"])
    assert [its["tid"] for its in alone["threads"]] == [thread["tid"]]
    assert "leaf" not in alone["shared"]["stringArray"]


def test_a_meter_has_a_track_of_its_own(show, rapl, built):
    sh("greencc", "run", "--idle=10", "-o", "p", built("two_phases.c", "-pthread"))
    expected = report("p")
    assert joules(export(show, "p")) == pytest.approx(
        {
            "Program (estimated)": expected["energy"]["program_joules"],
            "package 0 (measured)": sum(span["joules"] for span in expected["power"]),
        },
        abs=1e-5,
    )
    middle = expected["wall_seconds"] / 2
    early, late = (joules(export(show, "p", option, middle)) for option in ("--to", "--from"))
    for name, whole in joules(export(show, "p")).items():
        assert 0 < early[name] < whole == pytest.approx(early[name] + late[name], abs=1e-5)


def test_odd_names_stay_text(show, odd):
    document = export(show, odd, "--grid-intensity", "400")
    assert "=1|<script>alert('x')</script>;\\x1b[31m" in document["shared"]["stringArray"]
    assert document["meta"]["gramsOfCO2ePerKWh"] == 400


def test_what_has_no_time_is_refused(show, threaded, released):
    firefox = "--format", "firefox"
    assert "--format pprof" in show("report", released("modelled"), *firefox, status=2)
    assert "--per does nothing" in show("report", threaded, *firefox, "--per", "2", status=2)
