"""The programs that tracers run, and the error for a tracer that cannot work here."""

import re
import shutil
import subprocess
from typing import NamedTuple

from greencc.base.errors import Absent, Broken


class Tool(NamedTuple):
    name: str
    path: str
    version: tuple[int, int]

    def __str__(self) -> str:
        return "{} {}.{}".format(self.name, *self.version)


def find_tool(name: str, install: str) -> Tool:
    path = shutil.which(name)
    if not path:
        raise Absent(f"{name} is not on PATH", install)
    printed = subprocess.run([path, "--version"], capture_output=True, stdin=subprocess.DEVNULL)
    found = re.search(rb"(\d+)\.(\d+)", printed.stdout)
    # On Ubuntu, `perf` is a script that fails unless the running kernel's tools are installed.
    if printed.returncode or not found:
        raise Broken(f"{path} does not run", install)
    return Tool(name, path, (int(found[1]), int(found[2])))
