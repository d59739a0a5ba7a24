"""A run's rows by function, line, block or file, costliest first. Every format shows these."""

import math
import os
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from greencc.profile.calls import call_graph, charged_lines, kernel_lines
from greencc.profile.model import Function, Run

Row = dict[str, Any]
NO_LINE = "[no line of yours]"

_file_name: Callable[[str], str] = cache(os.path.basename)


def functions(run: Run) -> list[Row]:
    inclusive = call_graph(run).inclusive
    rows = [
        {
            "name": function.name,
            "object": _object(run, function),
            "address": function.address,
            "file": function.file,
            "line": function.line,
            "calls": function.calls,
            "instructions": function.instructions,
            "counted_joules": function.counted_joules,
            "cpu_seconds": function.cpu_seconds,
            "samples": function.samples,
            "joules": function.joules,
            "inclusive_joules": inclusive[function.id] if run.frames else None,
        }
        | _if_traced(run, traced_joules=function.traced_joules)
        | _if_inexact(function)
        for function in run.functions
    ]
    return _finish(run, rows)


def blocks(run: Run) -> list[Row]:
    rows = [
        {
            "function": run.functions[block.function].name,
            "object": _object(run, run.functions[block.function]),
            "address": block.address,
            "size": block.size,
            "length": block.length,
            "probes": block.probes,
            "file": block.file,
            "line": block.line,
            "count": block.count,
            "samples": block.samples,
            "joules": block.joules,
        }
        | _if_traced(run, traced=block.traced, traced_joules=block.traced_joules)
        | _if_inexact(run.functions[block.function])
        for block in run.blocks
    ]
    return _finish(run, rows)


def causes(run: Run) -> list[Row]:
    """Return the user's lines, each with the library energy that it caused. The rows add up."""
    own: dict[tuple[str | None, int | None], float] = defaultdict(float)
    for instruction in run.instructions:
        own[instruction.file, instruction.line] += instruction.joules
    charged = charged_lines(run)
    rows: list[Row] = [
        {"file": file, "line": line, "joules": joules, "self_joules": own.get((file, line), 0.0)}
        for (file, line), joules in charged.items()
    ]
    rest = max(run.totals.program_joules - sum(charged.values()), 0)
    rows.append({"file": NO_LINE, "line": None, "joules": rest, "self_joules": rest})
    kernel = kernel_lines(run)
    for row, line in zip(rows, [*charged, None], strict=True):
        row["kernel_joules"] = kernel.get(line, 0.0) if run.frames else None
    return sorted(rows, key=lambda row: -row["joules"])


def calls(run: Run) -> list[Row]:
    rows: list[Row] = [
        {"caller": run.functions[caller].name, "callee": run.functions[callee].name, "joules": used}
        for (caller, callee), used in call_graph(run).edges.items()
        if used
    ]
    return sorted(rows, key=lambda row: -row["joules"])


def by_source(run: Run, by_line: bool) -> list[Row]:
    """Return a row for each line or file. Code with no source gets its object's, so all add up."""
    groups: dict[tuple[str, int | None], Row] = {}
    blank = {"instructions": None, "counted_joules": None, "samples": 0, "joules": 0.0}
    blank |= _if_traced(run, traced_joules=0.0)

    def group(function: int, file: str | None, line: int | None) -> Row:
        if not file:
            name = _object(run, run.functions[function])
            file = f"[{name}]" if name else run.functions[function].name
        key = file, line if by_line else None
        if key not in groups:
            groups[key] = ({"file": file, "line": line} if by_line else {"file": file}) | blank
        return groups[key]

    own = (instruction for instruction in run.instructions if not instruction.probe)
    for (number, file, line), stretch in groupby(own, attrgetter("block", "file", "line")):
        block = run.blocks[number]
        length = picojoules = samples = 0
        joules = 0.0
        for instruction in stretch:
            length += 1
            picojoules += instruction.picojoules
            samples += instruction.samples
            joules += instruction.joules
        row = group(block.function, file, line)
        row["samples"] += samples
        row["joules"] += joules
        if block.traced_joules:
            row["traced_joules"] += joules * block.traced_joules / block.joules
        if block.count is not None and not run.simulated:
            row |= _if_inexact(run.functions[block.function])
            row["instructions"] = (row["instructions"] or 0) + block.count * length
            row["counted_joules"] = (row["counted_joules"] or 0) + block.count * picojoules / 1e12
    for cost in (cost for cost in run.simulated if not cost.called):
        row = group(cost.function, cost.file, cost.line)
        row["instructions"] = (row["instructions"] or 0) + cost.instructions
        row["counted_joules"] = (row["counted_joules"] or 0) + cost.counted_joules
    for function in run.functions:
        if function.address is None and (function.joules or function.samples):
            row = group(function.id, None, None)
            row["samples"] += function.samples
            row["joules"] += function.joules
    return _finish(run, list(groups.values()))


def _if_traced(run: Run, **columns: float | None) -> Row:
    return {} if run.totals.traced_seconds is None else columns


def _if_inexact(function: Function) -> Row:
    return {"inexact": function.inexact} if function.inexact else {}


def _object(run: Run, function: Function) -> str | None:
    return None if function.object is None else _file_name(run.objects[function.object].path)


def _finish(run: Run, rows: list[Row]) -> list[Row]:
    rows.sort(key=lambda row: (-row["joules"], -(row.get("counted_joules") or 0)))
    for row in rows if any("inexact" in row for row in rows) else ():
        row["inexact"] = row.pop("inexact", None)
    return with_errors(run, rows)


def with_errors(run: Run, rows: list[Row]) -> list[Row]:
    """Add each row's standard error, as a binomial share of the samples.

    One more sample is taken to have fallen elsewhere, or a row that has them all would be certain.
    """
    total = sum(function.samples for function in run.functions) + 1
    for row in rows:
        samples = row["samples"]
        spread = math.sqrt(max(1 - samples / total, 0) / samples) if samples else None
        row["error_joules"] = (
            None if spread is None else (row["joules"] - row.get("traced_joules", 0)) * spread
        )
    return rows
