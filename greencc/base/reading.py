"""Reads a user's text file, within a limit. The compiler driver imports this, so it stays light."""

import codecs
import os
import stat

from greencc.base import limits
from greencc.base.errors import BadInput, GreenccError

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_UNPACKERS = {
    b"\x1f\x8b\x08": "gunzip",
    b"\x28\xb5\x2f\xfd": "unzstd",
    b"\xfd7zXZ\0": "unxz",
    **{b"BZh%d1AY&SY" % level: "bunzip2" for level in range(1, 10)},
}


def read_limited(
    path: str | os.PathLike[str], most_bytes: int, remedy: str, if_large: str = ""
) -> bytes:
    """A file or a pipe. `remedy` ends a refusal, unless `if_large` has one for that cause."""
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size > most_bytes:
                raise too_large(path, most_bytes, if_large or remedy)
            chunks = [file.read(status.st_size or limits.MIB)]
            refuse_compressed(path, chunks[0])
            is_device = stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode)
            if is_device and chunks[0] and not file.isatty():
                raise BadInput(f"{path} is a device", "name a file or a pipe")
            left = most_bytes - len(chunks[0])
            while left >= 0 and (chunk := file.read(limits.MIB)):
                chunks.append(chunk)
                left -= len(chunk)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", remedy) from error
    if left < 0:
        raise too_large(path, most_bytes, if_large or remedy)
    return b"".join(chunks)


def too_large(what: object, most_bytes: int, remedy: str) -> GreenccError:
    return BadInput(f"{what} is over the limit of {limits.size(most_bytes)}", remedy)


def refuse_compressed(path: object, start: bytes) -> None:
    for magic, unpacker in _UNPACKERS.items():
        if start.startswith(magic):
            raise BadInput(f"{path} is compressed", f"unpack it with {unpacker}")


def decode(data: bytes, errors: str = "replace") -> str:
    """UTF-8, or the UTF-16 that Windows programs write. `errors` is for bytes that are neither."""
    if data.startswith(UTF16_MARKS):
        return data.decode("utf-16", "strict" if errors == "strict" else "replace")
    return data.removeprefix(codecs.BOM_UTF8).decode("utf-8", errors)
