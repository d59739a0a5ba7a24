"""Locked memory on 16 CPUs, and the remedies that `doctor` prints, as an ordinary user."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.real_kernel.guest.steps import (
    USUAL_MEMLOCK_KIB,
    expect,
    profile_of,
    reboots,
    run_steps,
    shell,
)
from greencc.tracers.locked_memory import Limits, perf_setting
from greencc.tracers.pt.buffers import PAGE_BYTES, plan_buffers

_CPUS = os.cpu_count() or 1
_OLD_MEMLOCK_KIB = 64  # before Linux 5.16, and in some containers
_STAND_IN_WATTS = 10
_QUEENS, _PLACEMENTS = 12, 856_188
_ROOTS_FILES = (
    "/sys/class/powercap/intel-rapl:0/energy_uj",
    "/sys/class/powercap/intel-rapl:0:0/energy_uj",
    "/sys/class/hwmon/hwmon0/energy1_input",
    "/dev/ipmi0",
)
_LAUNCHER = Path("/var/launcher")
# It notes every ring and buffer that its user has mapped, and then keeps each CPU busy.
_PROGRAM = (
    "sh -c 'grep -Hs perf_event /proc/[0-9]*/maps >maps; echo $PPID >parent; "
    f"exec /checkout/nqueens {_QUEENS} {_CPUS}'"
)

Rows = dict[str, Any]


def _doctor(before: str = "", memlock_kib: int = USUAL_MEMLOCK_KIB, **states: str) -> Rows:
    checks = json.loads(shell(f"{before} greencc doctor --format json", memlock_kib))["checks"]
    rows = {row["name"]: row for row in checks}
    for name, state in states.items():
        row = rows[name]
        expect(row["state"] == state, f"{name} is {row['state']}: {row['detail']}")
    return rows


def _apply(rows: Rows, *names: str) -> None:
    for name in names:
        expect(rows[name]["commands"], f"{name}: {rows[name]['remedy']}")
        for command in rows[name]["commands"]:
            print(f"        $ {command}")
            shell(command)


def _only_the_groups_read() -> None:
    for path in _ROOTS_FILES:
        users = shell(f"for u in user nobody; do ! sudo -u $u test -r {path} || echo $u; done")
        expect(users.split() == ["user"], f"of user and nobody, {users.split()} may read {path}")


def grants() -> None:
    """Apply what doctor prints on a new Debian system"""
    refused = ("perf_event", "powercap", "amd_energy", "ipmi")
    _apply(_doctor("", USUAL_MEMLOCK_KIB, **dict.fromkeys(("pt", *refused), "denied")), *refused)
    # qemu's controller answers, but it has no power reading.
    rows = _doctor(pt="ok", perf_event="limited", powercap="ok", amd_energy="ok", ipmi="broken")
    _only_the_groups_read()
    _apply(rows, "perf_event")
    _LAUNCHER.write_text(re.findall("`(.*)`", rows["perf_event"]["remedy"])[0])


def _mapped() -> tuple[Counter[int], Counter[int]]:
    """How many of each size, in KiB, the run had mapped: in greencc, and in other processes."""
    parent, sizes = shell("cat parent").strip(), (Counter[int](), Counter[int]())
    for pid, start, end in re.findall(r"/proc/(\d+)/maps:(\w+)-(\w+)", shell("cat maps")):
        sizes[pid != parent][int(end, 16) - int(start, 16) >> 10] += 1
    return sizes


def _sampled(profile: Any, sampler: str = "perf_event") -> None:
    """Shares mean nothing here: each CPU waits for the 15 others, wherever it happens to be."""
    row = next(row for row in profile["functions"] if row["name"] == "count_solutions")
    found = profile["sampler"], row["calls"], row["cpu_seconds"]
    right = found[:2] == (sampler, _PLACEMENTS) and row["cpu_seconds"] > 0
    expect(right, "with {}, count_solutions has {} calls and {:.2f} s".format(*found))


def _measured(profile: Any, meter: str) -> None:
    watts = profile["energy"]["total_joules"] / profile["wall_seconds"]
    right = profile["basis"] == "measured" and abs(watts / _STAND_IN_WATTS - 1) < 0.05
    expect(right, f"{meter} gives {watts:.2f} W, {profile['basis']}")


def buffers() -> None:
    """The kernel grants the first buffers that greencc plans"""
    for kib in (USUAL_MEMLOCK_KIB, _OLD_MEMLOCK_KIB):
        plan = plan_buffers(Limits(_CPUS, perf_setting("mlock_kb"), kib << 10, kib << 10), True)
        profile = profile_of(_PROGRAM, memlock_kib=kib)
        rings, perfs = _mapped()
        ring_kib = plan.ring_bytes >> 10
        trace_kib = plan.tries[0].trace_pages * PAGE_BYTES >> 10
        # A ring has a page of header.
        expect(rings[ring_kib + 4] == _CPUS, f"at ulimit -l {kib}, the sampler maps {dict(rings)}")
        expect(perfs[trace_kib] == _CPUS, f"at ulimit -l {kib}, perf maps {dict(perfs)}")
        _sampled(profile)
        _measured(profile, "powercap")


def attaches() -> None:
    """Attach to a running program, where perf maps its buffers before the sampler does"""
    pid = shell("/checkout/nqueens 20 1 &>/dev/null & echo $!").strip()
    try:
        profile = profile_of(f"--pid {pid} --duration 1")
    finally:
        shell(f"kill {pid}")
    expect(profile["sampler"] == "perf_event", f"{profile['sampler']} samples")
    expect("Intel PT recorded none" in str(profile["warnings"]), "perf started, on an empty trace")


@contextmanager
def _allowance_taken() -> Iterator[None]:
    """By default, perf maps just what a user may lock."""
    holder = "perf record -B -e dummy:u -o held.data sh -c 'echo $$ >holding; exec sleep 3600'"
    pid = shell(f"rm -f holding; mkfifo holding; {holder} &>/dev/null & cat holding")
    try:
        yield
    finally:
        shell(f"kill {pid}")


def crowded() -> None:
    """Another perf of the same user holds all of its allowance"""
    with _allowance_taken():
        _sampled(profile_of(_PROGRAM))
        _, perfs = _mapped()
        expect(perfs.total() == 3 * _CPUS, f"the two perfs map {dict(perfs)}")
        _sampled(profile_of(_PROGRAM, memlock_kib=_OLD_MEMLOCK_KIB), "timers")
        rows = _doctor(memlock_kib=_OLD_MEMLOCK_KIB, perf_event="denied", pt="denied")
        expect(rows["pt"]["commands"] == rows["perf_event"]["commands"], "one remedy serves both")
        _apply(rows, "pt")
        _doctor(memlock_kib=_OLD_MEMLOCK_KIB, perf_event="limited", pt="ok")


def lasts() -> None:
    """Each remedy still holds"""
    expect(perf_setting("mlock_kb") > 516, f"perf_event_mlock_kb is {perf_setting('mlock_kb')}")
    _only_the_groups_read()
    states = dict.fromkeys(("perf_event", "pt", "powercap", "perf", "amd_energy"), "ok")
    _doctor(_LAUNCHER.read_text(), USUAL_MEMLOCK_KIB, **states)


def launches() -> None:
    """Run through the launcher"""
    variables = "LD_LIBRARY_PATH=/opt/lib TMPDIR=/var/tmp"
    program = "sh -c 'env >variables; exec dd if=/dev/zero of=/dev/null bs=1M count=500'"
    profile = profile_of(f"--meter perf {program}", f"{variables} {_LAUNCHER.read_text()}")
    _measured(profile, "perf")
    names = [row["name"] for row in profile["functions"] if row["cpu_seconds"]]
    hottest = next((name for name in names if re.search("zero|clear_user|rep_stos", name)), None)
    expect(hottest, f"the kernel's function that fills dd's buffer is {hottest}")
    lost = set(variables.split()) - set(shell("cat variables").split())
    expect(not lost, f"the program loses {sorted(lost) or 'none'} of its variables")


if __name__ == "__main__":
    run_steps(grants, buffers, attaches, crowded, reboots, lasts, launches)
