"""A run's machine code, looked up by function."""

import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from greencc.analysis.advice.evidence.effects import effect_of
from greencc.analysis.advice.evidence.roles import Role, role_of
from greencc.analysis.advice.finding import Place
from greencc.binary.demangling import demangle
from greencc.binary.lines import Location
from greencc.binary.origin import users_location
from greencc.profile.columns import Table
from greencc.profile.model import Block, Function, Import, Instruction, Run
from greencc.profile.targets import import_finder

_ARGUMENTS = ({"di", "x0"}, {"si", "x1"}, {"d", "x2"})
_PASSING = ("call", "jmp", "b ", "bl", "notrack", "bnd")
_TRANSFER = re.compile(r"(?:(?:notrack|bnd) )?(?:(call|bl|blr\w*)|jmp|b) (.*)")
_HEADERS = (".h", ".H", ".hh", ".hpp", ".hxx", ".h++", ".inl", ".inc", ".ipp", ".tcc", ".def")


class Call(NamedTuple):
    """An instruction that calls a function, or jumps to one in place of returning."""

    place: Place
    block: Block
    instruction: Instruction
    callee: Function | None
    """If it is named directly, and ran."""
    imported: Import | None
    target: int | None
    """The address that the instruction holds."""
    name: str

    @property
    def is_indirect(self) -> bool:
        return self.target is None and not self.imported

    @property
    def times(self) -> int:
        return self.block.count or 0

    def has(self, role: Role) -> bool:
        return role_of(self.name) == role


class _Groups:
    """Finds the rows that have one value in a column."""

    def __init__(self, keys: np.ndarray) -> None:
        # Only the mean of several runs has rows out of order.
        self._order = keys.argsort(kind="stable") if (keys[1:] < keys[:-1]).any() else None
        self._keys = keys if self._order is None else keys[self._order]

    def of(self, key: int) -> np.ndarray:
        bounds = np.array([key, key + 1], self._keys.dtype)
        return self._positions(np.arange(*self._keys.searchsorted(bounds)))

    def last_of(self, keys: np.ndarray) -> np.ndarray:
        """Return the last row of each key or, for a key with none, some other row."""
        return self._positions(self._keys.searchsorted(keys.astype(self._keys.dtype), "right") - 1)

    def _positions(self, ranks: np.ndarray) -> np.ndarray:
        return ranks if self._order is None else self._order[ranks]


class Code:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._calls: dict[int, list[Call]] = {}

    @cached_property
    def _blocks(self) -> _Groups:
        return _Groups(self._run.blocks.column("function"))

    @cached_property
    def _instructions(self) -> _Groups:
        return _Groups(self._run.instructions.column("block"))

    @cached_property
    def _starts(self) -> dict[tuple[int | None, int | None], Function]:
        return {(function.object, function.address): function for function in self._run.functions}

    @cached_property
    def _import_of(self) -> Callable[[Block, Instruction], Import | None]:
        return import_finder(self._run)

    def is_users(self, function: Function) -> bool:
        if function.object is None or not function.file:
            return False
        return _is_users(self._run.objects[function.object].path, function.file)

    def blocks(self, function: int) -> list[Block]:
        """Return those that ran or, with no counts, those that were sampled."""
        return list(self._run.blocks.take(self._blocks.of(function)))

    def instructions(self, block: Block) -> list[Instruction]:
        return list(self._run.instructions.take(self._instructions.of(block.id)))

    def all_instructions(self, function: int) -> Table[Instruction]:
        """Return those of all its blocks, without probes."""
        blocks, table = self._blocks.of(function), self._run.instructions
        rows = np.concatenate([blocks[:0], *map(self._instructions.of, blocks.tolist())])
        return table.take(rows[~table.column("probe")[rows].astype(bool)])

    def endings(self, blocks: list[Block]) -> list[str]:
        """Return the text of each block's last instruction."""
        if not self._run.instructions:
            return [""] * len(blocks)
        rows = self._instructions.last_of(np.array([block.id for block in blocks]))
        return self._run.instructions.values("text", rows)

    def calls(self, function: int) -> list[Call]:
        """Return those on the user's lines that have a count."""
        if function not in self._calls:
            blocks = self._blocks.of(function)
            counted = self._run.blocks.column("count")[blocks] > 0
            self._calls[function] = self._calls_in(blocks[counted])
        return self._calls[function]

    def calls_at(self, place: Place) -> list[Call]:
        return [call for call in self.calls(place.function) if call.place == place]

    def argument(self, call: Call, position: int) -> str | None:
        """Return the operand that one of a call's first three arguments is moved from."""
        for row in reversed(self.instructions(call.block)):
            if not row.probe and _ARGUMENTS[position].intersection(effect_of(row.text).writes):
                return row.text.partition(", ")[2] if row.text.startswith("mov ") else None
        return None

    def frequent_calls(self, least_count: float) -> list[Call]:
        """Return those of the whole run that were made at least so often."""
        counts = self._run.blocks.column("count")
        return self._calls_in(np.flatnonzero(counts >= max(least_count, 1)))

    def _calls_in(self, blocks: np.ndarray) -> list[Call]:
        """A call ends its block."""
        if not (len(blocks) and self._run.instructions):
            return []
        lasts = self._run.instructions.take(self._instructions.last_of(blocks))
        passes = np.array([text.startswith(_PASSING) for text in lasts.values("text")])
        found = map(self._call, self._run.blocks.take(blocks[passes]), lasts.take(passes))
        return list(filter(None, found))

    def _call(self, block: Block, last: Instruction) -> Call | None:
        found = _TRANSFER.fullmatch(last.text)
        if not (found and last.user_file and last.block == block.id):
            return None
        owner, target = self._run.functions[block.function].object, direct_target(last.text)
        imported = self._import_of(block, last)
        start = imported.definition if imported else target
        callee = self._starts.get((owner, start)) if start else None
        if not (found[1] or imported or (callee and callee.id != block.function)):
            return None
        place = Place(block.function, last.user_file, last.user_line)
        name = demangle(imported.symbol) if imported else callee.name if callee else ""
        return Call(place, block, last, callee, imported, target, name)


@cache
def _is_users(binary: str, file: str) -> bool:
    return users_location(binary, [Location(file, None)]) is not None


def direct_target(text: str) -> int | None:
    """Return the address that a branch, jump or call holds."""
    last = text.rpartition(" ")[2].removeprefix("#")
    return int(last, 16) if re.fullmatch("0x[0-9a-f]+", last) else None


def is_header(file: str) -> bool:
    return file.endswith(_HEADERS)
