"""What `diff` writes for CI, read back as CI would read it."""

import json
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from greencc.reports.sarif import in_repository

ODD = 'a,b:c%0A<&"]]>\n::error::\x01 [x](1){0}é'


@pytest.fixture
def suite(stored):
    sides = {"rose": 1500, "fell": 500, "same": 1000, ODD: 2000}
    for name, count in sides.items():
        stored(f"before/{name}.greencc", [1000], file="/project/a, b.c")
        stored(f"after/{name}.greencc", [count], file="/project/a, b.c")
    stored("before/unsure.greencc", [900, 1000, 1100])
    stored("after/unsure.greencc", [920, 1020, 1120], start=100)
    stored("after/new.greencc", [1000])
    return "diff", "before", "after", "--fail-above=2%"


def annotations(printed):
    *lines, verdict = printed.splitlines()
    assert verdict.startswith("Energy gate: ")
    found = (re.fullmatch(r"::(\w+) (.*?)::(.*)", line).groups() for line in lines)
    return [
        (level, dict(map(unquote, p.split("=")) for p in where.split(",")), unquote(message))
        for level, where, message in found
    ]


def test_annotations_have_a_level_and_a_line(suite, greencc):
    found = annotations(greencc(*suite, "--format=github", status=1))
    assert [level for level, _, _ in found] == ["error", "error", "warning", "notice"]
    (_, where, odd), (_, _, rose), (_, unsure, _), (_, _, fell) = found
    assert (where["file"], where["line"]) == ("a, b.c", "1")
    assert "a,b:c%0A<&" in odd
    assert rose.startswith(
        "This line of work adds 500 mJ by counts, 50.0% of the total. rose: Fail"
    )
    assert "saves 500 mJ" in fell
    assert "file" not in unsure


def test_annotations_stay_within_githubs_limit(stored, greencc):
    for number in range(12):
        stored(f"before/{number}.greencc", [1000])
        stored(f"after/{number}.greencc", [2000 + number])
    printed = greencc("diff", "before", "after", "--fail-above=2%", "--format=github", status=1)
    messages = [message for _, _, message in annotations(printed)]
    assert len(messages) == 10
    assert " 11: Fail" in messages[0]
    assert messages[-1].startswith("And 3 more")


def test_one_run_writes_sarif_and_junit_too(suite, greencc):
    assert greencc(*suite, "--also=sarif:a:b", "--also=junit:xml", status=1).startswith("Fail")
    (run,) = json.loads(Path("a:b").read_text())["runs"]
    assert [result["level"] for result in run["results"]] == ["error", "error", "note"]
    first = run["results"][0]
    assert first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%2C%20b.c"
    assert r"\[x\](1){{0}}" in first["message"]["text"]
    assert [n["level"] for n in run["invocations"][0]["toolExecutionNotifications"]] == ["warning"]

    (tests,) = ElementTree.parse("xml").getroot()
    assert [tests.get(n) for n in ("tests", "failures", "skipped")] == ["6", "2", "2"]
    outcomes = {case.get("name"): case[0].tag for case in tests}
    assert outcomes["unsure"] == outcomes["new"] == "skipped"
    assert outcomes["same"] == outcomes["fell"] == "system-out"
    assert outcomes[ODD.replace("\n", r"\n").replace("\x01", r"\x01")] == "failure"


def test_a_limit_that_cannot_be_applied_is_an_error(stored, greencc):
    pair = stored("a.greencc", [1000]), stored("b.greencc", [1000], exit_code=3)
    said = greencc("diff", *pair, "--fail-above=2%", "--format=github", "--also=junit:x", status=2)
    assert said.startswith("::error ")
    assert "exit status 3" in ElementTree.parse("x").find("*/*/error").get("message")


def test_a_file_outside_the_repository_is_not_marked(stored, greencc):
    outside = {"file": "/usr/include/a.h"}
    pair = stored("a.greencc", [1000], **outside), stored("b.greencc", [2000], **outside)
    printed = greencc("diff", *pair, "--fail-above=2%", "--format=github", status=1)
    assert [(level, [*where]) for level, where, _ in annotations(printed)] == [("error", ["title"])]
    assert not any(map(in_repository, ["../a.c", "src/../../a.c", "<built-in>"]))


@pytest.mark.parametrize("also", ["yaml:x", "junit", "junit:a.greencc", "junit:-", "junit:no/x"])
def test_a_bad_further_output_is_refused(stored, greencc, also):
    path = stored("a.greencc", [1000])
    assert "Energy" not in greencc("diff", path, path, "--also", also, status=2)
