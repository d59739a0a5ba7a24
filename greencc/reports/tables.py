"""A run's rows by function, line, block or file, costliest first. Every format shows these."""

import math
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from greencc.base.arrays import appended, changes, group, ratio, sum_by
from greencc.profile.calls import call_graph, charged_table, inclusive_joules, kernel_lines
from greencc.profile.columns import NONE, Texts, in_common, optional_numbers
from greencc.profile.model import Function, Run
from greencc.reports.rows import Getter, Row, Rows

__all__ = ["NO_LINE", "Row", "blocks", "by_source", "calls", "causes", "functions", "with_errors"]

NO_LINE = "[no line of yours]"

_file_name: Callable[[str], str] = cache(os.path.basename)


def functions(run: Run) -> Rows:
    def field(name: str) -> Getter:
        return _of_functions(run, attrgetter(name))

    getters = {"name": field("name"), "object": _of_functions(run, partial(_object, run))}
    keys = "address file line calls instructions counted_joules cpu_seconds samples joules"
    getters |= {key: field(key) for key in keys.split()}
    getters["inclusive_joules"] = _of(inclusive_joules(run)) if run.frames else _nothing
    getters |= _if_traced(run, traced_joules=field("traced_joules"))
    if any(function.inexact for function in run.functions):
        getters["inexact"] = field("inexact")
    joules = np.array([function.joules for function in run.functions], float)
    counted = np.array([function.counted_joules or 0 for function in run.functions], float)
    return _finish(run, getters, joules, counted)


def blocks(run: Run) -> Rows:
    owners = run.blocks.column("function")

    def field(name: str) -> Getter:
        return partial(run.blocks.values, name)

    def of_owner(value: Callable[[Function], Any]) -> Getter:
        return lambda items: _of_functions(run, value)(owners[items])

    getters = {"function": of_owner(attrgetter("name")), "object": of_owner(partial(_object, run))}
    keys = "address size length probes file line count samples joules"
    getters |= {key: field(key) for key in keys.split()}
    getters |= _if_traced(run, traced=field("traced"), traced_joules=field("traced_joules"))
    if _inexact(run).codes[owners].max(initial=NONE) != NONE:
        getters["inexact"] = of_owner(attrgetter("inexact"))
    return _finish(run, getters, run.blocks.column("joules"), np.zeros(len(owners)))


def causes(run: Run) -> Rows:
    """Return the user's lines, each with the library energy that it caused. The rows add up."""
    charged, code, kernel = charged_table(run), run.instructions, kernel_lines(run)
    files, own_files, kernel_files = in_common(
        charged.texts("file"), code.texts("file"), Texts.of(line and line[0] for line in kernel)
    )
    kernel_numbers = np.array([(line and line[1]) or NONE for line in kernel], int)
    lines = group(
        np.concatenate([files.codes, own_files.codes, kernel_files.codes]),
        np.concatenate([charged.column("line"), code.column("line"), kernel_numbers.astype("i4")]),
    )
    count, joules = len(charged), charged.column("joules")
    _, of_code, of_kernel = np.split(lines.of, [count, count + len(code)])
    own = sum_by(of_code, code.column("joules"), len(lines.first))[:count]
    in_kernel = sum_by(of_kernel, np.array(list(kernel.values()), float), len(lines.first))[:count]
    rest = max(run.totals.program_joules - sum(joules.tolist()), 0)
    joules = appended(joules, rest)
    getters = {
        "file": _of(Texts(appended(files.codes, len(files.values)), [*files.values, NO_LINE])),
        "line": _optional(appended(charged.column("line"), NONE)),
        "joules": _of(joules),
        "self_joules": _of(appended(own, rest)),
        "kernel_joules": _of(appended(in_kernel, kernel.get(None, 0.0)))
        if run.frames
        else _nothing,
    }
    samples = charged.column("samples")
    samples = appended(samples, max(sum(f.samples for f in run.functions) - samples.sum(), 0))
    rows = _finish(run, getters | {"samples": _of(samples)}, joules, np.zeros(len(joules)))
    if run.totals.traced_seconds:  # which of a line's joules were traced is not known
        return Rows(rows.order, {**rows.getters, "error_joules": _nothing})
    return rows


def calls(run: Run) -> list[Row]:
    rows: list[Row] = [
        {"caller": run.functions[caller].name, "callee": run.functions[callee].name, "joules": used}
        for (caller, callee), used in call_graph(run).edges.items()
        if used
    ]
    return sorted(rows, key=lambda row: -row["joules"])


def by_source(run: Run, by_line: bool) -> Rows:
    """Return a row for each line or file. Code with no source gets its object's, so all add up."""
    parts = [_stretches(run), _simulated_lines(run), _functions_without_code(run)]
    texts = in_common(*(part.pop("file") for part in parts))
    items = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    files, paths = np.concatenate([its.codes for its in texts]), texts[0].values
    numbers = {path: number for number, path in enumerate(paths)}
    unlined = np.flatnonzero((files == NONE) | (files == numbers.get("", NONE)))
    owners = group(items["function"][unlined])
    functions = (run.functions[at] for at in items["function"][unlined[owners.first]].tolist())
    names = (f"[{name}]" if (name := _object(run, f)) else f.name for f in functions)
    files[unlined] = np.array([numbers.setdefault(n, len(numbers)) for n in names], int)[owners.of]

    rows = group(files, items["line"]) if by_line else group(files)
    counted = rows.sum(items["is_counted"]) > 0
    joules, counted_joules = rows.sum(items["joules"]), rows.sum(items["counted_joules"])
    getters = {"file": _of(Texts(files[rows.first], list(numbers)))}
    getters |= {"line": _optional(items["line"][rows.first])} if by_line else {}
    getters |= {
        "instructions": _optional(np.where(counted, rows.sum(items["instructions"]), NONE)),
        "counted_joules": _optional(np.where(counted, counted_joules, NONE)),
        "samples": _of(rows.sum(items["samples"])),
        "joules": _of(joules),
    }
    getters |= _if_traced(run, traced_joules=_of(rows.sum(items["traced_joules"])))
    reasons = _inexact(run).take(items["function"])
    if (inexact := (reasons.codes != NONE) & items["is_counted"] & (not run.simulated)).any():
        codes = np.full(len(joules), NONE)
        codes[rows.of[inexact]] = reasons.codes[inexact]
        getters["inexact"] = _of(Texts(codes, reasons.values))
    return _finish(run, getters, joules, counted_joules)


