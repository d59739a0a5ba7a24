"""The file that `rewrite` writes and `exec` runs."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from greencc.base import limits
from greencc.base.documents import read_json
from greencc.base.errors import BadInput
from greencc.compdb.jsonfile import Fields, write_json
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


def write_chains(path: Path, jobs: list[Unit]) -> None:
    write_json(path, {"schema": SCHEMA, "chains": [_as_json(job) for job in jobs]})


def _as_json(job: Unit) -> dict[str, object]:
    names = ("directory", "file", "output", "route", "reason", "temporaries")
    return {
        **{name: getattr(job, name) for name in names if getattr(job, name)},
        "steps": [{key: value for key, value in vars(step).items() if value} for step in job.steps],
    }


def read_chains(path: Path) -> list[Unit]:
    document = read_json(path, limits.CHAIN_FILE_BYTES, _REMEDY, "rewrite its database in parts")
    if not isinstance(document, dict) or not isinstance(document.get("chains"), list):
        raise BadInput(f"{path} is not a chain file", _REMEDY)
    if document.get("schema") != SCHEMA:
        schema = f"{document.get('schema')!r:.20}"
        raise BadInput(f"{path} has schema {schema}, not {SCHEMA}", _REMEDY)
    return [
        _job(Fields(chain, f"{path}: chain {index}"), path.parent)
        for index, chain in enumerate(document["chains"])
    ]


def _job(fields: Fields, base: Path) -> Unit:
    steps = enumerate(fields.items("steps"))
    return Unit(
        directory=os.path.abspath(base / fields.text("directory")),
        file=fields.text("file"),
        output=fields.text("output") if fields.has("output") else None,
        steps=[_step(Fields(step, f"{fields.where}, step {index}")) for index, step in steps],
        temporaries=fields.words("temporaries") if fields.has("temporaries") else [],
    )


def _step(fields: Fields) -> Step:
    arguments = fields.command("arguments")
    return Step(
        fields.text("name") if fields.has("name") else os.path.basename(arguments[0]),
        arguments,
        fields.variables("environment") if fields.has("environment") else {},
    )
