"""Traces of single-stepped runs, decoded by the real perf and held to the single-step log."""

import os
import shutil
import struct
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from greencc.base.arrays import appended
from greencc.binary.binary import Binary
from tests.support.commands import eventually, function, is_running, sh, warned
from tests.support.pt_recording import CLOCK, Recording, steady
from tests.support.pt_steps import Kind
from tests.tracers.pt.truth import assert_counts, imported, refusal

DATA = Path("perf.data")
TICK_NS = 976_563
TSC_PER_STEP = 20_000


def write(steps, timeline=None, **options):
    Recording(steps, timeline or steady(steps)).write(DATA, **options)


def script(*options):
    Path("trace.txt").write_text(sh("perf", "script", "-i", DATA, "--ns", *options).stdout)
    return "trace.txt"


@pytest.mark.parametrize("arguments", [(), ("threads",)], ids=["one thread", "two threads"])
@pytest.mark.parametrize("migrate_every", [None, 4999], ids=["pinned", "migrating"])
def test_every_block_count_equals_the_log(stepped, arguments, migrate_every):
    steps = stepped(*arguments)
    write(steps, steady(steps, migrate_every=migrate_every))
    document = imported(DATA)
    assert_counts(steps.counts(), cut_short=1 + 2 * len(arguments))
    assert {thread["tid"] for thread in document["threads"] if thread["kind"] == "thread"} == set(
        steps.tids
    )
    assert function(document, "dispatch")["calls"] == 1 + len(arguments)
    assert (document["tracer"], document["basis"], document["exit_code"]) == (
        "pt",
        "modelled",
        None,
    )
    assert document["trace"]["gaps"] == {}
    assert document["trace"]["covered_share"] == pytest.approx(1)
    assert "inexact" not in function(document, "dispatch")
    assert document["energy"]["probe_joules"] == 0


def test_a_trace_without_sampled_stacks_has_no_parts(stepped):
    write(stepped())
    sh("greencc", "import", "-q", DATA, "-o", "traced")
    said = sh("greencc", "report", "traced", "--to=1", status=2).stderr
    assert "--tracer pt does not keep when" in said and "--tracer sample" in said


def test_an_overflow_loses_only_what_it_hid(stepped):
    steps = stepped()
    kinds = steps.instructions()
    returns = [at for at, address in enumerate(steps.addresses) if kinds[address][0] is Kind.RETURN]
    lost = range(returns[-300] + 1, returns[-200] + 1)
    write(steps, replace(steady(steps), lost=lost))
    document = imported(DATA)
    assert_counts(steps.counts(left_out=lost))
    assert document["trace"]["gaps"] == {"overflow": 1}
    assert any("lower bounds" in warning for warning in document["warnings"])
    assert function(document, "dispatch")["inexact"] == "gaps"
    said = sh("greencc", "diff", "profile.greencc", "profile.greencc").stdout
    assert "only lower bounds" in " ".join(said.split())


@pytest.mark.parametrize("kind", ["filter", "start"])
def test_an_address_filter_leaves_the_covered_share_unknown(stepped, kind):
    steps = stepped()
    text = f"{kind} 0x1000/0x1000@{steps.mappings[0].path}"
    Recording(steps, steady(steps), text).write(DATA)
    assert text in sh("sh", "-c", "perf script -D | grep -m2 'Filter string'").stdout
    document = imported(DATA)
    assert (document["trace"]["covered_share"], document["trace"]["whole"]) == (None, False)
    assert document["partial"]
    assert warned(document, f"limited by the address filter `{text}`")
    # A range is traced whenever it runs, but what follows a `start` may have run before it too.
    assert function(document, "dispatch")["calls"] == (1 if kind == "filter" else None)
    assert "Intel PT (an unknown share" in sh("greencc", "report", "profile.greencc").stdout


def test_a_perf_with_no_dlfilter_is_read_as_text(stepped, perf_on_path):
    steps = stepped("threads")
    write(steps, steady(steps, migrate_every=4999))
    fast = imported(DATA)
    perf_on_path(
        'case "$*" in --version) echo perf version 5.10.1; exit;; *--dlfilter*) exit 129;; esac'
    )
    slow = imported(DATA)
    assert (slow["blocks"], slow["trace"]) == (fast["blocks"], fast["trace"])


