"""The narrowest lasting ways to get a privilege that greencc lacks, and what each one risks."""

import errno
import shlex
from collections.abc import Iterable
from pathlib import Path

from greencc.meters.sysfs import number


class Grant(str):
    """A remedy that gives a privilege. `doctor` shows its parts.

    As text it points to `doctor`, so that no message offers the commands without their risk.
    """

    goal: str
    commands: tuple[str, ...]
    risk: str
    afterwards: str

    def __new__(
        cls, goal: str, commands: Iterable[str], risk: str, afterwards: str = ""
    ) -> "Grant":
        grant = super().__new__(cls, f"`greencc doctor` shows how to {goal}, and the risk")
        vars(grant).update(goal=goal, commands=tuple(commands), risk=risk, afterwards=afterwards)
        return grant

    def __getnewargs__(self) -> tuple[object, ...]:  # type: ignore[override]
        return self.goal, self.commands, self.risk, self.afterwards


def _join(group: str) -> list[str]:
    return [f"sudo groupadd -f {group}", f'sudo usermod -aG {group} "$(id -un)"']


def _udev_rule(name: str, subsystem: str, rule: str) -> list[str]:
    line = shlex.quote(f'ACTION=="add|change", SUBSYSTEM=="{subsystem}", {rule}')
    return [
        f"echo {line} | sudo tee /etc/udev/rules.d/70-greencc-{name}.rules",
        "sudo udevadm control --reload",
        f"sudo udevadm trigger --settle --subsystem-match={subsystem}",
    ]


def read_energy(meter: str, subsystem: str, match: str, files: Iterable[str]) -> Grant:
    """Let one group read some files of the devices that a udev `match` picks."""
    # udev's own GROUP and MODE apply to device nodes, and not to files in sysfs.
    paths = " ".join(f"/sys%p/{file}" for file in files)
    rule = f'{match}, RUN+="/bin/chgrp energy {paths}", RUN+="/bin/chmod g+r {paths}"'
    return Grant(
        "let one group read it through a udev rule",
        [*_join("energy"), *_udev_rule(meter, subsystem, rule)],
        "Fine energy readings can reveal what other users and the kernel compute, keys included "
        "(CVE-2020-8694). Every program of the group's members gets them.",
        "log in again",
    )


USE_IPMI = Grant(
    "let one group use it through a udev rule",
    [*_join("ipmi"), *_udev_rule("ipmi", "ipmi", 'GROUP="ipmi", MODE="0660"')],
    "The group's members control the management controller. They can turn the machine off and "
    "make accounts on its console, so trust them as you do root.",
    "log in again",
)

# Above 2, Debian's kernels ask for CAP_SYS_ADMIN, so no narrow capability will do.
_SETTINGS = "/etc/sysctl.d/70-greencc.conf"
OWN_PERF_EVENTS = Grant(
    "let users sample their own programs",
    [f"echo kernel.perf_event_paranoid=2 | sudo tee {_SETTINGS}", f"sudo sysctl -p {_SETTINGS}"],
    "That is Linux's own default, and shows nobody another's program. But every user then reaches "
    "the kernel's perf code, where bugs have let users become root.",
)

# A capability on Python itself would go to every script of every user.
_LAUNCHER = "/usr/local/bin/perfmon-setpriv"
_CAPABILITIES = "+perfmon,+syslog"  # the second shows the addresses in /proc/kallsyms
_WRAPPER = "/usr/local/bin/with-perfmon"
# The loader takes LD_LIBRARY_PATH, TMPDIR and more from a program that has file capabilities.
_WRAPPER_LINES = (
    "#!/bin/sh",
    f"SAVED=$(export -p) exec {_LAUNCHER} --inh-caps {_CAPABILITIES} --ambient-caps {_CAPABILITIES}"
    r' /bin/sh -c "eval \"\$SAVED\"; unset SAVED; exec \"\$@\"" sh "$@"',
)
ALL_PERF_EVENTS = Grant(
    "give one group CAP_PERFMON through a launcher",
    [
        *_join("perfmon"),
        f"sudo install -m 750 -g perfmon /usr/bin/setpriv {_LAUNCHER}",
        f"sudo setcap cap_perfmon,cap_syslog=ep {_LAUNCHER}",
        f"printf '%s\\n' {shlex.join(_WRAPPER_LINES)} | sudo tee {_WRAPPER}",
        f"sudo chmod 755 {_WRAPPER}",
    ],
    "The group's members can sample every process and the kernel, with their registers and stacks, "
    "read energy (CVE-2020-8694), and see the kernel's addresses and log. So can every program "
    "that they profile.",
    f"log in again, and put `{_WRAPPER}` before greencc",
)

CONTAINER_PERF_EVENTS = Grant(
    "allow perf events in a container",
    [],
    "Root in that container can sample every process of the host, and its kernel.",
    "add `--cap-add PERFMON` to `docker run`",
)


def perf_remedy(refusal: OSError, if_allowed: str = CONTAINER_PERF_EVENTS) -> str:
    """Return the remedy for a refused event. `if_allowed` serves where users have perf events."""
    paranoid = number(Path("/proc/sys/kernel/perf_event_paranoid"))
    if paranoid is None:
        return "use a kernel with CONFIG_PERF_EVENTS"
    if refusal.errno != errno.EACCES:  # the kernel's own answer; a seccomp profile's is EPERM
        return CONTAINER_PERF_EVENTS
    return OWN_PERF_EVENTS if paranoid > 2 else if_allowed
