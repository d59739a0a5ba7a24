"""However greencc ends, earlier results stay whole and nothing else stays at all."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from greencc.base.cleanup import scratch_folder
from tests.support.commands import (
    PROGRAMS,
    RUN,
    calls,
    eventually,
    is_running,
    paused,
    profile,
    report,
    sh,
)


def leftovers(scratch):
    """Files, and processes that still have this test's TMPDIR."""
    found = [*scratch.iterdir(), *Path().glob("*.tmp")]
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if bytes(scratch) in (process / "environ").read_bytes():
                found.append(process)
        except OSError:
            pass
    return found


def test_killing_greencc_kills_its_program(app, sampler, scratch):
    with paused(*sampler[1], *RUN, app, "wait") as run:
        run.kill()
        eventually(lambda: not is_running(run.program) and not leftovers(scratch))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_run_is_killed_at_random_moments(app, scratch, number):
    began = time.monotonic()
    profile(app, "close-all", cold=True)
    whole = time.monotonic() - began
    chance = random.Random(number)
    for step in range(5):
        with subprocess.Popen(
            [*RUN, app, "close-all"], stderr=subprocess.PIPE, start_new_session=True
        ) as run:
            time.sleep(whole * (step + chance.random()) / 5)
            os.kill(chance.choice([run.pid, -run.pid]), number)
            assert b"Traceback" not in run.communicate()[1]
        assert run.returncode in (0, -number, 128 + number)
        eventually(lambda: not leftovers(scratch))
        assert report()["command"] == [app, "close-all"]


def test_a_kill_while_writing_leaves_the_earlier_file(scratch):
    Path("result").write_text("earlier")
    code = (
        "import os, pathlib, greencc.base.files\n"
        "with greencc.base.files.replacing(pathlib.Path('result')) as draft:\n"
        "    draft.write_text('half'); os.kill(os.getpid(), 9)"
    )
    sh(sys.executable, "-c", code, status=-9)
    eventually(lambda: not leftovers(scratch))
    assert Path("result").read_text() == "earlier"


@pytest.mark.parametrize("flags", [["-c", "-o", "out"], ["-o", "out"]])
def test_a_compile_is_killed_at_random_moments(scratch, flags):
    command = ["greencc", "-O2", PROGRAMS / "branchy.c", *flags]
    began = time.monotonic()
    sh(*command)
    whole, earlier = time.monotonic() - began, Path("out").read_bytes()
    for step in range(6):
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as compiler:
            time.sleep(whole * step / 6)
            compiler.kill()
        eventually(lambda: not leftovers(scratch))
        assert "-c" not in flags or Path("out").read_bytes() == earlier


def test_the_next_run_sweeps_up_after_a_dead_janitor(app, scratch):
    with scratch_folder(str(scratch)) as live:
        dead = live.with_name(live.name[:-12] + "0" * 12)
        others = scratch / "greencc-main"
        for folder in (dead, others):
            (folder / "slots").mkdir(parents=True)
        for folder in (live, dead, others):
            os.utime(folder, (0, 0))
        profile(app)
        assert set(scratch.iterdir()) == {live, others}
    sh("rm", "-r", others)


def test_two_runs_at_once_keep_their_own_counts(app, sampler):
    run = [*sampler[1], "greencc", "run", app]
    with paused(*run, "wait") as first, paused(*run, "wait") as second:
        sh(*run)
        first.stdin.close()
        second.stdin.close()
        assert (first.wait(), second.wait()) == (0, 0)
    documents = [report(path) for path in Path(".greencc").glob("*.greencc")]
    assert sorted(calls(document)["work"] for document in documents) == [1000, 3000, 3000]
    assert not [line for document in documents for line in document["warnings"] if "left" in line]


def test_runs_that_share_an_output_leave_one_whole(app):
    runs = [subprocess.Popen([*RUN, "-q", app]) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert calls(report())["work"] == 1000
