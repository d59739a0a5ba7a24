"""Describes this machine for a profile's header."""

import os
from pathlib import Path

from greencc.base.job import job_id, job_ranks, rank
from greencc.base.paths import sysfs_root
from greencc.meters.sysfs import text
from greencc.models.microarchitecture import detect_cpu
from greencc.profile.header import Machine
from greencc.record.topology import read_topology


def describe_machine(cpus: list[int] | None) -> Machine:
    cpu, system, sysfs = detect_cpu(), os.uname(), Path(sysfs_root())
    settings = sysfs / "devices/system/cpu"
    governors = {text(path) for path in settings.glob("cpufreq/policy*/scaling_governor")}
    no_turbo, boost = text(settings / "intel_pstate/no_turbo"), text(settings / "cpufreq/boost")
    caps = {
        name: int(limit_uw) / 1e6
        for zone in sorted(sysfs.glob("class/powercap/intel-rapl:*"))
        if (name := text(zone / "name")).startswith("package")
        and (limit_uw := text(zone / "constraint_0_power_limit_uw")).isdecimal()
        and text(zone / "enabled") != "0"
    }
    return Machine(
        host=system.nodename,
        kernel=system.release,
        architecture=system.machine,
        cpu=cpu.name,
        microarchitecture=cpu.microarchitecture,
        cpus=os.cpu_count(),
        sockets=len({place.socket for place in read_topology().values()}),
        allowed_cpus=cpus or sorted(os.sched_getaffinity(0)),
        governor=", ".join(sorted(governors)) or None,
        turbo=no_turbo == "0" if no_turbo else boost == "1" if boost else None,
        power_cap_watts=caps or None,
        job_id=job_id(),
        rank=rank(),
        ranks=job_ranks(),
    )
