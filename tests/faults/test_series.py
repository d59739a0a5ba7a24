"""The commands that make many runs: `gate`, `compare`, `dataset` and `validate`; and `watch`."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.faults.test_kills import leftovers
from tests.support.commands import UNPRIVILEGED, eventually, profile, sh

STOPS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
# It has a child of its own, which a signal to the shell alone would miss.
HANGS = 'sleep 600 & : > "$MARK"; wait'
STAGES = {
    "gate builds": ["gate", "--build", HANGS, "true"],
    "gate runs": ["gate", "--build=true", "sh", "-c", HANGS],
    "gate tests": ["gate", "--build=true", "--profiles=out", "sh", "-c", HANGS],
    "compare prepares": ["compare", "true", "true", "--prepare", HANGS],
    "compare runs": ["compare", HANGS, "true"],
}


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A git checkout with an earlier result in it. Neither may change."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir("checkout")
    Path("result").write_text("earlier")
    Path("input").write_bytes(b"x" * (1 << 20))
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        sh("git", *identity, *arguments)

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before = files()
    yield Path.cwd()
    assert files() == before


@pytest.fixture
def stopped(scratch, tmp_path, monkeypatch):
    """Signals greencc once $MARK exists, checks that nothing is left, and gives its status."""
    mark = tmp_path / "mark"
    monkeypatch.setenv("MARK", str(mark))

    def stop(arguments, number):
        quiet = subprocess.DEVNULL
        with (
            open(tmp_path / "stderr", "w") as stderr,
            subprocess.Popen(["greencc", *arguments], stdin=quiet, stderr=stderr) as process,
        ):
            eventually(lambda: mark.exists() or process.poll() is not None)
            # A SIGKILL in the moment before the janitor is told of a new child would miss it.
            eventually(lambda: process.poll() is not None or is_waiting(process.pid))
            process.send_signal(number)
            process.wait(60)
        eventually(lambda: not leftovers(scratch))
        assert "Traceback" not in (tmp_path / "stderr").read_text()
        return process.returncode

    return stop


def is_waiting(pid):
    for _ in range(3):
        time.sleep(0.005)
        if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "S":
            return False
    return True


def on_path(name, script, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


def status_of(number):
    return -number if number == signal.SIGKILL else 128 + number


@pytest.mark.parametrize("number", STOPS)
@pytest.mark.parametrize("stage", STAGES)
def test_a_stop_at_any_stage_leaves_nothing(checkout, stopped, stage, number):
    command, *arguments = STAGES[stage]
    assert stopped([command, "-o", "result", *arguments], number) == status_of(number)


@pytest.mark.parametrize("number", STOPS[1:])
def test_a_stop_while_the_gate_copies(checkout, stopped, tmp_path, monkeypatch, number):
    script = f'case "$*" in *checkout-index*) {HANGS};; esac; exec {shutil.which("git")} "$@"'
    on_path("git", script, tmp_path, monkeypatch)
    assert stopped(["gate", "--build=true", "true"], number) == status_of(number)


def test_the_gate_stops_although_its_program_takes_the_signal_well(checkout, stopped):
    script = f"trap 'exit 0' INT; {HANGS}"
    assert stopped(["gate", "--build=true", "sh", "-c", script], signal.SIGINT) == 130


def test_a_program_that_is_killed_by_another_is_a_failure_and_no_stop(checkout):
    said = sh("greencc", "gate", "--build=true", "sh", "-c", "kill $$", status=2).stderr
    assert "in the base, `sh -c 'kill $$'` failed with status 143" in said


@pytest.mark.parametrize("number", STOPS[1:])
def test_a_stop_while_validate_runs_a_program(app, stopped, number):
    profile(app, "close-all")
    arguments = ["validate", "profile.greencc", "--plain", f"sh -c '{HANGS}'"]
    assert stopped(arguments, number) == status_of(number)


@pytest.mark.parametrize("number", STOPS[1:])
def test_a_stop_while_the_workloads_are_built(checkout, stopped, tmp_path, monkeypatch, number):
    on_path("clang", HANGS, tmp_path, monkeypatch)
    monkeypatch.setenv("GREENCC_CLANG", str(tmp_path / "bin/clang"))
    assert stopped(["dataset", "--workloads", "-o", "result"], number) == status_of(number)


@pytest.mark.parametrize("number", STOPS[:2])
def test_a_watch_ends_quietly_and_spares_its_process(number):
    with subprocess.Popen(["sleep", "600"]) as watched:
        command = ["greencc", "watch", str(watched.pid), "--interval=0.1", "--format=json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
            assert watch.stdout.readline()
            watch.send_signal(number)
            said = watch.communicate(timeout=60)[1]
        running = watched.poll() is None
        watched.kill()
    assert (watch.returncode, said, running) == (0, b"", True)


@pytest.mark.parametrize(
    "arguments",
    [
        ["gate", "-o", "../locked/result", "--build=touch $MARK", "true"],
        ["gate", "--keep", "../locked/new/folder", "--build=touch $MARK", "true"],
        ["compare", "-o", "../locked/result", "touch $MARK", "true"],
        ["compare", "--export", "../locked", "touch $MARK", "true"],
        ["dataset", "--workloads", "-o", "../locked/result"],
        ["dataset", "--workloads", "-o", "-", "--costs", "../locked/result"],
    ],
)
def test_an_unwritable_folder_is_refused_before_any_work(checkout, monkeypatch, arguments):
    locked, mark = checkout.with_name("locked"), checkout.with_name("mark")
    locked.mkdir()
    (locked / "result").write_text("earlier")
    locked.chmod(0o555)
    monkeypatch.setenv("MARK", str(mark))
    (line,) = sh(*UNPRIVILEGED, "greencc", *arguments, status=2).stderr.splitlines()
    assert "cannot write in ../locked; name a folder that you can write to" in line
    assert not mark.exists()


@pytest.mark.parametrize("spare_bytes", [1 << 19, 3 << 19, 5 << 19], ids=["base", "work", "run"])
def test_the_gate_runs_out_of_room_at_any_stage(checkout, disk, monkeypatch, spare_bytes):
    disk.fill(spare_bytes)
    monkeypatch.setenv("TMPDIR", str(disk.path))
    gate = ["env", "-C", checkout, "greencc", "gate", "-o", "result", "--build=true", "true"]
    *_, line = sh(*disk.launcher, *gate, status=2).stderr.splitlines()
    assert "set TMPDIR" in line


def test_profiles_that_do_not_fit_cost_the_gate_no_verdict(checkout, disk):
    disk.fill(8192)
    options = ["--build=true", "--repeat=1", "--simulate-budget=0", "--keep", disk.path]
    gate = ["greencc", "gate", *options, "true"]
    result = sh(*disk.launcher, "env", "-C", checkout, *gate, status=2)
    assert "Energy" in result.stdout
    assert "free some space" in result.stderr
    assert os.listdir(disk.seen) == ["filler"]


def test_a_full_disk_leaves_an_earlier_comparison_and_dataset(app, disk):
    profile(app, "close-all")
    (disk.seen / "result").write_text("earlier")
    disk.fill()
    for arguments in (["compare", "true", "true", "--repeat=2"], ["dataset", "profile.greencc"]):
        result = sh(*disk.launcher, "greencc", *arguments, "-o", disk.path / "result", status=2)
        assert "free some space" in result.stderr.splitlines()[-1]
        assert (disk.seen / "result").read_text() == "earlier"
