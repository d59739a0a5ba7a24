import sys
import time
from contextlib import closing

import pytest

from greencc.analysis.calibrate import loads
from greencc.analysis.calibrate.loads import Load
from greencc.analysis.calibrate.machine import measure
from greencc.binary.costs import load_costs
from greencc.meters.choice import METERS
from greencc.meters.meter import Channel
from greencc.meters.pmu import open_task_event
from greencc.meters.sensors import Sensor, SensorMeter
from greencc.models.cpu_time import cpu_time_model
from greencc.models.microarchitecture import detect_cpu
from greencc.record.idle import idle_power


@pytest.fixture
def simulated(monkeypatch):
    """A meter of 10 W, and 6 W more for each CPU that this process's children keep busy."""
    try:
        clock = open_task_event("task-clock")
    except OSError as error:
        pytest.skip(f"perf_event_open is refused here: {error}")

    before = time.process_time()

    def joules():
        # The clock also counts the poller, which would add about 0.4 W to the stated idle power.
        return 10 * time.monotonic() + 6 * (clock.read()[0] / 1e9 - time.process_time() + before)

    sensor = Sensor(Channel("package", 0, True), joules, cumulative=True)
    meter = SensorMeter("simulated", "test", [sensor], 1_000_000)
    monkeypatch.setitem(METERS, "simulated", lambda _: meter)
    monkeypatch.setattr(loads, "_MEMORY_MIB", 32)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    with closing(clock):
        yield meter


@pytest.mark.alone
def test_the_kernels_calibrate_every_model(calibrate, simulated):
    result = calibrate("--meter", "simulated", "--seconds", 0.1, "--events", "page-faults")
    assert result["source"].startswith("38 runs")
    assert result["idle_watts"] == pytest.approx(10, rel=0.05)
    assert result["events"]["nanojoules"]["task-clock"] == pytest.approx(6, rel=0.05)
    assert result["errors"]["events"] < 0.1
    assert cpu_time_model(detect_cpu()).watts == pytest.approx(6, rel=0.05)
    assert idle_power(simulated, []).source == "calibration"
    assert min(result["costs"]["factors"].values()) > 0
    load_costs.cache_clear()
    table = result["costs"]["table"]
    assert load_costs(table.partition("/")[0]).name.startswith(f"{table}+calibrated")


def test_without_a_meter_it_says_what_to_do(calibrate):
    assert "model, and this needs a meter" in calibrate("--meter", "model", status=2)
    assert "no event is named cycels" in calibrate("--events", "cycels", status=2)


def test_the_events_of_every_copy_are_counted(simulated):
    one, three = (Load("python", [sys.executable, "-c", ""], copies) for copies in (1, 3))
    runs, _ = measure(simulated, [one, three], ["page-faults"], [])
    assert runs[1].counts["page-faults"] == pytest.approx(
        3 * runs[0].counts["page-faults"], rel=0.1
    )
