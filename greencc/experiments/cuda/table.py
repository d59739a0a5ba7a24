"""Reads a training table: features of launches, and the watts measured for each."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from greencc.base import limits
from greencc.base.errors import BadInput, GreenccError
from greencc.base.notices import Notice
from greencc.base.spreadsheet import Sheet, read_sheet, words
from greencc.base.words import listed
from greencc.experiments.cuda.features import FEATURES, RESOURCES, Kernel
from greencc.experiments.cuda.gpus import key, read_gpus
from greencc.experiments.cuda.inputs import MOST_VALUE, Columns
from greencc.experiments.cuda.kinds import KINDS
from greencc.meters.wattmeter_csv import WATTS, columns_in, unit_of

FORMAT = 1

_LABELS = {"", "program", "kernel", "gpu", "format", "basis", "sr_no", "no", "id", "index"}
# The second names are those of Alavani and Sarkar's tables.
_ALIASES = {f"f{number}": name for number, name in enumerate(FEATURES, 1)} | {
    "benchmark": "program",
    "kernel_name": "kernel",
    "grid_size": "blocks",
    "block_size": "threads_per_block",
    "total_threads": "threads",
    "reg_thread": "registers",
    "shmem_block": "shared_bytes",
    "total_inst": "instructions_on_sm",
    "inst_issue_cycles": "issue_cycles",
    **{
        f"{theirs}_inst_{where}": f"{ours}_{'instructions' if where == 'kernel' else 'on_sm'}"
        for theirs, ours in zip(("comp", "glob", "shar", "misc"), KINDS, strict=True)
        for where in ("kernel", "sm", "sim")
    },
}


@dataclass(frozen=True)
class Table:
    columns: Columns
    """NaN where a cell is unusable."""
    watts: np.ndarray
    programs: np.ndarray
    kernels: np.ndarray
    gpu: str | None = None

    def rows(self, chosen: np.ndarray) -> "Table":
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return Table(
            columns, self.watts[chosen], self.programs[chosen], self.kernels[chosen], self.gpu
        )


def training_row(gpu_name: str, kernel: Kernel) -> dict[str, object]:
    """Return a row that `cuda train` reads, once `watts` is added to it."""
    return {"format": FORMAT, "gpu": gpu_name, "kernel": kernel.name, **kernel.values}


def read_table(
    path: Path, warnings: list[Notice], all_columns: bool = False, gpu: str | None = None
) -> Table:
    """Read the columns that `cuda features` gives, or all. `gpu` overrules the table's GPU."""
    sheet = _read_sheet(path)
    names = [_name(heading) for heading in sheet.headings]
    watts = _watts(sheet)
    measured = watts > 0
    if skipped := int((~measured).sum()):
        first = sheet.rows[int(measured.argmin())][0]
        cause = f"{skipped} row(s) without power are left out, the first at line {first}"
        warnings.append(Notice("rows-without-power", cause))

    def labels(name: str) -> list[str]:
        cells = sheet.cells(names.index(name)) if name in names else [""] * len(watts)
        return [unicodedata.normalize("NFKC", cell) for cell in cells]

    for row, version in enumerate(labels("format")):
        if measured[row] and not re.fullmatch(rf"({FORMAT}([.,]0*)?)?", version):
            raise sheet.error(
                row, f"the format is not {FORMAT}", "upgrade greencc, or collect again"
            )
    gpus = {key(name): name for name in compress(labels("gpu"), measured) if name}
    if len(gpus) > 1:
        kinds = listed([repr(name) for name in gpus.values()])
        cause = f"{path} mixes {len(gpus)} kinds of GPU, {kinds}"
        raise BadInput(cause, "give each a table of its own")
    kernels = np.array(labels("kernel"), dtype=object)
    owners = [program or kernel for program, kernel in zip(labels("program"), kernels, strict=True)]
    programs = np.array([re.sub(r"[\W_]", "", name.casefold()) for name in owners], dtype=object)
    cause = "there is no `program` or `kernel` name"
    sheet.refuse(measured & (programs == ""), cause, "add one, so that it can be held out")
    columns = _features(sheet, names, measured, all_columns, warnings)
    gpu = gpu or min(gpus.values(), default=None)
    if gpu and (known := read_gpus().gpus.get(key(gpu))):
        gpu = known.name
    return Table(columns, watts, programs, programs + "/" + kernels, gpu).rows(measured)


def _read_sheet(path: Path) -> Sheet:
    sheet = read_sheet(path, _is_header, "`watts`, and as `cuda features` names them")
    rows, columns = limits.TRAINING_ROWS, limits.TRAINING_COLUMNS
    if len(sheet.rows) > rows or len(sheet.headings) > columns:
        raise BadInput(
            f"{path} is over the limit of {rows} rows or {columns} columns", "cut it down"
        )
    return sheet


def _name(heading: str) -> str:
    name = "_".join(words(heading))
    return _ALIASES.get(name, name)


def _is_header(cells: list[str]) -> bool:
    return bool(columns_in(cells, WATTS)) and not set(FEATURES).isdisjoint(map(_name, cells))


def _watts(sheet: Sheet) -> np.ndarray:
    column, *rivals = columns_in(sheet.headings, WATTS)
    if rivals:
        names = " and ".join(repr(sheet.headings[index]) for index in (column, rivals[0]))
        raise BadInput(f"{sheet.path} has several columns of power, {names}", "keep one of them")
    unit = unit_of(sheet.headings[column], WATTS) or "w"
    watts: np.ndarray = sheet.numbers(column, "w" if WATTS[unit] == 1 else unit) * WATTS[unit]
    absurd = (watts > 1e4) | ((watts > 0) & (watts < 0.1))
    sheet.refuse(absurd, "no GPU draws that power", "mend it, or name the unit, as in `power (mW)`")
    return watts


def _numbers(sheet: Sheet, column: int) -> np.ndarray:
    """Read a column in which a word counts as an empty cell. A malformed number is an error."""
    rows = [
        (line, [*cells[:column], "", *cells[column + 1 :]] if re.fullmatch(r"\D+", cell) else cells)
        for (line, cells), cell in zip(sheet.rows, sheet.cells(column), strict=True)
    ]
    return replace(sheet, rows=rows).numbers(column, most=math.inf)


def _features(
    sheet: Sheet, names: Sequence[str], rows: np.ndarray, all_columns: bool, warnings: list[Notice]
) -> Columns:
    read: Columns = {}
    for column, name in enumerate(names):
        if name in FEATURES + RESOURCES:
            if name in read:
                raise BadInput(f"{sheet.path} has two columns for {name}", "keep one of them")
            read[name] = _numbers(sheet, column)
        elif all_columns and name not in _LABELS and not unit_of(name, WATTS):
            with suppress(GreenccError):  # a column of text
                read.setdefault(name, sheet.numbers(column, most=math.inf))
    usable = {name: np.where((v >= 0) & (v < MOST_VALUE), v, np.nan) for name, v in read.items()}
    gaps = {name: int(np.isnan(values[rows]).sum()) for name, values in usable.items()}
    columns = {name: values for name, values in usable.items() if gaps[name] * 2 < rows.sum()}
    if not columns:
        raise BadInput(f"{sheet.path} has no rows with both watts and features", "fill them in")
    if empty := [name for name in usable if name not in columns]:
        cause = f"Mostly empty columns are left out: {', '.join(empty)}"
        warnings.append(Notice("empty-columns", cause))
    if filled := sum(gaps[name] for name in columns):
        cause = f"{filled} cell(s) without a usable number get their column's median"
        warnings.append(Notice("empty-cells", cause))
    return columns
