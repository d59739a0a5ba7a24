"""The perf program."""

import os
import re
import select
from collections.abc import Iterable

from greencc.tracers.tools import Tool, find_tool

_INSTALL = "install it (linux-perf on Debian, linux-tools-generic on Ubuntu, perf on Fedora)"


def find_perf() -> Tool:
    return find_tool("perf", _INSTALL)


def environment() -> dict[str, str]:
    """perf's messages are read in English, and it must not wait on a network for debug files."""
    return os.environ | {"LC_ALL": "C", "DEBUGINFOD_URLS": ""}


def readable(descriptors: Iterable[int], seconds: float) -> list[int]:
    """Wait until any can be read. With many CPUs, they are beyond what `select` takes."""
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poll.poll(max(seconds, 0) * 1000)]


def complaint(stderr: bytes) -> str:
    """Return the line in which perf says why it failed. Warnings may come before it."""
    _, heading, rest = stderr.decode(errors="replace").rpartition("Error:\n")
    said = [line.strip() for line in rest.splitlines()]
    said = [line for line in said if line and not line.endswith(":")]
    if not heading:
        said = [line for line in said if re.search("error|fail", line, re.IGNORECASE)] or said
    return said[0].rstrip(".") if said else "it gave no reason"
