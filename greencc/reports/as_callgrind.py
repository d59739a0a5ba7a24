"""A profile in callgrind's format, for KCachegrind and callgrind_annotate."""

from collections import Counter, defaultdict

from greencc.base.release import __version__
from greencc.base.words import printable
from greencc.profile.model import Function, Instruction, Run
from greencc.reports import overview
from greencc.reports.formats import Report
from greencc.reports.nanojoules import Nanojoules
from greencc.reports.sites import Site, call_sites, direct_callees, home

_NO_NAME = "???"


def render_callgrind(report: Report) -> str:
    view, body = report.view, _Body(report.view.run)
    for function in view.run.functions:
        body.add(function)
    basis = printable(overview.share_basis(view))
    header = [
        "# callgrind format",
        "version: 1",
        f"creator: greencc {__version__}",
        f"cmd: {printable(overview.title(view))}",
        f"desc: Energy: {basis}",
        "desc: Calls: exact for direct calls in counted code, and otherwise given as 1"
        + "; they cover the whole run" * bool(view.part),
        "positions: instr line",
        f"event: nJ : Nanojoules, {basis}",
        "events: nJ",
        f"summary: {body.nanojoules.total}",
    ]
    return "\n".join([*header, *body.lines, "", f"totals: {body.nanojoules.total}", ""])


class _Body:
    def __init__(self, run: Run) -> None:
        self.lines: list[str] = []
        self.nanojoules = Nanojoules()
        self._run, self._file = run, ""
        self._numbers: dict[tuple[str, str], int] = {}
        self._code: dict[int, list[Instruction]] = defaultdict(list)
        self._sites: dict[int, dict[Site, float]] = defaultdict(dict)
        self._counts: Counter[Site] = Counter()
        self._addresses: dict[Site, int] = {}
        for site, joules in call_sites(run).items():
            self._sites[site.caller][site] = joules
        callee_of = direct_callees(run)
        for instruction in run.instructions:
            block = run.blocks[instruction.block]
            self._code[block.function].append(instruction)
            if (callee := callee_of(instruction)) is not None:
                site = Site(block.function, instruction.user_file, instruction.user_line, callee)
                self._counts[site] += round(block.count or 0)
                self._addresses[site] = instruction.address

    def add(self, function: Function) -> None:
        code, start = self._code[function.id], function.address or 0
        self.lines.append("")
        self._name("", function)
        self._file = function.file or _NO_NAME
        for instruction in code:
            if cost := self.nanojoules.take(instruction.joules):
                self._cost(function, instruction.address, *home(instruction), cost)
        if rest := self.nanojoules.take(function.joules - sum(i.joules for i in code)):
            self._cost(function, start, function.file, function.line, rest)
        for site, joules in self._sites[function.id].items():
            callee = self._run.functions[site.callee]
            self._enter(function, site.file)
            self._name("c", callee)
            # Readers take the cost after a count of 0 for the caller's own.
            calls = self._counts[site] or 1
            self.lines.append(f"calls={calls} {callee.address or 0:#x} {callee.line or 0}")
            address = self._addresses.get(site, start)
            self._cost(function, address, site.file, site.line, round(joules * 1e9))

    def _cost(
        self, function: Function, address: int, file: str | None, line: int | None, cost: int
    ) -> None:
        self._enter(function, file)
        self.lines.append(f"{address:#x} {line or 0} {cost}")

    def _enter(self, function: Function, file: str | None) -> None:
        if (file := file or function.file or _NO_NAME) != self._file:
            self._file = file
            self._say("fe" if file == function.file else "fi", "file", file)

    def _name(self, prefix: str, function: Function) -> None:
        """Name a function, with its object and file. The prefix "c" marks it as a callee."""
        path = _NO_NAME if function.object is None else self._run.objects[function.object].path
        self._say(f"{prefix}ob", "object", path)
        # callgrind_annotate shortens every path but a callee's, and would list that one twice.
        if (file := function.file or _NO_NAME) != self._file or not prefix:
            self._say("cfi" if prefix else "fl", "file", file)
        self._say(f"{prefix}fn", "function", function.name)

    def _say(self, key: str, kind: str, name: str) -> None:
        """Write a name in full the first time, and from then on as its number."""
        spelt = "" if (kind, name) in self._numbers else f" {printable(name)}"
        number = self._numbers.setdefault((kind, name), len(self._numbers) + 1)
        self.lines.append(f"{key}=({number}){spelt}")
