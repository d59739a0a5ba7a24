"""Reads a user's text file, within a limit. The compiler driver imports this, so it stays light."""

import codecs
import os
import stat

from greencc.base import limits
from greencc.base.errors import BadInput, GreenccError

WINDOWS_1252 = "windows-1252"
"""As `errors`: from its first stray byte on, the text is in the code page that Excel saves in."""
_UNPACKERS = {
    b"\x1f\x8b\x08": "gunzip",
    b"\x28\xb5\x2f\xfd": "unzstd",
    b"\xfd7zXZ\0": "unxz",
    **{b"BZh%d1AY&SY" % level: "bunzip2" for level in range(1, 10)},
}


def read_text(
    path: str | os.PathLike[str],
    most_bytes: int,
    remedy: str,
    if_large: str = "",
    errors: str = "surrogateescape",
) -> str:
    """Read a file or a pipe. `remedy` ends a refusal, unless `if_large` has one for that cause."""
    data = _read_bytes(path, most_bytes, remedy, if_large)
    try:
        return decode(data, errors).rstrip("\x1a")  # DOS's end-of-file mark
    except UnicodeError as error:
        raise BadInput(f"{path} is not UTF-8 text", "save it as UTF-8") from error


def decode(data: bytes, errors: str = "surrogateescape") -> str:
    """Return a user's text. `errors` handles stray bytes, which by default are carried along.

    Paths and macros are bytes to a compiler. In UTF-16, a stray byte is damage, as it is to clang.
    """
    encoding = encoding_of(data)
    is_damage = encoding == "utf-16" and errors == "surrogateescape"
    return data.decode(encoding, "strict" if is_damage else errors)


def encoding_of(start: bytes) -> str:
    """Return the codec for a user's text: UTF-8, or the UTF-16 that Windows programs write."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def _rest_as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start :].decode("cp1252", "replace"), len(error.object)


codecs.register_error(WINDOWS_1252, _rest_as_windows_1252)


def _read_bytes(path: str | os.PathLike[str], most_bytes: int, remedy: str, if_large: str) -> bytes:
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
