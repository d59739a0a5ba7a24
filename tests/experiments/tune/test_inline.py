"""`greencc inline` on real builds. Nothing here depends on how long a run takes."""

import contextlib
import io
import json
import os
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest

from greencc.commands import dispatch
from greencc.driver.inline_plan import read_plan
from greencc.experiments.tune.tools import code_bytes
from greencc.measure.series import run_series
from tests.support.commands import PROGRAMS, SAMPLES, calls, clang, profile, sh, snapshot

SOURCES = PROGRAMS / "inline"
QUICK = ["--repeat", "2", "--trials", "3", "-j1"]


def inline(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert dispatch(["inline", *QUICK, *map(str, arguments)], ["inline"]) == 0
    return output.getvalue()


def experiment(*arguments):
    return json.loads(inline("--format", "json", *arguments))


def makefile(*sources):
    """One command that compiles and links."""
    names = " ".join(str(SOURCES / source) for source in sources)
    Path("Makefile").write_text(f"app:\n\tcc -O2 {names} -o app\n")


@pytest.fixture
def joules(monkeypatch):
    """Gives each build's fresh runs a chosen energy, so that a verdict does not rest on timing."""

    def choose(*means):
        def fixed(requests, procedure, take, is_clear):
            def change(trial, recording):
                joules = means[trial.command] + trial.number / 1e6
                trial.profile.runs[0].totals = replace(trial.totals, total_joules=joules)
                take(trial, recording)

            run_series(requests, procedure, change, is_clear=is_clear)

        monkeypatch.setattr("greencc.experiments.tune.bench.run_series", fixed)

    return choose


@pytest.mark.parametrize(("generator", "shared"), [("Unix Makefiles", "OFF"), ("Ninja", "ON")])
def test_the_hot_call_is_found_and_the_build_is_left_alone(joules, generator, shared):
    options = ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", f"-DBUILD_SHARED_LIBS={shared}"]
    compiler = [f"-DCMAKE_C_COMPILER={clang()}", "-DCMAKE_C_FLAGS=-O2"]
    sh("cmake", "-S", SOURCES, "-B", "out", "-G", generator, *options, *compiler)
    sh("cmake", "--build", "out")
    before = snapshot("out")
    joules(10, 8)
    document = experiment("-p", "out", "--max-growth", "90%", "--finalists", "1", "out/hot", 99999)
    baseline, plan = document["variants"]
    assert snapshot("out") == before
    assert plan["counted_joules"] < baseline["counted_joules"]
    assert baseline["code_bytes"] < plan["code_bytes"] <= document["limit_bytes"]
    assert document["verdict"].startswith("Plan 1 takes 20.0% less")
    assert [(rule.callee, rule.caller, rule.file) for rule in read_plan(document["plan"])] == [
        ("hot", "spin", "hot_library.c")
    ]


def test_the_plan_gives_a_normal_build_the_code_that_was_measured(joules, monkeypatch):
    shutil.copytree(SAMPLES / "rbtree", ".", dirs_exist_ok=True)
    joules(10, 11)
    document = experiment(
        "--objective", "size", "--max-growth", "60%", "--finalists", "1", "./rbtree", 20000
    )
    fitting = [one["code_bytes"] for one in document["tried"] if not one["rejected"]]
    monkeypatch.setenv("GREENCC_INLINE", document["plan"])
    monkeypatch.setenv("GREENCC_PROBES", "off")
    assert not sh("make", "CC=greencc").stderr
    assert code_bytes(Path("rbtree")) == max(fitting) <= document["limit_bytes"]
    assert document["verdict"].startswith("More inlining takes more")


def test_a_better_reference_is_named_and_no_plan_is_kept(joules):
    makefile("hot_main.c", "hot_library.c")
    joules(10, 10, 7)
    choice = ["--match", "h?t", "--threshold", "3000", "--max-growth", "90%"]
    text = " ".join(inline(*choice, "--reference", "pgo", "--plot", "p.svg", "./app").split())
    assert "corrected for 2 tests" in text
    assert "No detectable difference in modelled energy." in text
    assert "The best choice needs no plan: PGO takes 30.0% less" in text
    assert "size limit" in Path("p.svg").read_text()
    assert not Path("greencc-inline.plan").exists()


def test_nothing_to_inline_is_no_detectable_difference():
    Path("empty.c").write_text("int main(void) { return 0; }")
    makefile(Path("empty.c").absolute())
    document = experiment("./app")
    assert document["verdict"] == "No detectable difference: there is nothing to inline."
    assert document["winner"] is document["plan"] is None


def test_marks_are_tried_unasked():
    makefile("choices.c")
    document = experiment("--max-growth", "900%", "--trials", "1", "./app")
    assert "\nmarked threshold=" in document["variants"][1]["plan"]


def test_a_variant_over_the_size_limit_is_not_measured():
    makefile("choices.c")
    document = experiment("--max-growth", "0%", "--marked", "--threshold", "3000", "./app")
    assert [one["rejected"] for one in document["tried"]] == ["over the size limit"]
    assert [one["role"] for one in document["variants"]] == ["baseline"]
    assert "the smallest needs --max-growth" in document["verdict"]


def test_a_variant_that_does_not_build_is_rejected():
    makefile("has_a_label.c")
    (variant,) = experiment("--all", "--threshold", "3000", "./app")["tried"]
    assert "already defined" in variant["rejected"]


@pytest.mark.parametrize(("arguments", "cause"), [([], "output"), (["1"], "exit status")])
def test_a_variant_that_behaves_differently_is_rejected(arguments, cause):
    makefile("sees_inlining.c")
    document = experiment(
        "--all", "--threshold", "3000", "--max-growth", "200%", "./app", *arguments
    )
    assert [one["rejected"] for one in document["tried"]] == [f"{cause} differs"]
    assert document["winner"] is None


def test_an_interrupt_leaves_nothing_behind():
    makefile("hot_main.c", "hot_library.c")
    Path("tmp").mkdir()
    before = set(snapshot("."))
    environment = {**os.environ, "TMPDIR": str(Path("tmp").absolute())}
    command = ["greencc", "inline", "--repeat", "9999", "./app"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment) as process:
        assert any(line.startswith(b"Counting") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert set(snapshot(".")) == before


def test_a_kill_leaves_no_variant_running_and_nothing_behind():
    Path("waits.c").write_text(
        "#include <fcntl.h>\n#include <unistd.h>\n"
        'int main(void) { open("alive", O_WRONLY); fork(); sleep(100); }'
    )
    makefile(Path("waits.c").absolute())
    Path("tmp").mkdir()
    os.mkfifo("alive")
    before = set(snapshot("."))
    environment = {**os.environ, "TMPDIR": str(Path("tmp").absolute())}
    with subprocess.Popen(["greencc", "inline", "./app"], env=environment) as process:
        alive = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
        while process.poll() is None and not has_writer(alive):
            time.sleep(0.05)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    deadline = time.monotonic() + 60
    while has_writer(alive) or os.listdir("tmp"):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    os.close(alive)
    assert set(snapshot(".")) == before


def has_writer(pipe):
    with contextlib.suppress(BlockingIOError):
        return bool(os.read(pipe, 1))
    return True


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["./other"], "is not linked by the build"),
        (["--max-growth", "0.25", "./app"], "not a percentage"),
        (["--bounds", "9:1", "./app"], "not a range"),
        (["-p", "..", "./app"], "compile_commands.json"),
    ],
)
def test_bad_input_is_one_line(capsys, arguments, cause):
    makefile("hot_main.c")
    assert dispatch(["inline", *arguments], ["inline"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_rewrite_puts_the_search_into_the_opt_step():
    source = SOURCES / "hot_library.c"
    entry = {"directory": ".", "file": str(source), "arguments": ["cc", "-O2", "-c", str(source)]}
    Path("compile_commands.json").write_text(json.dumps([entry]))
    sh(clang(), "-O2", "-c", source, "-o", "plain.o")
    plain = code_bytes(Path("plain.o"))
    limit = plain * 17 // 10  # room for a copy of one of its two large functions
    sh("greencc", "rewrite", ".", "--inline-bytes", limit)
    said = sh("greencc", "exec").stderr
    size = int(said.partition(f"{plain} bytes of code grew to ")[2].split()[0])
    assert plain < size <= limit
    sh("greencc", SOURCES / "hot_main.c", "hot_library.o", "-o", "app")
    assert len({"hot", "cold"} & calls(profile("./app", options=["--tracer", "count"])).keys()) == 1
