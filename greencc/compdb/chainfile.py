"""The file that `rewrite` writes and `exec` runs."""

import json
import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from greencc.base import limits
from greencc.base.documents import convert, read_json
from greencc.base.errors import BadInput
from greencc.base.files import replacing
from greencc.compdb.database import build_each, check_command, check_words
from greencc.driver.plan import Step

SCHEMA = 1
DEFAULT_NAME = "greencc-chains.json"
_REMEDY = "make one with `greencc rewrite`"


@dataclass(frozen=True)
class Unit:
    """The steps for one source file. Paths are relative to `directory`."""

    directory: str
    file: str
    output: str | None
    steps: list[Step]
    temporaries: list[str] = field(default_factory=list)
    route: str = ""  # this and the reason are for people: `exec` runs the steps as they stand
    reason: str = ""


class _StoredStep(Struct):
    arguments: list[str]
    name: str | None = None
    environment: dict[Annotated[str, Meta(pattern="^[^=]*$")], str] | None = None

    def __post_init__(self) -> None:
        check_command("arguments", self.arguments)
        check_words(name=self.name, environment=map("=".join, (self.environment or {}).items()))


class _StoredUnit(Struct):
    directory: str
    file: str
    steps: Annotated[list[_StoredStep], Meta(min_length=1)]
    output: str | None = None
    temporaries: list[str] | None = None


def write_chains(path: Path, units: list[Unit]) -> None:
    """Replace `path` in one step, with JSON that is laid out to be edited: a command on a line."""
    in_place = path.is_symlink() or (path.exists() and not path.is_file())  # such as /dev/stdout
    with (
        nullcontext(path) if in_place else replacing(path) as draft,
        open(draft, "w", encoding="utf-8", errors="surrogateescape") as file,
    ):
        file.writelines(_layout({"schema": SCHEMA, "chains": list(map(_as_json, units))}, ""))
        file.write("\n")


def _layout(value: object, margin: str) -> Iterator[str]:
    if isinstance(value, dict):
        rows, brackets = [(f"{json.dumps(key)}: ", item) for key, item in value.items()], "{}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        rows, brackets = [("", item) for item in value], "[]"
    else:
        yield json.dumps(value, ensure_ascii=False)
        return
    for index, (label, item) in enumerate(rows):
        yield f"{',' if index else brackets[0]}\n{margin}  {label}"
        yield from _layout(item, f"{margin}  ")
    yield f"\n{margin}{brackets[1]}" if rows else brackets


def _as_json(unit: Unit) -> dict[str, object]:
    names = ("directory", "file", "output", "route", "reason", "temporaries")
    return {
        **{name: getattr(unit, name) for name in names if getattr(unit, name)},
        "steps": [
            {key: value for key, value in vars(step).items() if value} for step in unit.steps
        ],
    }


def read_chains(path: Path) -> list[Unit]:
    document = read_json(path, limits.CHAIN_FILE_BYTES, _REMEDY, "rewrite its database in parts")
    if not isinstance(document, dict) or not isinstance(document.get("chains"), list):
        raise BadInput(f"{path} is not a chain file", _REMEDY)
    if document.get("schema") != SCHEMA:
        schema = f"{document.get('schema')!r:.20}"
        raise BadInput(f"{path} has schema {schema}, not {SCHEMA}", _REMEDY)
    return build_each(document["chains"], lambda chain: _unit(chain, path.parent), f"{path}: chain")


def _unit(value: object, base: Path) -> Unit:
    unit = convert(value, _StoredUnit)
    temporaries = unit.temporaries or []
    check_words(
        directory=unit.directory, file=unit.file, output=unit.output, temporaries=temporaries
    )
    steps = [
        Step(step.name or os.path.basename(step.arguments[0]), step.arguments, step.environment)
        for step in unit.steps
    ]
    return Unit(os.path.abspath(base / unit.directory), unit.file, unit.output, steps, temporaries)
