"""JSON files that people edit: laid out to be read, and exact about what is wrong in them."""

import json
import os
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from greencc.base.errors import BadInput, GreenccError
from greencc.base.files import replacing


def write_json(path: Path, value: object) -> None:
    """Replace `path` in one step. A command stays on one line."""
    in_place = path.is_symlink() or (path.exists() and not path.is_file())  # such as /dev/stdout
    with (
        nullcontext(path) if in_place else replacing(path) as draft,
        open(draft, "w", encoding="utf-8", errors="surrogateescape") as file,
    ):
        file.writelines(_layout(value, ""))
        file.write("\n")


class Fields:
    """Checked access to one JSON object. `where` names it in errors."""

    def __init__(self, value: object, where: str) -> None:
        self.where = where
        if not isinstance(value, dict):
            raise self.error("is not an object")
        self._values = value

    def error(self, problem: str) -> GreenccError:
        return BadInput(f"{self.where} {problem}", "correct it, or remove it")

    def has(self, key: str) -> bool:
        return self._values.get(key) is not None

    def text(self, key: str) -> str:
        value: str = self._checked(key, str, "a string")
        if not value or not _is_word(value):
            raise self.error(f'has an empty or unusable "{key}"')
        return value

    def items(self, key: str) -> list[object]:
        value: list[object] = self._checked(key, list, "an array")
        if not value:
            raise self.error(f'has an empty "{key}"')
        return value

    def words(self, key: str) -> list[str]:
        value: list[str] = self._checked(key, list, "an array")
        if not set(map(type, value)) <= {str} or not _is_word("".join(value)):
            raise self.error(f'has something other than a plain string in "{key}"')
        return value

    def command(self, key: str) -> list[str]:
        words = self.words(key)
        if not words or not words[0]:
            raise self.error(f'names no program in "{key}"')
        return words

    def variables(self, key: str) -> dict[str, str]:
        value: dict[str, str] = self._checked(key, dict, "an object")
        if not all(map(_is_word, [*value, *value.values()])) or any("=" in name for name in value):
            raise self.error(f'has something other than names and plain strings in "{key}"')
        return value

    def _checked(self, key: str, kind: type, description: str) -> Any:
        if not self.has(key):
            raise self.error(f'has no "{key}"')
        if not isinstance(self._values[key], kind):
            raise self.error(f'needs {description} as "{key}"')
        return self._values[key]


def _is_word(value: object) -> bool:
    """Whether the operating system takes it as an argument."""
    try:
        return isinstance(value, str) and b"\0" not in os.fsencode(value)
    except UnicodeError:
        return False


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
