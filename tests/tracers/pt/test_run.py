"""`greencc run` on a machine that shows Intel PT. perf_record.py stands in for the hardware."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from greencc.base.cleanup import child
from greencc.tracers.locked_memory import perf_setting
from greencc.tracers.pt.caps import TRACE_BYTES
from greencc.tracers.pt.windows import Windows
from tests.support.commands import UNPRIVILEGED, clang, function, profile, report, sh, warned
from tests.tracers.pt.truth import assert_counts


def test_a_short_program_is_traced_whole_by_default(steps, spins):
    document = profile(spins, "0.3", "3", status=3, options=["--meter", "model"])
    assert (document["tracer"], document["sampler"]) == ("pt", "perf_event")
    assert document["trace"]["whole"]
    assert_counts(steps.counts())
    assert (
        f"Intel PT ({document['trace']['covered_share']:.1%} of the CPU time)" in document["stderr"]
    )
    # The trace's times line up with the samples', and so take their place.
    assert document["trace"]["covered_share"] > 0.5
    assert function(document, "untraced")["joules"] < 0.5 * document["energy"]["program_joules"]
    # Counters still count, and the total that CI gates on leaves the libraries out.
    assert function(document, "untraced")["calls"] == 1
    own = sum(row["instructions"] or 0 for row in document["functions"] if row["object"] == "spins")
    assert document["counted"]["instructions"] == own


def test_a_long_program_is_traced_in_windows_and_sampled_between(steps, spins, monkeypatch):
    monkeypatch.setenv("TRACE_BYTES_PER_SECOND", "100e6")
    document = profile(spins, "1", "0")
    assert Path("told.txt").read_text().count("enable greencc_pt") >= 3
    assert not document["trace"]["whole"]
    assert 0 < document["trace"]["covered_share"] < 0.7
    assert function(document, "untraced")["samples"] > 300
    assert function(document, "dispatch")["traced_joules"] > 0
    assert {row["count"] for row in document["blocks"] if row["object"] == "phases"} == {None}
    assert_counts(steps.counts(), column="traced")


def test_tracer_pt_never_pauses_and_shares_a_meter(steps, spins, monkeypatch, rapl):
    monkeypatch.setenv("TRACE_BYTES_PER_SECOND", "1e9")
    document = profile(spins, "0.2", "0", options=["--tracer", "pt", "--idle", "2"])
    assert "disable" not in Path("told.txt").read_text()
    assert (document["basis"], document["trace"]["whole"]) == ("measured", True)
    assert function(document, "dispatch")["joules"] > 0
    assert document["counted"]["instructions"] == sum(
        row["instructions"] or 0 for row in document["functions"]
    )


def test_the_program_is_greenccs_child_and_gets_its_signals(steps, spins):
    command = ["greencc", "run", "-qo", "profile.greencc", spins, "60", "0"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (
            os.path.exists("runs.txt") and os.path.getsize("runs.txt")
        ):
            subprocess.run(["sleep", "0.1"])
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert Path("runs.txt").read_text() == f"{process.pid}\n"


def test_the_trace_of_a_process_that_already_has_children_is_not_whole(steps, spins):
    script = f"sleep 600 & echo; until [ -e told.txt ]; do :; done; exec {spins} 600 0"
    with child(["sh", "-c", script], stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        sh("greencc", "run", "-qo", "profile.greencc", "--pid", process.pid, "--duration", "0.3")
    assert not report()["trace"]["whole"]


def test_auto_falls_back_and_says_why_without_running_twice(steps, spins, monkeypatch):
    monkeypatch.setenv("RECORD_FAILS", "Permission error mapping pages.\nSee perf_event_mlock_kb")
    document = profile(spins, "0.05", "0")
    assert (document["tracer"], document["trace"]) == ("sample", None)
    (warning,) = (warning for warning in document["warnings"] if "Intel PT" in warning)
    assert "(Permission error mapping pages), even with its smallest buffers" in warning
    assert len(Path("runs.txt").read_text().split()) == 1


def test_a_refused_event_is_not_taken_for_a_lack_of_memory(real_perf, perf, spins):
    """perf's advice on that names perf_event_mlock_kb too."""
    real_perf(f"exec {' '.join(UNPRIVILEGED)} {perf} record -a -e cpu-clock -o all.data true")
    if perf_setting("paranoid") < 1:
        pytest.skip("every user may sample the whole machine")
    assert warned(profile(spins, "0", "0"), "could not start Intel PT (Access to performance")
    assert len(Path("perf.txt").read_text().splitlines()) == 1


