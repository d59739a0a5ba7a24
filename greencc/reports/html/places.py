"""Numbers the files and lines that a run names, and gives the page its code by those numbers."""

import os
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from greencc.base.arrays import appended, changes, group, sum_by
from greencc.base.words import printable, short_path
from greencc.profile.columns import NONE, Texts, in_common
from greencc.profile.model import Run
from greencc.reports.html.kit.one_file import Packed
from greencc.reports.source import SourceTree, Text

# These keep the file small enough to open quickly. The costliest code is what is kept.
MOST_INSTRUCTIONS = 200_000
MOST_SOURCE_CHARACTERS = 16_000_000
_NO_SOURCE = "Source was left out with --no-source."
_NO_ROOM = "Source was left out to keep this page small; `greencc annotate` shows it."
_NO_LIBRARY = "This library's source was not found; if you have it, give --source-dir."
_NO_LINES = "This code has no line table, so it has no source to show."

Lines = tuple[Texts, np.ndarray]
"""A column of files, and one of lines."""


class Places:
    """A place is a line of a file. Code that has none stands in a file named after its object.

    A stretch is the neighbouring instructions of a block that share their places, less the probes.
    The page adds up every figure of a line from those, so they are all kept.
    """

    def __init__(self, run: Run, others: Mapping[str, Lines]) -> None:
        self._run, code = run, run.instructions
        self._own = np.flatnonzero(~code.column("probe")).astype(np.int32)
        opens = np.zeros(len(code), bool)
        for name in ("block", "probe", "file", "line", "user_file", "user_line"):
            opens |= changes(code.column(name))
        opens = opens[self._own]
        first, self._stretch = self._own[opens], opens.cumsum(dtype=np.int32) - 1
        self._blocks = code.column("block")[first]

        def of_stretches(file: str, line: str) -> Lines:
            return code.texts(file).take(first), code.column(line)[first]

        costs = [cost for cost in run.simulated if not cost.called]
        found = {
            "stretch": of_stretches("file", "line"),
            "user": of_stretches("user_file", "user_line"),
            "frame": lines_of(run.frames),
            "function": lines_of(run.functions),
            "simulated": lines_of(costs),
            **others,
        }
        *texts, stand_ins = in_common(*(files for files, _ in found.values()), _stand_ins(run))
        files = dict(zip(found, (its.codes for its in texts), strict=True))
        lines = {name: its.clip(0) for name, (_, its) in found.items()}
        bare = np.array([function.address is None for function in run.functions], bool)
        files["function"][bare], lines["function"][bare] = stand_ins.codes[bare], 0
        for name, owners in (
            ("stretch", run.blocks.column("function")[self._blocks]),
            ("simulated", np.array([cost.function for cost in costs], int)),
        ):
            unlined = (files[name] == NONE) | Texts(files[name], stand_ins.values).equal("")
            files[name][unlined] = stand_ins.codes[owners[unlined]]
        self._number(files, lines, stand_ins)
        self._simulated = np.array([cost.instructions for cost in costs], float)

    def _number(
        self, files: dict[str, np.ndarray], lines: dict[str, np.ndarray], stand_ins: Texts
    ) -> None:
        every_file, every_line = (np.concatenate(list(its.values())) for its in (files, lines))
        known = np.flatnonzero(every_file != NONE)
        places = group(every_file[known], every_line[known])
        numbers = np.full(len(every_file), NONE, np.int32)
        numbers[known] = places.of
        ends = np.cumsum([len(its) for its in files.values()])
        self.of = dict(zip(files, np.split(numbers, ends), strict=False))
        """For each kind of row, the place of each."""
        codes = every_file[known[places.first]]
        used = group(codes)
        self._files, self._lines = used.of, every_line[known[places.first]]
        self._paths = Texts(codes[used.first], stand_ins.values).tolist()
        self._stands_in = np.isin(codes[used.first], stand_ins.codes)

    def data(self, folder: str, tree: SourceTree | None) -> dict[str, Any]:
        code, count = self._run.instructions, len(self._blocks)
        joules = sum_by(self._stretch, code.column("joules")[self._own], count)
        samples = code.column("samples")[self._own]
        return {
            "files": self._file_data(folder, tree, joules),
            "places": {"file": self._files, "line": self._lines},
            "stretches": {
                "block": self._blocks,
                "place": self.of["stretch"],
                "user": self.of["user"],
                "length": np.bincount(self._stretch, minlength=count),
                "joules": joules,
            },
            # A part's samples are rounded for each instruction.
            "sampled": {"stretch": self._stretch[samples > 0], "samples": samples[samples > 0]},
            "simulated": {"place": self.of["simulated"], "instructions": self._simulated},
            "instructions": self._instructions(),
        }

    def _file_data(
        self, folder: str, tree: SourceTree | None, joules: np.ndarray
    ) -> dict[str, Any]:
        count, lined = len(self._paths), self.of["user"] != NONE
        users = self._files[self.of["user"][lined]]
        costs = sum_by(self._files[self.of["stretch"]], joules, count)
        costs += sum_by(users, joules[lined], count)
        is_users = np.bincount(users, minlength=count) > 0
        texts, notices, room = [""] * count, [""] * count, MOST_SOURCE_CHARACTERS
        for file in (-costs).argsort(kind="stable").tolist():
            if self._stands_in[file]:
                text = Text([], _NO_LINES)
            else:
                text = tree.read(self._paths[file]) if tree else Text([], _NO_SOURCE)
                if tree and not (text.lines or is_users[file]):
                    text = Text([], _NO_LIBRARY)
            texts[file], notices[file] = "\n".join(text.lines), text.notice or ""
            if len(texts[file]) > room:
                texts[file], notices[file] = "", _NO_ROOM
            room -= len(texts[file])
        return {
            "path": [printable(short_path(path, folder)) for path in self._paths],
            "standsIn": self._stands_in,
            "user": is_users,
            "notice": notices,
            "text": Packed(Texts(np.arange(count), texts)),
        }

    def _instructions(self) -> dict[str, Any]:
        run, code = self._run, self._run.instructions
        owners = run.blocks.column("function")
        sizes = sum_by(owners, run.blocks.column("length"), len(run.functions))
        order = np.argsort([-function.joules for function in run.functions], kind="stable")
        kept = np.zeros(len(sizes), bool)
        kept[order[sizes[order].cumsum() <= MOST_INSTRUCTIONS]] = True
        rows = np.flatnonzero(kept[owners][code.column("block")]).astype(np.int32)
        stretches = appended(self._stretch, np.int32(NONE))[self._own.searchsorted(rows)]
        return {
            **{name: code.column(name)[rows] for name in ("block", "address", "joules")},
            "stretch": np.where(code.column("probe")[rows], NONE, stretches),
            "text": Packed(code.texts("text").take(rows)),
        }


def lines_of(rows: list[Any]) -> Lines:
    """Return the `file` and the `line` of some rows."""
    return Texts.of(map(attrgetter("file"), rows)), np.array([row.line or 0 for row in rows], "i4")


def _stand_ins(run: Run) -> Texts:
    """Return the file that `report --by line` gives each function's code that has no line."""
    objects = [f"[{os.path.basename(binary.path)}]" for binary in run.objects]
    return Texts.of(f.name if f.object is None else objects[f.object] for f in run.functions)
