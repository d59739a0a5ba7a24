"""Fetches debug files by build id, only from the servers that the user put in DEBUGINFOD_URLS."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from greencc.base import limits
from greencc.base.errors import BadInput, Broken, GreenccError
from greencc.base.files import replacing
from greencc.base.notices import warn
from greencc.base.paths import cache_dir
from greencc.base.words import printable
from greencc.binary.elf import Elf

_TIMEOUT_SECONDS = 30
_MISS_SECONDS = 600  # for which a server's "not found" is believed
_MOST_CACHE_BYTES = 8 * limits.GIB
_NOT_FOUND = 404

_failed_servers: set[str] = set()


def servers() -> list[str]:
    # Other words, such as `ima:enforcing`, are settings of elfutils' own client.
    words = os.environ.get("DEBUGINFOD_URLS", "").split()
    return [word.rstrip("/") for word in words if re.match("(https?|file)://", word)]


def cached(build_id: str) -> Iterator[str]:
    """Yield where an earlier fetch, by greencc or by elfutils' client, would have left the file."""
    with suppress(GreenccError):
        yield f"{cache_dir('debuginfod')}/{build_id}"
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("DEBUGINFOD_CACHE_PATH") or f"{home}/debuginfod_client"
    yield f"{folder}/{build_id}/debuginfo"


def fetch(build_id: str, binary: str) -> str | None:
    """Return the path of the debug file, if a server has it. A failure only costs a warning."""
    from http.client import HTTPException
    from urllib.error import HTTPError

    for server in servers():
        if server in _failed_servers:
            continue
        try:
            path = Path(cache_dir("debuginfod"), build_id)
            miss = path.with_name(f"{build_id}.{re.sub(r'[^a-z0-9]', '-', _shown(server))[:99]}")
            if path.exists() or (miss.exists() and _age_seconds(miss) < _MISS_SECONDS):
                continue
            _download(server, path, binary)
            _prune(path.parent)
            return str(path)
        except (OSError, HTTPException, ValueError, GreenccError) as error:
            reason = getattr(error, "reason", error)
            is_http = isinstance(error, HTTPError)
            if getattr(error, "code", 0) == _NOT_FOUND or isinstance(reason, FileNotFoundError):
                with suppress(OSError):
                    miss.touch()
                continue
            if not isinstance(error, BadInput):
                _failed_servers.add(server)
            said = printable(str(error if is_http else reason))
            warn(f"{_shown(server)} gave no debug file for {printable(binary)}: {said}")
    return None


def _download(server: str, path: Path, binary: str) -> None:
    from urllib.request import urlopen

    most_bytes = _setting("DEBUGINFOD_MAXSIZE") or _MOST_CACHE_BYTES
    timeout = _setting("DEBUGINFOD_TIMEOUT") or _TIMEOUT_SECONDS
    with urlopen(f"{server}/buildid/{path.name}/debuginfo", timeout=timeout) as answer:
        name = printable(os.path.basename(binary))
        print(f"greencc: fetching {name}'s debug file from {_shown(server)}", file=sys.stderr)
        promised = int(answer.headers.get("Content-Length") or 0)
        with replacing(path) as draft:
            with open(draft, "wb") as file:
                while max(promised, file.tell()) <= most_bytes and (data := _read(answer)):
                    file.write(data)
                size = file.tell()
            if max(promised, size) > most_bytes:
                raise BadInput(f"it is over {most_bytes:,} bytes", "raise DEBUGINFOD_MAXSIZE")
            if size < promised:
                raise BadInput("the transfer was cut short")
            if _build_id(draft) != path.name:
                raise BadInput("what it sent has another build id, or none")


def _read(answer: IO[bytes]) -> bytes:
    """A timeout must not pass for a failure to write the file."""
    try:
        return answer.read(limits.MIB)
    except OSError as error:
        raise Broken(str(error)) from error


def _build_id(path: Path) -> str | None:
    with suppress(BadInput):
        return Elf(str(path)).build_id
    return None


def _setting(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _shown(server: str) -> str:
    return printable(re.sub(r"(?<=://)[^/]*@", "", server))  # without a password


def _age_seconds(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _prune(folder: Path) -> None:
    """Keep the newest files that fit."""
    room = _MOST_CACHE_BYTES
    with suppress(OSError):
        for path in sorted(folder.iterdir(), key=_age_seconds):
            room -= (size := path.stat().st_size)
            if room < 0 or (not size and _age_seconds(path) > _MISS_SECONDS):
                path.unlink()
