"""One side of a comparison: what each function and line cost in each repeat, free of addresses."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from greencc.analysis.gate.lines import ByLine, LineKeys
from greencc.analysis.gate.places import Places, Repository
from greencc.base.arrays import changes, group, sum_by
from greencc.profile.calls import FlatTree, charged_table, flat_tree
from greencc.profile.columns import NONE, Texts
from greencc.profile.model import Function, Inexact, Profile, Run

# What differs from build to build in a name: an address, or the number of a local copy.
_UNSTABLE = re.compile(r"(?<=\[unknown) 0x\w+|(?:\.(?:llvm|__uniq))?\.\d+\b")
_NEGLIGIBLE, _FEWEST_SAMPLES = 0.005, 200
_MOST_EXACT = 2.0**62  # picojoules that 64-bit sums are sure to hold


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


class Amounts(NamedTuple):
    """Those of many functions or lines: a row for each, and a column for each repeat."""

    picojoules: np.ndarray
    joules: np.ndarray


class Code(NamedTuple):
    """The instructions of a run that were counted or are the user's, but for probes."""

    symbols: np.ndarray
    offsets: np.ndarray
    """In the function."""
    lines: np.ndarray
    texts: Texts


class _Sums:
    """Adds up amounts by key. Keys stay in the order in which they came."""

    def __init__(self) -> None:
        self._parts: list[tuple[str, int, np.ndarray, np.ndarray]] = []

    def add(self, figure: str, repeat: int, keys: np.ndarray, amounts: np.ndarray) -> None:
        starts = np.flatnonzero(changes(keys))  # which leaves far fewer to keep
        self._parts.append((figure, repeat, keys[starts], np.add.reduceat(amounts, starts)))

    def result(self, repeats: int) -> tuple[np.ndarray, Amounts]:
        keys = np.concatenate([np.zeros(0, np.int64), *(part[2] for part in self._parts)])
        groups, start = group(keys), 0
        found = Amounts(*np.zeros((2, len(groups.first), repeats)))
        for figure, repeat, _, amounts in self._parts:
            rows = groups.of[start : (start := start + len(amounts))]
            getattr(found, figure)[:, repeat] += sum_by(rows, amounts, len(groups.first))
        return keys[groups.first], found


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
        self.numbers: dict[Symbol, int] = {}
        """Of every function, even one that cost nothing."""
        self.starts: dict[Symbol, int | None] = {}
        self.keys = LineKeys()

        places = Places(profile, repository)
        self._relative = cache(places.relative)
        self._excludes = cache(excludes)
        self._functions, self._lines = _Sums(), _Sums()
        self._symbols = [self._number_functions(run) for run in profile.runs]
        self.symbols = list(self.numbers)
        for repeat, run in enumerate(profile.runs):
            self._add(repeat, run)
        numbers, self.function_amounts = self._functions.result(self.repeats)
        self.functions = {self.symbols[n]: row for row, n in enumerate(numbers.tolist())}
        """Each one's row of those amounts."""
        self.lines, self.line_amounts = self._lines.result(self.repeats)
        """The key of each row. Their joules include the libraries that they called."""
        del self._functions, self._lines
        self.sources = {
            self._relative(source.path): source
            for source in profile.runs[0].sources
            if source.sha256 and not source.changed and places.is_own(source.path)
        }
        self.digests = {path: source.sha256 for path, source in self.sources.items()}

    @cached_property
    def inclusive(self) -> ByLine[list[float]]:
        """Each line's joules with all that it called."""
        sums = _Sums()
        for repeat, rows in enumerate(run.inclusive_lines for run in self.profile.runs):
            keys = self.keys.of(rows.texts("file"), rows.column("line"), self._relative)
            kept = (keys != NONE) & ~self.keys.in_files(keys, self._excludes)
            sums.add("joules", repeat, keys[kept], rows.column("joules")[kept])
        keys, amounts = sums.result(self.repeats)
        return ByLine(self.keys, keys, lambda row: amounts.joules[row].tolist())

    @cached_property
    def owners(self) -> ByLine[str]:
        """The name of the function that ran each line. A line inlined into several has none."""
        parts = []
        for code in self.code():
            first = changes(code.lines) & (code.lines != NONE)
            parts.append((code.lines[first], code.symbols[first]))
        keys, symbols = (np.concatenate(its) for its in zip(*parts, strict=True))
        distinct = np.unique(np.stack([keys, symbols]), axis=1)
        keys, first, holders = np.unique(distinct[0], return_index=True, return_counts=True)
        owners = distinct[1][first[holders == 1]]
        return ByLine(self.keys, keys[holders == 1], lambda row: self.symbols[owners[row]].name)

    def code(self) -> Iterator[Code]:
        """Yield that of each repeat."""
        for run, symbols in zip(self.profile.runs, self._symbols, strict=True):
            code, (lines, kept, _) = run.instructions, self._instructions(run)
            functions = run.blocks.column("function")[code.column("block")[kept]]
            starts = np.array([function.address or 0 for function in run.functions], np.int64)
            offsets = code.column("address")[kept] - starts[functions]
            yield Code(symbols[functions], offsets, lines[kept], code.texts("text").take(kept))

    def trees(self) -> Iterator[FlatTree]:
        """Yield each repeat's call tree, with positions in `symbols` for its functions."""
        for run, symbols in zip(self.profile.runs, self._symbols, strict=True):
            tree = flat_tree(run)
            yield tree._replace(functions=symbols[tree.functions].tolist())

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

        def may_hide(function: Function) -> bool:
            if function.inexact == Inexact.GAPS:  # a trace has taken the place of its samples
                return function.counted_joules is not None
            return function.inexact not in (None, Inexact.RETRIES) and function.samples >= least

        return [f for run in self.profile.runs for f in run.functions if may_hide(f)]

    @cached_property
    def samples(self) -> int:
        return sum(function.samples for run in self.profile.runs for function in run.functions)

    @property
    def joules_per_sample(self) -> float:
        return sum(run.totals.program_joules for run in self.profile.runs) / (self.samples or 1)

    def _number_functions(self, run: Run) -> np.ndarray:
        owners = {None: None} | {row.id: os.path.basename(row.path) for row in run.objects}
        numbers, starts, relative, found = self.numbers, self.starts, self._relative, []
        for function in run.functions:
            name, file = function.name, function.file
            name = _UNSTABLE.sub("", name) if "." in name or "[" in name else name
            symbol = Symbol(name, file and relative(file), owners[function.object])
            found.append(numbers.setdefault(symbol, len(numbers)))
            starts[symbol] = function.line or starts.get(symbol)
        return np.array(found, np.int64)

    def _add(self, repeat: int, run: Run) -> None:
        symbols = self._symbols[repeat]
        ran = [
            f.id
            for f in run.functions
            if (f.joules or f.instructions)
            and not (f.file and self._excludes(self._relative(f.file)))
        ]
        joules = np.array([function.joules for function in run.functions], float)
        self._functions.add("joules", repeat, symbols[ran], joules[ran])
        dropped_counted = self._add_instructions(repeat, run, symbols)
        self._add_simulated(repeat, run, symbols)
        charged = charged_table(run)
        keys = self.keys.of(charged.texts("file"), charged.column("line"), self._relative)
        excluded, joules = self.keys.in_files(keys, self._excludes), charged.column("joules")
        kept, dropped = ~excluded & (keys != NONE), float(joules[excluded].sum())
        self._lines.add("joules", repeat, keys[kept], joules[kept])
        library = sum(f.joules for f in run.functions if f.counted_joules is None)
        self.total.joules[repeat] = max(run.totals.program_joules - dropped, 0)
        self.library_joules[repeat] = max(library - (dropped - dropped_counted), 0)

    def _instructions(self, run: Run) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each one's line, whether it is kept, and whether it is the user's and excluded."""
        code, counts = run.instructions, run.blocks.column("count")
        lines = self.keys.of(code.texts("user_file"), code.column("user_line"), self._relative)
        users = lines != NONE
        others = code.texts("file").take(~users), code.column("line")[~users]
        lines[~users] = self.keys.of(*others, self._relative)
        ran = ~code.column("probe") & (users | (counts > 0)[code.column("block")])
        excluded = self.keys.in_files(lines, self._excludes)
        return lines, ran & ~excluded, ran & excluded & users

    def _add_instructions(self, repeat: int, run: Run, symbols: np.ndarray) -> float:
        """Give the apportioned joules of the user's counted lines that were excluded."""
        code, counts = run.instructions, run.blocks.column("count")
        (lines, kept, excluded), blocks = self._instructions(run), code.column("block")
        if not run.simulated:
            kept &= (counts > 0)[blocks] & (code.column("picojoules") > 0)
            costs = code.column("picojoules")[kept]
            fits = counts.max(initial=0) < _MOST_EXACT / max(costs.sum(), 1)
            fits = fits or counts[blocks[kept]] @ costs.astype(float) < _MOST_EXACT
            picojoules = (counts if fits else counts.astype(float))[blocks[kept]]
            picojoules *= costs
            owners = symbols[run.blocks.column("function")][blocks[kept]]
            self._add_counted(repeat, owners, lines[kept], picojoules)
        return float(code.column("joules")[excluded & (counts != NONE)[blocks]].sum())

    def _add_counted(
        self, repeat: int, symbols: np.ndarray, lines: np.ndarray, picojoules: np.ndarray
    ) -> None:
        """A cost whose symbol is NONE is in its line alone."""
        for sums, keys in ((self._functions, symbols), (self._lines, lines)):
            known = keys != NONE
            sums.add("picojoules", repeat, keys[known], picojoules[known])
        self.total.picojoules[repeat] += picojoules[symbols != NONE].sum().item()

    def _add_simulated(self, repeat: int, run: Run, symbols: np.ndarray) -> None:
        """A user's line has the libraries that it called too, and they are excluded with it."""
        if not (costs := run.simulated):
            return
        picojoules = np.array([round(cost.counted_joules * 1e12) for cost in costs], float)
        called = np.array([cost.called for cost in costs], bool)
        numbers = np.array([cost.user_line or 0 for cost in costs])
        lines = self.keys.of(Texts.of(cost.user_file for cost in costs), numbers, self._relative)
        kept = ~self.keys.in_files(lines, self._excludes)
        self.total.picojoules[repeat] -= picojoules[called & ~kept].sum().item()
        owners = np.where(called, NONE, symbols[[cost.function for cost in costs]])
        self._add_counted(repeat, owners[kept], lines[kept], picojoules[kept])
