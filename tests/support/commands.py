"""Helpers that most tests share. Every test runs in a scratch folder of its own."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from greencc.commands import dispatch
from greencc.driver.toolchain import find_toolchain
from tests.support import warm

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests" / "programs"
SAMPLES = ROOT / "samples"
RUN = ["greencc", "run", "-o", "profile.greencc"]
# Goes before a command, so that file permissions hold for it even when the tests run as root.
UNPRIVILEGED = [] if os.geteuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def sh(*command, status=0, timeout=300, cold=False, **options):
    """Run a command and check its exit status, unless `status` is None.

    A subcommand of greencc starts with its imports done where warm.py can, unless it is `cold`.
    """
    words = [str(word) for word in command]
    if cold or not warm.can_run(words, **options):
        text = {"capture_output": True, "text": True, "errors": "surrogateescape"}
        result = subprocess.run(words, timeout=timeout, **text, **options)
    else:
        result = warm.run(words, timeout, **options)
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result


def build(source, *flags, compiler=None, output=None):
    """Compile one of the test programs, or a sample, into the scratch folder."""
    source = PROGRAMS / source
    compiler = compiler or ("green++" if source.suffix == ".cpp" else "greencc")
    output = Path(output or source.stem).absolute()
    sh(compiler, "-O2", "-Wall", "-Wextra", "-Werror", source, *flags, "-lm", "-o", output)
    return output


def clang(cxx=False):
    """The plain compiler that greencc wraps."""
    return find_toolchain().driver(cxx)[0]


def mpirun():
    """The start of a command that runs ranks on this machine alone."""
    words = ["mpirun.openmpi", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]
    words += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]  # shared memory alone
    # Open MPI 5 refuses to be held to the loopback interface.
    old = shutil.which(words[0]) and ") 4." in sh(words[0], "--version").stdout
    return [*words, "--mca", "oob_tcp_if_include", "lo"] if old else words


def report(path="profile.greencc", *options):
    """`greencc report` as JSON. It runs in this process, which saves a start-up for each test."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert dispatch(["report", str(path), "--format", "json", *options], ["report"]) == 0
    return json.loads(output.getvalue())


def profile(*command, options=(), status=0, launcher=(), **run_options):
    """Run a command under greencc and return the JSON report, in which every joule adds up."""
    run = [*RUN, *options, "--"]
    result = sh(*launcher, *run, *command, status=status, **run_options)
    document = report()
    assert_adds_up(document)
    return document | {"stdout": result.stdout, "stderr": result.stderr}


def assert_adds_up(document):
    energy = document["energy"]
    parts = [energy[f"{part}_joules"] for part in ("idle", "other", "probe", "program")]
    assert min(parts) > -1e-9
    assert sum(parts) == pytest.approx(energy["total_joules"], rel=1e-9)
    for table in ("functions", "lines", "files"):
        joules = [row["joules"] for row in document[table]]
        assert sum(joules) == pytest.approx(energy["program_joules"], rel=1e-9), table
        assert joules == sorted(joules, reverse=True)


def calls(document):
    return {row["name"]: row["calls"] for row in document["functions"]}


def counted_calls(document):
    return {name: count for name, count in calls(document).items() if count}


def function(document, name):
    (row,) = (row for row in document["functions"] if row["name"] == name)
    return row


def warned(document, words):
    return any(words in warning for warning in document["warnings"])


def eventually(condition, seconds=60):
    """Wait until a condition holds."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@contextlib.contextmanager
def paused(*command):
    """A command that has printed a pid, and waits for a line. It has that as `program`."""
    pipe = subprocess.PIPE
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        process.program = int(line)
        yield process


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in Path(folder).rglob("*")}
