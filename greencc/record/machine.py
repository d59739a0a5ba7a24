"""Describes this machine and the job that greencc runs in."""

import os
import re
from pathlib import Path

from greencc.base.paths import sysfs_root
from greencc.meters.sysfs import text
from greencc.models.microarchitecture import detect_cpu
from greencc.profile.header import Machine
from greencc.record.topology import read_topology

_JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "PMIX_NAMESPACE")
_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")
_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_NODE_SIZE_VARIABLES = (
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",  # MPICH and Intel MPI
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "PALS_LOCAL_SIZE",
    "PMI_LOCAL_SIZE",
)


def rank() -> int | None:
    """This process's rank under mpirun or srun."""
    # A batch script has SLURM_PROCID too, but is no step of several tasks.
    in_step = os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1"
    return _first_number(*_RANK_VARIABLES, *(["SLURM_PROCID"] if in_step else []))


def node_ranks() -> int:
    """Return how many of the job's ranks may be on this machine. It errs towards more."""
    if rank() is None:
        return 1
    # As in "4(x2),3".
    slurms = re.findall(r"(?:^|,)(\d{1,9})", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    most = _first_number(*_NODE_SIZE_VARIABLES) or max(map(int, slurms), default=0)
    return most or _first_number(*_SIZE_VARIABLES) or 2


def _first_number(*names: str) -> int | None:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal()), None)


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
        job_id=next(filter(None, map(os.environ.get, _JOB_VARIABLES)), None),
        rank=rank(),
        ranks=_first_number(*_SIZE_VARIABLES),
    )
