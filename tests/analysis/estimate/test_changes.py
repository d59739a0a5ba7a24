"""The estimate of an edit, against the exact counts of a run after it."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from greencc.analysis.estimate.renumbering import Line, Renumbering
from greencc.analysis.estimate.targets import estimate
from greencc.attribute.sources import fingerprint
from greencc.binary.binary import Binary
from tests.support.commands import report, sh

EDITS = Path(__file__).with_name("edits.c")
REPORTING = {"GREENCC_REPORT": "1"}


def text_without(mark):
    lines = EDITS.read_text().splitlines(keepends=True)
    return "".join(line for line in lines if not line.endswith(f"// {mark}\n"))


def link(folder, text, *flags):
    Path(folder, "app.c").write_text(text)
    return sh(
        "greencc", *flags, "app.c", "-o", "app", cwd=folder, env=os.environ | REPORTING
    ).stderr


def record(folder, *options):
    sh("greencc", "run", "--tracer", "count", *options, "./app", cwd=folder)


def counted(path):
    return {row["name"]: row["counted_joules"] for row in report(path)["functions"]}


class Edited:
    def __init__(self, folder):
        self.folder = folder
        self.said = (folder / "said").read_text()
        self.run = json.loads((folder / "estimate.json").read_text())["targets"][0]["last_run"]
        self.changes = {change["function"]: change for change in self.run["changes"]}
        self.before, self.after = (counted(folder / name) for name in ("before", "after"))

    def exact(self, name):
        return self.after[name] / self.before[name] - 1

    def text_at(self, name):
        return (self.folder / "app.c").read_text().splitlines()[self.changes[name]["line"] - 1]


@pytest.fixture(scope="module", params=["-O2", "-O1 -fno-pic -no-pie"])
def edited(request, made_once):
    def make(folder):
        link(folder, text_without("new"), *request.param.split())
        record(folder)
        shutil.copy(next(folder.glob(".greencc/*.greencc")), folder / "before")
        (folder / "said").write_text(link(folder, text_without("old"), *request.param.split()))
        sh("greencc", "estimate", "app", "--format", "json", "-o", "estimate.json", cwd=folder)
        record(folder, "-o", "after")

    return Edited(made_once((EDITS, request.param), make))


@pytest.mark.parametrize(
    "name",
    [
        *("more_work", "less_work", "rare_path", "unrolled", "line_replaced", "vector_work"),
        *("inlined_twice", "hoisted"),
    ],
)
def test_an_edit_costs_what_a_run_after_it_counts(edited, name):
    change = edited.changes[name]
    assert abs(edited.exact(name)) > 0.03
    assert change["fraction"] == pytest.approx(edited.exact(name), abs=0.01)
    assert change["joules"] == pytest.approx(change["fraction"] * change["recorded_joules"])


@pytest.mark.parametrize("name", ["more_work", "rare_path", "new_branch", "new_call", "unrolled"])
def test_a_change_is_placed_on_its_edit(edited, name):
    assert edited.text_at(name).endswith("// new")


def test_code_that_only_moved_or_did_not_run_is_not_reported(edited):
    assert edited.exact("cold") > 0.1
    assert edited.changes.keys().isdisjoint({"untouched", "unused_path", "cold", "mix"})


def test_a_new_branch_gets_a_range_that_holds_the_truth(edited):
    change = edited.changes["new_branch"]
    assert 0 < change["low_fraction"] < edited.exact("new_branch") < change["high_fraction"]


def test_a_new_call_costs_what_its_callee_did_in_the_run(edited):
    change = edited.changes["new_call"]
    assert change["calls"] == [{"callee": "mix", "calls": 20 * 3999, "fully_priced": True}]
    mix = next(row for row in report(edited.folder / "before")["functions"] if row["name"] == "mix")
    callee = 20 * 3999 * mix["counted_joules"] / mix["calls"] / edited.before["new_call"]
    assert change["fraction"] == pytest.approx(edited.exact("new_call") + callee, abs=0.01)


def test_a_saving_is_never_more_than_the_whole(edited):
    assert -1 < edited.changes["now_unrolled"]["fraction"] < edited.exact("now_unrolled") < 0


def test_what_has_no_price_is_named(edited):
    changes = edited.changes
    assert changes["library_call"]["calls"] == [
        {"callee": "strlen", "calls": 20 * 3999, "fully_priced": False}
    ]
    assert edited.exact("outsourced") < 0
    assert changes["outsourced"]["joules"] is None, "strlen may cost more than what it replaced"
    assert changes["new_loop"]["doubts"] == ["new-loop"]
    assert 0 < changes["new_loop"]["fraction"] < edited.exact("new_loop")
    assert changes["new_loop"]["high_fraction"] is None
    untold = {"longer_loop": "loop-edited", "rewritten": "rewritten", "removed": "gone"}
    untold["rare_library_call"] = "new-branch-calls"
    assert changes["rare_library_call"]["calls"] == []
    for name, doubt in untold.items():
        assert (changes[name]["doubts"], changes[name]["joules"]) == ([doubt], None)


@pytest.mark.parametrize(
    ("name", "doubt"),
    [
        ("longer_step", "loop-edited"),
        ("step_in_body", "loop-edited"),
        ("one_line", "loop-edited"),
        ("turned_condition", "condition-edited"),
    ],
)
def test_an_edit_that_may_change_the_counts_gets_no_figure(edited, name, doubt):
    change = edited.changes[name]
    assert abs(edited.exact(name)) > 0.03
    assert (change["doubts"], change["joules"], change["fraction"]) == ([doubt], None, None)
    assert edited.text_at(name).endswith("// new")


def test_the_link_leads_with_the_run_and_labels_the_estimate(edited):
    heading, *rows = edited.said.splitlines()
    assert re.fullmatch(
        r"greencc: app: .*J of .*J in its last run \(modelled, `app`, .*\)", heading
    )
    assert [row.split()[3] for row in rows[:3]] == [f["name"] for f in edited.run["functions"][:3]]
    assert rows[3] == "  Changed since, as an estimate from that run's counts, not measured:"
    assert rows[-1].startswith(f"  and {len(edited.changes) - 5} more")


def test_one_edit_after_another():
    text = text_without("new")
    link(".", text, "-O2")
    record(".")
    cold = "/* Every line moves. */\n" + text.replace("  sink = n;\n", "  sink = n / sink;\n")
    cold = cold.replace("unsigned data[N]", "unsigned pad[999], data[N]")
    assert link(".", cold, "-O2").splitlines()[-1].startswith("  No change since")

    hot = cold.replace(
        "sink = data[i] * sink + mix(i);", "sink = data[i] * sink / (i + 1) + mix(i);"
    )
    line = 1 + hot[: hot.index("sink / (i + 1)")].count("\n")
    last = link(".", hot, "-O2").splitlines()[-1]
    assert re.fullmatch(rf" +\+\S+ .J +\+\d+% +untouched +app.c:{line}", last)

    (change,) = estimate("app", Binary("app"), (), None, code_bytes=10).last_run.changes
    assert (change.function, change.doubts, change.joules) == ("untouched", ["too-large"], None)


def test_without_lines_a_figure_is_right_or_missing():
    link(".", text_without("new"), "-O2", "-g0")
    record(".", "-o", "before")
    link(".", text_without("old"), "-O2", "-g0")
    changes = estimate("app", Binary("app"), (), None).last_run.changes
    record(".", "-o", "after")
    before, after = counted("before"), counted("after")
    priced = {c.function: c.fraction for c in changes if c.joules and not c.calls and not c.doubts}
    assert {"more_work", "less_work"} <= priced.keys()
    assert priced == pytest.approx({n: after[n] / before[n] - 1 for n in priced}, abs=0.01)


def test_lines_keep_their_names_through_an_edit():
    source = Path("a.c").absolute()
    source.write_text("a\nmoved\nb\nc\nold\nd\ngone\ne\n")
    then = fingerprint(str(source))
    source.write_text("added\na\nb\nc\nnew\nd\ne\nmoved\n")
    lines = Renumbering([then])
    recorded = [lines.recorded(str(source), number)[1:] for number in range(1, 9)]
    assert [number for number, _ in recorded] == [2, 8, 3, 4, 5, 6, 7, 7]
    assert [index for index, (_, is_edited) in enumerate(recorded, 1) if is_edited] == [5, 7]
    assert lines.current(str(source), 1) == Line(str(source), 1, True)

    then.line_digests = None  # as in a profile of the first release
    assert Renumbering([then]).recorded(str(source), 3) == Line(str(source), 0)
