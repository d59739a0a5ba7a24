"""Turns the symbols of C++ and Rust into the names that their programmers wrote."""

import re
import subprocess
from collections.abc import Iterable

from greencc.core.names import demangle as demangle_cxx
from greencc.driver.toolchain import find_llvm_tool

# Rust's legacy scheme is a C++ nested name that ends in a hash. LTO may add a suffix.
_LEGACY_RUST = re.compile(r"_ZN(\d[\w$.]*)17h[0-9a-f]{16}E((?:\.[\w.$]+)?)", re.ASCII)
_LENGTH = re.compile(r"\d{1,9}")
_ESCAPE = re.compile(r"\$(SP|BP|RF|LT|GT|LP|RP|C|u[0-9a-f]{1,5})\$|\.\.")
_ESCAPED = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
_LTO_SUFFIX = re.compile(r"\.llvm\.[0-9A-F]+$")
_MANGLED = re.compile(r"_(?:Z|R[CNMXYI])[\w$.]+", re.ASCII)


def is_rust(symbol: str) -> bool:
    return bool(_LEGACY_RUST.fullmatch(symbol) or (symbol[:2] == "_R" and _MANGLED.match(symbol)))


def demangle(symbol: str) -> str:
    """Return a symbol's name, or the symbol itself if that takes `demangle_rest`."""
    return _legacy_rust(symbol) or demangle_cxx(symbol)


def demangle_rest(names: Iterable[str]) -> dict[str, str]:
    """Return the names of those that `demangle` left as they were, from one run of llvm-cxxfilt.

    These are Rust's v0 symbols, and C++ that is newer than libstdc++: concepts, and maybe modules.
    """
    symbols = list(dict.fromkeys(filter(_MANGLED.fullmatch, names)))
    if not symbols or not (tool := find_llvm_tool("llvm-cxxfilt")):
        return {}
    given = "".join(_LTO_SUFFIX.sub("", symbol) + "\n" for symbol in symbols)
    printed = subprocess.run([tool], input=given.encode(), capture_output=True).stdout
    lines = printed.decode("utf-8", "backslashreplace").split("\n")[:-1]
    return dict(zip(symbols, lines, strict=False))


def _legacy_rust(symbol: str) -> str | None:
    if not (found := _LEGACY_RUST.fullmatch(symbol)):
        return None
    path, at, parts = found[1], 0, []
    while length := _LENGTH.match(path, at):
        at = length.end() + int(length[0])
        part = path[length.end() : at]
        parts.append(_ESCAPE.sub(_unescape, part[1:] if part.startswith("_$") else part))
    return "::".join(parts) + _LTO_SUFFIX.sub("", found[2]) if at == len(path) else None


def _unescape(escape: re.Match[str]) -> str:
    if not (code := escape[1]):
        return "::"
    letter = _ESCAPED.get(code) or chr(int(code[1:], 16))
    return letter if letter.isprintable() else escape[0]
