"""Counts a kernel's instructions, with those of the functions that it calls."""

from collections import Counter
from dataclasses import dataclass, field

from greencc.base import limits
from greencc.base.notices import Notice
from greencc.experiments.cuda.flow import Flow, find_loops
from greencc.experiments.cuda.kinds import classify
from greencc.experiments.cuda.launch import Launch
from greencc.experiments.cuda.opcodes import KNOWN
from greencc.experiments.cuda.ptx import NAMES, Module, PtxFunction
from greencc.experiments.cuda.trips import constant_trips
from greencc.experiments.cuda.values import Definitions


@dataclass(frozen=True)
class LoopCounts:
    """What the user knows of the loops."""

    default: int | None = None
    by_line: dict[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Trips:
    function: str
    line: int
    depth: int
    trips: int
    source: str
    """code, option or assumed."""


@dataclass
class Counts:
    """The counts of one function, or of a kernel together with all that it calls."""

    written: Counter[str]
    executed: Counter[str] = field(default_factory=Counter)
    """What one thread runs in one call, callees included, taking every side of every branch."""
    loops: list[Trips] = field(default_factory=list)
    shared_bytes: dict[str, int] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    callees: set[str] = field(default_factory=set)


class InstructionCounter:
    def __init__(self, module: Module, launch: Launch, given: LoopCounts) -> None:
        self._module, self._launch, self._given = module, launch, given
        self._bodies: dict[str, Counts] = {}
        self._calling: list[str] = []

    def count(self, kernel: PtxFunction) -> Counts:
        executed = self._body(kernel).executed
        names, seen = [kernel.name], {kernel.name}
        for name in names:
            names += sorted(self._bodies[name].callees - seen)
            seen |= self._bodies[name].callees
        bodies = [self._bodies[name] for name in names]
        return Counts(
            sum((body.written for body in bodies), Counter()),
            executed,
            [loop for body in bodies for loop in body.loops],
            {name: size for body in bodies for name, size in body.shared_bytes.items()},
            list(dict.fromkeys(warning for body in bodies for warning in body.warnings)),
        )

    def _body(self, function: PtxFunction) -> Counts:
        if function.name in self._bodies:
            return self._bodies[function.name]
        if len(self._calling) == limits.PTX_CALL_NESTING:
            problem = f"calls nest over {limits.PTX_CALL_NESTING} deep, the limit"
            raise self._module.error(function.line, problem, "inline some")
        kinds, flow = classify(function), Flow(function)
        body = self._bodies[function.name] = Counts(Counter(kinds))
        body.shared_bytes = self._shared_variables(function)
        self._calling.append(function.name)
        for block, runs in self._block_runs(function, flow, body).items():
            for index in flow.blocks[block]:
                body.executed[kinds[index]] += runs
                instruction = flow.code[index]
                if instruction.opcode == "call":
                    name = next((each for each in instruction.operands if each[0] != "("), "")
                    self._add_call(body, name, runs)
                elif instruction.opcode not in KNOWN:
                    cause = f"{instruction.opcode} is new, and counts as other"
                    body.warnings.append(Notice("new-opcode", cause))
        self._calling.pop()
        if body.executed.total() > (most := limits.PTX_EXECUTED):
            problem = f"a thread would run over {most:.0e} instructions"
            raise self._module.error(function.line, problem, "lower --loops")
        return body

    def _block_runs(self, function: PtxFunction, flow: Flow, body: Counts) -> dict[int, int]:
        runs = dict.fromkeys(sorted(flow.live), 1)
        definitions = Definitions(flow, self._launch)
        for loop in find_loops(flow, self._module):
            line = flow.line(loop)
            choices = (
                (self._given.by_line.get(line), "option"),
                (constant_trips(definitions, loop), "code"),
                (self._given.default, "option"),
                (1, "assumed"),
            )
            trips, source = next((n, source) for n, source in choices if n is not None)
            body.loops.append(Trips(function.name, line, loop.depth, trips, source))
            for block in loop.blocks:
                runs[block] *= trips
        return runs

    def _add_call(self, body: Counts, name: str, runs: int) -> None:
        if name not in self._module.functions:
            which = "A function called through a pointer" if name.startswith("%") else name
            cause = f"{which} is not at hand, so its instructions are left out"
            body.warnings.append(Notice("missing-callee", cause))
            return
        body.callees.add(name)
        if name in self._calling:
            cause = f"{name} is recursive, and only one level of it is counted"
            body.warnings.append(Notice("recursion", cause))
            return
        for kind, count in self._body(self._module.functions[name]).executed.items():
            body.executed[kind] += count * runs

    def _shared_variables(self, function: PtxFunction) -> dict[str, int]:
        sizes = {f"{function.name}.{name}": size for name, size in function.shared_bytes.items()}
        if outer := self._module.shared_bytes:
            operands = (text for each in function.instructions for text in each.operands)
            sizes |= {n: outer[n] for text in operands for n in NAMES.findall(text) if n in outer}
        return sizes
