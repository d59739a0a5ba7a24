"""What /proc says about live processes, and the environment of this one."""

import os
import resource
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TICK_NS = 1_000_000_000 // os.sysconf("SC_CLK_TCK")
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"
# A hook is given these, and they would lead git to the hook's repository from any folder.
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_CONFIG",
    "GIT_SHALLOW_FILE",
)
_SECCOMP_MODE_FILTER = 2


def status_fields(pid: int) -> list[bytes]:
    """/proc/PID/stat from its third field, the state. The name before it may hold anything."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def process_file(pid: int, name: str) -> bytes:
    """Such as `maps`, which /proc/PID shows empty once the main thread has exited."""
    for task in os.listdir(f"/proc/{pid}/task"):
        with suppress(OSError):
            if content := Path(f"/proc/{pid}/task/{task}/{name}").read_bytes():
                return content
    return b""


def family(pid: int) -> list[int]:
    """A process and all below it."""
    children = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            children[int(status_fields(int(name))[1])].append(int(name))
    found = [pid]
    for parent in found:
        found += children[parent]
    return [member for member in found if member != os.getpid()]


def cpu_seconds(pid: int) -> tuple[float, float]:
    """User and system time so far, with that of children, living or waited for."""
    total = system = 0.0
    for member in family(pid):
        with suppress(OSError):
            _, kernel, *children = (int(n) * TICK_NS / 1e9 for n in status_fields(member)[11:15])
            # The id that clock_getcpuclockid makes. The clock is finer than /proc's ticks.
            total += time.clock_gettime(~member << 3 | 2) + sum(children)
            system += kernel + children[1]
    return total - system, system


def environment_without_repository() -> dict[str, str]:
    return {k: v for k, v in inherited_environment().items() if k not in _REPOSITORY_VARIABLES}


def inherited_environment() -> dict[str, str]:
    """The environment that greencc was given. Python adds LC_CTYPE to its own in the C locale."""
    environment = dict(os.environ)
    try:
        if b"\0LC_CTYPE=" not in b"\0" + Path("/proc/self/environ").read_bytes():
            environment.pop("LC_CTYPE", None)
    except OSError:
        pass
    return environment


@contextmanager
def without_blas_threads() -> Iterator[None]:
    """Import numpy inside this, or its threads spin during a measurement and take its signals."""
    before = os.environ.get(_BLAS_THREADS)
    os.environ[_BLAS_THREADS] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ[_BLAS_THREADS]
        else:
            os.environ[_BLAS_THREADS] = before


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def has_capability(number: int) -> bool:
    """Return whether this process has a capability in effect, in its own user namespace."""
    with suppress(OSError, IndexError):
        effective = Path("/proc/self/status").read_bytes().rsplit(b"CapEff:", 1)[1].split()[0]
        return bool(int(effective, 16) >> number & 1)
    return False


def seccomp_depth() -> int:
    """Return this process's seccomp mode plus its number of filters, which a sandbox raises."""
    return sum(_seccomp_status().values())


def seccomp_filters() -> int:
    """Return how many filters this process runs under. Before Linux 5.9, several count as one."""
    status = _seccomp_status()
    return status.get(b"Seccomp_filters:", int(status.get(b"Seccomp:") == _SECCOMP_MODE_FILTER))


def _seccomp_status() -> dict[bytes, int]:
    lines = process_file(os.getpid(), "status").splitlines()
    fields = (line.split() for line in lines if line.startswith(b"Seccomp"))
    return {name: int(value) for name, value in fields}
