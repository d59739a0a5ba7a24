"""The inline plan: which calls to inline. The driver imports this only when there is one."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from greencc.base import limits
from greencc.base.errors import BadInput
from greencc.base.reading import read_text

VERSION = 1
HEADER = "greencc-inline-plan"
DEFAULT_THRESHOLD = 3000
MOST = 10**9
"""A threshold or cost must fit LLVM's 32-bit sums."""
RULES_VARIABLE = "GREENCC_INLINE_RULES"

_NAMED, _UNNAMED = ("function", "match"), ("marked", "all")
_SETTINGS = ("from", "file", "threshold", "cost")
_MOST_RULE_BYTES = 120_000  # Linux takes 128 KiB for one variable


class Rule(NamedTuple):
    kind: str
    callee: str = ""
    caller: str = ""
    file: str = ""
    """How the path of a source ends. The rule is for that source alone."""
    threshold: int = DEFAULT_THRESHOLD
    cost: int | None = None

    def covers(self, source: str) -> bool:
        return not self.file or f"/{os.path.abspath(source)}".endswith(f"/{self.file}")

    def line(self) -> str:
        values = (self.caller, self.file, self.threshold, self.cost)
        settings = [
            f"{key}={shlex.quote(str(value))}"
            for key, value in zip(_SETTINGS, values, strict=True)
            if value not in ("", None)
        ]
        return " ".join(
            [self.kind, *([shlex.quote(self.callee)] if self.callee else []), *settings]
        )


def plugin_variables(rules: Sequence[Rule], alone: bool = True) -> dict[str, str]:
    """The rules as the plugin reads them. `alone` says that the command has a single source."""
    rows = [
        (*rule[:3], rule.threshold, "" if rule.cost is None else rule.cost, rule.file * alone)
        for rule in rules
    ]
    text = "\n".join("\t".join(map(str, row)) for row in rows)
    if len(os.fsencode(text)) > _MOST_RULE_BYTES:
        raise BadInput("the inline plan has too many rules for one file", "give them a file=")
    return {RULES_VARIABLE: text}


def render_plan(rules: Iterable[Rule], comments: Iterable[str] = ()) -> str:
    notes = (f"# {' '.join(comment.split())}" for comment in comments)
    return "\n".join([f"{HEADER} {VERSION}", *notes, *map(Rule.line, rules), ""])


def read_plan(path: str) -> list[Rule]:
    remedy = "make one with `greencc inline`, or unset GREENCC_INLINE"
    hint = "" if os.path.isabs(path) else "give its absolute path, "
    text = read_text(path, limits.SETTINGS_BYTES, hint + remedy)
    rules, has_header = [], False
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if len(line) > limits.PLAN_LINE_LETTERS:
                most = limits.PLAN_LINE_LETTERS
                raise ValueError(f"the line is over the limit of {most:,} characters")
            words = shlex.split(line.replace("\xa0", " "), comments=True)
            if words and has_header:
                rules.append(_rule(words))
            elif words:
                _check_header(words)
                has_header = True
        except ValueError as error:
            cause = str(error)[:1].lower() + str(error)[1:]
            raise BadInput(f"{path}:{number}: {cause}", f"correct the line, or {remedy}") from error
    if not has_header:
        raise BadInput(f"the inline plan {path} is empty", remedy)
    return rules


def _check_header(words: list[str]) -> None:
    if len(words) != 2 or words[0] != HEADER:
        raise ValueError(f"an inline plan starts with `{HEADER} {VERSION}`")
    if words[1] != str(VERSION):
        raise ValueError(f"this greencc reads inline plans of version {VERSION}, not {words[1]!r}")


def _rule(words: list[str]) -> Rule:
    kind, *rest = words
    if kind not in (*_NAMED, *_UNNAMED):
        raise ValueError(f"{kind!r} is not one of {', '.join(_NAMED + _UNNAMED)}")
    if not all(word.isprintable() for word in rest):
        raise ValueError("a word holds a control character")
    callee = rest.pop(0) if kind in _NAMED and rest else ""
    if kind in _NAMED and (not callee or callee.partition("=")[0] in _SETTINGS):
        raise ValueError(f"`{kind}` needs a name after it")
    settings: dict[str, str] = {}
    for word in rest:
        key, _, value = word.partition("=")
        if key not in _SETTINGS or not value:
            raise ValueError(f"{word!r} is not from=NAME, file=PATH, threshold=N or cost=N")
        if key in settings:
            raise ValueError(f"{key}= is given twice")
        settings[key] = value
    return Rule(
        kind,
        callee,
        settings.get("from", ""),
        settings.get("file", "").removeprefix("./"),
        _number(settings.get("threshold", str(DEFAULT_THRESHOLD))),
        _number(settings["cost"]) if "cost" in settings else None,
    )


def _number(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]+", text) or abs(int(text)) > MOST:
        raise ValueError(f"{text!r} is not a whole number of at most {MOST}")
    return int(text)