def test_tracer_pt_refuses_before_the_program_runs(steps, spins, monkeypatch):
    monkeypatch.setenv("RECORD_FAILS", "The PMU is busy.")
    result = sh("greencc", "run", "--tracer", "pt", spins, "0", "0", status=125)
    assert "could not start Intel PT (The PMU is busy)" in result.stderr
    assert not Path("runs.txt").exists()


def test_tracer_pt_refuses_a_machine_without_it(spins):
    result = sh("greencc", "run", "--tracer", "pt", spins, "0", "0", status=125)
    assert "this machine has no Intel PT" in result.stderr
    assert not Path("runs.txt").exists()


def test_a_script_without_an_interpreter_line_runs_once(steps, spins):
    Path("script").write_text(f"{spins} 0.1 4\n")
    Path("script").chmod(0o755)
    assert profile("./script", status=4)["tracer"] == "pt"
    assert len(Path("runs.txt").read_text().split()) == 1


def test_doctor_foretells_it(steps):
    assert "and trace with Intel PT" in " ".join(sh("greencc", "doctor").stdout.split())


def test_the_real_perf_takes_the_options_and_commands(
    intel_pt, perf_on_path, perf, built, monkeypatch
):
    """With a software event in place of Intel PT, of which the recording then holds none."""
    swap = "s,^intel_pt/,cpu-clock/,"
    perf_on_path(
        f"""if [ "$1" = record ]; then event=$(echo "$3" | sed '{swap}'); shift 3
        {perf} record -e "$event" "$@"; status=$?
        while [ "$1" != -o ]; do shift; done; cp "$2" {os.getcwd()}/kept.data; exit $status; fi"""
    )
    program = built("pt/spins.c", compiler=clang())
    sh(
        "greencc",
        "run",
        "-o",
        "profile.greencc",
        "--delay",
        "0.3",
        "--duration",
        "0.1",
        program,
        "0.8",
        "0",
        cold=True,  # or greencc's process has another name
    )
    assert any("recorded none of the program" in warning for warning in report()["warnings"])
    events = sh(perf, "script", "-i", "kept.data", "-F", "comm,event").stdout.splitlines()
    # A sample every 250 µs, for the window only.
    assert 0 < len(events) < 1600
    assert {tuple(event.split()) for event in events} <= {
        ("spins", "greencc_pt:"),
        ("greencc", "greencc_pt:"),
    }


@pytest.mark.parametrize("bytes_per_second", [3e6, 2e8, 3e9])
@pytest.mark.parametrize("seconds", [5, 600])
def test_windows_reach_the_end_of_a_run_and_keep_to_the_cap(bytes_per_second, seconds):
    windows, now, size, latest = Windows(TRACE_BYTES), 0.0, 0.0, 0.0
    while now < seconds:
        wait = windows.advance(now, int(size)) + 1e-5
        if windows.open:
            size, latest = size + wait * bytes_per_second, now
        now += wait
    assert size <= TRACE_BYTES
    assert latest > seconds * 0.7


def test_a_program_that_makes_little_trace_is_never_paused():
    windows = Windows(TRACE_BYTES)
    for second in range(1000):
        windows.advance(second, second * 1000)
        assert windows.open
