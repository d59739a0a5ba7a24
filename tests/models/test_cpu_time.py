import io
import sys

import pytest

from greencc.models import cpu_time, microarchitecture
from greencc.models.cpu_time import cpu_time_model
from greencc.models.microarchitecture import Cpu, detect_cpu
from greencc.models.tenancy import Tenancy
from tests.support.commands import sh
from tests.support.sysfs import write_files


def model(microarchitecture, server=True):
    return cpu_time_model(Cpu("Some CPU", microarchitecture, server=server), Tenancy.SHARED)


def is_wider(wide, narrow):
    """The data gives both ranges the same lower end."""
    factors = [watts / m.watts for m in (wide, narrow) for watts in (m.low_watts, m.high_watts)]
    return factors == pytest.approx([0.26, 1.54, 0.26, 1.4])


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


@pytest.mark.parametrize(("core", "lender"), cpu_time._RELATIVES.items())
def test_a_core_without_measurements_names_its_lender(core, lender):
    borrowed = model(core)
    assert (borrowed.name, borrowed.fitted) == (f"{core} (as {lender})", False)
    assert borrowed.watts == model(lender).watts
    assert is_wider(borrowed, model(lender))


@pytest.mark.parametrize("core", [None, "Goldmont"])
def test_any_other_cpu_gets_the_generic_model(core):
    generic = model(core)
    assert (generic.name, generic.fitted) == ("generic", False)
    assert model("Zen 3").watts < generic.watts < model("Nehalem").watts
    assert is_wider(generic, model("Zen 3"))


@pytest.mark.parametrize(
    ("flags", "tenancy"), [("sse2 hypervisor", "shared"), ("vmx", "dedicated")]
)
def test_an_x86_guest_is_shared_and_has_no_step(flags, tenancy):
    chosen = cpu_time_model(detect_cpu(f"vendor_id: GenuineIntel\nflags: {flags}\n"))
    assert (chosen.tenancy, chosen.step_watts > 0) == (tenancy, tenancy == "dedicated")
    assert f"model:{tenancy}" in chosen.describe()


@pytest.mark.parametrize(
    ("folder", "files", "tenancy"),
    [
        ("class/dmi/id", {"sys_vendor": "Amazon EC2", "product_name": "c7g.large"}, "shared"),
        ("class/dmi/id", {"sys_vendor": "Amazon EC2", "product_name": "c7g.metal"}, "dedicated"),
        ("class/dmi/id", {"sys_vendor": "Microsoft", "product_name": "Virtual Machine"}, "shared"),
        ("class/dmi/id", {"sys_vendor": "Ampere(R)", "product_name": "Mt. Jade"}, "dedicated"),
        ("firmware/devicetree/base", {"compatible": "linux,dummy-virt\0"}, "shared"),
        ("firmware/devicetree/base", {"compatible": "raspberrypi,4-model-b\0"}, "dedicated"),
    ],
)
def test_arm_is_judged_by_its_firmware_and_takes_no_x86_watts(
    tmp_path, monkeypatch, folder, files, tenancy
):
    write_files(tmp_path / folder, **files)
    cpuinfo = io.StringIO("CPU implementer: 0x41\nCPU part: 0xd40\n")
    monkeypatch.setattr(microarchitecture, "open", lambda *_, **__: cpuinfo, raising=False)
    monkeypatch.setattr(microarchitecture, "sysfs_root", lambda: str(tmp_path))
    chosen = cpu_time_model(detect_cpu())
    assert (chosen.name, chosen.tenancy, chosen.fitted) == ("Arm, a rough guess", tenancy, False)
    assert chosen.step_watts == 0 < chosen.watts < 1


def test_the_model_needs_no_numpy():
    script = "import sys, greencc.models.cpu_time; print('numpy' in sys.modules)"
    assert sh(sys.executable, "-c", script).stdout == "False\n"
