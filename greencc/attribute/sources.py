"""Fingerprints the user's source files, so that a report can tell when they have changed."""

import hashlib
from binascii import crc_hqx
from collections.abc import Sequence
from pathlib import Path

from greencc.base.files import unescape_path
from greencc.profile import model

_MOST_BYTES = 64 << 20


def add_sources(run: model.Run, objects: Sequence[float]) -> None:
    """`objects` has the time at which each of the run's objects was built, or 0."""
    built_at: dict[str, float] = {}
    for instruction in run.instructions:
        if instruction.user_file and instruction.user_file not in built_at:
            owner = run.functions[run.blocks[instruction.block].function].object
            built_at[instruction.user_file] = objects[owner or 0]
    run.sources = [fingerprint(path, time) for path, time in sorted(built_at.items())]


def is_as_recorded(source: model.Source) -> bool:
    """Whether the file on this disk is the one that the run's binary was built from."""
    now = fingerprint(source.path).sha256
    return bool(now) and now == source.sha256 and not source.changed


def fingerprint(path: str, built_at: float = 0) -> model.Source:
    file = Path(unescape_path(path))
    try:
        if file.is_file() and file.stat().st_size <= _MOST_BYTES:
            text = file.read_bytes()
            changed = 0 < built_at < file.stat().st_mtime
            digest, lines = hashlib.sha256(text).hexdigest(), text.splitlines()
            digests = "".join(f"{crc_hqx(line.strip(), 0):0{model.LINE_DIGITS}x}" for line in lines)
            return model.Source(path, len(text), digest, changed, digests)
    except OSError:
        pass
    return model.Source(path, None, None, False)
