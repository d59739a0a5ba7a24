"""One side of a comparison: what each function and line cost in each repeat, free of addresses."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from greencc.analysis.gate.places import Places, Repository
from greencc.profile.calls import Line, charged_lines
from greencc.profile.model import Function, Inexact, Profile, Run

# What differs from build to build in a name: an address, or the number of a local copy.
_UNSTABLE = re.compile(r"(?<=\[unknown) 0x\w+|(?:\.(?:llvm|__uniq))?\.\d+\b")
_NEGLIGIBLE, _FEWEST_SAMPLES = 0.005, 200


class Symbol(NamedTuple):
    """Copies of a header's static function are one symbol."""

    name: str
    file: str | None
    object: str | None


@dataclass(slots=True)
class PerRepeat:
    """A figure for each repeat."""

    picojoules: list[float]
    """Counted or simulated. Whole runs give whole numbers, so that equal counts give equal sums."""
    joules: list[float]

    @classmethod
    def zeros(cls, repeats: int) -> "PerRepeat":
        return cls([0] * repeats, [0.0] * repeats)


class Costs:
    """Excluded code is left out. A path is relative to the project's folder, if it lies in it."""

    def __init__(
        self,
        profile: Profile,
        excludes: Callable[[str], bool],
        repository: Repository | None = None,
    ) -> None:
        self.profile, self.repeats = profile, len(profile.runs)
        self.total = PerRepeat.zeros(self.repeats)
        self.library_joules = [0.0] * self.repeats
        """Those of code without counts, the kernel's included."""
        self.functions: dict[Symbol, PerRepeat] = defaultdict(lambda: PerRepeat.zeros(self.repeats))
        self.lines: dict[Line, PerRepeat] = defaultdict(lambda: PerRepeat.zeros(self.repeats))
        """Their joules include the libraries that they called."""
        self.inclusive: dict[Line, list[float]] = defaultdict(lambda: [0.0] * self.repeats)
        """Each line's joules with all that it called."""
        self.owners: dict[Line, str] = {}
        """The name of a function that ran each line."""
        self.starts: dict[Symbol, int | None] = {}
        self.code: dict[tuple[Symbol, int], tuple[Line | None, str]] = {}
        """The line and text of each instruction that ran, by its offset in its function."""

        places = Places(profile, repository)
        self._relative = cache(places.relative)
        self._excludes = cache(excludes)
        for repeat, run in enumerate(profile.runs):
            self._add(repeat, run)
        self.sources = {
            self._relative(source.path): source
            for source in profile.runs[0].sources
            if source.sha256 and not source.changed and places.is_own(source.path)
        }
        self.digests = {path: source.sha256 for path, source in self.sources.items()}

    @property
    def counted(self) -> bool:
        return all(run.totals.counted_joules is not None for run in self.profile.runs)

    @property
    def simulated(self) -> bool:
        return all(run.simulated for run in self.profile.runs)

    @property
    def inexact(self) -> list[Function]:
        """The functions whose counts may hide a change. Samples can show that one is too small."""
        least = _NEGLIGIBLE * self.samples / self.repeats if self.samples >= _FEWEST_SAMPLES else 0
        functions = (function for run in self.profile.runs for function in run.functions)
        return [
            f for f in functions if f.inexact not in (None, Inexact.RETRIES) and f.samples >= least
        ]

    @property
    def samples(self) -> int:
        return sum(function.samples for run in self.profile.runs for function in run.functions)

    @property
    def joules_per_sample(self) -> float:
        return sum(run.totals.program_joules for run in self.profile.runs) / (self.samples or 1)

    def _add(self, repeat: int, run: Run) -> None:
        symbols = [self._symbol(run, function) for function in run.functions]
        for function, symbol in zip(run.functions, symbols, strict=True):
            if (function.joules or function.instructions) and not self._excluded(symbol.file):
                self.functions[symbol].joules[repeat] += function.joules
            self.starts[symbol] = function.line or self.starts.get(symbol)
        dropped_counted = self._add_instructions(repeat, run, symbols)
        self._add_simulated(repeat, run, symbols)
        dropped = 0.0
        for (path, line), joules in charged_lines(run).items():
            if self._excluded(file := self._relative(path)):
                dropped += joules
            else:
                self.lines[file, line].joules[repeat] += joules
        for row in run.inclusive_lines:
            if not self._excluded(file := self._relative(row.file)):
                self.inclusive[file, row.line][repeat] += row.joules
        library = sum(f.joules for f in run.functions if f.counted_joules is None)
        self.total.joules[repeat] = max(run.totals.program_joules - dropped, 0)
        self.library_joules[repeat] = max(library - (dropped - dropped_counted), 0)

    def _add_instructions(self, repeat: int, run: Run, symbols: list[Symbol]) -> float:
        """Give the apportioned joules of the user's counted lines that were excluded."""
        dropped = 0.0
        for instruction in run.instructions:
            block = run.blocks[instruction.block]
            if instruction.probe or not (block.count or instruction.user_file):
                continue
            line: Line | None = None
            if instruction.user_file:
                line = self._relative(instruction.user_file), instruction.user_line
            elif instruction.file:
                line = self._relative(instruction.file), instruction.line
            if line and self._excluded(line[0]):
                counted = block.count is not None and instruction.user_file
                dropped += instruction.joules if counted else 0
                continue
            symbol = symbols[block.function]
            offset = instruction.address - (run.functions[block.function].address or 0)
            self.code[symbol, offset] = line, instruction.text
            if line:
                self.owners.setdefault(line, symbol.name)
            if not run.simulated and (picojoules := (block.count or 0) * instruction.picojoules):
                self.total.picojoules[repeat] += picojoules
                self.functions[symbol].picojoules[repeat] += picojoules
                if line:
                    self.lines[line].picojoules[repeat] += picojoules
        return dropped

    def _add_simulated(self, repeat: int, run: Run, symbols: list[Symbol]) -> None:
        """A user's line has the libraries that it called too, and they are excluded with it."""
        for cost in run.simulated:
            picojoules = round(cost.counted_joules * 1e12)
            line = (self._relative(cost.user_file), cost.user_line) if cost.user_file else None
            if line and self._excluded(line[0]):
                self.total.picojoules[repeat] -= picojoules * cost.called
                continue
            if line:
                self.lines[line].picojoules[repeat] += picojoules
            if not cost.called:
                self.total.picojoules[repeat] += picojoules
                self.functions[symbols[cost.function]].picojoules[repeat] += picojoules

    def _symbol(self, run: Run, function: Function) -> Symbol:
        owner = None if function.object is None else run.objects[function.object].path
        return Symbol(
            _UNSTABLE.sub("", function.name),
            function.file and self._relative(function.file),
            owner and os.path.basename(owner),
        )

    def _excluded(self, file: str | None) -> bool:
        return file is not None and self._excludes(file)
