"""Remembers clang's answers on disk, because starting clang costs more than starting greencc."""

import os
from _blake2 import blake2b  # hashlib would load OpenSSL too

from greencc.base.errors import GreenccError
from greencc.base.paths import cache_dir


def digest(*parts: str | bytes) -> str:
    return blake2b(b"\0".join(map(os.fsencode, parts)), digest_size=12).hexdigest()


def remembered_output(command: list[str], identity: str) -> str | None:
    """What `command` prints on either stream, or None if it fails. Failures are not remembered."""
    try:
        path = os.path.join(cache_dir("answers"), digest(identity, *command))
    except GreenccError:
        return output_of(command)
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        output = output_of(command)
        if output is not None:
            _store(path, output)
        return output


def output_of(command: list[str]) -> str | None:
    import subprocess

    try:
        return os.fsdecode(
            subprocess.check_output(command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
        )
    except (OSError, subprocess.CalledProcessError):
        return None


def _store(path: str, text: str) -> None:
    import contextlib

    draft = f"{path}.{os.urandom(4).hex()}"
    with contextlib.suppress(OSError):  # a full or read-only cache costs only time
        with open(draft, "wb") as file:
            file.write(os.fsencode(text))
        os.replace(draft, path)
