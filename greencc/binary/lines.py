"""Source locations of addresses, from one batch of llvm-symbolizer or addr2line."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from greencc.base.errors import GreenccError
from greencc.base.files import write_cache
from greencc.base.paths import cache_dir
from greencc.binary.debug_files import LINES, file_with
from greencc.binary.elf import Elf
from greencc.binary.source_folders import SourceFolders
from greencc.driver.toolchain import find_llvm_tool

_MOST_CACHED_ADDRESSES = 100_000  # about 6 MB
_ANSWER = re.compile(r"(?m)^0x0*([0-9a-f]+)\n((?:(?!0x[0-9a-f]+\n).*\n)*)")
_LOCATION = re.compile(r"(.*):(\d+|\?)(?: \(discriminator \d+\))?")


class Location(NamedTuple):
    file: str | None
    line: int | None


NOWHERE = Location(None, None)


@cache
def symbolizer() -> list[str] | None:
    """A command that reads addresses, and prints each with its inlined frames."""
    if llvm := find_llvm_tool("llvm-symbolizer"):
        return [llvm, "--output-style=GNU", "--functions=none", "-a", "-i", "-e"]
    return [gnu, "-a", "-i", "-e"] if (gnu := shutil.which("addr2line")) else None


def has_lines(elf: Elf) -> bool:
    return file_with(elf, LINES) is not None


def locate(elf: Elf, addresses: Collection[int]) -> dict[int, list[Location]]:
    """For each address its frames, the innermost first. Empty where there are no line tables."""
    source = file_with(elf, LINES)
    if not source or not (command := symbolizer()):
        return {address: [] for address in addresses}
    name = f"{elf.build_id}-2.json"
    texts = _cached(name) if elf.build_id else {}
    if missing := [hex(address) for address in addresses if hex(address) not in texts]:
        texts |= _symbolize([*command, source.path], missing)
        if elf.build_id and len(texts) <= _MOST_CACHED_ADDRESSES:
            write_cache("lines", name, json.dumps(texts))
    folders = SourceFolders(elf)

    @cache
    def frames(text: str) -> list[Location]:
        return [Location(file and folders.resolve(file), line) for file, line in _parse(text)]

    return {address: frames(texts.get(hex(address), "")) for address in addresses}


def _cached(name: str) -> dict[str, str]:
    try:
        return dict(json.loads(Path(cache_dir("lines"), name).read_text()))
    except (OSError, ValueError, TypeError, GreenccError):
        return {}


def _symbolize(command: list[str], addresses: list[str]) -> dict[str, str]:
    result = subprocess.run(
        command,
        input="\n".join(addresses).encode(),
        capture_output=True,
        # A report must not wait on a network for debug files.
        env=os.environ | {"DEBUGINFOD_URLS": ""},
    )
    answers = _ANSWER.finditer(result.stdout.decode("utf-8", "backslashreplace"))
    return {f"0x{answer[1]}": sys.intern(answer[2]) for answer in answers}


@cache
def _parse(text: str) -> list[Location]:
    matches = filter(None, map(_LOCATION.fullmatch, text.splitlines()))
    return [
        Location(os.path.normpath(file), int(line.replace("?", "0")) or None)
        for file, line in (match.groups() for match in matches)
        if file not in ("??", "")
    ]
