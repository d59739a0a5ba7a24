import csv
import json
import math
import os
import re
import shutil
from pathlib import Path

import pytest

from greencc.analysis.estimate.tables import ITERATION
from greencc.analysis.estimate.targets import estimate
from greencc.binary.binary import Binary
from greencc.commands import dispatch
from tests.support.commands import build, clang, function, profile, sh

NESTS = Path(__file__).with_name("nests.c")


@pytest.fixture
def app(built):
    return Path(shutil.copy(built(NESTS), "app")).absolute()


@pytest.fixture
def say(capsys):
    def run(*arguments, status=0):
        assert dispatch(["estimate", *map(str, arguments)], ["estimate"]) == status
        return capsys.readouterr()[1 if status else 0]

    return run


@pytest.fixture
def targets(say):
    return lambda *arguments: json.loads(say(*arguments, "--format", "json"))["targets"]


def line_of(comment):
    lines = NESTS.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_loops_are_found_at_their_lines_and_weighed_by_depth(built, targets, level):
    (target,) = targets(built(NESTS, level))
    assert [row["name"] for row in target["functions"]][:2] == ["nested", "single"]
    loops = {row["line"]: row for row in target["loops"]}
    single, outer, inner = (loops.pop(line_of(name)) for name in ("single", "outer", "inner"))
    assert not loops
    assert (single["depth"], outer["depth"], inner["depth"]) == (1, 1, 2)
    assert inner["file"] == str(NESTS)
    assert 1 < outer["iterations"] < inner["iterations"]
    assert outer["joules_with_inner_loops"] == pytest.approx(outer["joules"] + inner["joules"])


def test_blocks_add_up_to_their_functions(app, targets):
    (target,) = targets(app)
    for row in target["functions"]:
        blocks = [block for block in target["blocks"] if block["function"] == row["name"]]
        assert sum(b["joules"] for b in blocks) / row["joules"] == pytest.approx(1)
        assert sum(b["length"] * b["frequency"] for b in blocks) == pytest.approx(
            row["instructions"]
        )


def test_code_without_branches_is_estimated_as_a_run_counts_it(app, targets):
    counted = function(profile(app, options=["--tracer", "count"]), "straight")
    estimated = function(targets(app)[0], "straight")
    assert estimated["instructions"] == pytest.approx(counted["instructions"])
    assert estimated["joules"] / counted["counted_joules"] == pytest.approx(1)


def test_a_nest_too_deep_for_integers_stays_finite_and_first(targets):
    (target,) = targets(build(NESTS, "-O0", "-DDEEP"))
    assert target["functions"][0]["name"] == "deep"
    assert all(0 < row["joules"] < math.inf for row in target["functions"] + target["blocks"])


def test_a_budget_goes_to_the_longest_loop(built):
    binary = Binary(str(built(NESTS, "-DMISLEADING")))
    first, *_ = estimate("app", binary, [ITERATION], None).tables[ITERATION]
    assert first["function"] == "long_body"
    assert estimate("app", binary, [ITERATION], None, 1).tables[ITERATION] == [first]


def test_loops_that_never_end_and_cold_ones_are_left_out(built, targets, say):
    app = built(NESTS, "-DMISLEADING")
    loops = {row["function"]: row for row in targets(app)[0]["loops"]}
    assert {name for name, row in loops.items() if row["endless"]} == {"forever", "fatal"}
    assert {name for name, row in loops.items() if row["cold"]} == {"unlikely"}
    names = re.findall(r"per loop iteration +(\w+)", say(app))
    assert sorted(names) == ["long_body", "nested", "single"]


def test_an_iteration_costs_what_a_run_counts(built, targets):
    app = shutil.copy(built(NESTS, "-DMISLEADING"), "./app")
    (loop,) = (row for row in targets(app)[0]["loops"] if row["function"] == "long_body")
    counted = function(profile(app, options=["--tracer", "count"]), "long_body")["counted_joules"]
    assert loop["joules_per_iteration"] == pytest.approx(counted / 100_000, rel=0.001, abs=0)


