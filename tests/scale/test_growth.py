"""What must not grow with a run's length or a program's size. Nothing here is timed."""

import csv
import io
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.scale.code import write_program
from benchmarks.scale.replay import replayed
from greencc.attribute.attribution import attribute
from greencc.commands import dispatch
from greencc.profile import model
from greencc.profile.calls import call_graph, call_tree, walk
from greencc.profile.model import TABLES
from greencc.profile.store import read_profile, write_profile
from greencc.record.recorder import record
from greencc.reports.listings import LISTINGS
from greencc.reports.view import view
from greencc.tracers.request import Request
from tests.support.commands import ROOT, assert_adds_up, build, calls, profile, report, sh

TASKS = ROOT / "benchmarks" / "workloads" / "tasks.c"


def test_ten_times_the_run_stores_no_more_rows(rapl, built, tmp_path, monkeypatch):
    monkeypatch.setattr(model, "MOST_THREADS", 100)
    monkeypatch.setattr(model, "MOST_POWER_SPANS", 50)
    monkeypatch.setattr(model, "MOST_TIMELINE_SPANS", 10)
    monkeypatch.setattr(model, "MOST_SPAN_ROWS", 5)
    command = [str(built(TASKS, "-pthread")), "threads", "4"]
    with record(Request(command, idle_watts=10, discard_output=True)) as lap:
        runs, paths = [], [tmp_path / "short.greencc", tmp_path / "long.greencc"]
        for laps, path in zip((100, 1000), paths, strict=True):
            with replayed(lap, laps) as recording:
                write_profile(attribute(recording), path)
            assert_adds_up(document := report(path))
            assert calls(document)["work"] == 100 * laps
            runs += read_profile(path).runs
    short, long = runs
    assert long.totals.total_joules == pytest.approx(10 * short.totals.total_joules, rel=0.01)
    assert len(long.power) <= 50
    assert len(long.timeline) <= 10 * (3 * 5 + 1)
    for table in TABLES.keys() - {"power", "timeline"}:
        assert len(getattr(long, table)) <= len(getattr(short, table)), table
    assert paths[1].stat().st_size <= 1.1 * paths[0].stat().st_size


def test_a_run_that_pauses_often_keeps_few_spans_at_the_right_power(rapl, built, monkeypatch):
    monkeypatch.setattr(model, "MOST_POWER_SPANS", 20)
    command = [str(built(TASKS, "-pthread")), "threads", "4"]
    request = Request(command, idle_watts=10, discard_output=True)
    with record(request) as lap, replayed(lap, 400) as recording:
        recording.checkpoints["measuring"][1::2] = 0
        (run,) = attribute(recording).runs
    assert len(run.power) <= 20
    assert sum(span.joules for span in run.power) == pytest.approx(run.totals.total_joules)
    seconds = sum(span.end_seconds - span.start_seconds for span in run.power)
    assert seconds == pytest.approx(run.totals.wall_seconds)


@pytest.mark.parametrize("kind", ["threads", "children"])
def test_the_cheapest_threads_share_rows_and_lose_nothing(rapl, built, tmp_path, monkeypatch, kind):
    command = [str(built(TASKS, "-pthread")), kind, {"threads": "20", "children": "200"}[kind]]
    with record(Request(command, idle_watts=10, discard_output=True)) as recording:
        whole = attribute(recording).runs[0].threads
        monkeypatch.setattr(model, "MOST_THREADS", 3)
        write_profile(attribute(recording), path := tmp_path / "folded.greencc")
    threads = [row for row in report(path)["threads"] if row["kind"] == "thread"]
    rows = [row for row in threads if row["samples"] or row["tid"]]
    (rest,) = (row for row in rows if row["tid"] is None)
    assert rest["name"] == f"[{len(whole) - 3} more threads]"
    assert (rest["pid"] is None) == (kind == "children")
    costliest = sorted((thread.joules for thread in whole), reverse=True)
    assert sorted((r["joules"] for r in rows if r["tid"]), reverse=True) == costliest[:3]
    assert rest["joules"] == pytest.approx(sum(costliest[3:]))
    assert sum(row["samples"] for row in rows) == sum(thread.samples for thread in whole)
    # The package is the only domain, so its shares are the total's.
    in_package = report(path, "--domain", "package")["threads"]
    assert rest["joules"] in [
        pytest.approx(row["joules"]) for row in in_package if row["name"] == rest["name"]
    ]
    monkeypatch.setenv("COLUMNS", "120")
    assert rest["name"] in sh("greencc", "report", path, "--by", "thread").stdout


def test_counts_are_exact_in_many_threads_and_children(sampler, built):
    for kind, size in (("threads", 64), ("children", 200)):
        document = profile(built(TASKS, "-pthread"), kind, size, launcher=sampler[1])
        assert calls(document)["work"] == int(document["stdout"])


def test_a_view_is_the_same_when_only_its_tables_are_read(tmp_path, capsys):
    expected = write_program(tmp_path, parts=2, each=20)
    program = build(tmp_path / "main.c", *tmp_path.glob("part*.c"))
    assert expected.items() <= calls(profile(program)).items()
    whole = view(read_profile(tmp_path / "profile.greencc"))
    for by, listing in LISTINGS.items():
        assert dispatch(["report", "profile.greencc", "--by", by, "--format=csv"], ["report"]) == 0
        shown = csv.DictReader(io.StringIO(capsys.readouterr().out))
        joules = [row[listing.joules] for row in listing.rows(whole)]
        assert [float(row[listing.joules]) for row in shown] == joules, by


@pytest.mark.parametrize("seed", range(5))
def test_the_call_graph_counts_recursion_once(seed):
    chance = np.random.default_rng(seed)
    run = model.Run(model.Totals(0, 0, 1, 1, 300, 0, 0, 0, 300, None, None))
    root = model.Frame(0, None, 0, None, None, 1, 1.0)
    run.frames = [root] + [
        replace(root, id=at, parent=int(chance.integers(max(at - 4, 0), at)), function=function)
        for at, function in enumerate(chance.integers(6, size=299).tolist(), 1)
    ]
    stacks = [([c.function for c in path], path[-1].self_joules) for path in walk(call_tree(run))]
    graph = call_graph(run)
    assert graph.inclusive == {f: sum(j for stack, j in stacks if f in stack) for f in range(6)}
    edges = {edge for stack, _ in stacks for edge in pairwise(stack)}
    assert graph.edges == {e: sum(j for s, j in stacks if e in pairwise(s)) for e in edges}
