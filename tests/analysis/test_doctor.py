import json
import os
import shutil
from pathlib import Path

from greencc.meters.choice import METERS
from tests.support.commands import UNPRIVILEGED, profile, sh
from tests.support.sysfs import write_zone


def doctor(*launcher, **variables):
    command = shutil.which("greencc"), "doctor", "--format", "json"
    document = json.loads(sh(*launcher, *command, env=os.environ | variables).stdout)
    return {check["name"]: check for check in document["checks"]}, document["run"]


def test_it_foretells_what_run_uses(sampler):
    name, launcher = sampler
    checks, run = doctor(*launcher)
    document = profile("true", launcher=launcher)
    assert run == {key: document[key] for key in ("tracer", "sampler", "meter", "basis")}
    assert run["sampler"] == name
    if name == "timers":
        assert checks["perf_event"]["state"] == "denied"
        assert checks["perf_event"]["remedy"]


def test_it_lists_every_source_and_builds_nothing():
    checks, _ = doctor(GREENCC_CACHE="cache")
    assert {checks[name]["state"] for name in ("clang", "llvm", "symbolizer", "timers")} == {"ok"}
    assert checks.keys() >= METERS.keys()
    assert checks["powercap"]["state"] == "absent"
    assert "not measured" in checks["model"]["detail"]
    assert not list(Path("cache").rglob("*.so"))


def test_a_working_meter_is_chosen(rapl):
    checks, run = doctor()
    assert checks["powercap"]["detail"] == "measures package"
    assert (run["meter"], run["basis"]) == ("powercap", "measured")


def test_a_denied_meter_comes_with_its_command(tmp_path):
    write_zone(tmp_path / "sys", "0", "package-0").chmod(0)
    environment = os.environ | {"GREENCC_SYSFS": str(tmp_path / "sys"), "COLUMNS": "80"}
    text = sh(*UNPRIVILEGED, "greencc", "doctor", env=environment).stdout
    assert f"`sudo chmod a+r {tmp_path}/sys/class/powercap/intel-rapl:*/energy_uj`" in text
    assert text.split("\n\n")[-1].startswith("greencc run will sample with")


def test_a_machine_with_no_tools_gets_install_commands():
    checks, run = doctor(PATH="/no/such/folder", GREENCC_CLANG="")
    for name in ("clang", "symbolizer"):
        assert checks[name]["state"] == "absent"
        assert "apt install" in checks[name]["remedy"]
    assert run["sampler"]


def test_an_incomplete_llvm_names_what_it_lacks(tmp_path):
    clang = tmp_path / "bin" / "clang"
    clang.parent.mkdir()
    clang.write_text(f"#!/bin/sh\necho 'clang version 18.1.0'; echo ' \"{clang}\" \"-cc1\"'\n")
    clang.chmod(0o755)
    checks, _ = doctor(GREENCC_CLANG=str(clang))
    assert "llc" in checks["llvm"]["detail"]
    assert "llvm-18-dev" in checks["llvm"]["remedy"]
