"""`greencc run` leaves the program as it would be, and names its own failures."""

import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.commands import profile, report, sh


def test_arguments_and_streams_pass_through(sampler):
    script = 'cat; printf "<%s>" "$@"; echo oops >&2; exit 7'
    words = ["-o", "--help", "a b", "", "\udcff"]
    document = profile("sh", "-c", script, "sh", *words, input="in", status=7, launcher=sampler[1])
    assert document["stdout"] == "in" + "".join(f"<{word}>" for word in words)
    assert document["stderr"].startswith("oops\n")
    assert document["command"][4:] == words


def test_signal_state_descriptors_and_environment_are_inherited():
    def arrange():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    with open(os.devnull) as extra:
        options = {
            "preexec_fn": arrange,
            "pass_fds": [extra.fileno()],
            "env": {name: os.environ[name] for name in ("PATH", "GREENCC_CACHE", "GREENCC_SYSFS")},
        }
        for command in (
            ["grep", "^Sig[BIC]", "/proc/self/status"],
            ["ls", "/proc/self/fd"],
            ["env"],
        ):
            under = sh("greencc", "run", "--tracer", "count", *command, **options).stdout
            lines = [line for line in under.splitlines() if "greencc-" not in line]
            assert lines == sh(*command, **options).stdout.splitlines()


def test_ctrl_c_at_a_terminal_reaches_the_program_once():
    script = "trap 'echo caught' INT; test -t 0 && echo ready; sleep 1; sleep 0.5; exit 3"
    pid, terminal = pty.fork()
    if not pid:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execlp("greencc", "greencc", "run", "-o", "profile.greencc", "sh", "-c", script)
    seen = b""
    while b"ready" not in seen:
        seen += os.read(terminal, 1000)
    os.write(terminal, b"\x03")
    while b"More:" not in seen:
        seen += os.read(terminal, 1000)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 3
    assert seen.count(b"caught\r") == 1
    assert report()["exit_code"] == 3


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["./missing"], 127, "not found"),
        (["tool"], 127, "./tool"),
        (["./data"], 126, "Permission denied"),
        ([], 125, "greencc help run"),
        (["--tracer", "magic", "./tool"], 125, "'sample'"),
        (["--meter", "powercap", "./tool"], 125, "modprobe"),
        (["-o", "nowhere/p", "./tool"], 125, "nowhere"),
        (["-o", ".", "./tool"], 125, "not a regular file"),
        (["-o", "tool", "./tool"], 125, "the program itself"),
    ],
)
def test_failures_get_one_line_before_anything_runs(arguments, status, said):
    Path("data").write_text("")
    Path("tool").write_text("#!/bin/sh\ntouch ran\n")
    Path("tool").chmod(0o755)
    (line,) = sh("greencc", "run", *arguments, status=status).stderr.splitlines()
    assert said in line
    assert not Path("ran").exists()


def test_a_script_with_no_interpreter_line_runs():
    Path("script").write_text("exit 5\n")
    Path("script").chmod(0o755)
    assert profile("./script", status=5)["exit_code"] == 5


def test_profiles_pile_up_and_the_newest_is_the_default(tmp_path):
    os.mkdir("temporary")
    for status in (1, 2):
        environment = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
        sh("greencc", "run", "sh", "-c", f"exit {status}", status=status, env=environment)
    assert len(list(Path(".greencc").glob("*.greencc"))) == 2
    assert "exit 2," in sh("greencc", "report").stdout
    assert not os.listdir("temporary")


def test_the_recorder_sleeps_while_the_program_does():
    sh("strace", "-o", "trace", "-e", "trace=rt_sigtimedwait", "greencc", "run", "sleep", "1")
    waits = Path("trace").read_text().splitlines()
    assert sum("EAGAIN" not in line for line in waits) < 5


COUNT_SIGNALS = (
    "import os, signal, time; got = []; signal.signal(signal.SIGUSR1, lambda *_: got.append(1));"
    "print(flush=True); input(); time.sleep(0.5); print(len(got))"
)


def test_signals_to_the_group_and_to_greencc_each_arrive_once():
    command = ["greencc", "run", "-q", sys.executable, "-c", COUNT_SIGNALS]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as run:
        run.stdout.readline()
        for target in (-run.pid, run.pid, -run.pid):
            os.kill(target, signal.SIGUSR1)
            time.sleep(0.5)
        assert run.communicate(b"\n", timeout=60)[0] == b"3\n"


def test_a_hang_up_reaches_the_program_when_greencc_leads_the_session():
    pid, terminal = pty.fork()
    if not pid:
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        script = "echo ready; exec sleep 20"
        os.execlp("greencc", "greencc", "run", "-q", "-o", "profile.greencc", "sh", "-c", script)
    os.read(terminal, 1000)
    os.close(terminal)
    os.waitpid(pid, 0)
    assert report()["exit_code"] == 128 + signal.SIGHUP


def test_a_program_that_removes_its_folder_keeps_its_profile(tmp_path):
    os.mkdir("work")
    sh("greencc", "run", "sh", "-c", "rm -r ../work; exit 3", cwd="work", status=3)
    (path,) = tmp_path.glob("work/.greencc/*.greencc")
    assert report(path)["exit_code"] == 3
