"""Writes the JSON documents that commands print. Their keys are a contract."""

import json
from dataclasses import asdict
from typing import Any

SCHEMA = 1


def json_text(members: dict[str, Any], indent: int | None = 1) -> str:
    """Return a document that starts with its schema number. Dataclasses become objects."""
    return json.dumps({"schema": SCHEMA} | members, indent=indent, default=asdict)