@pytest.mark.parametrize(
    "options",
    [
        ("-F", "+addr,+flags,+pid", "--show-mmap-events", "--show-task-events"),
        ("--show-mmap-events", "-F", "+addr,+pid"),
    ],
    ids=["with flags", "without flags"],
)
def test_text_with_mappings_gives_the_same_counts(stepped, options):
    steps = stepped()
    write(steps, steady(steps, migrate_every=4999))
    imported(script("--itrace=be", *options))
    assert_counts(steps.counts())


def test_plain_text_is_placed_by_its_symbols(stepped):
    steps = stepped()
    write(steps)
    blocks = imported(script("--itrace=b"))["blocks"]
    found = {(row["object"], row["address"]): row["count"] for row in blocks}
    assert {"phases", "libc.so.6"} <= {name for name, _ in found}
    counts = steps.counts()
    assert found == {place: counts[place] for place in found}


def program_owners(steps):
    """For each step, the program's function that it is in, or else the name of its file."""
    binary = Binary(steps.mappings[0].path)
    names = {}
    for address in set(steps.addresses):
        file, inside = steps.place(address)
        extent = binary.symbols.find(inside) if file == "phases" else None
        names[address] = extent.symbol if extent else file
    return np.array([names[address] for address in steps.addresses])


def write_energy(times_ns, watts, idle_watts=0, stalls=False, offset=0):
    """A meter that ticks through a run whose steps draw these watts. Returns each step's joules."""
    edges_ns = appended(times_ns, 2 * times_ns[-1] - times_ns[-2])
    joules = watts * np.diff(edges_ns) / 1e9
    ticks_ns = np.arange(times_ns[0] - TICK_NS // 3, edges_ns[-1], TICK_NS)
    total = np.interp(ticks_ns, edges_ns, np.cumsum([0, *joules]))
    total += idle_watts * (ticks_ns - ticks_ns[0]) / 1e9
    if stalls:
        total[5:-2:7] = total[4:-3:7]
    rows = (
        f"{ns / 1e9 + offset:.9f},{value:.6f}\n" for ns, value in zip(ticks_ns, total, strict=True)
    )
    Path("energy.csv").write_text("time,joules\n" + "".join(rows))
    return joules


@pytest.mark.parametrize("stalls", [False, True], ids=["every tick", "missed ticks"])
def test_each_long_function_is_within_a_percent_of_its_energy(stepped, stalls):
    steps = stepped()
    timeline = steady(steps, TSC_PER_STEP)
    write(steps, timeline)
    owners = program_owners(steps)
    watts = np.select([owners == "collatz", owners == "dispatch"], [31.0, 9.0], 17.0)
    times_ns = np.array([CLOCK.to_ns(tsc) for tsc in timeline.tsc])
    joules = write_energy(times_ns, watts, idle_watts=12, stalls=stalls, offset=-100)
    document = imported(DATA, "--energy", "energy.csv", "--idle", 12, "--energy-offset", 100)

    for name in ("collatz", "dispatch"):
        assert (owners == name).sum() * (times_ns[1] - times_ns[0]) >= 20 * TICK_NS
        assert function(document, name)["joules"] == pytest.approx(
            joules[owners == name].sum(), rel=0.01
        )
    loader = next(name for name in owners if name.startswith("ld-"))
    in_loader = sum(row["joules"] for row in document["functions"] if row["object"] == loader)
    assert in_loader == pytest.approx(joules[owners == loader].sum(), rel=0.01)
    assert document["energy"]["program_joules"] == pytest.approx(joules.sum(), rel=1e-3)
    assert document["basis"] == "measured"
    # The last instructions come after the meter's last tick.
    assert function(document, "_Exit")["joules"] > 0


def test_intervals_below_idle_are_merged_and_not_clamped(stepped):
    steps = stepped()
    timeline = steady(steps, TSC_PER_STEP)
    write(steps, timeline)
    owners = program_owners(steps)
    times_ns = np.array([CLOCK.to_ns(tsc) for tsc in timeline.tsc])
    noise = 6 * np.sin(times_ns * (2 * np.pi / (4 * TICK_NS)))
    joules = write_energy(times_ns, np.where(owners == "dispatch", 2 + noise, 20), idle_watts=12)
    document = imported(DATA, "--energy", "energy.csv", "--idle", 12)
    # Clamping would give it half as much again.
    expected = joules[owners == "dispatch"].sum()
    assert function(document, "dispatch")["joules"] == pytest.approx(expected, rel=0.05)


def test_probes_are_booked_apart(stepped):
    plain, counted = stepped(), stepped(instrumented=True)
    write(plain)
    expected = function(imported(DATA), "collatz")["instructions"]
    write(counted)
    document = imported(DATA)
    collatz = function(document, "collatz")
    assert collatz["instructions"] == pytest.approx(expected, rel=0.01)
    assert Counter(program_owners(counted))["collatz"] > 1.05 * expected
    assert document["energy"]["probe_joules"] > 0.05 * collatz["joules"]
    assert not [row for row in document["functions"] if row["name"].startswith("__greencc")]


@pytest.fixture
def moved(stepped):
    """A recording of a copy of the program, which a test may spoil."""
    steps = stepped()
    copy = shutil.copy(steps.mappings[0].path, os.path.abspath("phases"))
    steps = replace(steps, mappings=[steps.mappings[0]._replace(path=copy), *steps.mappings[1:]])
    write(steps)
    return steps


def test_a_missing_program_is_named_and_its_libraries_are_kept(moved):
    os.remove("phases")
    document = imported(DATA)
    assert document["trace"]["gaps"]["missing code"]
    assert any(os.path.abspath("phases") in warning for warning in document["warnings"])
    assert any(row["object"].startswith("ld-") for row in document["blocks"])


def test_recorded_files_are_found_under_symfs(moved):
    Path("root").mkdir()
    assert "nothing in perf.data can be decoded without /" in refusal(DATA, "--symfs", "root")
    for mapping in moved.mappings:
        Path("root" + mapping.path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(mapping.path, "root" + mapping.path)
    counts = moved.counts()
    os.remove("phases")
    imported(DATA, "--symfs", "root")
    assert_counts(counts)


def test_a_changed_build_id_is_named(moved):
    text = script("--itrace=b")
    shutil.copy(shutil.which("true"), "phases")
    assert "phases (build id" in refusal(DATA)
    # Text has no build ids, but names its functions.
    document = imported(text)
    assert function(document, "dispatch")["joules"] > 0
    assert not [row for row in document["blocks"] if row["object"] == "phases"]


@pytest.fixture
def opening(stepped):
    """A run's first steps, which are enough for a file that is refused."""
    steps = stepped()
    return replace(steps, tids=steps.tids[:20_000], addresses=steps.addresses[:20_000])


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.999])
def test_a_truncated_file_is_named(opening, kept):
    write(opening)
    os.truncate(DATA, int(DATA.stat().st_size * kept))
    assert "perf.data is truncated" in refusal(DATA)


