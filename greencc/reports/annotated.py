"""Source and assembly for a terminal, with joules and counts in the margin."""

import os
from collections.abc import Callable, Sequence
from operator import attrgetter

from greencc.base.arrays import distinct
from greencc.base.names import short_name, short_names
from greencc.base.words import count, quantity, short_path
from greencc.binary.demangling import demangle
from greencc.profile.calls import Line, call_graph
from greencc.profile.model import Function, Instruction
from greencc.profile.targets import import_finder
from greencc.reports import overview, part_summary
from greencc.reports.cells import brief_place, runs
from greencc.reports.reasons import in_full, reasons
from greencc.reports.sites import Margin, direct_callees, home, homes, margins
from greencc.reports.source import SourceTree
from greencc.reports.terminal import Page
from greencc.reports.view import View

_LEAST_NAME_WIDTH = 30
_MOST_CALLEES = 3
_WORTH_A_REASON = 0.01  # of the simulated cost
_WHOLE_COUNTS = "Calls and counts cannot be cut by time, and cover the whole run."
# By the least share of the costliest row that earns the style.
_HEAT = ((0.5, "bold red"), (0.1, "yellow"), (0.0, ""))


class Annotator:
    def __init__(
        self, page: Page, view: View, tree: SourceTree, context: int, assembly: bool
    ) -> None:
        self._page, self._view, self._run = page, view, view.run
        self._tree, self._context, self._assembly = tree, context, assembly
        self._graph, self._callee_of = call_graph(view.run), direct_callees(view.run)
        self._import_of = import_finder(view.run)
        self._reasons = {
            (row["file"], row["line"]): row
            for row in reasons(view.run)
            if row["counted_share"] >= _WORTH_A_REASON
        }
        self._owners = view.run.blocks.column("function")[view.run.instructions.column("block")]

    def show(self, subject: Sequence[Function] | str) -> None:
        self._page.say((f"Joules are {overview.share_basis(self._view)}.", "dim"))
        if self._view.part:
            notes = [part_summary.cut_note(self._view), _WHOLE_COUNTS]
            self._page.say((" ".join(filter(None, notes)), "dim"))
        if isinstance(subject, str):
            self._show_file(subject)
        else:
            for function in subject:
                self._show_function(function)
        self._page.warn(self._view.profile.warnings)

    def _show_file(self, path: str) -> None:
        code = self._run.instructions
        users = code.texts("user_file").equal(path).any()
        self._show_source(path, margins(self._run, innermost=not users))
        here = (homes(code)[0] if users else code.texts("file")).equal(path)
        functions = map(self._run.functions.__getitem__, distinct(self._owners[here]).tolist())
        for function in sorted(functions, key=lambda f: f.address or 0) if self._assembly else ():
            self._show_assembly(function)

    def _code(self, function: Function) -> list[Instruction]:
        code = self._run.instructions.take(self._owners == function.id)
        return sorted(code, key=attrgetter("address"))

    def _show_function(self, function: Function) -> None:
        page, edges = self._page, self._graph.edges.items()
        facts = [f"{self._share(function.joules)} self"]
        if self._run.frames:
            facts.append(f"{self._share(self._graph.inclusive[function.id])} with its callees")
        if function.calls is not None:
            facts.append(f"{count(function.calls)} call{'' if function.calls == 1 else 's'}")
        page.say()
        page.say((short_name(function.name, page.width), "bold"))
        page.say(", ".join([*facts, f"{function.samples:,} samples"]))
        self._show_calls("Caller", {a: joules for (a, b), joules in edges if b == function.id})
        self._show_calls("Callee", {b: joules for (a, b), joules in edges if a == function.id})
        found = margins(self._run, {function.id})
        for path in sorted({file for file, _ in found}, key=lambda f: (f != function.file, f)):
            self._show_source(path, found)
        if not found:
            page.say()
            page.say(("Source is missing: this code has no line table.", "yellow"))
        if self._assembly and self._code(function):
            self._show_assembly(function)

    def _show_calls(self, heading: str, joules: dict[int, float]) -> None:
        costliest = sorted(filter(joules.get, joules), key=lambda id: -joules[id])
        whole = self._run.totals.program_joules
        rows = []
        for function in (self._run.functions[id] for id in costliest):
            where = brief_place(function.file, function.line)
            used = joules[function.id]
            rows.append([quantity(used, "J"), f"{used / whole:.1%}", function.name, where])
        if rows:
            self._page.say()
            bars = [joules[id] for id in costliest]
            self._page.listing(["Energy", "Share", heading, "Where"], rows, bars)

    def _show_source(self, path: str, found: dict[Line, Margin]) -> None:
        page, text = self._page, self._tree.read(path)
        lines = {line or 0: margin for (file, line), margin in found.items() if file == path}
        hottest = max((m.joules + m.called_joules for m in lines.values()), default=0)
        page.say()
        page.say((short_path(path, self._view.profile.folder), "bold"), wrap=False)
        if text.notice:
            page.say((text.notice, "yellow"))
        inlines = any(margin.joules != margin.self_joules for margin in lines.values())
        columns = _source_margin(inlines)
        page.say((columns("Self", "+ Inlined", "Callees", "Count", "Line"), "bold"))
        shown = set(lines)
        for line in filter(None, lines):
            end = min(line + self._context, len(text.lines))
            shown.update(range(max(line - self._context, 1), end + 1))
        for position, line in enumerate(sorted(shown)):
            if position and line - 1 not in shown and text.lines:
                page.say((columns(where="…"), "dim"))
            source = text.lines[line - 1] if 0 < line <= len(text.lines) else ""
            self._show_line(line, source, lines.get(line), hottest, columns)
            if row := self._reasons.get((path, line)):
                why = f"simulated: {row['counted_share']:.1%} of the run; {in_full(row)}"
                indent = source[: len(source) - len(source.lstrip())]
                page.say(columns(), (indent + why, "magenta"), wrap=False)

    def _show_line(
        self,
        line: int,
        source: str,
        margin: Margin | None,
        hottest: float,
        columns: Callable[..., str],
    ) -> None:
        if margin is None:
            self._page.say((columns(where=str(line)) + source, "dim"), wrap=False)
            return
        times = runs(margin.count, margin.inexact)
        figures = map(_joules, (margin.self_joules, margin.joules, margin.called_joules))
        heat = _heat(margin.joules + margin.called_joules, hottest)
        self._page.say((columns(*figures, times, str(line or "?")), heat), source, wrap=False)
        indent = source[: len(source) - len(source.lstrip())]
        callees = sorted(margin.callees.items(), key=lambda c: -c[1])[:_MOST_CALLEES]
        room = self._room(columns() + f"{indent}-> , 1.00 mJ")
        names = short_names([self._run.functions[callee].name for callee, _ in callees], room)
        for name, (_, joules) in zip(names, callees, strict=True):
            call = f"{indent}-> {name}, {quantity(joules, 'J')}"
            self._page.say(columns(), (call, "cyan"), wrap=False)

    def _show_assembly(self, function: Function) -> None:
        page, code = self._page, self._code(function)
        hottest = max(instruction.joules for instruction in code)
        width = min(max(len(instruction.text) for instruction in code), 44)
        page.say()
        name = short_name(function.name, self._room("Blocks of  that ran"))
        page.say((f"Blocks of {name} that ran", "bold"))
        page.say((_margin("Self", "Block", "Count", "Address"), "bold"))
        before = None
        for instruction in code:
            block = self._run.blocks[instruction.block]
            starts = before is None or before.block != block.id
            if starts and before:
                page.say()
            times = runs(block.count, function.inexact)
            figures = (_joules(block.joules), times) if starts else ("", "")
            margin = _margin(_joules(instruction.joules), *figures, f"{instruction.address:x}")
            note = self._note(instruction, None if starts else before, margin + " " * (width + 2))
            page.say(
                (margin, _heat(instruction.joules, hottest)),
                (instruction.text.ljust(width if note else 0), "dim" if instruction.probe else ""),
                (f"  {note}" if note else "", "dim"),
                wrap=False,
            )
            before = instruction

    def _note(self, instruction: Instruction, before: Instruction | None, start: str) -> str:
        """Return the function that an instruction calls, and its line if that has changed."""
        if instruction.probe:
            return "probe"
        callee, (file, line) = self._callee_of(instruction), home(instruction)
        notes = []
        if file and (not before or before.probe or home(before) != (file, line)):
            notes.append(f"{os.path.basename(file)}:{line or '?'}")
        name = None if callee is None else self._run.functions[callee].name
        if imported := self._import_of(self._run.blocks[instruction.block], instruction):
            name = demangle(imported.symbol)
        if name:
            room = self._room(start + " ".join([*notes, "-> "]))
            notes.append(f"-> {short_name(name, room)}")
        return " ".join(notes)

    def _room(self, rest: str) -> int:
        """Return the width for a name on a line that also holds `rest`."""
        return max(self._page.width - len(rest), _LEAST_NAME_WIDTH)

    def _share(self, joules: float) -> str:
        return f"{quantity(joules, 'J')} ({joules / (self._run.totals.program_joules or 1):.1%})"


def _margin(own: str, wider: str, times: str, where: str) -> str:
    return f"{own:>8} {wider:>8} {times:>10} {where:>7} | "


def _source_margin(inlines: bool) -> Callable[..., str]:
    """Return the writer of a file's margin, which has "+ Inlined" only if that adds something."""

    def columns(
        own: str = "", inlined: str = "", called: str = "", times: str = "", where: str = ""
    ) -> str:
        return _margin(f"{own:>8} {inlined:>9}" if inlines else own, called, times, where)

    return columns


def _joules(joules: float) -> str:
    return quantity(joules, "J") if joules else ""


def _heat(joules: float, hottest: float) -> str:
    return next((style for share, style in _HEAT if joules > share * hottest), "")
