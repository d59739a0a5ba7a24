"""Measuring part of a program's life: by the clock, by attaching, and by greencc.h."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.commands import ROOT, assert_adds_up, build, calls, function, profile, report, sh


def test_start_stop_and_regions(built, sampler):
    document = profile(built("marks_regions.c"), launcher=sampler[1])
    assert calls(document).items() >= {"parse": 100, "answer": 100, "unmarked": 1}.items()
    assert "start_up" not in calls(document)
    assert document["partial"]
    assert document["cpu_seconds"] == pytest.approx(0.8, rel=0.25)

    regions = {row["name"]: row for row in document["regions"]}
    entries = {name: row["entries"] for name, row in regions.items()}
    assert entries == {"request": 100, "request/parse": 100, "solve": 1, "[outside]": None}
    total = document["energy"]["program_joules"]
    assert sum(row["self_joules"] for row in regions.values()) == pytest.approx(total)
    request, parse = regions["request"], regions["request/parse"]
    assert request["joules"] == pytest.approx(request["self_joules"] + parse["joules"])
    assert regions["solve"]["cpu_seconds"] == pytest.approx(0.2, rel=0.2)
    assert request["cpu_seconds"] == pytest.approx(document["cpu_seconds"] - 0.2, rel=0.2)
    assert "request/parse" in sh("greencc", "report", "profile.greencc", "--by", "region").stdout

    for per, units in (("request", 100), ("answer", 100), ("4", 4)):
        divided = report("profile.greencc", "--per", per)
        assert_adds_up(divided)
        assert divided["per"]["joules"] == pytest.approx(total / units)
        assert function(divided, "parse")["calls"] == 100 / units
    for per in ("nothing", "0", "[kernel]x"):
        assert per in sh("greencc", "report", "profile.greencc", "--per", per, status=2).stderr


def test_a_start_that_comes_before_greencc_is_ready():
    Path("early.c").write_text("#include <greencc.h>\nint main() { greencc_start(); }")
    sh("greencc", "early.c")
    # strace holds greencc back just after the program has started.
    slowed = ["strace", "-o", "trace", "-e", "inject=vfork,clone,clone3:delay_exit=300000"]
    assert profile("./a.out", launcher=slowed)["exit_code"] == 0


def test_the_header_is_nothing_elsewhere():
    include = f"-I{ROOT / 'pass_plugin/include'}"
    program = build("marks_regions.c", include, "-pedantic", compiler="gcc")
    assert "greencc" not in sh("nm", program).stdout
    Path("old.c").write_text("#include <greencc.h>\nint main(void) { greencc_stop(); return 0; }\n")
    sh("greencc", "-std=c89", "-pedantic", "-Wall", "-Werror", "old.c")
    Path("use.cpp").write_text(
        '#include <greencc.h>\nint main() { greencc::region all("all"); '
        "double watts = greencc_power(-1); return watts == watts; }"
    )
    for compiler in ("g++", "green++"):
        sh(compiler, "-std=c++11", "-Wall", "-Wextra", "-Werror", include, "use.cpp")
        sh("./a.out")
    assert profile("./a.out")["regions"][0]["name"] == "all"


def test_a_window_is_saved_while_the_program_lives_on(built, sampler):
    options = ["-o", "profile.greencc", "--delay", "1.5", "--duration", "1"]
    command = [*sampler[1], "greencc", "run", *options, built("never_exits.c")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        try:
            pid = int(run.stdout.readline())
            while not Path("profile.greencc").exists() and run.poll() is None:
                time.sleep(0.05)
            os.kill(pid, 0)
        finally:
            run.terminate()
        assert run.wait(60) == 128 + signal.SIGTERM
    document = report()
    assert_adds_up(document)
    assert (document["exit_code"], document["partial"]) == (None, True)
    assert document["wall_seconds"] == pytest.approx(1, rel=0.3)
    assert "start_up" not in calls(document)
    assert document["cpu_seconds"] / calls(document)["step"] == pytest.approx(0.005, rel=0.35)


def test_attaching(built, sampler):
    with subprocess.Popen([built("never_exits.c")], stdout=subprocess.PIPE) as program:
        try:
            program.stdout.readline()
            options = ["-o", "profile.greencc", "--pid", program.pid, "--duration", "0.5"]
            result = sh(*sampler[1], "greencc", "run", *options, status=None)
            assert program.poll() is None
        finally:
            program.kill()
    if sampler[0] == "timers":
        assert (result.returncode, "--delay" in result.stderr) == (125, True)
        return
    document = report()
    assert_adds_up(document)
    assert (result.returncode, document["warnings"]) == (0, [])
    assert (document["functions"][0]["name"], document["functions"][0]["calls"]) == ("step", None)
    tasks = [row for row in document["threads"] if row["pid"] == program.pid]
    assert [row["kind"] for row in tasks] == ["process", "thread", "thread"]
    assert tasks[0]["watts"] == pytest.approx(tasks[1]["watts"] + tasks[2]["watts"])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--delay 5 true", "shorter --delay"),
        ("--duration -1 true", "seconds"),
        ("--pid 4194304", "no process"),
        ("--pid 1 true", "either"),
        ("--idle lots true", "watts"),
        ("--cpus 9999 true", "cpuset"),
        ("--placement circular true", "--cpus"),
        ("--require-measured touch ran", "doctor"),
    ],
)
def test_bad_requests(arguments, said):
    (line,) = sh("greencc", "run", *arguments.split(), status=125).stderr.splitlines()
    assert said in line
    assert not Path("ran").exists()
