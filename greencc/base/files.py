"""Writing files so that a reader never meets half of one."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from greencc.base.cleanup import temporary
from greencc.base.errors import GreenccError, NotStored
from greencc.base.paths import cache_dir

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_MOST_CACHE_FILES = 200
_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


def unescape_path(path: str) -> str:
    """A profile spells out the bytes of a path that are not UTF-8. This puts them back."""
    return os.fsdecode(_ESCAPED_BYTE.sub(lambda byte: bytes([int(byte[1], 16)]), os.fsencode(path)))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` if the block succeeds."""
    target = path.resolve()
    try:
        with temporary(target.with_name(f".greencc-{os.urandom(6).hex()}.tmp")) as draft:
            yield draft
            draft.replace(target)
    except OSError as error:
        remedy = "free some space, or " * (error.errno in NO_ROOM) + "name another file"
        raise NotStored(f"cannot write {path}: {error.strerror}", remedy) from error


def write_cache(folder: str, name: str, text: str) -> None:
    """Keep something that can be worked out again, so a failure does not matter."""
    with suppress(OSError, GreenccError):
        path = Path(cache_dir(folder), name)
        with replacing(path) as draft:
            draft.write_text(text)
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_MOST_CACHE_FILES]:
            old.unlink()
