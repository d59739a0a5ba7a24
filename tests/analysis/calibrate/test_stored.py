import json
from pathlib import Path

import pytest

from greencc.base.errors import GreenccError
from greencc.binary.costs import CostTable, load_costs, read_table
from greencc.models.calibration import (
    Calibration,
    ClassCosts,
    CpuWatts,
    StepAndSlope,
    store_calibration,
)
from greencc.models.cpu_time import cpu_time_model
from greencc.models.events import read_event_model
from greencc.models.microarchitecture import Cpu, detect_cpu
from greencc.models.tenancy import Tenancy
from tests.support.commands import sh

XEON = Cpu("Intel(R) Xeon(R) Gold 6430", "Sapphire Rapids", server=True)


def store(cpu, **parts):
    load_costs.cache_clear()
    return store_calibration(cpu, Calibration(cpu.name, cpu.microarchitecture, **parts))


@pytest.mark.parametrize(
    ("cpu", "applies"),
    [
        (XEON, True),
        (Cpu("Intel(R) Xeon(R) Processor", "Sapphire Rapids"), True),
        (Cpu("Intel(R) Xeon(R) Platinum 8488C", "Sapphire Rapids"), False),
        (Cpu("Intel(R) Xeon(R) Processor", "Ice Lake"), False),
    ],
    ids=["same", "a VM that hides the model", "another model", "another core"],
)
def test_watts_go_to_the_same_processor_only(cpu, applies):
    store(XEON, cpu_watts=CpuWatts(21.5, 18, 25))
    assert (cpu_time_model(cpu).watts == 21.5) == applies


def test_a_calibrated_step_is_paid_only_on_a_dedicated_machine():
    store(XEON, cpu_watts=CpuWatts(21.5, 18, 25, StepAndSlope(18, 3, 0.5, 2, 0.1)))
    dedicated, shared = (cpu_time_model(XEON, tenancy) for tenancy in Tenancy)
    assert (dedicated.joules(4, 1), dedicated.high_watts) == (30, 42)
    assert (shared.joules(4, 1), shared.high_watts) == (12, 6)


def test_calibrated_costs_have_a_name_of_their_own():
    shipped, names = CostTable(read_table("x86-64")), set()
    for factor in (2, 3):
        store(detect_cpu(), costs=ClassCosts(shipped.name, {"divide": factor}))
        table = load_costs("x86-64")
        assert table.picojoules("div", "rcx") == factor * shipped.picojoules("div", "rcx")
        assert table.picojoules("add", "rax, 1") == shipped.picojoules("add", "rax, 1")
        names.add(table.name)
    assert len(names - {shipped.name}) == 2
    assert load_costs("aarch64").name == read_table("aarch64")["name"]


@pytest.mark.parametrize("damage", [("{", ""), ('"format": 1', '"format": 2'), ("21.5", "NaN")])
def test_a_damaged_calibration_is_named_and_can_be_forgotten(damage):
    path = store(detect_cpu(), cpu_watts=CpuWatts(21.5, 18, 25))
    path.write_text(path.read_text().replace(*damage))
    with pytest.raises(GreenccError, match=f"{path.name}.*calibrate"):
        cpu_time_model(detect_cpu())
    sh("greencc", "calibrate", "--forget")
    assert not path.exists()


def test_the_shipped_counter_models():
    default, pentium = read_event_model("haswell"), read_event_model("pentium4")
    assert default.low_factor < 0.5 and default.high_factor > 5
    assert pentium.joules(dict.fromkeys(pentium.nanojoules, 1e9)) == pytest.approx(654.471)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"format": 2}, "format"),
        ({"nanojoules": {"cycles": -1}}, ">= 0.0 at `nanojoules"),
        ({"nanojoules": {"cycles": "2,5"}}, "expected `float`, got `str` at `nanojoules"),
        ({"nanojoules": {}}, "no event"),
        ({"high_factor": 0.5}, "high_factor"),
        ({"name": None}, "name"),
    ],
)
def test_a_bad_model_file_names_the_cause(change, said):
    Path("model.json").write_text(json.dumps(read_event_model("haswell").to_json() | change))
    with pytest.raises(GreenccError, match=said):
        read_event_model("model.json")
