"""Marks as probes the instructions that only save or restore the counters' address."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from greencc.base.arrays import changes, distinct, ranges
from greencc.binary import aarch64, x86_64
from greencc.binary.disassembly import Disassembly

# The register allocator spills a value right after making it.
_SPILL_REACH = 24
_X86_SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")
_X86_SLOT = re.compile(r"qword ptr \[(?:rsp|rbp - )[^,]*")
_AARCH64_SAVED = tuple(f"x{number}" for number in range(19, 29))
_AARCH64_SPILLS = ("ldr", "ldur", "str", "stur")

_Word = Callable[[str, str], str | None]
"""Picks a word from a mnemonic and its operands."""


def mark_upkeep(code: Disassembly) -> None:
    {x86_64: _mark_x86_64, aarch64: _mark_aarch64}[code.isa](_Marker(code))  # type: ignore[index]


class _Marker:
    """Words, such as registers and stack slots, are compared by number. -1 stands for none."""

    def __init__(self, code: Disassembly) -> None:
        self.code, self.functions = code, len(code.starts)
        self.owner = np.arange(self.functions, dtype=np.int32).repeat(np.diff(code.first))
        self._numbers: dict[str | None, int] = {None: -1}

    def number(self, word: str | None) -> int:
        return self._numbers.setdefault(word, len(self._numbers) - 1)

    def where(self, test: Callable[[str, str], object]) -> np.ndarray:
        return np.flatnonzero(self.code.by_form(lambda *form: bool(test(*form))))

    def count(self, indexes: np.ndarray) -> np.ndarray:
        """Return how many of these instructions each function has."""
        return np.bincount(self.owner[indexes], minlength=self.functions)

    def firsts(self, indexes: np.ndarray) -> np.ndarray:
        found: np.ndarray = indexes[changes(self.owner[indexes])]
        return found

    def words(self, indexes: np.ndarray, word: _Word, constants: bool = False) -> np.ndarray:
        """Return a word of each instruction. Its constants are 0 unless they are asked for."""
        code = self.code
        keys = (code.text if constants else code.form)[indexes]
        examples = np.full(len(code.texts if constants else code.forms), -1)
        examples[keys] = code.form[indexes]
        for key in np.flatnonzero(examples >= 0).tolist():
            mnemonic, operands = code.forms[examples.item(key)]
            operands = code.texts[key][len(mnemonic) + 1 :] if constants else operands
            examples[key] = self.number(word(mnemonic, operands))
        found: np.ndarray = examples[keys]
        return found

    def by_function(self, indexes: np.ndarray, values: np.ndarray) -> np.ndarray:
        found = np.full(self.functions, -1)
        found[self.owner[indexes]] = values
        return found

    def bases(self, mnemonic: str) -> np.ndarray:
        """Return the register that each function's first counter is reached by."""
        found = self.where(lambda its, _: its == mnemonic)
        found = self.firsts(found[self.code.probe[found]])
        words = self.words(found, lambda _, operands: operands.partition("[")[2].rstrip("]"))
        return self.by_function(found, words)

    def among(self, numbers: np.ndarray, words: Sequence[str]) -> np.ndarray:
        return np.isin(numbers, [self.number(word) for word in words], kind="table")

    def mark_spills(self, bases: np.ndarray, stored: _Word, slot: _Word) -> None:
        """Mark each use of the stack slot that a function spills its base to.

        The search for the spill ends where the program first uses the base. `stored` gives the
        register that a store puts on the stack, and `slot` the slot that a spill or a reload uses.
        """
        code, names = self.code, [word for word in self._numbers if word is not None]
        starts = self.firsts(np.flatnonzero(code.probe))
        starts = starts[bases[self.owner[starts]] >= 0]
        near = ranges(starts, np.minimum(code.first[self.owner[starts] + 1] - starts, _SPILL_REACH))
        near = near[~code.probe[near]]
        pairs = bases[self.owner[near]] * len(code.forms) + code.form[near]
        uses = np.zeros(len(names) * len(code.forms), bool)
        uses[pairs] = True
        for pair in np.flatnonzero(uses).tolist():
            base, form = divmod(pair, len(code.forms))
            uses[pair] = names[base] in code.forms[form][1]
        first = self.firsts(near[uses[pairs]])
        spills = first[self.words(first, stored) == bases[self.owner[first]]]
        slots = self.by_function(spills, self.words(spills, slot, constants=True))
        found = self.where(slot)
        found = found[slots[self.owner[found]] >= 0]
        code.probe[found[self.words(found, slot, constants=True) == slots[self.owner[found]]]] = (
            True
        )


