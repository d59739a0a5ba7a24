"""What the user asked a run to do."""

from dataclasses import dataclass, field

TRACERS = ("pt", "sample", "count", "valgrind", "none")


@dataclass(frozen=True)
class Request:
    """What to record, and how."""

    command: list[str] = field(default_factory=list)
    pid: int | None = None
    """A running process, in place of a command."""
    tracer: str = "auto"
    stacks: bool = True
    meter: str = "auto"
    require_measured: bool = False
    idle_watts: float | None = None
    """In place of a baseline."""
    delay_seconds: float = 0.0
    duration_seconds: float | None = None
    cpus: list[int] | None = None
    """Where the program may run, in the order that its threads should take."""
    no_aslr: bool = False
    """Ask for the same addresses in every run. A container may refuse."""
    discard_output: bool = False
    """Give the program /dev/null for stdin and stdout, and a session of its own."""
