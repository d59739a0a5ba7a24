"""What to run, and what to trace it with."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field

from greencc.base.errors import Unavailable
from greencc.base.processes import inherited_environment
from greencc.base.stderr import StderrTail
from greencc.base.words import Word

_SAMPLED = ("perf_events", "marks", "counters", "google_benchmark")


class Tracing(Word):
    """The table of `--tracer`: a name, its help, and the modules of this package that it starts.

    Each module has `choose(request)`. They start in order, and one that runs a helper must come
    before `perf_events` and `clock`, which follow the next program that starts.
    """

    PT = "pt", "every branch, through Intel PT", "pt.session", *_SAMPLED
    SAMPLE = "sample", "timed samples and exact counts", *_SAMPLED
    COUNT = "count", "the counts alone", "clock", "marks", "counters"
    VALGRIND = "valgrind", "counts for libraries too, from a second run", "valgrind", *_SAMPLED
    SIMULATE = "simulate", "the same, with simulated caches and branches", "simulate", *_SAMPLED
    NONE = "none", "totals only", "clock", "marks"

    about: str
    modules: tuple[str, ...]

    def __new__(cls, name: str, about: str = "", *modules: str) -> "Tracing":
        row = str.__new__(cls, name)
        row._value_, row.about, row.modules = name, about, modules
        return row


@dataclass(frozen=True)
class Request:
    """What to record, and how."""

    command: list[str] = field(default_factory=list)
    pid: int | None = None
    """A running process, in place of a command."""
    folder: str | None = None
    """Where the program starts. By default, in greencc's own working folder."""
    environment: Mapping[str, str] = field(default_factory=inherited_environment)
    tracer: Tracing | None = None
    """By default, Intel PT where it works, and otherwise samples."""
    rerun_seconds: float | None = None
    """The longest that a second run, under valgrind, may take."""
    stacks: bool = True
    meter: str = "auto"
    require_measured: bool = False
    follows_measured: bool = False
    """An earlier run of its series was measured, so the meter's shortest span is halved."""
    earlier_doubt: Unavailable | None = None
    """Why an earlier run of its series was modelled. This one is then modelled too."""
    idle_watts: float | None = None
    """In place of a baseline."""
    delay_seconds: float = 0.0
    duration_seconds: float | None = None
    cpus: list[int] | None = None
    """Where the program may run, in the order that its threads should take."""
    node_ranks: int = 1
    """How many ranks of a job may be recording on this machine. The recorder fills it in."""
    no_aslr: bool = False
    """Ask for the same addresses in every run. A container may refuse."""
    discard_output: bool = False
    """Give the program /dev/null for stdin and stdout, and a session of its own."""
    show_stderr: bool = False
    """Pass its stderr on. With `discard_output`, a series otherwise shows it only on failure."""
    stderr: StderrTail | None = None
    """Where a series has sent its stderr."""

    def locate(self, name: str) -> str:
        """Return the path by which greencc reaches a file that the program calls `name`."""
        return os.path.join(self.folder or "", name)

    def find_program(self) -> str | None:
        name, path = self.command[0], self.environment.get("PATH", os.defpath)
        found = shutil.which(self.locate(name) if "/" in name else name, path=path)
        return found and os.path.realpath(found)
