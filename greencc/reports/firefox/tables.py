"""The tables of stacks, frames, functions and strings in the Firefox Profiler's format."""

import os
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeVar

from greencc.base.words import printable
from greencc.profile.model import KERNEL, Activity, Frame, Function, Run

_COLOURS = {
    "Other": "grey",
    "Your code": "yellow",
    "Libraries": "blue",
    "Kernel": "orange",
    "Region": "green",
}
CATEGORIES = [{"name": n, "color": c, "subcategories": ["Other"]} for n, c in _COLOURS.items()]
_OTHER, _USERS, _LIBRARY, _KERNEL, REGION = range(len(CATEGORIES))
_LIBRARY_RESOURCE = 1
_Key = TypeVar("_Key", bound=Hashable)


def columns(
    names: Sequence[str], rows: Iterable[Sequence[Any]], **constants: Any
) -> dict[str, Any]:
    """Return rows as the format stores them: a list for each column, and their length."""
    rows = list(rows)
    table = {name: [row[at] for row in rows] for at, name in enumerate(names)}
    return {**table, **{n: [v] * len(rows) for n, v in constants.items()}, "length": len(rows)}


def milliseconds(seconds: float) -> float:
    return round(seconds * 1e3, 6)


def _index(known: dict[_Key, int], key: _Key) -> int:
    return known.setdefault(key, len(known))


def libraries(run: Run) -> list[dict[str, Any]]:
    """Return one for each object, so that an object's id is its index."""
    found = []
    for binary in run.objects:
        path, name = printable(binary.path), printable(os.path.basename(binary.path))
        names = {"name": name, "path": path, "debugName": name, "debugPath": path}
        found.append(names | {"arch": "", "breakpadId": "", "codeId": binary.build_id})
    return found


class Shared:
    """The strings and source files of all threads."""

    def __init__(self) -> None:
        self._strings: dict[str, int] = {}
        self._sources: dict[int, int] = {}

    def string(self, text: str) -> int:
        return _index(self._strings, printable(text))

    def source(self, path: str | None) -> int | None:
        return _index(self._sources, self.string(path)) if path else None

    def tables(self) -> dict[str, Any]:
        sources = columns(["filename"], zip(self._sources), uuid=None)
        return {"stringArray": list(self._strings), "sources": sources}


class Stacks:
    """One thread's tables, which hold only what it ran."""

    def __init__(self, run: Run, shared: Shared) -> None:
        self._run, self._shared = run, shared
        self._stacks: dict[tuple[int | None, int], int] = {}
        self._frames: dict[tuple[int, int | None], int] = {}
        self._paths: list[tuple[int, ...]] = []
        self._of_frame: dict[int, int] = {}

    def of(self, row: Activity) -> int:
        """Return the index of a row's stack. The row must name a function."""
        if row.frame is None:
            return self._add(None, row.function or 0, None)
        missing: list[Frame] = []
        at: int | None = row.frame
        while at is not None and at not in self._of_frame:
            missing.append(frame := self._run.frames[at])
            at = frame.parent
        for frame in reversed(missing):
            above = None if frame.parent is None else self._of_frame[frame.parent]
            in_own_file = frame.file == self._run.functions[frame.function].file
            line = frame.line if in_own_file else None  # a frame has no file of its own
            self._of_frame[frame.id] = self._add(above, frame.function, line)
        return self._of_frame[row.frame]

    def path(self, stack: int) -> tuple[int, ...]:
        """Return a stack's functions. Sorting by them puts the callees of one caller together."""
        return self._paths[stack]

    def _add(self, above: int | None, function: int, line: int | None) -> int:
        stack = _index(self._stacks, (above, _index(self._frames, (function, line))))
        if stack == len(self._paths):
            self._paths.append((*(() if above is None else self._paths[above]), function))
        return stack

    def tables(self) -> dict[str, Any]:
        run, shared, own_files = self._run, self._shared, {s.path for s in self._run.sources}
        functions, objects = dict[int, int](), dict[int, int]()
        frames, rows = [], list[Sequence[int | None]]()
        for number, line in self._frames:
            function = run.functions[number]
            frames.append((_index(functions, number), line, _category(run, function, own_files)))
            if len(rows) < len(functions):
                resource = -1 if function.object is None else _index(objects, function.object)
                place = shared.source(function.file), function.line
                rows.append((shared.string(function.name), resource, *place))
        resources = [(at, shared.string(os.path.basename(run.objects[at].path))) for at in objects]
        no_code = {"address": -1, "inlineDepth": 0, "nativeSymbol": None, "column": None}
        return {
            "stackTable": columns(("prefix", "frame"), self._stacks),
            "frameTable": columns(
                ("func", "line", "category"), frames, subcategory=0, innerWindowID=0, **no_code
            ),
            "funcTable": columns(
                ("name", "resource", "source", "lineNumber"),
                rows,
                columnNumber=None,
                isJS=False,
                relevantForJS=False,
            ),
            "resourceTable": columns(("lib", "name"), resources, host=None, type=_LIBRARY_RESOURCE),
            "nativeSymbols": columns(("libIndex", "address", "name", "functionSize"), []),
        }


def _category(run: Run, function: Function, own_files: set[str]) -> int:
    if function.object is None:
        return _KERNEL if function.name == KERNEL else _OTHER
    if run.objects[function.object].path == "kernel":
        return _KERNEL
    return _USERS if function.file in own_files else _LIBRARY
