import sys

import pytest

from greencc.models import cpu_time
from greencc.models.cpu_time import cpu_time_model
from greencc.models.microarchitecture import Cpu
from tests.support.commands import sh


def model(microarchitecture, server=True):
    return cpu_time_model(Cpu("Some CPU", microarchitecture, server=server))


def is_wider(wide, narrow):
    return (
        wide.low_watts / wide.watts < narrow.low_watts / narrow.watts
        and wide.high_watts / wide.watts > narrow.high_watts / narrow.watts
    )


@pytest.mark.parametrize("core", ["Haswell", "Cascade Lake", "Sapphire Rapids", "Zen 3", "Zen 4"])
def test_a_measured_server_core_is_fitted(core):
    fitted = model(core)
    assert (fitted.name, fitted.fitted) == (core, True)
    assert 0 < fitted.low_watts < fitted.watts < fitted.high_watts
    assert 1 < fitted.watts < 10


def test_a_desktop_borrows_from_the_servers_of_its_core():
    desktop, server = model("Zen 3", server=False), model("Zen 3")
    assert desktop.watts == server.watts
    assert not desktop.fitted
    assert is_wider(desktop, server)


@pytest.mark.parametrize(
    ("core", "lender"), [*cpu_time._RELATIVES.items(), ("Neoverse V2", "Zen 2")]
)
def test_a_core_without_measurements_names_its_lender(core, lender):
    borrowed = model(core)
    assert (borrowed.name, borrowed.fitted) == (f"{core} (as {lender})", False)
    assert borrowed.watts == model(lender).watts
    assert is_wider(borrowed, model(lender))


@pytest.mark.parametrize("core", [None, "Cortex-A72"])
def test_any_other_cpu_gets_the_generic_model(core):
    generic = model(core)
    assert (generic.name, generic.fitted) == ("generic", False)
    assert model("Zen 3").watts < generic.watts < model("Nehalem").watts
    assert is_wider(generic, model("Zen 3"))


def test_the_model_needs_no_numpy():
    script = "import sys, greencc.models.cpu_time; print('numpy' in sys.modules)"
    assert sh(sys.executable, "-c", script).stdout == "False\n"
