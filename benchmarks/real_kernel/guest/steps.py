"""Runs commands as the ordinary user, and keeps the score."""

import json
import os
import pwd
import shutil
import subprocess
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

PASSED = "Every step passed."
USUAL_MEMLOCK_KIB = 8192
_USER = "user"
_FAILED = Path("/var/failed")


class CommandFailed(Exception):
    pass


def shell(line: str, memlock_kib: int = USUAL_MEMLOCK_KIB) -> str:
    """Run a line as in a new login, with the groups that the user has now. Return its stdout."""
    account = pwd.getpwnam(_USER)
    done = subprocess.run(
        ["bash", "-c", f"ulimit -l {memlock_kib} || exit; {line}"],
        user=account.pw_uid,
        group=account.pw_gid,
        extra_groups=os.getgrouplist(_USER, account.pw_gid),
        cwd=account.pw_dir,
        env={**os.environ, "HOME": account.pw_dir, "USER": _USER, "COLUMNS": "110"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise CommandFailed(f"`{line}` exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def profile_of(arguments: str, before: str = "", memlock_kib: int = USUAL_MEMLOCK_KIB) -> Any:
    """The JSON report of `greencc run ARGUMENTS`."""
    shell(f"{before} greencc run -q {arguments}", memlock_kib)
    profile = json.loads(shell("greencc report --format json"))
    for warning in profile["warnings"]:
        print(f"        warning: {warning}")
    return profile


def install_plugin() -> None:
    """Put the plugin that the host built where the user's first compile would have built it."""
    find = "from greencc.driver.plugin import *; from greencc.driver.toolchain import *"
    path = shell(f"python3 -c '{find}; print(plugin_path(find_toolchain()))'").strip()
    shutil.copytree("/checkout/plugin", os.path.dirname(path))


def set_paranoid(level: int) -> None:
    with open("/proc/sys/kernel/perf_event_paranoid", "w") as file:
        file.write(str(level))


def expect(holds: object, what: str) -> None:
    print(f"  {'ok  ' if holds else 'FAIL'}  {what}")
    if not holds:
        _FAILED.touch()


def reboots() -> None:
    """Reboot"""
    os.sync()
    Path("/proc/sysrq-trigger").write_text("b")


def run_steps(*steps: Callable[[], None]) -> None:
    """Run those that the kernel's command line names, or all. After a reboot, run the rest."""
    page_kib = os.sysconf("SC_PAGESIZE") >> 10
    print(f"Linux {os.uname().release}, {os.cpu_count()} CPUs, pages of {page_kib} KiB")
    names = [step.__name__ for step in steps]
    only = os.environ["only"].split(",") if os.environ["only"] else names  # noqa: SIM112
    if unknown := set(only) - set(names):
        raise SystemExit(f"{', '.join(unknown)} is not among the steps: {', '.join(names)}")
    for step in steps:
        if step.__name__ in only and not (begun := Path(f"/var/{step.__name__}.begun")).exists():
            begun.touch()
            print(f"{step.__name__}: {step.__doc__}")
            try:
                step()
            except Exception:
                traceback.print_exc()
                expect(False, "the step ends")
    print("A step failed." if _FAILED.exists() else PASSED)
