import functools
import os
import pickle
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from greencc.tracers.perf_events import PerfEvents
from tests.support.commands import ROOT, clang
from tests.support.pt_steps import single_step

_PTRACE_REFUSED = 77


@pytest.fixture(scope="session")
def perf():
    if platform.machine() != "x86_64":
        pytest.skip("Intel PT is of x86-64 code")
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    return shutil.which("perf")


@pytest.fixture(scope="session")
def stepped(perf, built, made_once):
    """The steps of phases.c: as built by plain clang, unless it is `instrumented`."""

    @functools.cache
    def step(*arguments, instrumented=False):
        program = built("pt/phases.c", "-g", compiler=None if instrumented else clang())

        def log(folder):
            steps = single_step(built("pt/stepper.c", compiler="gcc"), [program, *arguments])
            (folder / "steps").write_bytes(pickle.dumps(steps))

        try:
            return pickle.loads((made_once((program, arguments), log) / "steps").read_bytes())
        except subprocess.CalledProcessError as failure:
            if failure.returncode == _PTRACE_REFUSED:
                pytest.skip("ptrace is refused here")
            raise

    return step


@pytest.fixture
def perf_on_path(perf, tmp_path, monkeypatch):
    """Puts a `perf` first on PATH that runs some shell lines, and then the real one."""

    def install(lines):
        path = tmp_path / "bin" / "perf"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'#!/bin/sh\n{lines}\nexec {perf} "$@"\n')
        path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{path.parent}{os.pathsep}{os.environ['PATH']}")

    return install


@pytest.fixture
def shows_pt(tmp_path, monkeypatch):
    """The folder of an intel_pt device, in the tree that greencc takes for /sys."""
    try:
        PerfEvents().close()
    except OSError as refusal:
        pytest.skip(f"perf_event_open is refused here: {refusal}")
    (device := tmp_path / "sys/bus/event_source/devices/intel_pt").mkdir(parents=True)
    monkeypatch.setenv("GREENCC_SYSFS", str(tmp_path / "sys"))
    return device


@pytest.fixture
def real_perf(shows_pt, perf_on_path, built, tmp_path):
    """The real perf runs its code for Intel PT, on the kernel's dummy event. See pretends_pt.c.

    Its arguments go to perf.txt, a line for each start, and its file is linked to kept.data.
    Gives a function that installs it again with more shell lines.
    """
    # The bits that perf sets by default make 9, which is that event's number.
    terms = {"pt": "config:0", "tsc": "config:3", "branch": "config1:0"}
    terms |= {"noretcomp": "config:11", "mtc": "config:9", "mtc_period": "config:14-17"}
    files = {"type": "1", **{f"format/{term}": bits for term, bits in terms.items()}}
    (shows_pt / "format").mkdir()
    for name, text in files.items():
        (shows_pt / name).write_text(f"{text}\n")
    (tmp_path / "sys/devices/system").mkdir(parents=True)
    (tmp_path / "sys/devices/system/cpu").symlink_to("/sys/devices/system/cpu")
    library = built("pt/pretends_pt.c", "-shared", "-fPIC", "-ldl", compiler="gcc")

    def install(lines=""):
        perf_on_path(
            f"""if [ "$1" = record ]; then
            echo "$*" >> {tmp_path}/perf.txt
            : > "$9"; ln -f "$9" {tmp_path}/kept.data
            export SYSFS_PATH={tmp_path}/sys LD_PRELOAD={library}
            {lines}
            fi"""
        )

    install()
    return install


@pytest.fixture
def intel_pt(shows_pt, perf_on_path):
    """A machine that shows Intel PT, and whose `perf record` is perf_record.py.

    Gives a function that installs it again, with shell lines for perf's other subcommands.
    """
    recorder = f"{sys.executable} {Path(__file__).with_name('perf_record.py')}"

    def install(lines=""):
        perf_on_path(f'[ "$1" = record ] && PYTHONPATH={ROOT} exec {recorder} "$@"\n{lines}')

    install()
    return install


@pytest.fixture
def steps(intel_pt, stepped):
    """What that stand-in records."""
    Path("steps.pickle").write_bytes(pickle.dumps(stepped()))
    return stepped()


@pytest.fixture
def spins(built):
    return built("pt/spins.c")
