"""What the variables of mpirun, srun and their like say of the job that greencc runs in."""

import os
import re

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


def job_ranks() -> int | None:
    return _first_number(*_SIZE_VARIABLES)


def job_id() -> str | None:
    return next(filter(None, map(os.environ.get, _JOB_VARIABLES)), None)


def _first_number(*names: str) -> int | None:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal()), None)
