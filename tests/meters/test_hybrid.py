"""A processor with two kinds of core, whose hardware events are really the task clock."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import sh
from tests.support.sysfs import write_files

# The pin comes first, so that all of the load's time is on the E-core.
COUNT = """
import json, os, sys
from greencc.analysis.calibrate.loads import Load
from greencc.analysis.calibrate.machine import measure
from greencc.meters.meter import Channel
from greencc.meters.pmu import open_task_event
from greencc.meters.sensors import Sensor, SensorMeter
os.sched_setaffinity(0, [1])
open_task_event("r01c2", cpu=1).close()
meter = SensorMeter("any", "", [Sensor(Channel("gpu", 0, False), lambda: 1.0)], 10**8)
load = Load("true", ["true"], 1)
runs = measure(meter, [load], ["cycles", "r01c2"], [])[0]
os.environ["OLD_KERNEL"] = "1"
runs += measure(meter, [load], ["cycles"], [])[0]
print(json.dumps([run.counts for run in runs]))
"""


@pytest.fixture
def hybrid(built, sysfs, software_model):
    """The environment of a command that runs on it."""
    if not os.sched_getaffinity(0) >= {0, 1}:
        pytest.skip("this needs CPUs 0 and 1")
    write_files(sysfs / "bus/event_source/devices/cpu_core", type=4, cpus=0)
    write_files(sysfs / "bus/event_source/devices/cpu_atom", type=10, cpus=1)
    library = built("meters/hybrid_pmu.c", "-shared", "-fPIC", compiler="gcc")
    return os.environ | {"LD_PRELOAD": str(library)}


def test_calibrate_counts_on_an_e_core(hybrid):
    new, old = json.loads(sh(sys.executable, "-c", COUNT, env=hybrid).stdout)
    assert min(new["cycles"], new["r01c2"], old["cycles"]) > 0


def test_watch_counts_on_an_e_core(hybrid):
    model = {"format": 1, "name": "7 W", "nanojoules": {"cycles": 7}}
    Path("model.json").write_text(json.dumps(model | {"low_factor": 1, "high_factor": 1}))
    with subprocess.Popen(
        ["sh", "-c", "read x; while :; do :; done"], stdin=subprocess.PIPE
    ) as spin:
        try:
            os.sched_setaffinity(spin.pid, [1])
            spin.stdin.close()
            options = ["-n", 1, "--interval", 0.3, "--meter", "events:model.json", "--format=json"]
            result = sh("greencc", "watch", spin.pid, *options, env=hybrid, cold=True)
        finally:
            spin.kill()
    (thread,) = json.loads(result.stdout)["threads"]
    # The task clock runs on while a hypervisor has the CPU, so only the wall's time bounds it.
    assert 0 < 0.5 * 7 * thread["cpus"] < thread["watts"] < 1.5 * 7
