"""`greencc diff` on invented profiles: mismatches, folders, the config file and the formats."""

import csv
import io
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from greencc.analysis.gate.policy import Policy, read_policy
from greencc.base.notices import Notice
from greencc.profile.header import Machine
from greencc.reports.markdown import escape

LIMIT = "--fail-above=2%"
AWKWARD = '=<script>alert("x")</script>|`a`*b*[c](d)\x1b[31m\n@everyone'


@pytest.mark.parametrize(
    ("difference", "words"),
    [
        ({"command": ["./app", "other"]}, "the commands differ"),
        ({"cost_table": "table-2"}, "the cost tables differ"),
        ({"cost_table": None}, "only the run before has counts"),
        ({"exit_code": 139}, "failed with exit status 139"),
        ({"tracer": "pt"}, "the tracers differ"),
        ({"partial": True}, "a window"),
    ],
)
def test_a_mismatch_is_said_and_stops_a_gate(greencc, stored, difference, words):
    sides = stored("a", [1000]), stored("b", [900], **difference)
    assert words in " ".join(greencc("diff", *sides).split())
    assert words in greencc("diff", *sides, LIMIT, status=2).splitlines()[-1]
    assert words in greencc("diff", *sides, LIMIT, "--allow-mismatch", "--format=markdown")


@pytest.mark.parametrize("difference", [{"meter": "powercap"}, {"machine": Machine(cpu="another")}])
def test_another_meter_or_machine_leaves_only_the_counts(greencc, stored, difference):
    sides = stored("a", [1000] * 3), stored("b", [1000] * 3, own=9.0, start=0.5, **difference)
    checks = greencc("diff", *sides, LIMIT, "--format=json")["tests"][0]["checks"]
    assert checks["counts"]["verdict"] == "pass"
    assert "differ" in checks["energy"]["doubt"]


def test_the_folders_of_a_command_may_differ(greencc, stored):
    before = stored("a", [1000], command=["/one/app", "--in=/one/data/x.txt"])
    after = stored("b", [1000], command=["/two/app", "--in=/two/data/x.txt"])
    assert "Warning" not in greencc("diff", before, after, LIMIT)


def test_a_gate_that_can_judge_nothing_does_not_pass(greencc, stored):
    Path("all.toml").write_text('exclude = ["*.c"]')
    sides = stored("a", [1000]), stored("b", [2000])
    assert "exclude less" in greencc("diff", *sides, LIMIT, "--config=all.toml", status=2)


def test_folders_are_compared_test_by_test(greencc, stored):
    rises = {"strict": 1030, "Suite.lenient": 1030, "fuzz_a": 5000, "sub/same": 1000}
    for name, count in rises.items():
        stored(f"a/{name}.greencc", [1000])
        stored(f"b/{name}.greencc", [count])
    for side in "ab":
        stored(f"{side}/will_fail.greencc", [1000], exit_code=1)
    stored("a/removed.greencc", [1000])
    stored("b/added.greencc", [10**9])
    Path("gate.toml").write_text(
        'fail_above = "2%"\n[tests]\nSuite.lenient = "5%"\n"fuzz_*" = "off"\nmisspelt = "1%"'
    )
    result = greencc("diff", "a", "b", "--config=gate.toml", "--format=json", status=1)
    assert {test["name"]: test["verdict"] for test in result["tests"]} == {
        "strict": "fail",
        "Suite.lenient": "pass",
        "fuzz_a": "no limit",
        "sub/same": "pass",
        "will_fail": "pass",
        "removed": "gone",
        "added": "new",
    }
    assert "misspelt" in result["warnings"][0]
    text = greencc("diff", "a", "b", "--config=gate.toml", "--fail-above=4%")
    assert "1 new" in text
    assert "Timed runs not judged" in text


