"""The programs that a calibration runs, with the instructions that each executes."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from greencc.analysis.calibrate import memory_load
from greencc.base.cleanup import scratch_folder
from greencc.binary.binary import Binary
from greencc.binary.costs import CostTable, read_table
from greencc.binary.counts import solve_counts
from greencc.measure.samples import Kernels
from greencc.tracers.counters import Counters

_COUNTED_ROUNDS = (1, 9)
_MEMORY_MIB, _LEAST_MEMORY_MIB = 512, 32


@dataclass(frozen=True)
class Load:
    name: str
    command: list[str]
    copies: int
    counted_joules: dict[str, float] | None = None
    """By class of instruction, from the shipped table."""


class KernelLoads:
    """The sample kernels, built once to be measured and once to be counted."""

    def __init__(self, folder: Path) -> None:
        self._plain, self._counting = Kernels(folder, probes=False), Kernels(folder, probes=True)
        self._binary = Binary(self._counting.program)
        table = read_table(self._binary.elf.isa)
        self.table, self._classes = CostTable(table), list(table["class_picojoules"])

    def workloads(self, seconds: float, loads: list[int]) -> Iterator[Load]:
        """Yield each kernel, sized to last about `seconds`, with each of the `loads` as copies."""
        few, more = _COUNTED_ROUNDS
        for name in self._plain.names:
            rounds = self._plain.rounds_in(name, seconds)
            # Work is linear in the rounds, after what a kernel does only once.
            first, second = self._count(name, few), self._count(name, more)
            picojoules = {
                kind: first[kind] + (second[kind] - first[kind]) * (rounds - few) / (more - few)
                for kind in self._classes
            }
            joules = {kind: max(value, 0) / 1e12 for kind, value in picojoules.items()}
            command = [self._plain.program, *Kernels.arguments(name, rounds)]
            for copies in loads:
                yield Load(name, command, copies, joules if copies == 1 else None)

    def _count(self, name: str, rounds: int) -> Counter[str]:
        with scratch_folder() as folder:
            counters, settings = Counters(folder), dict[str, str]()
            counters.prepare(settings)
            self._counting.run(Kernels.arguments(name, rounds), settings)
            counters.switch(measuring=False)
        picojoules: Counter[str] = Counter()
        for totals in counters.totals.values():  # of one program, by one runtime
            for extent in self._binary.extents_of(self._binary.probes.that_ran(totals)):
                blocks = self._binary.decode(extent).blocks
                for block, count in zip(blocks, solve_counts(blocks, totals), strict=True):
                    texts = [(i.mnemonic, i.operands) for i in block.instructions if not i.probe]
                    for text in texts:
                        cost = count * self.table.picojoules(*text)
                        picojoules[self.table.instruction_class(*text)] += cost
        return picojoules


def memory_workloads(seconds: float, loads: list[int]) -> Iterator[Load]:
    """The kernels fit in a last-level cache, so they cannot show what a miss costs."""
    for kind in memory_load.KINDS:
        for copies in loads:
            mebibytes = max(_MEMORY_MIB // copies, _LEAST_MEMORY_MIB)
            arguments = [kind, str(mebibytes), str(seconds)]
            yield Load(kind, [sys.executable, "-m", memory_load.__name__, *arguments], copies)
