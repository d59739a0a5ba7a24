"""Fingerprints the user's source files, so that a report can tell when they have changed."""

import hashlib
from array import array
from binascii import crc_hqx
from collections.abc import Sequence
from itertools import repeat
from pathlib import Path

import numpy as np

from greencc.base.arrays import changes, group
from greencc.base.files import unescape_path
from greencc.profile import model
from greencc.profile.columns import NONE

_MOST_BYTES = 64 << 20


def add_sources(run: model.Run, objects: Sequence[float]) -> None:
    """`objects` has the time at which each of the run's objects was built, or 0."""
    files, rows = run.instructions.texts("user_file"), run.instructions
    starts = np.flatnonzero(changes(files.codes) & (files.codes != NONE))
    first = starts[group(files.codes[starts]).first]
    functions = run.blocks.column("function")[rows.column("block")[first]].tolist()
    built_at = {
        path: objects[run.functions[function].object or 0]
        for path, function in zip(files.take(first).tolist(), functions, strict=True)
    }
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
            digests = array("H", map(crc_hqx, map(bytes.strip, lines), repeat(0)))
            digests.byteswap()
            return model.Source(path, len(text), digest, changed, digests.tobytes().hex())
    except OSError:
        pass
    return model.Source(path, None, None, False)
