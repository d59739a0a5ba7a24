"""`greencc compare` on real commands."""

import csv
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from greencc.analysis.compare.lines import split_lines
from greencc.commands import dispatch
from tests.support.commands import SAMPLES, sh


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.fixture
def load(built):
    return built(SAMPLES / "sweep/load.c", "-pthread")


def test_verdicts_and_plots(load):
    commands = [f"{load} 4", f"{load} 24", f"{load} 4 # $^$"]
    options = ["--repeat", "12", "--alpha", "1e-6", "--plot", "plot.svg"]
    result = sh("greencc", "compare", *commands, *options)
    text = " ".join(result.stdout.split())
    assert "% more modelled energy than A." in text
    assert "No detectable difference in modelled energy between A and C. These runs would" in text
    assert "this is comparing CPU time" in text
    assert "corrected for 2 tests" in text
    assert "measured" not in text
    assert sum("█" in line for line in result.stdout.splitlines()) == 4  # with the key
    assert all(word in Path("plot.svg").read_text() for word in ("modelled energy", "# $^$"))


def test_every_run_is_prepared_and_only_the_commands_are_measured(load):
    commands = ["echo A >> log; echo noise", "echo B >> log"]
    options = ["--repeat=4", "--warmup=2", "--cooldown=0.01", "--format=json"]
    prepare = f"echo P >> log; {load} 40"
    document = json.loads(
        sh("greencc", "compare", *commands, *options, "--prepare", prepare).stdout
    )
    log = "".join(Path("log").read_text().split())
    assert (log[::2], log[1:8:2]) == ("P" * 12, "ABAB")
    assert {log[9:16:2], log[17::2]} <= {"ABBA", "BAAB"}

    rows = document["repeats"]
    assert "".join(row["command"][5] for row in rows) == log[9::2]
    assert [row["repeat"] for row in rows] == list(range(1, 9))
    assert min(row["cpu_seconds"] for row in rows) < 0.015  # far less than preparing takes
    assert (document["basis"], document["metric"]) == ("modelled", "total_joules")
    first, second = (one["summaries"]["total_joules"] for one in document["commands"])
    joules = [row["total_joules"] for row in rows if row["command_index"] == 1]
    assert second["mean"] == pytest.approx(sum(joules) / 4)
    assert list(second["percentiles"]) == ["10", "25", "50", "75", "90", "95", "99"]
    change = document["commands"][1]["differences"]["total_joules"]["change"]
    assert change == pytest.approx(second["mean"] - first["mean"])


@pytest.mark.alone
def test_a_meter_sees_what_cpu_time_cannot_and_the_evidence_is_kept(rapl, built, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    commands = [f"{built('draws_power.c')} sleep {seconds}" for seconds in (0.3, 0.1)]
    options = ["--repeat=4", "--warmup=0", "--idle=12", "--require-measured", "--export=out"]
    text = sh("greencc", "compare", *commands, *options, "--alpha=0.05").stdout
    assert "less measured energy than A." in text
    assert "measured by powercap over package" in text

    repeats, readings = read_csv("out/repeats.csv"), read_csv("out/readings.csv")
    assert len(repeats) == 8
    for row in repeats:
        assert (row["basis"], row["job_id"]) == ("measured", "77")
        assert "-O2" in row["compiler_flags"]
        last = [reading for reading in readings if reading["repeat"] == row["repeat"]][-1]
        assert int(last["package0_uj"]) / 1e6 == pytest.approx(float(row["total_joules"]), rel=0.2)


@pytest.mark.parametrize("trap", ["", "trap 'exit 0' INT;"])
def test_ctrl_c_reports_the_runs_that_ended(trap):
    # The sixth run waits to be interrupted.
    line = f"{trap} echo >> log; test $(wc -l < log) -lt 6 || {{ : > waits; while :; do :; done; }}"
    command = ["greencc", "compare", line, line, "--warmup=0", "--format=csv", "-o", "runs.csv"]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE) as process:
        try:
            while not Path("waits").exists() and process.poll() is None:
                time.sleep(0.02)
            os.killpg(process.pid, signal.SIGINT)
            assert b"Interrupted after 5 of 40 runs" in process.communicate(timeout=60)[1]
            assert process.returncode == 130
        finally:
            process.kill()
    assert [row["exit_code"] for row in read_csv("runs.csv")] == ["0"] * 5


def test_a_shell_is_given_to_all_or_none():
    assert split_lines(["a 'b c'", "d --e=f"]) == [["a", "b c"], ["d", "--e=f"]]
    for line in ("b < input", "N=1 b", "b *.txt"):
        assert split_lines(["a", line]) == [["/bin/sh", "-c", "a"], ["/bin/sh", "-c", line]]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["false"], "`false` failed with status 1"),
        (["no-such-program"], "cannot run no-such-program"),
        (["true", "--prepare", "exit 3"], "`exit 3` failed with status 3"),
    ],
)
def test_a_failure_is_named(arguments, said):
    (line,) = sh("greencc", "compare", "true", *arguments, status=2).stderr.splitlines()
    assert said in line


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "two commands"),
        ([" "], "empty"),
        (["echo 'open"], "closing quotation"),
        (["true", "--repeat=1"], "--repeat"),
        (["true", "--alpha=nan"], "probability"),
        (["true", "--plot=plot.gif"], ".png or .svg"),
        (["true", "-o", "missing/out.txt"], "cannot write in missing"),
        (["true", "--require-measured"], "doctor"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(arguments, said, capsys):
    assert dispatch(["compare", "touch ran", *arguments], ["compare"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line
    assert not Path("ran").exists()


def test_what_a_comparison_cannot_see_is_said():
    Path("work.c").write_text("int work(void) { return 0; }")
    Path("app.c").write_text("int work(void); int main(void) { return work(); }")
    sh("greencc", "-shared", "-fPIC", "work.c", "-o", "libwork.so")
    sh("greencc", "app.c", "-L.", "-lwork", f"-Wl,-rpath,{Path.cwd()}", "-o", "new")
    sh("cp", "new", "old")
    with open("app.c") as text:
        said = sh("greencc", "compare", "--repeat=2", "./old", "./new", stdin=text).stdout
    assert "Different programs load the same" in (said := " ".join(said.split()))
    assert "standard input reaches no run" in said
    assert "warning" not in sh("greencc", "compare", "--repeat=2", "./new", "./new x").stdout
    assert "in quotes" in sh("greencc", "compare", "./old", "./new", "app.c", status=2).stderr
