"""Runs each page's shell examples, in order, in a small project of a user's.

Set DOCS_IN_FULL=1 to run the long ones as they are written.
"""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from greencc.tracers.perf_events import PerfEvents
from tests.docs.pages import TUTORIAL, assert_none, pages
from tests.support.commands import mpirun

IN_FULL = bool(os.environ.get("DOCS_IN_FULL"))

# Each table's keys are patterns, which are sought in a command.

RUNS = (
    r"^(\w+=\S+ )*(greencc|green\+\+|cmake|ctest|make|mpicc|mpirun|python samples/\S+|\./app)( |$)"
)

# test_references.py still checks these commands' options, and the files that they name.
NOT_RUN = {
    r"\[[A-Z-]|[A-Z]{3}_OR_": "a synopsis",
    r"^\./(demo|check)\b|^\. \S*activate|pip install|^micromamba |check_installs": "installs",
    r"^(pytest|ruff|python setup\.py) ": "what ./check runs",
    r"^python -m (benchmarks|scripts)\.": "takes minutes, or needs data that is not shipped",
    r"-m tests\.fuzz\.campaign ": "takes minutes; tests/fuzz runs its targets",
    r"^sudo .* validate$": "needs root and hardware; tests/analysis/accuracy simulates them",
    r"^greencc calibrate$": "needs a meter; tests/analysis/calibrate simulates one",
    r"--tracer pt |^perf (record|script) |^greencc import ": "the tests of import run them",
    r"^greencc cuda (collect|train) ?": "needs a GPU; tests/experiments/cuda has stand-ins",
}

# What the user is taken to have already: the file, and the shell that makes it if it is missing.
APP = "GREENCC_REPORT=0 greencc -O2 app.c -o app"
BUILD = "CC=greencc cmake -B build -DGREENCC_RUN_WORKLOADS=OFF"
GIVEN = [
    (r"^greencc .*\./app|^greencc (report|annotate|advise|diff|dataset \w)", "app", APP),
    (
        r"^greencc (report|annotate|advise)(?!.*\.greencc)",
        ".greencc",
        "greencc run ./app input.txt",
    ),
    (
        r"^greencc trend .*history",
        "history",
        f"{APP}; mkdir history; greencc run -o history/first.greencc ./app input.txt",
    ),
    (r"parse\.c", "parse.c", "cp app.c parse.c"),
    (r"\./server", "server", f"greencc -O2 -DSECONDS={45 if IN_FULL else 1} app.c -o server"),
    (r" 4242", "daemon", "greencc -O2 -DSECONDS=600 app.c -o daemon"),
    (r"GREENCC_INLINE=", "greencc-inline.plan", "cp example.plan greencc-inline.plan"),
    (r"GREENCC_TUNE=", "greencc-tune", "cp -r example-tune greencc-tune"),
    (r"sort-old", "big.txt", f"{APP}; cp app sort-old; cp app sort-new; cp input.txt big.txt"),
    (r"^greencc rewrite build", "build", BUILD),
    (r"^greencc estimate build", "build/app", f"{BUILD} && cmake --build build"),
    (
        r"before\.greencc|before/|a\.greencc",
        "before",
        "greencc run -o a.greencc ./app input.txt; mkdir before after\n"
        "for name in b before after before/test after/test; do cp a.greencc $name.greencc; done",
    ),
    (
        r"csv:power\.csv",
        "power.csv",
        "echo timestamp,watts > power.csv\n"
        "while sleep 0.05; do date '+%F %T.%N,41.7' >> power.csv; done &\n"
        'until [ "$(wc -l < power.csv)" -gt 10 ]; do sleep 0.1; done',
    ),
    (
        r"runs\.csv",
        "runs.csv",
        "echo seconds,cpu_seconds,cycles,instructions,cache-misses,joules > runs.csv\n"
        "for n in $(seq 40); do echo 9,$((n % 8 + 1)),$((n % 8 + 1))e9,${n}e9,$((n % 5))e6,"
        "$((100 + 3 * (n % 8) + n)); done >> runs.csv",
    ),
]

# Where the command is typed, and what stands for a number that the user would know.
IN_CONTEXT = {
    r"^(.*) 4242(.*)": r"./daemon & \1 $!\2; kill $!",
    r"^mpirun ": " ".join([*mpirun(), ""]),
    r"--cpus \d+": "--cpus 1",
    r"--threads [\d ]+ ": "--threads 1 ",
}

QUICKER = {
    r"--delay 10": "--delay 0.1",
    r"--duration 30": "--duration 0.3",
    r"^greencc (gate|compare) ": r"greencc \1 --repeat 2 ",
    r"^greencc gate ": "greencc gate --simulate-budget 0 ",
    r"^greencc tune ": "greencc tune --only pgo --repeat 2 --budget 20 ",
    r"^greencc inline ": "greencc inline --trials 2 --repeat 2 ",
    r"^(greencc validate --workloads)": r"\1 --runs 1",
    r"--workloads": "--workloads --scale 0.01",
    r"sweep\.py ": "sweep.py --placement circular ",  # tests/record/test_samples.py runs both
    r"sweep\.py(.*)--duty [\d ]+ ": r"sweep.py\1--duty 100 --repeat 2 --slices 5 --queens 8 ",
}


def lacking(command):
    """Whether this machine lacks something optional that the command needs."""
    if re.search(r"mpi(cc|run)|job\.", command):
        return not shutil.which("mpicc.openmpi")
    if "--pid" in command:
        try:
            PerfEvents().close()
        except OSError:
            return True
    return False


def runnable(page):
    if page.name == TUTORIAL:  # test_tutorial.py follows it
        return []
    listed = "|".join(NOT_RUN)
    return [command for command in page.commands if not re.search(listed, command.text)]


def as_typed(text):
    for table in (IN_CONTEXT, {} if IN_FULL else QUICKER):
        for pattern, replacement in table.items():
            text = re.sub(pattern, replacement, text)
    return text


@pytest.fixture
def shell(tmp_path):
    """Runs a script, and gives its output if it fails. What it starts ends with the test."""
    groups = []

    def run(script):
        with open(tmp_path / "output", "w+") as output:
            command = ["bash", "-euo", "pipefail", "-c", script]
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, start_new_session=True, **streams)
            groups.append(process.pid)
            status = process.wait(1800)
        said = (tmp_path / "output").read_text(errors="replace")
        print(f"$ {script}\n{said}")
        return status and f"exited with {status}:\n{said[-2000:]}"

    yield run
    for group in groups:
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


def test_every_command_is_run_or_has_a_reason_not_to_be():
    others = (c for page in pages().values() for c in runnable(page) if not re.match(RUNS, c.text))
    assert_none(others, f"In {__file__}, add each to RUNS if it is safe, or else to NOT_RUN:")


@pytest.mark.parametrize("name", [name for name, page in pages().items() if runnable(page)])
def test_the_commands_of_a_page_run(name, project, shell):
    for command in runnable(pages()[name]):
        if not re.match(RUNS, command.text) or lacking(command.text):
            continue
        for pattern, file, recipe in GIVEN:
            if re.search(pattern, command.text) and not Path(file).exists():
                failure = shell(recipe)
                assert not failure, f"The recipe for {file} {failure}"
        if failure := shell(as_typed(command.text)):
            pytest.fail(
                f"{command}\n{failure}\nMend the page or the product. If the command needs a file "
                f"or hardware, say so in GIVEN or NOT_RUN in {__file__}.",
                pytrace=False,
            )
