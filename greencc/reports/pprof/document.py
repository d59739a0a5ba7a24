"""A profile in pprof's format, which `proto/profile.proto` defines in that project.

Messages are written as their fields by number, each with its name there in a comment.
"""

import gzip
from collections.abc import Iterator
from functools import cache

from greencc.base.words import printable
from greencc.profile.model import Run
from greencc.reports import overview
from greencc.reports.formats import Report
from greencc.reports.nanojoules import Nanojoules
from greencc.reports.pprof.protobuf import field, message, varint
from greencc.reports.pprof.stack_lines import Place, StackLines, stack_lines

_SAMPLE_TYPE, _SAMPLE, _MAPPING, _LOCATION, _FUNCTION, _STRING = 1, 2, 3, 4, 5, 6
_TIME_NANOS, _DURATION_NANOS, _COMMENT = 9, 10, 13
_COMPRESSION_LEVEL = 6
_WORTH_A_WORD = 0.001


def render_pprof(report: Report) -> bytes:
    view, run, tables = report.view, report.view.run, _Tables(report.view.run)
    # With the basis in its name, pprof will not add or subtract a modelled and a measured profile.
    name = f"energy_from_{view.profile.basis}_total"
    started_at = run.totals.started_at + (view.part.from_seconds if view.part else 0)
    pairs = stack_lines(run)
    notes = [
        f"{overview.title(view)}: nanojoules, {overview.share_basis(view)}",
        *overview.scaling(view),
        *_assumption(pairs.assumed_joules / (run.totals.program_joules or 1)),
        *(f"Warning: {warning}" for warning in view.profile.warnings),
    ]
    fields = [
        field(_SAMPLE_TYPE, message({1: tables.string(name), 2: tables.string("nJ")})),
        *_samples(run, pairs, tables),
        field(_TIME_NANOS, round(max(started_at, 0) * 1e9)),
        field(_DURATION_NANOS, round(run.totals.wall_seconds * view.units * 1e9)),
        *(field(_COMMENT, tables.string(note)) for note in notes),
        *tables.fields(),
    ]
    return gzip.compress(b"".join(fields), _COMPRESSION_LEVEL, mtime=0)


def _assumption(share: float) -> Iterator[str]:
    if share >= _WORTH_A_WORD:
        yield (
            f"For {share:.1%} of the energy no sample tells which caller ran which line, so a "
            "function's callers share its lines in the same proportions"
        )


def _samples(run: Run, pairs: StackLines, tables: "_Tables") -> Iterator[bytes]:
    """A sample has its locations, innermost first, and its value."""
    location, nanojoules = cache(tables.location), Nanojoules()
    calling = {frame.parent for frame in run.frames}
    stacks: dict[int | None, bytes] = {None: b""}
    for frame in (frame for frame in run.frames if frame.id in calling):
        file = frame.file or run.functions[frame.function].file
        stacks[frame.id] = location(frame.function, Place(file, frame.line)) + stacks[frame.parent]
    for function, its in pairs.by_function.items():
        for (caller, place), joules in its.items():
            if value := nanojoules.take(joules):
                stack = location(function, place) + stacks[caller]
                yield field(
                    _SAMPLE, field(1, stack) + field(2, varint(value))
                )  # location_id, value


class _Tables:
    """What samples refer to. An id of 0 means none, and string 0 is the empty one."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._strings = {"": 0}
        self._functions: dict[tuple[int, str | None], int] = {}
        self._locations: list[bytes] = []

    def string(self, text: str | None) -> int:
        return self._strings.setdefault(text or "", len(self._strings))

    def location(self, function: int, place: Place) -> bytes:
        """Add one, and return its id as a varint. Code from a header is inlined in its caller."""
        number, owner = len(self._locations) + 1, self._run.functions[function].object
        encoded = message({1: number, 2: 0 if owner is None else owner + 1})  # id, mapping_id
        lines = [(place.file, place.line), *filter(None, [place.inlined_at])]
        for file, line in lines:
            # In pprof a line has no file of its own, so a function is listed once for each.
            listed = self._functions.setdefault((function, file), len(self._functions) + 1)
            encoded += field(4, message({1: listed, 2: line or 0}))  # line: function_id, line
        self._locations.append(field(_LOCATION, encoded))
        return varint(number)

    def fields(self) -> Iterator[bytes]:
        yield from self._locations
        for binary in self._run.objects:
            # id, filename and build_id; the rest tell pprof not to look for symbols in the binary.
            names = {1: binary.id + 1, 5: self.string(binary.path), 6: self.string(binary.build_id)}
            yield field(_MAPPING, message({**names, 7: True, 8: True, 9: True, 10: True}))
        for (position, file), number in self._functions.items():
            function = self._run.functions[position]
            values = {
                1: number,  # id
                2: self.string(function.name),  # name
                3: self.string(function.symbol),  # system_name
                4: self.string(file),  # filename
                5: (file == function.file and function.line) or 0,  # start_line
            }
            yield field(_FUNCTION, message(values))
        yield from (field(_STRING, printable(text).encode()) for text in self._strings)
