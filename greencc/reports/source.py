"""Finds a run's source files on this disk, and says when they are not what was built."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from greencc.base.files import unescape_path
from greencc.base.words import printable
from greencc.profile.model import Run

MOST_BYTES = 8 << 20
_UNSURE = "so figures may be beside the wrong lines"


@dataclass(frozen=True)
class Text:
    lines: list[str]
    """The lines, made printable. There are none if the source is missing."""
    notice: str | None = None
    """Why the source is missing, or may not be what was built."""


class SourceTree:
    def __init__(self, run: Run, folder: Path | None = None) -> None:
        """With a folder, files are first sought under it by the ends of their paths."""
        self._recorded = {source.path: source for source in run.sources}
        self._folder = folder

    def read(self, path: str) -> Text:
        recorded = self._recorded.get(path)
        first: Text | None = None
        refusal = "Source is missing; if it has moved, give --source-dir."
        for candidate in self._candidates(path):
            try:
                content = _content(candidate)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except (OSError, ValueError) as error:
                refusal = f"Source is not shown: {getattr(error, 'strerror', None) or error}."
                continue
            if not recorded or not recorded.sha256:
                return _text(content, f"Source was not read at the run, {_UNSURE}.")
            if hashlib.sha256(content).hexdigest() == recorded.sha256:
                stale = f"Source had changed since the build, {_UNSURE}; rebuild and run again."
                return _text(content, stale if recorded.changed else None)
            advice = "run again, or give --source-dir"
            first = first or _text(
                content, f"Source has changed since the run, {_UNSURE}; {advice}."
            )
        return first or Text([], refusal)

    def _candidates(self, path: str) -> Iterator[Path]:
        for name in dict.fromkeys([path, unescape_path(path)]):
            parts = [part for part in PurePath(os.path.normpath(name)).parts if part.strip("/.")]
            if self._folder:
                yield from (self._folder.joinpath(*parts[start:]) for start in range(len(parts)))
            if os.path.isabs(name):
                yield Path(name)


def _content(path: Path) -> bytes:
    size = path.stat().st_size
    if not path.is_file():  # opening a pipe would wait for ever
        raise ValueError("it is not a regular file")
    if size > MOST_BYTES:
        raise ValueError(f"it is over {MOST_BYTES >> 20} MiB")
    with open(path, "rb") as file:
        return file.read(size)


def _text(content: bytes, notice: str | None) -> Text:
    # Split as bytes: a compiler does not end a line at a form feed or U+2028, and str would.
    lines = content.removeprefix(b"\xef\xbb\xbf").splitlines()
    decoded = b"\n".join(lines).decode("utf-8", "backslashreplace").expandtabs(4).split("\n")
    return Text(list(map(printable, decoded[: len(lines)])), notice)
