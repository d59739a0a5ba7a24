"""The release's calibration and event model are used whole. test_profiles.py has the others."""

import json
import os
import re
from dataclasses import asdict
from pathlib import Path

import pytest

from greencc.models.events import read_event_model
from greencc.models.microarchitecture import detect_cpu
from tests.released.expected import RELEASE, assert_kept
from tests.support.commands import profile, sh
from tests.support.sysfs import write_zone

CALIBRATION = json.loads((RELEASE / "calibration.json").read_text())
EVENTS = json.loads((RELEASE / "events.json").read_text())


@pytest.fixture
def calibrated(tmp_path, monkeypatch):
    """As if it had been made on this host, of this processor and the simulated meter."""
    text = Path("calibration.json").read_text()
    text = text.replace("example /opt/sysfs", f"{os.uname().nodename} {tmp_path / 'sys'}")
    name = re.sub("[^a-z0-9]+", "-", detect_cpu().name.lower()).strip("-")
    Path("config/calibration").mkdir(parents=True)
    Path(f"config/calibration/{name}.json").write_text(text)
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path / "config"))


def test_run_and_doctor_use_the_calibrated_watts(calibrated):
    watts = CALIBRATION["cpu_watts"]
    assert_kept(watts, profile("true", options=["--meter", "model"])["model"])
    said = sh("greencc", "doctor", "--format", "json", status=None).stdout
    assert f"{watts['watts']:.1f} W" in said
    assert f"calibrated {CALIBRATION['cpu']}" in said


def test_run_uses_the_calibrated_idle_power(calibrated, rapl, tmp_path):
    dram = write_zone(tmp_path / "sys", "0:0", "dram", range_uj=20_000_000)
    dram.unlink()
    dram.symlink_to(rapl)  # a domain that does not advance is left out
    watts = sum(CALIBRATION["idle"]["channel_watts"])
    assert_kept({"watts": watts, "source": "calibration"}, profile("true")["idle"])


def test_estimate_uses_the_calibrated_costs(calibrated):
    old = json.loads(Path("calibrated-estimate.json").read_text())
    assert "+calibrated" in old["targets"][0]["cost_table"]
    assert_kept(old, json.loads(sh("greencc", "estimate", "steps.so", "--format", "json").stdout))


@pytest.mark.usefixtures("calibrated", "software_model")  # which skips where events are refused
@pytest.mark.parametrize(
    ("meter", "stored"), [("events", CALIBRATION["events"]), ("events:events.json", EVENTS)]
)
def test_run_uses_the_event_model(meter, stored):
    document = profile("true", options=["--meter", meter])
    model = document["model"]
    assert model["name"] == stored["name"]
    for end in ("low", "high"):
        assert model[f"{end}_watts"] / model["watts"] == pytest.approx(stored[f"{end}_factor"])


def test_every_weight_of_the_event_model_is_read():
    assert_kept(EVENTS, {"format": 1, **asdict(read_event_model("events.json"))})
