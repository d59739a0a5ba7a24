"""`greencc validate` on a machine that shows Intel PT. perf_record.py stands in for it."""

import json
import pickle
from pathlib import Path

import pytest

from greencc.analysis.accuracy.checks import check_counts
from greencc.measure.series import measure_once
from greencc.tracers.request import Request
from tests.support.commands import sh

QUICKLY = ["--runs", "1", "--scale", "0.05"]


def test_a_true_trace_agrees_with_the_counters(intel_pt, stepped):
    steps = stepped(instrumented=True)
    Path("steps.pickle").write_bytes(pickle.dumps(steps))
    # The stand-in needs some time to spread its steps over.
    command = ["sh", "-c", '"$0"; sleep 0.3', steps.mappings[0].path]
    check = check_counts("counts", measure_once(Request(tracer="pt", meter="model"), command))
    assert check.verdict == "pass"
    assert check.figures["blocks"] > 10


def test_a_trace_of_other_code_fails_and_no_joules_are_claimed(intel_pt, stepped):
    Path("steps.pickle").write_bytes(pickle.dumps(stepped()))
    text = " ".join(sh("greencc", "validate", *QUICKLY, status=1).stdout.split())
    assert "differ on 100.00% of the instructions" in text
    assert "Verdict: fail Failed: traced counts." in text
    assert "no claim can be made about joules" in text


@pytest.mark.alone
def test_a_trace_that_does_not_start_costs_no_other_check(intel_pt, rapl, monkeypatch):
    monkeypatch.setenv("RECORD_FAILS", "The PMU is busy.")
    result = sh("greencc", "validate", *QUICKLY, "--idle", "2", "--format", "json", status=None)
    found = {check["name"]: check for check in json.loads(result.stdout)["checks"]}
    for name in ("traced shares", "traced counts"):
        assert found[name]["verdict"] == "not judged"
        assert "The PMU is busy" in found[name]["summary"]
    assert found["total"]["figures"]["joules"] > 0
    assert len(found["sampled shares"]["figures"]["functions"]) == 4
