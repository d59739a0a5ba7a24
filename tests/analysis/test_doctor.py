import json
import os
import re
import shutil
from fnmatch import fnmatch
from pathlib import Path

from greencc.meters.access import ALL_PERF_EVENTS
from greencc.meters.choice import METERS
from tests.support.commands import UNPRIVILEGED, profile, sh
from tests.support.sysfs import write_battery, write_files, write_zone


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
        assert "--cap-add PERFMON" in checks["perf_event"]["remedy"]
        assert checks["perf_event"]["risk"]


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


def test_a_meters_limits_are_stated(rapl, sysfs):
    write_battery(sysfs, power_now=12_000_000)
    write_files(sysfs / "bus/acpi/devices/INT0E0C:00", status=15)
    checks, _ = doctor()
    assert (checks["powercap"]["state"], "SGX" in checks["powercap"]["detail"]) == ("limited", True)
    assert "60 s or more, if its reading moves, with --meter battery" in checks["battery"]["detail"]


def test_a_denied_meter_is_opened_to_one_group_by_a_udev_rule(sysfs):
    counter = write_zone(sysfs, "0", "package-0")
    counter.chmod(0)
    row = doctor(*UNPRIVILEGED)[0]["powercap"]
    assert (row["state"], "CVE-2020-8694" in row["risk"]) == ("denied", True)
    (written,) = (line for line in row["commands"] if "tee /etc/udev/rules.d/" in line)
    rule = sh("sh", "-c", written.partition("| sudo tee")[0]).stdout
    assert fnmatch(counter.parent.name, re.search(r'KERNEL=="(.*?)"', rule)[1])
    for step in re.findall(r'RUN\+="(.*?)"', rule):  # as udev would, with a group that exists
        step = step.replace("/sys%p", str(counter.parent))
        sh(*step.replace(" energy ", f" {os.getgid()} ").split())
    assert counter.stat().st_mode & 0o777 == 0o040

    counter.chmod(0)
    text = sh(*UNPRIVILEGED, "greencc", "doctor").stdout
    assert {*row["commands"]} <= {line.strip() for line in text.splitlines()}
    assert row["risk"] in " ".join(text.split())
    assert text.split("\n\n")[-1].startswith("greencc run will sample with")


def test_the_perfmon_launcher_keeps_the_programs_variables_and_arguments(tmp_path):
    """The stand-in for setpriv drops what the loader drops for a file with capabilities."""
    launcher = tmp_path / "perfmon-setpriv"
    launcher.write_text('#!/bin/sh\nshift 4; exec env -u LD_LIBRARY_PATH -u TMPDIR "$@"\n')
    launcher.chmod(0o755)
    for line in (line for line in ALL_PERF_EVENTS.commands if "with-perfmon" in line):
        sh("sh", "-c", line.replace("sudo ", "").replace("/usr/local/bin", str(tmp_path)))
    variables = {"LD_LIBRARY_PATH": "/opt/it's $a\nlib", "TMPDIR": "/var/tmp"}
    shows = 'printf "%s|" "$LD_LIBRARY_PATH" "$TMPDIR" "${SAVED-}" "$0"'
    shown = sh("./with-perfmon", "sh", "-c", shows, "a  *", env=os.environ | variables).stdout
    assert shown.split("|") == [*variables.values(), "", "a  *", ""]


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