def test_text_and_csv_name_their_basis(app, say):
    text = say(app, "--by", "loop", "--top", "1")
    assert "static estimate per call, not measured" in text
    assert f"nests.c:{line_of('inner')}" in text
    assert "single" not in text
    say(app, "--format", "csv", "--by", "block", "--top", "2", "-o", "out.csv")
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert [(row["target"], row["basis"]) for row in rows] == [("app", "static")] * 2


def test_a_folder_lists_each_real_target_once(app, targets, say):
    for copy in ("lib/tool", "CMakeFiles/3.25/CompilerIdC/a.out", "meson-private/sanity.exe"):
        Path(copy).parent.mkdir(parents=True)
        shutil.copy(app, copy)
    Path("link").symlink_to(app)
    Path("torn").write_bytes(app.read_bytes()[:100])
    shutil.copy("/bin/sh", "plain")
    os.mkfifo("pipe")
    assert [target["name"] for target in targets(".")] == ["app", "lib/tool"]
    assert say(".", "--by", "target").count("not run") == 2


def test_the_last_run_is_the_newest_of_this_binary(app, targets, say):
    assert targets(app)[0]["last_run"] is None
    sh("greencc", "run", "./app")
    sh("greencc", "run", "./app", "again")
    sh("greencc", "run", shutil.copy(app, "./other"))
    Path(".greencc/tests").mkdir()
    sh("greencc", "run", "-o", ".greencc/tests/a.greencc", "./app", "as", "a test")
    Path(".greencc/torn.greencc").write_text("not a profile")
    run = targets(app)[0]["last_run"]
    assert run["command"] == ["./app", "again"]
    assert (run["basis"], run["costliest_function"]) == ("modelled", "nested")
    assert 0 < run["target_joules"] <= run["program_joules"] * (1 + 1e-9)
    assert not run["changed_since"]

    relinked = sh("greencc", "-O1", NESTS, "-o", app, env=os.environ | {"GREENCC_REPORT": "1"})
    heading, first, *_ = relinked.stderr.splitlines()
    assert "modelled, `app again`" in heading
    assert first.split()[3] == "nested"
    assert targets(app)[0]["last_run"]["changed_since"]
    assert "modelled, stale" in say(".", "--by", "target")


def test_a_run_in_the_source_folder_is_found_from_the_build_folder(app, targets, monkeypatch):
    source, folder = Path("the source").absolute(), Path("out/bin").absolute()
    source.mkdir()
    folder.mkdir(parents=True)
    Path("out/CMakeCache.txt").write_text(f"A:BOOL=ON\nCMAKE_HOME_DIRECTORY:INTERNAL={source}\n")
    sh("greencc", "run", shutil.copy(app, folder), cwd=source)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("GREENCC_CACHE", str(source / "another cache"))
    assert Path(targets("app")[0]["last_run"]["profile"]).parent == source / ".greencc"


def test_the_link_report_is_a_few_lines_on_stderr():
    ascii_only = {"GREENCC_REPORT": "1", "PYTHONIOENCODING": "ascii"}
    linked = sh("greencc", "-O2", NESTS, "-o", "app", env=os.environ | ascii_only)
    heading, *rows = linked.stderr.splitlines()
    advice = f"`greencc run {Path('app').absolute()}` records a run"
    assert heading == f"greencc: app: static estimate, not measured; {advice}"
    assert sorted(row.split()[5] for row in rows) == ["nested", "single"]
    assert "\\" not in linked.stderr
    assert linked.stdout == ""


def test_no_probes_is_silent_at_a_link_and_explained_on_request(say):
    sh(clang(), "-c", NESTS)
    linked = sh("greencc", "nests.o", "-o", "plain", env=os.environ | {"GREENCC_REPORT": "1"})
    assert linked.stderr == ""
    for path in ("plain", "."):
        assert "CC=greencc" in say(path, status=2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing"], "cannot read"),
        ([NESTS], "not a whole ELF file"),
        ([os.devnull], "not a regular file"),
        (["app", "-o", "app"], "the binary itself"),
    ],
)
def test_bad_input_gets_one_line(app, say, arguments, cause):
    (line,) = say(*arguments, status=2).splitlines()
    assert cause in line
