import math
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.commands import ROOT, sh
from tests.support.sysfs import set_value, ticking, write_hwmon, write_zone

INCLUDE = f"-I{ROOT / 'pass_plugin/include'}"
STRICT = ("-pedantic", "-Wshadow", "-Wconversion")


@pytest.fixture(params=[("gcc", "-std=c99"), ("g++", "-std=c++11")], ids=["c", "c++"])
def program(request, built):
    compiler, standard = request.param
    return built("meters/asks_power.c", standard, *STRICT, INCLUDE, "-pthread", compiler=compiler)


@contextmanager
def asking(program):
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:

        def ask(query):
            print(query, file=run.stdin, flush=True)
            return float(run.stdout.readline())

        yield ask
    assert run.returncode == 0


def test_packages_and_dram_through_a_wrap_and_a_reset(program, sysfs):
    names = {"0": "package-1", "0:0": "core", "0:1": "dram", "1": "psys", "2": "package-0"}
    zones = [write_zone(sysfs, number, name) for number, name in names.items()]
    with asking(program) as ask:
        with ticking(*zones):
            ask("e -1")

        def rise(value):
            before = [ask(f"e {socket}") for socket in (0, 1, -1)]
            for zone in zones:
                set_value(zone, value)
            return [ask(f"e {socket}") - b for socket, b in zip((0, 1, -1), before, strict=True)]

        assert rise(65_531_610_987) == [0, 0, 0]  # no package could have used that much
        assert rise(2_000_000) == pytest.approx([3, 6, 9], abs=1e-5)
        assert rise(0) == [0, 0, 0]
        assert math.isnan(ask("e 2"))


def test_power_follows_a_ticking_package(rapl, program):
    with asking(program) as ask:
        ask("p 0")
        sh("sleep", 0.5)
        assert ask("p 0") == pytest.approx(12, rel=0.25)


def test_amd_sensors(program, sysfs):
    write_hwmon(sysfs, 0, "fam15h_power", power1_input=30_000_000)
    write_hwmon(sysfs, 3, "fam15h_power", power1_input=40_000_000)
    with asking(program) as ask:
        assert (ask("p 1"), ask("p -1"), ask("e 0") > 0) == (40, 70, True)
    files = {"energy1_label": "Ecore000", "energy2_label": "Esocket1", "energy2_input": 0}
    device = write_hwmon(sysfs, 0, "zenergy", **files)
    with ticking(device / "energy2_input"), asking(program) as ask:
        assert (ask("e 1") > 0, math.isnan(ask("e 0"))) == (True, True)


def test_an_absent_or_frozen_meter_is_nan(program, sysfs):
    assert sh(program, input="e -1 p 0").stdout.split() == ["nan", "nan"]
    write_zone(sysfs, "0", "package-0", 5)
    assert sh(program, input="e -1 p 0").stdout.split() == ["nan", "nan"]


@pytest.mark.parametrize("program", [("gcc", "-std=c99")], indirect=True, ids=["c"])
def test_a_meter_that_sticks_is_nan_until_it_moves(program, sysfs):
    sensor = write_hwmon(sysfs, 0, "fam15h_power", power1_input=30_000_000) / "power1_input"
    with ExitStack() as programs:
        ask_sensor = programs.enter_context(asking(program))
        assert ask_sensor("p 0") == 30
        with ticking(counter := write_zone(sysfs, "0", "package-0")):
            ask_counter = programs.enter_context(asking(program))
            assert ask_counter("e 0") > 0
        for _ in range(2):  # the first window may hold the last tick
            time.sleep(0.06)
            watts = ask_counter("p 0")
        assert math.isnan(watts)
        time.sleep(1)
        assert all(map(math.isnan, [ask_counter("e 0"), ask_sensor("e 0"), ask_sensor("p 0")]))
        set_value(counter, int(counter.read_text()) + 1000)
        set_value(sensor, 31_000_000)
        assert (ask_counter("e 0") > 0, ask_sensor("p 0")) == (True, 31)


def test_c_and_cpp_files_share_one_count(sysfs):
    write_hwmon(sysfs, 0, "fam15h_power", power1_input=30_000_000)
    include = "#include <greencc_meter.h>\n"
    Path("a.c").write_text(include + "double a(void) { return greencc_energy(0); }")
    Path("b.cpp").write_text(
        include + '#include <unistd.h>\nextern "C" double a();\n'
        "int main() { a(); usleep(200000); return !(greencc_energy(0) > 30 * 0.2); }"
    )
    sh("gcc", INCLUDE, "a.c", "b.cpp", "-o", "both")
    sh("./both")
