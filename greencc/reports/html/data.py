"""What the page's scripts read. Tables are stored by column, and each text only once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import compress, count, pairwise, repeat
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from greencc.base.arrays import group, sum_by
from greencc.base.names import short_names
from greencc.base.words import printable, short_path
from greencc.profile.calls import (
    call_graph,
    charged_table,
    children_of,
    depth_first,
    flat_tree,
    inclusive_joules,
    users_functions,
)
from greencc.profile.columns import NONE, Texts, listed
from greencc.profile.model import Run
from greencc.reports import overview
from greencc.reports.listings import ERROR, LISTINGS, Column
from greencc.reports.rows import Row, Rows, values_of
from greencc.reports.sites import OwnCost, calling_lines, direct_target, homes, own_costs
from greencc.reports.source import SourceTree, Text
from greencc.reports.tables import causes
from greencc.reports.view import View

# These keep the file small enough to open quickly. The costliest code is what is kept.
MOST_ROWS = 100_000
MOST_INSTRUCTIONS = 200_000
MOST_SOURCE_CHARACTERS = 16_000_000
_NAME_WIDTH = 56
_FIGURES = 6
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
        "texts": list(map(printable, data.texts)),
    }


class _Data:
    def __init__(self, view: View) -> None:
        self._view, self._run = view, view.run
        self._charged = charged_table(view.run)
        self.texts: dict[str, int] = defaultdict(count().__next__)
        self._short_path = cache(lambda path: path and short_path(path, view.profile.folder))
        files = group(self._charged.column("file"))
        costliest = (-files.sum(self._charged.column("joules"))).argsort(kind="stable")
        paths = self._charged.values("file", files.first[costliest])
        self._files: dict[str | None, int] = {path: n for n, path in enumerate(paths)}

    def _texts(self, texts: Iterable[str]) -> list[int]:
        return list(map(self.texts.__getitem__, texts))

    def _places(self, paths: Iterable[str | None], lines: Iterable[int | None]) -> list[int]:
        """As `place` writes them, which would take several times as long."""
        pairs = zip(map(self._short_path, paths), lines, strict=True)
        return self._texts(
            [f"{path}:{line}" if path and line else path or "" for path, line in pairs]
        )

    @cached_property
    def _names(self) -> np.ndarray:
        """The text of each function's name."""
        return np.array(self._texts(function.name for function in self._run.functions), int)

    def _file_numbers(self, files: Texts) -> np.ndarray:
        numbers = np.array([*(self._files.get(path, NONE) for path in files.values), NONE])
        found: np.ndarray = numbers[files.codes]
        return found

    def files(self, tree: SourceTree | None) -> list[Row]:
        """Return the user's files, costliest first."""
        files, room = [], MOST_SOURCE_CHARACTERS
        for path, margins in zip(filter(None, self._files), self._margins(), strict=True):
            text = tree.read(path) if tree else Text([], _NO_SOURCE)
            if (size := sum(map(len, text.lines))) > room:
                text, size = Text([], _NO_ROOM), 0
            room -= size
            name = printable(self._short_path(path))
            files.append(
                {"name": name, "notice": text.notice, "text": text.lines, "margins": margins}
            )
        return files

    def _margins(self) -> list[list[tuple[Any, ...]]]:
        """For each file: a line, its own, called and charged joules, its count and its callees."""
        calling = calling_lines(self._run)
        own = own_costs(self._run) + (OwnCost(*line, 0.0, None, False) for line in calling)
        files, charged = (self._file_numbers(t.texts("file")) for t in (own, self._charged))
        numbers = np.concatenate([own.column("line"), self._charged.column("line")])
        lines = group(np.concatenate([files, charged]), numbers)
        first = lines.first[lines.first < len(own)]
        charges = sum_by(lines.of[len(own) :], self._charged.column("joules"), len(lines.first))
        rows: list[tuple[Any, ...]] = list(
            zip(
                numbers[first].clip(0).tolist(),
                _rounded(own.column("joules")[first]),
                repeat(0),
                _rounded(charges[: len(first)]),
                own.values("count", first),
                repeat(()),
            )
        )
        places = lines.of[len(own) - len(calling) : len(own)].tolist()
        for at, margin in zip(places, calling.values(), strict=True):
            callees = sorted(margin.callees, key=lambda callee: -margin.callees[callee])
            called, *parts = _rounded([margin.called_joules, *map(margin.callees.get, callees)])
            rows[at] = (
                *rows[at][:2],
                called,
                *rows[at][3:5],
                list(zip(callees, parts, strict=True)),
            )
        for at in np.flatnonzero(own.column("inexact")[first]).tolist():
            rows[at] += (1,)
        order = files[first].argsort(kind="stable")
        ends = files[first][order].searchsorted(np.arange(len(self._files) + 1)).tolist()
        rows = list(map(rows.__getitem__, order.tolist()))
        return [rows[start:end] for start, end in pairwise(ends)]

    def functions(self) -> dict[str, list[Any]]:
        run, users = self._run, users_functions(self._run)
        users[[frame.function for frame in run.frames if frame.file]] = True
        names, files, lines, joules, calls, samples = (
            list(map(attrgetter(name), run.functions))
            for name in ("name", "file", "line", "joules", "calls", "samples")
        )
        paths = (
            f.file or (None if f.object is None else run.objects[f.object].path)
            for f in run.functions
        )
        return {
            "name": self._names.tolist(),
            "short": self._texts(short_names(names, _NAME_WIDTH)),
            "place": self._places(paths, lines),
            "user": users.astype(int).tolist(),
            "file": list(map(self._files.get, files)),
            "line": lines,
            "joules": _rounded(joules),
            "inclusive": _rounded(inclusive_joules(run)) if run.frames else [None] * len(names),
            "calls": _rounded(calls),
            "samples": samples,
            "inexact": [int(bool(function.inexact)) for function in run.functions],
        }

    @cached_property
    def _edges(self) -> list[tuple[tuple[int, int], float]]:
        edges = (edge for edge in call_graph(self._run).edges.items() if edge[1])
        return sorted(edges, key=itemgetter(1), reverse=True)

    def edges(self) -> dict[str, list[Any]]:
        return _by_column("caller callee joules", ((*pair, j) for pair, j in self._edges))

    def machine_code(self) -> dict[str, dict[str, list[Any]]]:
        run, owners = self._run, self._run.blocks.column("function")
        of_code = owners[run.instructions.column("block")]
        sizes = np.bincount(of_code, minlength=len(run.functions))
        order = np.argsort([-function.joules for function in run.functions], kind="stable")
        kept = np.zeros(len(sizes), bool)
        kept[order[sizes[order].cumsum() <= MOST_INSTRUCTIONS]] = True
        kept &= sizes > 0
        blocks, code = run.blocks.take(kept[owners]), run.instructions.take(kept[of_code])
        files, lines = homes(code)
        used = group(code.column("text"))
        texts = code.values("text", used.first)
        targets = list(map(direct_target, texts))
        starts = {(f.object, f.address): f.id for f in run.functions}
        callees: list[int | None] = [None] * len(code)
        calls = np.flatnonzero(np.array([target is not None for target in targets], bool)[used.of])
        columns = calls, used.of[calls], owners[code.column("block")[calls]]
        for at, text, function in zip(*(column.tolist() for column in columns), strict=True):
            callees[at] = starts.get((run.functions[function].object, targets[text]))
        return {
            "blocks": {
                name: _rounded(blocks.values(name))
                for name in ("function", "address", "count", "joules")
            },
            "instructions": {
                "block": (kept[owners].cumsum() - 1)[code.column("block")].tolist(),
                "address": code.values("address"),
                "text": np.array(self._texts(texts), int)[used.of].tolist(),
                "probe": code.column("probe").astype(int).tolist(),
                "joules": _rounded(code.column("joules")),
                "file": listed(self._file_numbers(files)),
                "line": lines.clip(0).tolist(),
                "callee": callees,
            },
        }

    def table(self, name: str) -> Row:
        listing = LISTINGS[name]
        known: dict[str, Callable[[], Rows]] = {
            "call": self._calls,
            "cause": partial(causes, self._run, self._charged),
        }
        every: Sequence[Row] = known[name]() if name in known else listing.rows(self._view)
        about, columns, rows = listing.about, listing.html, every[:MOST_ROWS]
        if len(every) > len(rows):
            about += f" The {len(every) - len(rows):,} cheapest are left out."
        if ERROR in columns:
            repeated = name == "function" and self._view.profile.runs[1:]
            about += " ± is the repeats' interval." if repeated else " ± is a standard error."
        has_code = name in ("function", "cause", "line", "call", "block", "file")
        values = cache(partial(values_of, rows))
        functions = self._functions_of(name, rows)
        named = {key: self._names[ids].tolist() for key, ids in functions.items()}
        return {
            "name": name,
            "label": listing.label,
            "about": about,
            "columns": [
                c._asdict() | {"values": named.get(c.key) or self._values(values, c)}
                for c in columns
            ],
            "inexact": list(compress(range(len(rows)), values("inexact"))),
            "links": self._links(name, functions, values) if has_code else None,
        }

    def _calls(self) -> Rows:
        """The joules of the listing of calls, from the edges that the page has anyway."""
        joules = np.array([joules for _, joules in self._edges], float)
        return Rows(np.arange(len(joules)), {"joules": lambda items: list(joules[items].tolist())})

    def _values(self, values: Callable[[str], list[Any]], column: Column) -> list[Any]:
        if column.kind == "place":
            return self._places(values("file"), values("line"))
        if column.kind == "name":
            return self._texts([str(value or "?") for value in values(column.key)])
        if column == ERROR:
            pairs = zip(values("margin_joules"), values("error_joules"), strict=True)
            return _rounded([margin or error for margin, error in pairs])
        return _rounded(values(column.key))

    def _functions_of(self, name: str, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        """Return the ids behind each column that names a function. Rows link to the last."""
        if not isinstance(rows, Rows):
            return {}
        if name == "call":
            ends = np.array([edge for edge, _ in self._edges[: len(rows)]], int).reshape(-1, 2)
            return {"caller": ends[:, 0], "callee": ends[:, 1]}
        if name == "block":
            return {"function": self._run.blocks.column("function")[rows.order]}
        return {"name": rows.order} if name == "function" else {}

    def _links(
        self, name: str, functions: dict[str, np.ndarray], values: Callable[[str], list[Any]]
    ) -> dict[str, list[Any]]:
        """Return the function, or the user's file and line, that each row links to."""
        files = list(map(self._files.get, values("file")))
        nothing = [None] * len(files)
        ids = [*functions.values()][-1].tolist() if functions else nothing
        return {
            "function": ids,
            "file": files,
            "line": nothing if name == "function" else values("line"),
        }


def _flame(run: Run) -> dict[str, list[Any]]:
    """Return the call tree in preorder, costliest child first."""
    parents, functions, own, joules = flat_tree(run)
    cheapest = (node for node in np.argsort(joules, kind="stable").tolist() if joules[node] > 0)
    order, depths = depth_first(children_of(parents, cheapest)), {NONE: 0}
    for node in order:
        depths[node] = depths[parents[node]] + 1
    return {
        "function": [None, *map(functions.__getitem__, order)],
        "depth": list(depths.values()),
        "joules": _rounded([run.totals.program_joules, *map(joules.__getitem__, order)]),
        "own": _rounded([0.0, *map(own.__getitem__, order)]),
    }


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


def _rounded(values: Sequence[Any] | np.ndarray) -> list[Any]:
    """Return fractions to six figures, and whole numbers and None as they are."""
    if not isinstance(values, np.ndarray):
        if float not in (types := set(map(type, values))):
            return list(values)
        if len(types) > 1:
            rounded = iter(_rounded(np.array([v for v in values if type(v) is float])))
            return [next(rounded) if type(value) is float else value for value in values]
    numbers = np.asarray(values, float)
    places = (_FIGURES - 1 - np.floor(np.log10(abs(numbers) + (numbers == 0)))).clip(0, 300)
    found = ((numbers * 10**places).round() / 10**places).astype(object)
    found[numbers == 0] = 0
    return list(found.tolist())
