"""What a profile says of all its runs. Field names are keys of the stored file and of JSON."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from greencc.base.words import Word
from greencc.models.tenancy import Tenancy
from greencc.tracers.request import Tracing


class Basis(Word):
    """Where a total comes from."""

    MEASURED = "measured"
    MODELLED = "modelled"


class ModelInput(Word):
    CPU_TIME = "CPU time"
    EVENTS = "event counts"


@dataclass(frozen=True)
class Baseline:
    """The idle power that was taken off a measured total."""

    watts: float
    source: str


@dataclass(frozen=True)
class PowerModel:
    """What a modelled total comes to for each busy CPU, with its range."""

    name: str
    watts: float
    low_watts: float
    high_watts: float
    fitted: bool
    input: ModelInput
    tenancy: Tenancy | None = None
    """Which CPU-time model it is. Profiles from before there were two have the shared one."""
    step_watts: float | None = None
    """While any thread runs."""
    slope_watts: float | None = None
    """For each busy CPU."""

    def __post_init__(self) -> None:
        if self.input == ModelInput.CPU_TIME and self.tenancy is None:
            for name, value in (
                ("tenancy", Tenancy.SHARED),
                ("step_watts", 0.0),
                ("slope_watts", self.watts),
            ):
                object.__setattr__(self, name, value)

    @property
    def label(self) -> str:
        """Energy is comparable only between models that have the same label."""
        return f"model:{self.tenancy} ({self.name})" if self.tenancy else self.name

    def range_of(self, joules: float) -> tuple[float, float]:
        """Return the model's range about any of its figures."""
        seconds = joules / self.watts if self.watts else 0.0
        return seconds * self.low_watts, seconds * self.high_watts


@dataclass(frozen=True)
class Machine:
    """What a reader needs to know of the machine and the job to judge a measurement."""

    host: str | None = None
    kernel: str | None = None
    architecture: str | None = None
    cpu: str | None = None
    microarchitecture: str | None = None
    cpus: int | None = None
    sockets: int | None = None
    allowed_cpus: list[int] | None = None
    governor: str | None = None
    turbo: bool | None = None
    power_cap_watts: dict[str, float] | None = None
    job_id: str | None = None
    rank: int | None = None
    ranks: int | None = None


@dataclass(frozen=True)
class Commit:
    """What git had checked out in the folder of the run."""

    hash: str
    committed_at: int
    """Seconds since the epoch."""
    subject: str = ""
    dirty: bool | None = None
    """Whether tracked files differed from it. None if git could not tell in time."""
    parents: list[str] = field(default_factory=list)
    top: str | None = None
    """The checkout's top folder."""


@dataclass(frozen=True)
class TraceSummary:
    """Of Intel PT, in the first run: its branches by kind, and its gaps by cause."""

    whole: bool
    branches: dict[str, int]
    gaps: dict[str, int]
    limited_by: str | None = None
    """An imported trace's address filter or snapshots. The program's CPU time is then unknown."""


@dataclass(frozen=True)
class RankShare:
    """What one rank contributed to a merged profile."""

    rank: int
    host: str
    started_at: float
    exit_code: int | None
    wall_seconds: float
    cpu_seconds: float
    joules: float
    joules_by_domain: dict[str, float]
    counted_instructions: int | None
    counted_joules: float | None
    node_joules: float
    other_tenants: bool | None


@dataclass
class Header:
    command: list[str]
    folder: str
    tracer: Tracing
    sampler: str | None
    meter: str
    basis: Basis
    domains: list[str]
    """What a measured total covers."""
    idle: Baseline | None
    model: PowerModel | None
    cost_table: str | None
    machine: Machine
    trace: TraceSummary | None = None
    partial: bool = False
    """It covers a window of the program's life, and not all of it."""
    ranks: list[RankShare] = field(default_factory=list)
    commit: Commit | None = None

    def as_json(self, *names: str) -> dict[str, Any]:
        """Return some fields as plain data."""
        return {name: msgspec.to_builtins(getattr(self, name)) for name in names}
