"""What the page's scripts read. Tables are stored by column, and each text only once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from greencc.base.names import short_names
from greencc.base.words import printable, short_path
from greencc.profile.calls import call_graph, call_tree, charged_lines
from greencc.profile.model import Function, Run
from greencc.reports import overview
from greencc.reports.cells import place
from greencc.reports.listings import ERROR, LISTINGS, Column, error_of
from greencc.reports.sites import direct_callees, home, margins
from greencc.reports.source import SourceTree, Text
from greencc.reports.tables import Row
from greencc.reports.view import View

# These keep the file small enough to open quickly. The costliest code is what is kept.
MOST_ROWS = 100_000
MOST_INSTRUCTIONS = 200_000
MOST_SOURCE_CHARACTERS = 16_000_000
_NAME_WIDTH = 56
_NO_SOURCE = "Source was left out with --no-source."
_NO_ROOM = "Source was left out to keep this page small; `greencc annotate` shows it."


def page_data(view: View, by: str, tree: SourceTree | None) -> dict[str, Any]:
    data = _Data(view)
    tabs = [name for name, listing in LISTINGS.items() if name == by or listing.has_rows(view)]
    return {
        "joules": view.run.totals.program_joules,
        "power": _power(view.run),
        "flame": _flame(view.run),
        "files": data.files(tree),
        "functions": data.functions(),
        "edges": data.edges(),
        **data.machine_code(),
        "tables": [data.table(name) for name in tabs],
        "firstTable": by,
        "texts": [printable(text) for text in data.texts],
    }


class _Data:
    def __init__(self, view: View) -> None:
        self._view, self._run = view, view.run
        self._graph, self._charged = call_graph(view.run), charged_lines(view.run)
        self.texts: dict[str, int] = {}
        self._short_path = cache(lambda path: short_path(path, view.profile.folder))
        costs: dict[str, float] = defaultdict(float)
        for (file, _), used in self._charged.items():
            costs[file] += used
        paths = sorted(costs, key=lambda path: -costs[path])
        self._files: dict[str | None, int] = {path: n for n, path in enumerate(paths)}
        # Rows name a function, and may give its address or a block's.
        functions = view.run.functions
        self._ids: dict[tuple[str, int | None], int] = {(f.name, None): f.id for f in functions}
        self._ids |= {(f.name, f.address): f.id for f in functions}
        self._ids |= {(functions[b.function].name, b.address): b.function for b in view.run.blocks}

    def _text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))

    def _place(self, path: str | None, line: int | None) -> int:
        return self._text(place(path and self._short_path(path), line))

    def files(self, tree: SourceTree | None) -> list[Row]:
        """Return the user's files, costliest first."""
        lines: dict[str, list[list[object]]] = defaultdict(list)
        for (file, line), margin in margins(self._run).items():
            callees = sorted(margin.callees.items(), key=lambda callee: -callee[1])
            figures = (margin.joules, margin.called_joules, self._charged.get((file, line), 0))
            calls = [_rounded(callee) for callee in callees]
            lines[file].append([line or 0, *_rounded(figures), margin.count, calls])
            lines[file][-1] += [1] * margin.inexact
        files, room = [], MOST_SOURCE_CHARACTERS
        for path in filter(None, self._files):
            text = tree.read(path) if tree else Text([], _NO_SOURCE)
            if (size := sum(map(len, text.lines))) > room:
                text, size = Text([], _NO_ROOM), 0
            room -= size
            name = printable(self._short_path(path))
            files.append(
                {"name": name, "notice": text.notice, "text": text.lines, "margins": lines[path]}
            )
        return files

    def functions(self) -> dict[str, list[Any]]:
        run = self._run
        users = {run.blocks[i.block].function for i in run.instructions if i.user_file}
        users |= {frame.function for frame in run.frames if frame.file}

        def where(function: Function) -> int:
            owner = None if function.object is None else run.objects[function.object].path
            return self._place(function.file or owner, function.line)

        short = short_names([function.name for function in run.functions], _NAME_WIDTH)
        return _by_column(
            "name short place user file line joules inclusive calls samples inexact",
            (
                (
                    *(self._text(f.name), self._text(short[f.id])),
                    *(where(f), int(f.id in users)),
                    *(self._files.get(f.file), f.line, f.joules),
                    *(self._graph.inclusive[f.id] if run.frames else None, f.calls, f.samples),
                    int(bool(f.inexact)),
                )
                for f in run.functions
            ),
        )

    def edges(self) -> dict[str, list[Any]]:
        edges = sorted(self._graph.edges.items(), key=lambda edge: -edge[1])
        return _by_column("caller callee joules", ((*pair, j) for pair, j in edges if j))

    def machine_code(self) -> dict[str, dict[str, list[Any]]]:
        run, callee_of = self._run, direct_callees(self._run)
        sizes = Counter(run.blocks[instruction.block].function for instruction in run.instructions)
        kept, room = set(), MOST_INSTRUCTIONS
        for function in sorted(sizes, key=lambda id: -run.functions[id].joules):
            if (room := room - sizes[function]) < 0:
                break
            kept.add(function)
        blocks = [block for block in run.blocks if block.function in kept]
        positions = {block.id: position for position, block in enumerate(blocks)}
        instructions = (
            (
                *(positions[i.block], i.address, self._text(i.text), int(i.probe), i.joules),
                *(self._files.get(home(i)[0]), home(i)[1] or 0, callee_of(i)),
            )
            for i in run.instructions
            if i.block in positions
        )
        return {
            "blocks": _by_column(
                "function address count joules",
                ((block.function, block.address, block.count, block.joules) for block in blocks),
            ),
            "instructions": _by_column(
                "block address text probe joules file line callee", instructions
            ),
        }

    def table(self, name: str) -> Row:
        listing = LISTINGS[name]
        about, columns, every = listing.about, listing.html, listing.rows(self._view)
        rows = every[:MOST_ROWS]
        if len(every) > len(rows):
            about += f" The {len(every) - len(rows):,} cheapest are left out."
        if ERROR in columns:
            repeated = name == "function" and self._view.profile.runs[1:]
            about += " ± is the repeats' interval." if repeated else " ± is a standard error."
        has_code = name in ("function", "cause", "line", "call", "block", "file")
        return {
            "name": name,
            "label": listing.label,
            "about": about,
            "columns": [c._asdict() | {"values": self._values(rows, c)} for c in columns],
            "inexact": [number for number, row in enumerate(rows) if row.get("inexact")],
            "links": _by_column("function file line", map(self._link, rows)) if has_code else None,
        }

    def _values(self, rows: list[Row], column: Column) -> list[Any]:
        if column.kind == "place":
            return [self._place(row["file"], row.get("line")) for row in rows]
        if column.kind == "name":
            return [self._text(str(row[column.key] or "?")) for row in rows]
        if column == ERROR:
            return _rounded([error_of(row) for row in rows])
        return _rounded([row[column.key] for row in rows])

    def _link(self, row: Row) -> tuple[int | None, int | None, int | None]:
        """Return the function, or the user's file and line, that a row links to."""
        name = row.get("name") or row.get("function") or row.get("callee") or ""
        line = None if "name" in row else row.get("line")
        return self._ids.get((name, row.get("address"))), self._files.get(row.get("file")), line


