"""Reads JSON within limits, and turns plain data into the type that is declared for it."""

import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from typing import Annotated, Any, TypeVar

import msgspec

from greencc.base import limits
from greencc.base.errors import BadInput
from greencc.base.reading import read_text

TOO_DEEP = f"nests over {limits.DOCUMENT_NESTING} deep, the limit"

Amount = Annotated[float, msgspec.Meta(ge=0)]

_T = TypeVar("_T")
_UNWRITABLE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
"""Surrogates, other than those that stand for a path's bytes that are not UTF-8."""


class _Versioned(msgspec.Struct):
    format: Any


def read_json(
    path: str | os.PathLike[str], most_bytes: int, remedy: str, if_large: str = ""
) -> Any:
    try:
        document = json.loads(read_text(path, most_bytes, remedy, if_large))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise BadInput(f"{path} is not JSON ({where}: {error.msg})", remedy) from error
    except ValueError as error:
        raise BadInput(f"{path} is not JSON ({error})", remedy) from error
    except RecursionError as error:
        raise BadInput(f"{path} {TOO_DEEP}", remedy) from error
    if is_too_deep(document):
        raise BadInput(f"{path} {TOO_DEEP}", remedy)
    return document


def is_too_deep(document: object) -> bool:
    level: list[Any] = [[document]]
    for _ in range(limits.DOCUMENT_NESTING + 1):
        parts = (outer.values() if type(outer) is dict else outer for outer in level)
        level = [inner for part in parts for inner in part if type(inner) in (dict, list)]
    return bool(level)


def read_stored(
    path: str | os.PathLike[str],
    version: int,
    build: Callable[[dict[str, Any]], _T],
    remedy: str,
    most_bytes: int = limits.SETTINGS_BYTES,
) -> _T:
    """Read a JSON object with a "format". `build` raises ValueError if it cannot use the object."""
    document = read_json(path, most_bytes, remedy)
    try:
        if (found := convert(document, _Versioned).format) != version:
            raise ValueError(f"its format is {found!r:.20}, and this greencc reads {version}")
        return build(document)
    except ValueError as error:
        raise BadInput(f"cannot use {path}: {error}", remedy) from error


def convert(value: object, kind: type[_T], place: str = "", **options: Any) -> _T:
    """Return plain data as `kind`. Raise ValueError with the fault and its path from `place`.

    Numbers must be within the limit, and text must be fit to write. Unknown keys are ignored.
    A number is not a bool. `value` may be a dataclass, which is then checked as its plain data.
    `options` are those of `msgspec.convert`.
    """
    try:
        if is_dataclass(value):
            value = msgspec.to_builtins(value, builtin_types=[bytes], enc_hook=str)
        result: _T = msgspec.convert(value, kind, **options)
    except msgspec.ValidationError as error:
        fault, _, path = str(error).partition(" - at `$")
        fault = fault[:1].lower() + fault[1:200]
        place = (place + path.rstrip("`").replace("[...]", ".*")).lstrip(".")
        raise ValueError(f"{fault} at `{place}`" if place else fault) from error
    except UnicodeError as error:  # msgspec cannot look up or quote a surrogate
        raise ValueError(f"{place or 'it'} has misplaced text that is not UTF-8") from error
    if found := _find_unfit(result):
        raise ValueError(f"{(place + found[0]).lstrip('.') or 'it'} cannot be {found[1]!a:.40}")
    return result


def _find_unfit(value: Any) -> tuple[str, object] | None:
    """Return the path and value of a number over the limit, or of text that cannot be written."""
    if isinstance(value, str):
        return ("", value) if not value.isascii() and _UNWRITABLE.search(value) else None
    if isinstance(value, int | float):
        return None if abs(value) < limits.NUMBER else ("", value)
    parts: Iterable[tuple[int | str, object]] = ()
    if isinstance(value, list | tuple):
        # One look at all the words of a command halves the time for a large database.
        is_plain = set(map(type, value)) == {str} and "".join(value).isascii()
        parts = () if is_plain else enumerate(value)
    elif isinstance(value, dict):
        parts = [("", list(value)), *value.items()]
    elif names := getattr(value, "__dataclass_fields__", getattr(value, "__struct_fields__", ())):
        parts = ((name, getattr(value, name)) for name in names)
    for key, part in parts:
        if found := _find_unfit(part):
            step = f"[{key}]" if type(key) is int else f".{ascii(key)[1:-1]:.40}"
            return step + found[0], found[1]
    return None
