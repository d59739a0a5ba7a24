"""Samples with per-thread CPU-time timers, from a preloaded library."""

import sysconfig
import zlib
from contextlib import suppress
from pathlib import Path

from greencc import core
from greencc.base.notices import Notice
from greencc.base.paths import cache_dir, spare_cache_dir
from greencc.base.processes import seccomp_filters
from greencc.core.events import Decoder
from greencc.tracers.ring import create_ring
from greencc.tracers.sampler import Sampler
from greencc.tracers.tracer import Evidence

LIBRARY = Path(core.__path__[0], "timers" + sysconfig.get_config_var("EXT_SUFFIX")).resolve()
_SEPARATORS = {" ", ":"}
ALLOW_PERF = "Allow perf_event_open, as `greencc doctor` describes"
# In the order of `enum obstacle` in cython_core/records.h.
_OBSTACLES = (
    (
        "sandboxed",
        "A process entered a seccomp sandbox that does not allow the timers' system calls, so they "
        "sampled no more of it",
        "Turn the sandbox off for this run, or see `greencc doctor` for perf_event_open",
    ),
    (
        "memory-locked",
        "The timers' buffer took a process that called mlockall over its limit, so they gave it "
        "up and sampled no more of that process",
        "Raise `ulimit -l` by 5 MiB",
    ),
    (
        "no-safe-stack",
        "A process has small stacks, and a signal stack that is too small or is a local variable, "
        "so the timers had no safe stack and sampled no more of it",
        ALLOW_PERF,
    ),
    (
        "no-timer",
        "Some threads were not sampled, because there was no timer or memory to spare for them",
        "Raise `ulimit -i` to over twice the number of threads",
    ),
    (
        "ticks-blocked",
        "A thread held the timers' signal back for over 5% of its time, as in a long handler with "
        "SA_ONSTACK. That time is charged to the code that ran next",
        ALLOW_PERF,
    ),
    (
        "thread-sanitizer",
        "The timers cannot run inside ThreadSanitizer, so a process was not sampled",
        "Build it without -fsanitize=thread, or see `greencc doctor` for perf_event_open",
    ),
)


class Timers(Sampler):
    name = "timers"

    def __init__(self, folder: Path, stacks: bool, kernel_only: bool = False) -> None:
        """With `kernel_only`, they sample only what an unprivileged perf event does not."""
        self._stacks, self._kernel_only = stacks, kernel_only
        self._obstacles: set[int] = set()
        self._path = folder / "timer-ring"
        self._ring = create_ring(self._path)
        self._library = _preloadable()

    def prepare(self, environment: dict[str, str]) -> None:
        environment["GREENCC_TIMER_RING"] = str(self._path)
        environment["GREENCC_TIMER_FILTERS"] = str(seccomp_filters())
        if self._kernel_only:
            environment["GREENCC_TIMER_KERNEL_ONLY"] = "1"
        if self._stacks:
            environment["GREENCC_TIMER_STACKS"] = "1"
        _append(environment, "LD_PRELOAD", str(self._library))
        # GCC's AddressSanitizer refuses to start behind a preloaded library.
        _append(environment, "ASAN_OPTIONS", "verify_asan_link_order=0")

    def drain(self, decoder: Decoder, last: bool) -> None:
        decoder.drain_ring(self._ring, last)
        self._obstacles = decoder.obstacles

    def close(self) -> None:
        self._ring.close()

    def finish(self, evidence: Evidence) -> None:
        if not self._kernel_only:
            super().finish(evidence)
            evidence.warnings += [Notice(*_OBSTACLES[number]) for number in sorted(self._obstacles)]


def _preloadable() -> Path:
    """LD_PRELOAD cannot quote a space or a colon. A link is kept, for children that live on."""
    if not _SEPARATORS & set(str(LIBRARY)):
        return LIBRARY
    folder = cache_dir("preload")
    if _SEPARATORS & set(folder):
        folder = spare_cache_dir("/tmp", "preload")
    link = Path(folder, f"{zlib.crc32(bytes(LIBRARY)):08x}.so")
    with suppress(FileExistsError):
        link.symlink_to(LIBRARY)
    return link


def _append(environment: dict[str, str], name: str, item: str) -> None:
    environment[name] = f"{environment[name]}:{item}" if environment.get(name) else item