def _mark_x86_64(marker: _Marker) -> None:
    def slot(mnemonic: str, operands: str) -> str | None:
        return found[0] if mnemonic == "mov" and (found := _X86_SLOT.search(operands)) else None

    def stored(mnemonic: str, operands: str) -> str | None:
        return (
            operands.partition(", ")[2] if mnemonic == "mov" and _X86_SLOT.match(operands) else None
        )

    bases, count, where = marker.bases("inc"), marker.count, marker.where
    marker.mark_spills(bases, stored, slot)

    # One more register to save costs a push and a pop, and changes the stack's alignment.
    stack = where(lambda m, operands: m in ("push", "pop") or operands.startswith("rsp, "))
    operands = marker.words(stack, lambda _, operands: operands)
    others = ~marker.among(operands, _X86_SAVED)
    pushes = count(where(lambda m, operands: m == "push" and operands in _X86_SAVED))
    # With none to spare, the program would probably have saved it too.
    costs = marker.among(bases, _X86_SAVED) & (pushes != len(_X86_SAVED))
    # Or it takes the place of the push that would have aligned the stack.
    costs &= (count(stack[others]) > 0) | (count(where(lambda m, _: m == "call")) == 0)
    only_aligns = count(stack[others & ~marker.among(operands, ("rax", "rcx", "rsp, 8"))]) == 0
    only_aligns &= count(where(lambda _, operands: "[rsp" in operands)) == 0
    owners = marker.owner[stack]
    is_upkeep = costs[owners] & ((operands == bases[owners]) | (others & only_aligns[owners]))
    marker.code.probe[stack[is_upkeep]] = True


def _mark_aarch64(marker: _Marker) -> None:
    def slot(mnemonic: str, operands: str) -> str | None:
        place = operands.partition(", ")[2]
        return place if mnemonic in _AARCH64_SPILLS and place.startswith(("[sp", "[x29")) else None

    def stored(mnemonic: str, operands: str) -> str | None:
        is_store = mnemonic in ("str", "stur") and slot(mnemonic, operands)
        return operands.partition(", ")[0] if is_store and operands.endswith("]") else None

    code, bases = marker.code, marker.bases("str")
    marker.mark_spills(bases, stored, slot)

    # A register that the program also keeps a value in would have been saved anyway.
    moves = marker.where(lambda mnemonic, _: mnemonic == "mov")
    moves = moves[~code.probe[moves]]
    written = marker.words(moves, lambda _, operands: "x" + operands.partition(",")[0][1:])
    costs = marker.among(bases, _AARCH64_SAVED)
    costs[distinct(marker.owner[moves[written == bases[marker.owner[moves]]]])] = False

    @cache
    def odd_save(prologue: tuple[int, ...]) -> tuple[int, int]:
        index, restore = _odd_save([code.texts[text] for text in prologue])
        return index, marker.number(restore)

    restores, ends = np.full(marker.functions, -1), marker.firsts(np.flatnonzero(code.probe))
    for end in ends[costs[marker.owner[ends]]].tolist():
        start = code.first.item(function := marker.owner.item(end))
        index, restores[function] = odd_save(tuple(code.text[start:end].tolist()))
        code.probe[start + index] |= restores[function] >= 0
    loads = marker.where(lambda mnemonic, operands: mnemonic == "ldr" and "[sp" in operands)
    loaded = marker.words(loads, lambda _, operands: operands, constants=True)
    code.probe[loads[loaded == restores[marker.owner[loads]]]] = True


def _odd_save(prologue: list[str]) -> tuple[int, str | None]:
    """Registers are saved in pairs, so one more costs nothing unless it makes their number odd.

    Return the place of the save of a lone one, and the operands of the load that undoes it.
    """
    used: set[str] = set()
    for index, text in enumerate(prologue):
        mnemonic, _, operands = text.partition(" ")
        register, _, place = operands.partition(", ")
        is_save = mnemonic == "str" and place.startswith("[sp") and register[1:] not in used
        if is_save and register in (*_AARCH64_SAVED, "x29", "x30"):
            # One that moves the stack pointer first is undone by one that moves it afterwards.
            return index, re.sub(r", #-(\w+)\]!", r"], #\1", operands)
        used.add(register[1:])
    return 0, None