def test_records_that_the_kernel_dropped_are_a_gap(opening):
    class Behind(Recording):
        def _preamble(self):
            yield from super()._preamble()
            yield self._event(2, struct.pack("<QQ", 2, 57), self._first, 0, self._pid)

    Behind(opening, steady(opening)).write(DATA)
    assert "LOST events" in sh("perf", "report", "--stats").stdout
    assert imported(DATA)["trace"]["gaps"] == {"lost data": 1}


def test_a_trace_from_a_kernel_that_distrusts_the_tsc_is_refused(opening, monkeypatch):
    monkeypatch.setattr("tests.support.pt_recording.CLOCK", replace(CLOCK, multiplier=0))
    write(opening)
    assert "did not keep its clock by the TSC" in refusal(DATA)


def test_a_perf_too_old_for_the_file_is_named(opening):
    write(opening, attr_bytes=1024)
    assert "is too old for perf.data" in refusal(DATA)


def test_a_missing_perf_is_named(opening, monkeypatch):
    write(opening)
    monkeypatch.setenv("PATH", "/no/such/folder")
    assert "perf is not on PATH; install" in refusal(DATA)


def test_killing_an_import_kills_perf(opening, perf_on_path):
    write(opening)
    # More than a pipe holds, so that it goes on only once greencc is reading.
    started = "yes $(seq 200) | head -c 3000000; echo $$ > pid.new; mv pid.new pid"
    perf_on_path(f'[ "$1" = script ] && {{ {started}; exec sleep 600; }}')
    with subprocess.Popen(["greencc", "import", DATA, "-o", "p"]) as importer:
        eventually(Path("pid").exists)
        importer.kill()
    eventually(lambda: not is_running(int(Path("pid").read_text())))
