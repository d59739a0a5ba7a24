"""Tells the user's own code from the system's."""

from collections.abc import Iterator, Sequence
from functools import cache

from greencc.binary.lines import Location

_SYSTEM_FOLDERS = ("/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/", "/sbin/")
_RUST_LIBRARY = ("/rustc/", "/rust/deps/")
_SYSTEM_HEADERS = (
    "/usr/include/",
    "/usr/local/include/",
    "/include/c++/",
    "/lib/clang/",
    "/lib/gcc/",
)


def is_system_binary(path: str) -> bool:
    return path.startswith(_SYSTEM_FOLDERS)


@cache
def _is_system_header(path: str) -> bool:
    return path.startswith(_RUST_LIBRARY) or any(part in path for part in _SYSTEM_HEADERS)


def users_files(binary: str, paths: Sequence[str]) -> list[bool]:
    """Return whether the user wrote each of a binary's source files."""
    return [not (is_system_binary(binary) or _is_system_header(path)) for path in paths]


def users_location(binary: str, frames: Sequence[Location]) -> Location | None:
    """Of the inlined frames at an address, the innermost that the user wrote."""
    return next(users_locations(binary, frames), None)


def users_locations(binary: str, frames: Sequence[Location]) -> Iterator[Location]:
    for frame in () if is_system_binary(binary) else frames:
        if frame.file and not _is_system_header(frame.file):
            yield frame
