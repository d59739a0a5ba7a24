"""Writes SARIF 2.1.0 as GitHub code scanning reads it, for any command that has findings."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from greencc.base.release import __version__
from greencc.base.words import Word, printable

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_MOST_RESULTS = 5000  # GitHub shows no more of one run


class Level(Word):
    """The most severe comes first."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


@dataclass(frozen=True)
class Rule:
    id: str
    title: str
    help: str
    level: Level


@dataclass(frozen=True)
class Result:
    rule: Rule
    message: str
    file: str | None = None
    """Relative to the repository. Any other path is not shown as a place."""
    line: int | None = None
    properties: Mapping[str, object] = field(default_factory=dict)


def in_repository(file: str | None) -> bool:
    """Whether a path is relative, stays below its start, and is not one such as `<built-in>`."""
    if not file or os.path.isabs(file) or file.startswith("<"):
        return False
    return os.path.normpath(file).split(os.sep)[0] not in (os.pardir, os.curdir)


def render_sarif(rules: Sequence[Rule], results: Sequence[Result], successful: bool = True) -> str:
    """GitHub refuses a result with no place, so each of those becomes a notification."""
    placed = [result for result in results if in_repository(result.file)][:_MOST_RESULTS]
    notifications = [_said(result) for result in results if not in_repository(result.file)]
    driver = {"name": "greencc", "version": __version__, "rules": [_rule(rule) for rule in rules]}
    run = {
        "tool": {"driver": driver},
        "invocations": [
            {"executionSuccessful": successful, "toolExecutionNotifications": notifications}
        ],
        "results": [_result(result, rules) for result in placed],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": rule.help},
        "help": {"text": rule.help},
        "defaultConfiguration": {"level": rule.level},
        "properties": {"tags": ["energy", "performance"]},
    }


def _said(result: Result) -> dict[str, Any]:
    # In a message, brackets make a link and braces a placeholder.
    text = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(result.message))
    return {"level": result.rule.level, "message": {"text": re.sub(r"[{}]", r"\g<0>\g<0>", text)}}


def _result(result: Result, rules: Sequence[Rule]) -> dict[str, Any]:
    uri = quote(os.fsencode(os.path.normpath(result.file or "")))
    place = {
        "artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": result.line or 1},
    }
    return {
        "ruleId": result.rule.id,
        "ruleIndex": rules.index(result.rule),
        **_said(result),
        "locations": [{"physicalLocation": place}],
        "properties": dict(result.properties),
    }
