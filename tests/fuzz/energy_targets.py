"""Where energy figures come from: tables, models and sysfs."""

import json
import math
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from greencc.analysis.dataset.fit import FittedCosts, read_costs
from greencc.base.errors import Unavailable
from greencc.binary.costs import read_table
from greencc.meters.choice import METERS
from greencc.meters.wattmeter_csv import read_energy_csv
from greencc.models.calibration import calibration_path, find_calibration
from greencc.models.cpu_time import cpu_time_model
from greencc.models.events import read_event_model, shipped_path
from greencc.models.microarchitecture import detect_cpu
from greencc.record.topology import read_topology
from tests.fuzz import mutations
from tests.fuzz.harness import greencc, saved, target
from tests.support.sysfs import ticking

LOGS = [
    b"time,watts\n49.9,10.5\n50.001,12\n50.003,11\n50.1,13\n",
    b"Logger 7\n\nZeit;Energy\n[ms];[Wh]\n49900;1.000,5\n50002;1.000,6\n# end\n50100;1.000,7\n",
    b"date\ttime\tpower (mW)\n03/14/25\t2:05:09 PM\t1,200.5\n03/14/25\t2:05:10.5 PM\tn/a\n"
    b"03/14/25\t2:05:11 PM\t900\n",
    b'timestamp,"joules"\r\n2025-03-01T14:05:09+01:00,1\r\n2025-03-01T13:05:10.25Z,2e1\r\n',
]


@target(lambda: LOGS, mutations.text, 1000)
def wattmeter_log(data):
    """Both fit in 64 bits as nanoseconds and microjoules."""
    seconds, joules, _ = read_energy_csv(saved(data, "log.csv"), [])
    assert (np.diff(seconds) > 0).all() and (np.diff(joules) >= 0).all()
    assert abs(seconds).max() < 2**63 / 1e9 and joules[-1] < 2**63 / 1e6


def _observations():
    rows = [(n * 7 % 12 + 1, n * 5 % 11 + 1) for n in range(14)]
    lines = [f"2,{a}e9,{b}000000,{a}00,{20 + 3 * a + b}\n" for a, b in rows]
    return [f"seconds,cycles,cache-misses,task-clock (ms),joules\n{''.join(lines)}".encode()]


@target(_observations, mutations.text, 200)
def calibration_table(data):
    greencc("calibrate", "--csv", saved(data, "table.csv"), "--dry-run", "--format", "json")


@target(lambda: [shipped_path("haswell").read_bytes()], mutations.document, 300)
def event_model(data):
    model = read_event_model(str(saved(data, "model.json")))
    assert math.isfinite(model.joules(dict.fromkeys(model.nanojoules, 1e15)) * model.high_factor)
    (model.name + model.source).encode(errors="surrogateescape")


def _calibrations():
    calibration = {
        "format": 1,
        "cpu": "Some CPU",
        "microarchitecture": "Zen 4",
        "idle": {"meter": "host powercap", "channel_watts": [12.5, 2], "busy_cpus": 0.01},
        "cpu_watts": {"watts": 8, "low_watts": 6, "high_watts": 11},
        "events": json.loads(shipped_path("haswell").read_bytes()),
        "costs": {"table": "x86-64-v1", "factors": {"load": 1.5}},
    }
    return [json.dumps(calibration).encode()]


@target(_calibrations, mutations.document, 300)
def calibration(data):
    cpu = detect_cpu("model name: Some CPU\n")
    saved(data, calibration_path(cpu))
    model, found = cpu_time_model(cpu), find_calibration(cpu)
    assert 0 <= model.low_watts <= model.watts <= model.high_watts and model.watts > 0
    assert math.isfinite(model.high_watts * 1e15)
    names = [model.name, found.idle and found.idle.meter, found.costs and found.costs.table]
    "".join(name for name in names if name is not None).encode(errors="surrogateescape")


def _fitted_costs():
    table = read_table("x86-64")
    factors = dict.fromkeys(table["class_picojoules"], 1.5)
    return [
        FittedCosts("x86-64", table["name"], factors, "Some CPU", "measured").to_json().encode()
    ]


@target(_fitted_costs, mutations.document, 100)
def fitted_costs(data):
    costs = read_costs(saved(data, "costs.json"))
    assert costs.cost_table().name
    assert all(math.isfinite(factor * 1e30) for factor in costs.factors.values())


_RAPL, _PMU = "class/powercap/intel-rapl:0", "bus/event_source/devices/power"
_COUNTERS = [f"{_RAPL}/energy_uj", "cray/pm_counters/energy", "class/hwmon/hwmon0/energy1_input"]
_NAMES = {
    "class/hwmon/hwmon0/name": "amd_energy",
    "class/hwmon/hwmon1/name": "power_meter",
    "class/power_supply/BAT0/type": "Battery",
    "class/power_supply/BAT0/status": "Discharging",
    f"{_PMU}/type": "1",
    f"{_PMU}/events/energy-pkg": "event=0x00",
}
_VALUES = {
    f"{_RAPL}/name": "package-0-die-0",
    f"{_RAPL}/max_energy_range_uj": "65532610987",
    "cray/pm_counters/raw_scan_hz": "10",
    "class/hwmon/hwmon0/energy1_label": "Esocket0",
    "class/hwmon/hwmon1/power1_average": "150000000",
    "class/hwmon/hwmon1/power1_average_interval": "1000",
    "class/power_supply/BAT0/current_now": "-900000",
    "class/power_supply/BAT0/voltage_now": "12000000",
    f"{_PMU}/cpumask": "0-0",
    f"{_PMU}/events/energy-pkg.scale": "2.3e-8",
    "devices/system/cpu/cpu0/topology/physical_package_id": "0",
}


@target(lambda: ["\n".join(_VALUES.values()).encode()], mutations.text, 40)
def sysfs_values(data):
    """A line for each file. A meter is either unavailable, or gives what a recording can hold."""
    for name, value in (_NAMES | dict.fromkeys(_COUNTERS, "0")).items():
        saved(value.encode(), f"sys/{name}")
    for name, value in zip(_VALUES, [*data.split(b"\n"), *[b""] * len(_VALUES)], strict=False):
        saved(value + b"\n", f"sys/{name}")
    sysfs = os.path.abspath("sys")
    sockets = [place.socket for place in read_topology(sysfs).values()]
    with ticking(*(Path(sysfs, name) for name in _COUNTERS)):
        for name in ("powercap", "perf", "cray", "amd_energy", "acpi", "battery"):
            with suppress(Unavailable), (meter := METERS[name](sysfs)).reading([]) as read:
                assert 0 < meter.period_ns < 2**48 and all(0 <= uj < 2**48 for uj in read())
                sockets += [channel.socket or 0 for channel in meter.channels]
    assert max(sockets) < 2**20
