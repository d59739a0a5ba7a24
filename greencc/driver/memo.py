"""Remembers clang's answers on disk, because starting clang costs more than starting greencc."""

import os
from _blake2 import blake2b  # hashlib would load OpenSSL too

from greencc.base.errors import GreenccError
from greencc.base.paths import cache_dir


def digest(*parts: str | bytes) -> str:
    return blake2b(b"\0".join(map(os.fsencode, parts)), digest_size=12).hexdigest()


def remembered_output(command: list[str], identity: str, may_refuse: bool = False) -> str | None:
    """What `command` prints on either stream, or None if it fails. Failures are not remembered.

    With `may_refuse`, an exit with an error is an answer too.
    """
    try:
        path = os.path.join(cache_dir("answers"), digest(identity, *command))
    except GreenccError:
        return output_of(command, may_refuse)
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        output = output_of(command, may_refuse)
        if output is not None:
            from contextlib import suppress

            with suppress(OSError):  # a full or read-only cache costs only time
                store(os.fsencode(output), path)
        return output


def output_of(command: list[str], may_refuse: bool = False) -> str | None:
    import subprocess

    try:
        return os.fsdecode(
            subprocess.check_output(command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
        )
    except subprocess.CalledProcessError as error:
        return os.fsdecode(error.output) if may_refuse and error.returncode == 1 else None
    except OSError:
        return None


def store(content: bytes, path: str, mode: int = 0o666) -> None:
    """Write a file so that it appears whole or not at all."""
    draft = os.path.join(os.path.dirname(path), f"greencc-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
        os.replace(draft, path)
    finally:
        remove(draft)


def remove(path: str) -> None:
    if os.path.lexists(path):
        os.unlink(path)
