"""The verdicts, on figures whose truth is known."""

import io

import pytest

from greencc.analysis.accuracy import checks
from greencc.analysis.accuracy.machine import Accuracy
from greencc.analysis.accuracy.references import Reading
from greencc.profile import model
from greencc.profile.header import Machine, ModelInput, PowerModel, TraceSummary
from greencc.reports.accuracy import show_findings
from greencc.reports.terminal import Page


def totals(joules, seconds=1.0):
    return model.Totals(0, 0, seconds, seconds, joules, 0, 0, 0, joules, None, None)


def profile(run, **header):
    fields = ([], "/", "sample", None, "powercap", "measured", [], None)
    fields += (header.get("model"), None, Machine(), header.get("trace"))
    return model.Profile(*fields, warnings=[], runs=[run])


def together(hot, cool):
    rows = [model.Function(0, 0, "hot", joules=hot), model.Function(1, 0, "cool", joules=cool)]
    kernel = model.Function(2, None, "[kernel]", joules=7)
    return profile(model.Run(totals(hot + cool + 7), functions=[*rows, kernel]))


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        ([100.4, 100.5, 100.6], "pass"),
        ([95, 95.1, 95.2], "fail"),
        ([97, 100, 103], "unsure"),
        ([99], "pass"),
        ([200], "fail"),
    ],
)
def test_a_total_is_judged_by_its_whole_interval(ours, verdict):
    pairs = [(totals(joules), Reading(100, 1)) for joules in ours]
    assert checks.check_total("total", "perf stat", pairs).verdict == verdict


def test_the_references_own_start_is_allowed_for_but_time_that_greencc_missed_is_not():
    late = checks.check_total("total", "perf stat", [(totals(110, 1.1), Reading(100, 1))])
    missed = checks.check_total("total", "perf stat", [(totals(90, 0.9), Reading(100, 1))])
    assert late.figures["error"] == pytest.approx(0)
    assert missed.figures["error"] == pytest.approx(-0.1)


@pytest.mark.parametrize(
    ("runs", "verdict"),
    [
        ([(60, 20), (60.1, 20), (60, 20.1)], "pass"),
        ([(40, 40), (40.1, 40), (40, 40.1)], "fail"),  # as a split by time would give
        ([(60, 20), (66, 14), (54, 26)], "unsure"),
        ([(0, 0)], "fail"),
    ],
)
def test_shares_are_held_to_the_functions_alone(runs, verdict):
    alone = {"hot": [totals(30)] * 3, "cool": [totals(10)] * 3}
    assert checks.check_shares("shares", [together(*run) for run in runs], alone).verdict == verdict


def test_a_meter_that_shows_only_idle_judges_no_share():
    alone = {"hot": [totals(0)], "cool": [totals(0)]}
    assert checks.check_shares("shares", [together(1, 1)], alone).verdict == "not judged"


@pytest.mark.parametrize(
    ("traced", "gaps", "verdict"),
    [(1000, {}, "pass"), (900, {}, "fail"), (900, {"overflow": 3}, "unsure"), (None, {}, "fail")],
)
def test_only_gaps_excuse_a_trace_that_differs_from_the_counters(traced, gaps, verdict):
    run = model.Run(totals(1), [model.Object(0, "app", None, True)])
    run.functions = [model.Function(0, 0, "main"), model.Function(1, 0, "_start")]
    run.blocks = [
        model.Block(0, 0, 0, 9, 4, 1, 1000, 0, 0, None, None, traced),
        model.Block(1, 1, 9, 9, 4, 0, 10**6, 0, 0, None, None, 10**6),
    ]
    assert (
        checks.check_counts("counts", profile(run, trace=TraceSummary(True, {}, gaps))).verdict
        == verdict
    )


@pytest.mark.parametrize(("measured", "verdict"), [(4.9, "fail"), (29, "pass"), (31, "fail")])
def test_a_model_is_held_to_its_range(measured, verdict):
    watts = PowerModel("generic", 2, 1, 6, True, ModelInput.CPU_TIME)
    check = checks.check_model("model", profile(model.Run(totals(10)), model=watts), measured)
    assert check.verdict == verdict
    assert ("greencc calibrate" in check.summary) == (verdict == "fail")


@pytest.mark.parametrize(
    ("other", "overall"),
    [("pass", "pass"), ("unsure", "incomplete"), ("not judged", "incomplete"), ("fail", "fail")],
)
def test_only_a_full_set_of_passes_is_called_a_pass(other, overall):
    alone = {"hot": [totals(30)], "cool": [totals(10)]}
    found = [
        checks.check_shares("shares", [together(3, 1)], alone),
        checks.Assessment("b", other, ""),
    ]
    text = io.StringIO()
    show_findings(Page(text), Accuracy("Some CPU", "powercap", found, []))
    assert f"Verdict: {overall}\n" in text.getvalue()
    assert "hot 75.0% 75.0% +0.0 ± 0.0 50.0%" in " ".join(text.getvalue().split())
