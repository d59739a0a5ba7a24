"""Whatever perf does, a trace keeps to its caps, and the samples make a profile."""

import os
import re
import sys
from pathlib import Path

import pytest

from greencc.measure import series
from greencc.tracers.pt import caps
from greencc.tracers.request import Request
from tests.support.commands import assert_adds_up, function, profile, report, sh, warned

CAP_BYTES = 1 << 20
_WITH_CAPS = """
from greencc.tracers.pt import caps
vars(caps).update({})
from greencc.main import greencc
raise SystemExit(greencc())
"""


def run_with_caps(*command, **smaller):
    """The real caps take seconds to reach."""
    run = ["run", "-qo", "profile.greencc", *command]
    sh(sys.executable, "-c", _WITH_CAPS.format(smaller), *run)
    assert_adds_up(document := report())
    return document


def assert_sampled(document, cause):
    assert (document["tracer"], document["trace"]) == ("sample", None)
    assert function(document, "untraced")["samples"] > 0
    assert function(document, "untraced")["calls"] == 1
    assert warned(document, cause), document["warnings"]


def kinds_of_record():
    said = sh("perf", "report", "-fi", "kept.data", "--stats").stdout
    return {kind: int(count) for kind, count in re.findall(r"(\w+) events: +(\d+)", said)}


def test_a_writer_that_falls_behind_keeps_to_the_cap(real_perf, spins):
    """Copies of the stack come at 130 MB/s, so perf never finds time for a `disable`."""
    real_perf(
        """shift 3; unset SYSFS_PATH; export WRITE_BYTES_PER_SECOND=20e6
        copies="-F 4000 --call-graph dwarf,32768 --user-callchains"
        set -- record -e cpu-clock/name=greencc_pt/u $copies "$@" -m 128"""
    )
    document = run_with_caps(spins, "0.3", "0", TRACE_BYTES=CAP_BYTES)
    assert CAP_BYTES / 4 < os.path.getsize("kept.data") <= CAP_BYTES * 1.01
    assert function(document, "untraced")["samples"] > 0


def test_a_storm_of_task_switches_keeps_to_the_cap(real_perf, built):
    """Whole, it would take 16 MB."""
    program = built("pt/ping_pong.c", compiler="gcc")
    document = run_with_caps(program, "100000", TRACE_BYTES=CAP_BYTES)
    assert CAP_BYTES * 0.99 < os.path.getsize("kept.data") <= CAP_BYTES * 1.01
    assert warned(document, "reached its cap")
    assert sum(row["samples"] for row in document["functions"]) > 0
    # perf itself reads the mended file. Even root's has the switches of no other program.
    kinds = kinds_of_record()
    assert kinds["SWITCH"] > 10_000
    assert "SWITCH_CPU_WIDE" not in kinds


def test_perf_is_confined_and_the_program_is_not(real_perf):
    show = "cat /proc/self/limits; grep -E '^(NoNewPrivs|Seccomp|CapBnd)' /proc/self/status"
    real_perf(f"({show}) > confined.txt")
    usual = sh("sh", "-c", show).stdout
    assert sh("greencc", "run", "-qo", "p", "sh", "-c", show, cold=True).stdout == usual
    confined = Path("confined.txt").read_text()
    assert re.search(r"core file size +0 +0 ", confined)
    # The kernel refuses to start a perf with file capabilities that are outside this set.
    assert re.search("CapBnd.*", usual)[0] in confined


def test_a_file_that_perf_never_finished_gives_the_start_of_the_trace(steps, spins, monkeypatch):
    monkeypatch.setenv("RECORD_DIES_AT", "0.7")
    document = profile(spins, "0.3", "0")
    assert (document["tracer"], document["trace"]["whole"]) == ("pt", False)
    assert warned(document, "only the start of the run")
    assert warned(document, "No space left on device")
    truth = steps.counts()
    rows = [row for row in document["blocks"] if row["object"] == "libc.so.6" and row["traced"]]
    assert len(rows) > 20
    assert all(row["traced"] <= truth[row["object"], row["address"]] for row in rows)


@pytest.mark.parametrize(
    ("decoder", "cause"),
    [
        ("kill -INT $PPID; exec sleep 600", "decoding was interrupted"),
        ("kill -TERM $PPID; exec sleep 600", "decoding was interrupted"),
        ("kill -SEGV $$", "cannot decode"),
        ("exec head -c 9000000 /dev/zero | tr '\\0' x", "a line of the trace"),
    ],
    ids=["Ctrl-C", "SIGTERM", "crash", "nonsense"],
)
def test_the_samples_outlive_the_decoder(intel_pt, steps, spins, decoder, cause):
    intel_pt(f'[ "$1" = script ] && {{ {decoder}; }}')
    assert_sampled(profile(spins, "0.05", "0"), cause)


def test_decoding_stops_at_its_cap_of_time(intel_pt, steps, spins):
    intel_pt('[ "$1" = script ] && { ulimit -d > limit.txt; exec sleep 600; }')
    assert_sampled(run_with_caps(spins, "0.05", "0", DECODING_SECONDS=1.0), "cap of 1 s")
    assert int(Path("limit.txt").read_text()) << 10 == caps.DECODER_BYTES


def test_decoding_stops_when_its_counts_take_too_much_disk(steps, spins):
    document = run_with_caps(spins, "0.05", "0", _COUNTS_PER_TRACE=0)
    assert not document["trace"]["whole"]
    assert warned(document, "the decoded counts reached their cap")


def test_the_samples_outlive_a_fault_in_attributing_the_trace(steps, spins, monkeypatch):
    monkeypatch.setattr("greencc.attribute.traced._spread", lambda *_: 1 / 0)
    result = series.measure_once(Request(), [str(spins), "0.05", "0"])
    assert (result.tracer, result.trace) == ("sample", None)
    assert any("ZeroDivisionError" in str(warning) for warning in result.warnings)
    assert sum(row.samples for row in result.runs[0].functions if row.name == "untraced") > 0
