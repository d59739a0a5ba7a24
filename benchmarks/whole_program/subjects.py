"""The programs, each with its symbol table, and about a second of work for it."""

import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path

from benchmarks import programs
from benchmarks.commands import FOLDER, WORKLOADS, Command, output_of
from benchmarks.sources import SOURCES

Subject = Callable[[], AbstractContextManager[Command]]
"""Gives a command to run once, inside the `with` block."""

_REQUESTS = 50_000
_START_SECONDS = 60


@cache
def _installed() -> Path:
    """conda-forge's builds keep their symbols, which Debian's have only in separate packages."""
    prefix = SOURCES / "whole-program"
    if not (prefix / "bin" / "redis-server").exists():
        if not shutil.which("micromamba"):
            raise SystemExit("this needs micromamba, to install clang, CPython and Redis")
        packages = ["clang-19", "python=3.12", "redis-server"]
        output_of("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", *packages)
    return prefix / "bin"


@cache
def _preprocessed() -> Path:
    """With this machine's headers, which the other clang would not find."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    source, output = WORKLOADS / "templates.cpp", FOLDER / "templates.ii"
    output_of(programs.clang(cxx=True), "-std=c++17", "-E", source, "-o", output)
    return output


def clang() -> AbstractContextManager[Command]:
    flags = ["-std=c++17", "-O2", "-w", "-c", "-o", os.devnull]
    return nullcontext([_installed() / "clang++-19", *flags, _preprocessed()])


def cpython() -> AbstractContextManager[Command]:
    return nullcontext(
        ["env", "PYTHONHASHSEED=0", _installed() / "python3", WORKLOADS / "mixed.py"]
    )


def lua() -> AbstractContextManager[Command]:
    program = programs.lua()
    return nullcontext([program.build(programs.clang()), *program.arguments(1)])


@contextmanager
def redis() -> Iterator[Command]:
    """The client is outside the command. The password keeps it to the server that this starts."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port, password = str(spare.getsockname()[1]), secrets.token_hex()
    address = ["-h", "127.0.0.1", "-p", port, "-a", password]
    client: Command = [_installed() / "redis-cli", *address, "--no-auth-warning"]

    def load() -> None:
        deadline = time.monotonic() + _START_SECONDS
        while subprocess.run([*client, "ping"], capture_output=True).stdout != b"PONG\n":
            if time.monotonic() > deadline:
                raise SystemExit("Redis did not start")
            time.sleep(0.05)
        work = ["-q", "-c", "16", "-r", "100000", "-n", str(_REQUESTS), "-t", "set,get,zadd"]
        try:
            output_of(_installed() / "redis-benchmark", *address, *work)
        finally:
            output_of(*client, "shutdown", "nosave")

    with ThreadPoolExecutor(1) as pool:
        loaded = pool.submit(load)
        settings = ["--bind", "127.0.0.1", "--port", port, "--requirepass", password, "--save", ""]
        yield [_installed() / "redis-server", *settings]
        loaded.result()


SUBJECTS: dict[str, Subject] = {"clang++": clang, "cpython": cpython, "redis": redis, "lua": lua}
