"""How large a rise fails, and in which code: the options and the config file."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from greencc.analysis.gate.places import Repository
from greencc.analysis.gate.ruling import NOMINAL_LIMIT
from greencc.base import limits
from greencc.base.documents import TOO_DEEP, is_too_deep
from greencc.base.errors import BadInput, BadUsage, GreenccError
from greencc.base.reading import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_NUMBER = r"\+?(\d{1,12}(?:\.\d*)?|\.\d+)\s*"
_PREFIXES = {"k": 1e3, "": 1.0, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9}
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"?|'[^'\n]*'?|#.*""")
_KEYS = ("fail_above", "floor", "exclude", "tests")


@dataclass(frozen=True)
class Policy:
    limit: float | None = None
    """The rise that is allowed, as a fraction. With None, nothing fails."""
    floor_joules: float = 0.0
    """A smaller rise never fails."""
    exclude: tuple[str, ...] = ()
    tests: dict[str, float | None] = field(default_factory=dict)
    """Limits by a test's name, or by a pattern."""
    allow_mismatch: bool = False
    per: str | None = None
    """A function or region. Energy is then judged per call or per entry."""
    looks: float = 1
    """What the chance of a false alarm is divided by, for a series that may stop early."""
    repository: Repository | None = None
    """Known to `gate`, which then gives every path from its top."""
    stacks: bool = False
    """Whether to compare call stacks too, which only a page shows."""

    def limit_of(self, test: str) -> float | None:
        """Return the test's own limit, or that of the first pattern that fits, or the default."""
        fitting = (limit for pattern, limit in self.tests.items() if fnmatchcase(test, pattern))
        return self.tests.get(test, next(fitting, self.limit))

    def applied_limit(self, test: str, base_joules: float) -> float:
        """Return the limit to judge by, raised to the floor. `base_joules` are of a whole run."""
        limit = self.limit_of(test)
        return max(
            NOMINAL_LIMIT if limit is None else limit, self.floor_joules / (base_joules or 1)
        )

    def excludes(self, path: str) -> bool:
        """Return whether a pattern names this file or one of its folders, at any depth."""
        return any(
            fnmatchcase(f"/{path}/", f"*/{pattern.removeprefix('./').strip('/')}/*")
            for pattern in self.exclude
        )


def percentage(value: object) -> float | None:
    """Return a limit as a fraction. A bare number is refused, since 0.5 could mean 0.5% or 50%."""
    text = str(value).strip().lower()
    if found := re.fullmatch(_NUMBER + "%", text):
        return float(found[1]) / 100
    if text not in ("0", "off"):
        raise BadUsage(f"{value!r} is not a limit", 'write a percentage such as "2.5%", or "off"')
    return None if text == "off" else 0.0


def _joules(value: object) -> float:
    if found := re.fullmatch(_NUMBER + f"([{''.join(_PREFIXES)}]?)J", str(value).strip()):
        return float(found[1]) * _PREFIXES[found[2]]
    if str(value) != "0":
        raise BadInput(f"{value!r} is not an energy", 'write it with a unit, such as "1.5 mJ"')
    return 0.0


def read_policy(path: Path) -> Policy:
    settings = _read_toml(path)
    try:
        return _policy(settings)
    except GreenccError as error:
        raise BadInput(f"{path}: {error.cause}", error.remedy) from error


def _read_toml(path: Path) -> dict[str, Any]:
    too_deep = BadInput(f"{path} {TOO_DEEP}", "put quotes around names that have dots")
    text = read_text(path, limits.SETTINGS_BYTES, "check --config", errors="strict")
    # tomllib's time and memory grow with the square of a dotted key's length.
    lines = _STRING_OR_COMMENT.sub("", text).split("\n")
    if any(line.count(".") > limits.DOCUMENT_NESTING for line in lines):
        raise too_deep
    try:
        settings = tomllib.loads(text)
    except ValueError as error:
        raise BadInput(
            f"{path} is not TOML: {error}", 'write each setting like fail_above = "2%"'
        ) from error
    except RecursionError as error:
        raise too_deep from error
    if is_too_deep(settings):
        raise too_deep
    return settings


def _policy(settings: dict[str, Any]) -> Policy:
    if unknown := [key for key in settings if key not in _KEYS]:
        raise BadInput(f"there is no setting {unknown[0]!r}", f"choose from {', '.join(_KEYS)}")
    exclude, tests = settings.get("exclude", []), settings.get("tests", {})
    if not isinstance(exclude, list) or not all(isinstance(p, str) and p for p in exclude):
        raise BadInput("exclude is not a list of paths", 'write it like ["third_party"]')
    if not isinstance(tests, dict):
        raise BadInput("tests is not a table", 'write [tests], and below it lines like name = "5%"')
    if misplaced := [key for key in _KEYS if key in tests]:
        raise BadInput(f"{misplaced[0]} is inside [tests]", "move it to the top of the file")
    return Policy(
        limit=percentage(settings.get("fail_above", "off")),
        floor_joules=_joules(settings.get("floor", 0)),
        exclude=tuple(exclude),
        tests=dict(_limits(tests, "")),
    )


def _limits(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, float | None]]:
    """Yield each test's name and limit. TOML reads an unquoted Suite.Case as a table in a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _limits(value, f"{prefix}{name}.")
        else:
            yield prefix + name, percentage(value)
