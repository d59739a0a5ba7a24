"""A program that has more rights than its caller does nothing that our variables ask of it."""

import os
from pathlib import Path

import pytest

from greencc.tracers.counters import Counters
from greencc.tracers.ring import create_ring
from tests.support.commands import build, sh
from tests.support.sysfs import write_hwmon

NOBODY = 65534


def effects(program, folder):
    """Which of the variables were obeyed."""
    slots, marks, switch, sysfs = (folder / name for name in ("slots", "marks", "switch", "sys"))
    folder.mkdir()
    Counters(folder)
    with create_ring(marks) as ring:
        ring[48:56] = b"\xff" * 8  # `answered`, so that no request waits
    switch.touch()
    write_hwmon(sysfs, 0, "fam15h_power", power1_input=1_000_000_000)
    sh("chmod", "-R", "a+rwX", folder)
    variables = {
        "GREENCC_RECORDING": slots,
        "GREENCC_MARKS_V1": marks,
        "GREENCC_SWITCH_V1": switch,
        "GREENCC_SYSFS": sysfs,
    }
    before = marks.read_bytes()
    watts = sh(program, env={name: str(path) for name, path in variables.items()}).stdout
    obeyed = [
        any(slots.iterdir()),
        marks.read_bytes() != before,
        switch.read_bytes(),
        float(watts) == 1000,
    ]
    return [name for name, yes in zip(variables, obeyed, strict=True) if yes]


def can_raise_rights():
    ids = Path("/proc/self/uid_map").read_text().split()[2::3]
    return (
        os.geteuid() == 0
        and sum(map(int, ids)) > NOBODY
        and not os.statvfs(".").f_flag & os.ST_NOSUID
        and "NoNewPrivs:\t1" not in Path("/proc/self/status").read_text()
    )


@pytest.mark.parametrize("bit", ["u+s", "g+s"])
@pytest.mark.parametrize("flags", [(), ("-static", "-fPIC")])
def test_our_variables_are_ignored(flags, bit):
    if not can_raise_rights():
        pytest.skip("this needs root, another user, and set-user-ID bits that take effect")
    # Paths are relative, since the folders above this one are closed to other users.
    Path().chmod(0o755)
    program = build("strains_the_header.c", *flags)
    assert len(effects(program, Path("ordinary"))) == 4
    os.chown(program, NOBODY, NOBODY)
    sh("chmod", bit, program)
    assert effects(program, Path("privileged")) == []
