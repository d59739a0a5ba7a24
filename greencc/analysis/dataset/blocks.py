"""Merges the blocks of profiles into one entry for each unique block."""

import hashlib
import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from greencc.analysis.dataset.normal import normalise
from greencc.base.errors import BadInput
from greencc.binary.costs import shipped_costs, split_instruction
from greencc.profile.model import Profile, Run

ISAS = {"x86_64": "x86-64", "aarch64": "aarch64"}


class Origin(NamedTuple):
    """Energy from different origins is never averaged."""

    isa: str
    machine: str
    basis: str
    meter: str


class BlockObservation(NamedTuple):
    """A block at one address in one run."""

    origin: Origin
    program: str
    assembly: tuple[str, ...]
    class_picojoules: dict[str, int]
    """What the shipped table gives one execution, for each class of instruction."""
    executions: int
    joules_each: float
    exact: bool
    """`executions` is of the whole run, and not only of its traced windows."""


@dataclass
class UniqueBlock:
    origin: Origin
    assembly: tuple[str, ...]
    class_picojoules: dict[str, int]
    observations: list[BlockObservation] = field(default_factory=list)

    @property
    def executions(self) -> int:
        return sum(seen.executions for seen in self.observations)

    @property
    def joules(self) -> float:
        return math.fsum(seen.executions * seen.joules_each for seen in self.observations)

    @property
    def mean_joules(self) -> float:
        return self.joules / self.executions

    def row(self) -> dict[str, Any]:
        mean, each = self.mean_joules, [seen.joules_each for seen in self.observations]
        squares = sum(
            seen.executions * (seen.joules_each - mean) ** 2 for seen in self.observations
        )
        assembly = "; ".join(self.assembly)
        return {
            "id": hashlib.sha256(assembly.encode()).hexdigest()[:16],
            "assembly": assembly,
            "instructions": len(self.assembly),
            "executions": self.executions,
            "mean_joules": mean,
            "stdev_joules": math.sqrt(squares / self.executions) if len(each) > 1 else None,
            "min_joules": min(each),
            "max_joules": max(each),
            "sightings": len(each),
            "programs": len({seen.program for seen in self.observations}),
            **self.origin._asdict(),
        }


def observations(profile: Profile) -> list[BlockObservation]:
    machine, program = profile.machine, shlex.join(profile.command)
    isa = ISAS.get(machine.architecture or "", "x86-64")
    origin = Origin(isa, machine.cpu or "unknown", profile.basis, profile.meter)
    found = [seen for run in profile.runs for seen in _in_run(run, origin, program)]
    if not found:
        raise BadInput(
            f"the profile of {program} has no block counts",
            "build the program with greencc, or record it with --tracer pt or --tracer valgrind",
        )
    return found


def _in_run(run: Run, origin: Origin, program: str) -> Iterator[BlockObservation]:
    costs = shipped_costs(origin.isa)
    texts = defaultdict(list)
    for instruction in run.instructions:
        if not instruction.probe:
            texts[instruction.block].append(instruction.text)
    inexact = {function.id for function in run.functions if function.inexact}
    for block in run.blocks:
        # Too low a count would make each execution seem dearer than it is.
        counted = None if block.function in inexact else block.count
        executions = counted or block.traced
        if executions and texts[block.id]:
            classes: Counter[str] = Counter()
            for words in map(split_instruction, texts[block.id]):
                classes[costs.instruction_class(*words)] += costs.picojoules(*words)
            # Where there is a trace, samples would only blur it.
            each = block.traced_joules / block.traced if block.traced else block.joules / executions
            assembly = normalise(origin.isa, texts[block.id], block.address)
            exact = counted is not None
            yield BlockObservation(origin, program, assembly, classes, executions, each, exact)


def merge(seen: Iterable[BlockObservation]) -> list[UniqueBlock]:
    """Group the observations by block, with the block of most energy first."""
    blocks: dict[tuple[Origin, tuple[str, ...]], UniqueBlock] = {}
    for observation in seen:
        key = observation.origin, observation.assembly
        block = blocks.setdefault(key, UniqueBlock(*key, observation.class_picojoules))
        block.observations.append(observation)
    return sorted(blocks.values(), key=lambda block: (-block.joules, block.assembly))


def only_origin(blocks: Sequence[UniqueBlock]) -> Origin:
    first, *others = dict.fromkeys(block.origin for block in blocks)
    if others:
        both = " and ".join(f"{o.meter} on {o.machine}" for o in (first, others[0]))
        raise BadInput(f"the profiles mix {both}", "name those of one machine and meter")
    return first