def _stretches(run: Run) -> dict[str, Any]:
    """Return the stretches of instructions that share a block and a line, without the probes."""
    code, blocks = run.instructions, run.blocks
    own = np.flatnonzero(~code.column("probe"))
    opens = np.any([changes(code.column(name)[own]) for name in ("block", "file", "line")], axis=0)
    first, stretch = own[opens], opens.cumsum() - 1

    def summed(name: str) -> np.ndarray:
        return sum_by(stretch, code.column(name)[own], len(first))

    block, joules = code.column("block")[first], summed("joules")
    counts = blocks.column("count")[block]
    is_counted = (counts != NONE) & (not run.simulated)
    counts = counts * is_counted
    return {
        "function": blocks.column("function")[block],
        "file": code.texts("file").take(first),
        "line": code.column("line")[first],
        "samples": summed("samples"),
        "joules": joules,
        "traced_joules": ratio(
            joules * blocks.column("traced_joules")[block], blocks.column("joules")[block]
        ),
        "is_counted": is_counted,
        "instructions": counts * np.bincount(stretch, minlength=len(first)),
        "counted_joules": counts * summed("picojoules").astype(float) / 1e12,
    }


def _blank_items(functions: Sequence[int]) -> dict[str, Any]:
    zeros = np.zeros(len(functions), int)
    amounts = dict.fromkeys(("joules", "traced_joules", "counted_joules"), zeros.astype(float))
    return amounts | {
        "function": np.array(functions, int),
        **{"file": Texts(zeros + NONE, []), "line": zeros + NONE},
        **{"samples": zeros, "instructions": zeros, "is_counted": zeros > 0},
    }


def _simulated_lines(run: Run) -> dict[str, Any]:
    if not (costs := [cost for cost in run.simulated if not cost.called]):
        return _blank_items([])
    return _blank_items([cost.function for cost in costs]) | {
        "file": Texts.of(cost.file for cost in costs),
        "line": np.array([cost.line or NONE for cost in costs]),
        "is_counted": np.ones(len(costs), bool),
        "instructions": np.array([cost.instructions for cost in costs], float),
        "counted_joules": np.array([cost.counted_joules for cost in costs], float),
    }


def _functions_without_code(run: Run) -> dict[str, Any]:
    found = [f for f in run.functions if f.address is None and (f.joules or f.samples)]
    return _blank_items([function.id for function in found]) | {
        "samples": np.array([function.samples for function in found], int),
        "joules": np.array([function.joules for function in found], float),
    }


def _of(column: np.ndarray | Texts) -> Getter:
    return lambda items: list(column.take(items).tolist())


def _optional(column: np.ndarray) -> Getter:
    return lambda items: optional_numbers(column[items])


def _nothing(items: np.ndarray) -> list[None]:
    return [None] * len(items)


def _of_functions(run: Run, value: Callable[[Function], Any]) -> Getter:
    return lambda items: list(map(value, map(run.functions.__getitem__, items.tolist())))


def _if_traced(run: Run, **columns: Getter) -> dict[str, Getter]:
    return {} if run.totals.traced_seconds is None else columns


def _inexact(run: Run) -> Texts:
    return Texts.of([function.inexact or None for function in run.functions])


def _object(run: Run, function: Function) -> str | None:
    return None if function.object is None else _file_name(run.objects[function.object].path)


def _finish(run: Run, getters: dict[str, Getter], joules: np.ndarray, counted: np.ndarray) -> Rows:
    error = _standard_error(run)

    def errors(items: np.ndarray) -> list[float | None]:
        traced = getters["traced_joules"](items) if "traced_joules" in getters else 0
        pairs = zip(getters["samples"](items), (joules[items] - traced).tolist(), strict=True)
        return [error(samples, sampled) if samples else None for samples, sampled in pairs]

    return Rows(np.lexsort((-counted, -joules)), getters | {"error_joules": errors})


def with_errors(run: Run, rows: list[Row]) -> list[Row]:
    error = _standard_error(run)
    for row in rows:
        row["error_joules"] = error(row["samples"], row["joules"] - row.get("traced_joules", 0))
    return rows


def _standard_error(run: Run) -> Callable[[int, float], float | None]:
    """Return the error of some sampled joules, as a binomial share of the samples.

    One more sample is taken to have fallen elsewhere, or a row that has them all would be certain.
    """
    total = sum(function.samples for function in run.functions) + 1
    return lambda samples, joules: (
        joules * math.sqrt(max(1 - samples / total, 0) / samples) if samples else None
    )
