"""Fixed energy costs of machine instructions, from a versioned table per ISA.

A table carries the patterns that sort instructions into forms and classes as well as the numbers,
so its name identifies everything that decides a cost.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from greencc.base.errors import BadInput
from greencc.models.calibration import find_calibration

ISAS = ("x86-64", "aarch64")

_PREFIXED = re.compile(r"((?:(?:rep\w*|lock|bnd|notrack|xacquire|xrelease) )*\S+) ?(.*)")
_CONSTANT = re.compile(r"0x[0-9a-f]+")


class Rules:
    """Labels a text by the first pattern found in it. The last pattern must match anything."""

    def __init__(self, rules: Iterable[Sequence[str]]) -> None:
        self._rules = [(label, re.compile(pattern).search) for label, pattern in rules]

    def label(self, text: str) -> str:
        for label, search in self._rules:
            if search(text):
                return label
        raise LookupError(text)


class Taxonomy:
    """Sorts one ISA's instructions, as capstone prints them, into forms and classes."""

    def __init__(self, patterns: dict[str, Any]) -> None:
        self._widths = Rules(patterns["widths"])
        self._addressing = Rules(patterns["addressing"])
        self._classes = Rules(patterns["classes"])

    def form(self, operands: str) -> str:
        """The widest operand and the place of a memory operand, such as "ymm,src"."""
        return self._widths.label(operands) + self._addressing.label(operands)

    def instruction_class(self, mnemonic: str, operands: str) -> str:
        """Return one of about ten coarse classes, named alike on every ISA."""
        return self._classes.label(f"{mnemonic} {operands}")


class CostTable(Taxonomy):
    """Takes a mnemonic and operands exactly as capstone's `disasm_lite` gives them."""

    def __init__(self, table: dict[str, Any], factors: Mapping[str, float] | None = None) -> None:
        """`factors` scale each class of instruction, and give the table a name of its own."""
        super().__init__(table["patterns"])
        self.name: str = table["name"]
        self._factors = factors
        if factors:
            digest = hashlib.sha256(json.dumps(factors, sort_keys=True).encode()).hexdigest()
            self.name += f"+calibrated-{digest[:8]}"
        self._listed: dict[str, dict[str, int]] = table["picojoules"]
        self._class_picojoules: dict[str, int] = table["class_picojoules"]
        self._memory_picojoules: int = table["memory_operand_picojoules"]
        self._seen: dict[tuple[str, str], int] = {}

    def picojoules(self, mnemonic: str, operands: str) -> int:
        # Constants do not change a cost, and without them most instructions are repeats.
        key = mnemonic, _CONSTANT.sub("0", operands) if "0x" in operands else operands
        cost = self._seen.get(key)
        if cost is None:
            cost = self.listed_cost(*key) or self._default_cost(*key)
            if self._factors:
                cost = max(round(cost * self._factors.get(self.instruction_class(*key), 1)), 1)
            self._seen[key] = cost
        return cost

    def listed_cost(self, mnemonic: str, operands: str) -> int | None:
        """Return the instruction's own cost, or None if it takes the default of its class."""
        # Prefixes that change the cost are listed with their instruction; the others drop off.
        while mnemonic not in self._listed and " " in mnemonic:
            mnemonic = mnemonic.partition(" ")[2]
        return self._listed.get(mnemonic, {}).get(self.form(operands))

    def _default_cost(self, mnemonic: str, operands: str) -> int:
        kind = self.instruction_class(mnemonic, operands)
        extra_access = "[" in operands and kind not in ("load", "store", "atomic")
        return self._class_picojoules[kind] + self._memory_picojoules * extra_access


def table_path(isa: str) -> Path:
    return Path(__file__).with_name(f"costs-{isa}.json")


@cache
def load_costs(isa: str) -> CostTable:
    """The table as calibrated for this processor, or else as shipped."""
    table, calibration = read_table(isa), find_calibration()
    costs = calibration.costs if calibration else None
    return CostTable(table, costs.factors if costs and costs.table == table["name"] else None)


def read_table(isa: str) -> dict[str, Any]:
    if isa not in ISAS:
        raise BadInput(f"no instruction costs for {isa}", f"build for {' or '.join(ISAS)}")
    table: dict[str, Any] = json.loads(table_path(isa).read_bytes())
    return table


@cache
def shipped_costs(isa: str) -> CostTable:
    """Return the table without any calibration, for figures that must be the same everywhere."""
    return CostTable(read_table(isa))


def split_instruction(text: str) -> tuple[str, str]:
    """Return an instruction's mnemonic, with its prefixes, and its operands."""
    found = _PREFIXED.fullmatch(text)
    return (found[1], found[2]) if found else (text, "")