def _flame(run: Run) -> dict[str, list[Any]]:
    """Return the call tree in preorder, costliest child first."""
    nodes, pending = [], [(0, call_tree(run))]
    while pending:
        depth, call = pending.pop()
        nodes.append((call.function, depth, call.joules, call.self_joules))
        children = sorted(call.children.values(), key=lambda child: child.joules)
        pending += [(depth + 1, child) for child in children if child.joules > 0]
    return _by_column("function depth joules own", nodes)


def _power(run: Run) -> list[Row]:
    spans = defaultdict(list)
    several = len({span.socket for span in run.power} - {None}) > 1
    for span in sorted(run.power, key=lambda span: span.start_seconds):
        if (seconds := span.end_seconds - span.start_seconds) > 0:
            socket = f" {span.socket}" if several and span.socket is not None else ""
            name = overview.domain_name(span.domain) + socket
            spans[name].append((span.start_seconds, span.end_seconds, span.joules / seconds))
    return [
        {"name": printable(name)} | _by_column("start end watts", rows)
        for name, rows in spans.items()
    ]


def _by_column(names: str, rows: Iterable[Sequence[Any]]) -> dict[str, list[Any]]:
    columns = list(zip(*rows, strict=True))
    return {
        name: _rounded(columns[position]) if columns else []
        for position, name in enumerate(names.split())
    }


def _rounded(values: Sequence[Any]) -> list[Any]:
    if float not in set(map(type, values)):
        return list(values)
    return [(v and float(f"{v:.6g}")) or 0 if type(v) is float else v for v in values]