def test_in_a_folder_only_a_test_that_broke_stops_the_gate(greencc, stored):
    for name in ("a/same", "b/same", "b/mended", "a/breaks"):
        stored(f"{name}.greencc", [1000])
    stored("a/mended.greencc", [10], exit_code=1)
    assert "1 not comparable" in greencc("diff", "a", "b", LIMIT)
    stored("b/breaks.greencc", [10], exit_code=134)
    assert "breaks: the run after failed" in greencc("diff", "a", "b", LIMIT, status=2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a/x.greencc", "missing"], "there is no profile missing"),
        (["a", "a/x.greencc"], "two of a kind"),
        (["a", "empty"], "holds no"),
        (["a", "b", LIMIT], "no test is on both sides"),
        (["a", "a", "--fail-above=0.5"], "write a percentage"),
        (["a", "a", "--fail-above=-2%"], "write a percentage"),
        (["a", "a", "--config=missing"], "cannot read missing"),
        (["a/x.greencc", "b/y.greencc", "-o", "b/y.greencc"], "one of the profiles"),
    ],
)
def test_bad_usage(greencc, stored, arguments, words):
    stored("a/x.greencc", [1])
    stored("b/y.greencc", [1])
    Path("empty").mkdir()
    assert words in greencc("diff", *arguments, status=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_as_any_editor_saves_it(encoding):
    text = 'fail_above = "2.5 %"\r\nfloor = "500 µJ"\r\nexclude = ["./vendor/"]\r\n'
    Path("gate.toml").write_bytes(text.encode(encoding))
    policy = read_policy(Path("gate.toml"))
    assert policy == Policy(0.025, pytest.approx(5e-4), ("./vendor/",))
    assert policy.excludes("src/vendor/z.c")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("fail_above = 2%", "is not TOML"),
        ("fail_above = 0.02", "write a percentage"),
        ('limit = "2%"', "no setting 'limit'"),
        ("floor = 5", "with a unit"),
        ('exclude = "vendor"', "not a list"),
        ("tests = 1", "not a table"),
        ('[tests]\nfail_above = "2%"', "move it to the top"),
    ],
)
def test_a_bad_config_file(greencc, text, words):
    Path("gate.toml").write_text(text)
    message = greencc("diff", "a", "b", "--config=gate.toml", status=2)
    assert words in message
    assert message.count("\n") == 1


@pytest.fixture
def awkward(greencc, stored):
    """The output in a format, with awkward text in a test's name, a function's and a path."""
    test = "=<b>|\x1b[1m\udcff"
    for side, count in (("a", 1000), ("b", 2000)):
        stored(
            f"{side}/{test}.greencc",
            [{AWKWARD: count}],
            file=AWKWARD,
            warnings=[Notice("awkward", AWKWARD)],
        )
    return lambda form: greencc("diff", "a", "b", LIMIT, f"--format={form}", status=1)


def test_awkward_names_in_a_terminal_and_json(awkward):
    text = awkward("text")
    assert text.replace("\n", "").isprintable()
    assert "\\x1b[1m\\udcff" in text
    assert awkward("json")["tests"][0]["cause"]["name"] == AWKWARD


def test_awkward_names_in_csv(awkward):
    rows = list(csv.DictReader(io.StringIO(awkward("csv"))))
    (function,) = (row for row in rows if row["kind"] == "function")
    assert function["name"].startswith("'=<script>")
    assert float(function["counted_change_joules"]) == pytest.approx(1e-6)
    assert all(cell.isprintable() and cell[:1] != "=" for row in rows for cell in row.values())


def test_awkward_names_in_markdown(awkward):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(awkward("markdown"))
    spans = [child for token in tokens for child in token.children or ()]
    assert {span.type for span in spans} == {"text", "strong_open", "strong_close"}
    shown = AWKWARD.replace("\x1b", "\\x1b").replace("\n", "\\n").replace("@", "@\u200b")
    assert shown in [span.content for span in spans]


@pytest.mark.parametrize(
    "text",
    ["# a", "- a", "12. a", "1) a", "> a", "---", "    a", "__a__ b_c", "~~a~~", "&lt;", "\\"],
)
def test_an_escaped_paragraph_reads_as_it_was(text):
    tokens = MarkdownIt().enable("strikethrough").parse(escape(text))
    assert tokens[0].type == "paragraph_open"
    assert [(span.type, span.content) for span in tokens[1].children] == [("text", text)]


def test_markdown_fits_in_a_comment(greencc, stored):
    names = [f"{'long' * 20}{number}" for number in range(900)]
    sides = stored("a", [dict.fromkeys(names, 10)]), stored("b", [dict.fromkeys(names, 20)])
    text = greencc("diff", *sides, "--format=markdown", "--top=0")
    assert len(text) < 65536
    assert "too long for a comment" in text
