"""`greencc diff` on programs that are built and run."""

import shutil
from pathlib import Path

import pytest

from greencc.analysis.gate.matching import align
from tests.support.commands import PROGRAMS, report, sh

LIMIT = "--fail-above=2%"
SOURCE = "gate/regresses.c"
STATIC = """\
__attribute__((noinline)) static int helper(volatile int *value) {
  for (int i = 0; i < ROUNDS; i++)
    *value *= 3;
  for (int i = 0; i < 500; i++)
    *value ^= 5;
  return *value;
}
int NAME(volatile int *value) { return helper(value); }
"""
MAIN = """\
int left(volatile int *), right(volatile int *);
__attribute__((noinline)) static int NAME(volatile int *value) { return *value / 7; }
int main(void) {
  volatile int value = 0;
  return left(&value) + right(&value) + NAME(&value) == 1;
}
"""


def changed(rows):
    return [row for row in rows if row["counted_change_joules"]]


def test_a_rise_of_three_per_cent_is_caught_and_named(greencc, built):
    for name, flags in (("base", ()), ("again", ()), ("more", ("-DMORE=3",))):
        greencc("run", "-q", "-o", name, built(SOURCE, *flags), "4000000")
    assert greencc("diff", "base", "again", LIMIT).startswith("Pass")
    text = greencc("diff", "base", "more", LIMIT, status=1)
    assert "most in parse" in text.splitlines()[0]
    assert "weighted by fixed costs" in " ".join(text.split())

    (test,) = greencc("diff", "base", "more", "--format=json")["tests"]
    counts = test["checks"]["counts"]
    assert counts["before_joules"] == pytest.approx(report("base")["counted"]["joules"])
    assert 0.02 < counts["change"] < 0.04
    for table in ("functions", "lines"):
        rise = sum(row["counted_change_joules"] for row in changed(test[table]))
        assert rise == pytest.approx(counts["after_joules"] - counts["before_joules"], rel=1e-3)


def test_library_cost_is_charged_to_the_calling_line(greencc, built):
    for name, flags in (("base", ()), ("rescans", ("-DRESCAN",))):
        greencc("run", "-q", "-o", name, built(SOURCE, *flags), "200000")
    (test,) = greencc("diff", "base", "rescans", LIMIT, "--format=json")["tests"]
    worst = max(test["lines"], key=lambda row: row["change_joules"])
    assert "the calling line" in (PROGRAMS / SOURCE).read_text().splitlines()[worst["line"] - 1]


def test_code_is_matched_across_folders_moved_lines_and_equal_names(greencc):
    def record(folder, rounds, name, edit):
        files = {
            "left/util.c": edit(STATIC.replace("ROUNDS", "1000").replace("NAME", "left")),
            "right/util.c": edit(STATIC.replace("ROUNDS", rounds).replace("NAME", "right")),
            "main.c": MAIN.replace("NAME", name),
        }
        for path, text in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(text)
        sh("greencc", "-O1", *edit(list(files)), "-o", "app", cwd=folder)
        greencc("run", "-q", "-o", f"{name}.greencc", f"{folder}/app")
        shutil.rmtree(folder)

    def moved(thing):
        if isinstance(thing, list):
            return thing[::-1]
        return "\n" * 5 + thing.replace("3;\n", "3;\n\n\n")

    record("one", "1000", "old", lambda thing: thing)
    record("deeper/two", "2000", "new", moved)
    (test,) = greencc("diff", "old.greencc", "new.greencc", "--format=json")["tests"]
    functions = {(row["name"], row["file"], row["status"]) for row in changed(test["functions"])}
    assert functions == {
        ("helper", "deeper/two/right/util.c", None),
        ("old", "one/main.c", "gone"),
        ("new", "deeper/two/main.c", "new"),
    }
    lines = [row for row in changed(test["lines"]) if row["file"].endswith("util.c")]
    assert {(row["file"], row["line_before"], row["line"]) for row in lines} == {
        ("deeper/two/right/util.c", 2, 7),
        ("deeper/two/right/util.c", 3, 8),
    }


def test_an_edited_line_is_found_beside_a_new_one():
    before = {1: ("add",), 2: ("mul",), 3: ("ret",)}
    after = {11: ("add",), 12: ("div",), 13: ("call",), 14: ("ret",)}
    assert list(align(before, after, 10))[:2] == [(1, 11), (2, 12)]
    assert list(align(before, after, 10))[-1] == (3, 14)
