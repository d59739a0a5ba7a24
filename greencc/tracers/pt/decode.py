"""Streams a perf.data through `perf script`, or a file of its text, into a reader."""

import codecs
import fcntl
import os
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np

from greencc import core
from greencc.base.cleanup import child, scratch_file
from greencc.base.errors import BadInput, Broken
from greencc.base.reading import encoding_of, refuse_compressed
from greencc.base.words import quantity
from greencc.tracers.perf_data import MAGIC, PerfData
from greencc.tracers.pt.caps import DecodingCaps
from greencc.tracers.pt.confinement import confine_decoder
from greencc.tracers.pt.perf import complaint, environment, readable
from greencc.tracers.pt.reader import Reader
from greencc.tracers.tools import Tool

DLFILTER = Path(core.__path__[0], "dlfilter" + sysconfig.get_config_var("EXT_SUFFIX")).resolve()
_FIRST_WITH_DLFILTER = (5, 14)
_CHUNK_BYTES = 1 << 20
_LOOK_SECONDS = 0.1
_STOPS = {signal.SIGHUP, signal.SIGINT, signal.SIGTERM}


def script_command(perf: Tool, path: Path) -> list[str]:
    # Without the `e` of --itrace, perf says nothing of an overflow.
    command = [perf.path, "script", "--force", "-i", str(path.absolute()), "--itrace=be", "--ns"]
    command += ["--show-mmap-events", "--show-task-events"]
    if perf.version >= _FIRST_WITH_DLFILTER:
        return [*command, "-F", "pid,tid", "--dlfilter", str(DLFILTER)]
    return [*command, "-F", "pid,tid,cpu,time,flags,ip,addr"]


def decode_perf_data(
    perf: Tool, data: PerfData, reader: Reader, caps: DecodingCaps | None = None
) -> str | None:
    """If a cap ends it early, return which. The reader then has the trace's start."""
    if not data.has_intel_pt:
        raise BadInput(f"{data.path} holds no Intel PT", "record with `perf record -e intel_pt//u`")
    if not data.conversion.multiplier:
        raise BadInput(
            "the trace has no times, since the kernel did not keep its clock by the TSC",
            "see why with `sudo dmesg | grep -i tsc`, or use --tracer sample",
        )
    # The decoder says nothing of these, though it needs them to tell threads and files apart.
    reader.note_losses(data.losses)
    command = script_command(perf, data.path) + (["--symfs", reader.root] if reader.root else [])
    tscs, sizes = zip(*sorted(data.chunks), strict=True)
    times_ns = np.array([data.conversion.to_ns(tsc) for tsc in tscs], float)
    done = np.cumsum(sizes) / max(sum(sizes), 1)
    with scratch_file() as stderr, _progress_bar() as show:

        def show_time(time_ns: int) -> None:
            show(float(np.interp(time_ns, times_ns, done, left=0)))

        with child(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=environment(),
            # perf would answer the terminal's Ctrl-C by ending early, as if it had finished.
            start_new_session=True,
            preexec_fn=partial(confine_decoder, caps) if caps else None,
        ) as process:
            assert process.stdout
            with suppress(OSError):
                fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, _CHUNK_BYTES)
            if reached := _pour(process, reader, caps, show_time):
                return reached
        stderr.seek(0)
        said = stderr.read(_CHUNK_BYTES)
    if process.returncode and b"incompatible file format" in said:
        raise Broken(
            f"{perf} is too old for {data.path}",
            "install the perf that recorded it or a later one, or import the text of `perf script` "
            "from that machine",
        )
    if process.returncode:
        raise BadInput(
            f"{perf} cannot decode {data.path}: {complaint(said)}",
            "record again with `perf record -e intel_pt//u`",
        )
    return None


def _pour(
    process: "subprocess.Popen[bytes]",
    reader: Reader,
    caps: DecodingCaps | None,
    show: Callable[[int], None],
) -> str | None:
    assert process.stdout
    buffer, began, flowing = memoryview(bytearray(_CHUNK_BYTES)), time.monotonic(), True
    while flowing or process.poll() is None:
        # They are held for a program that has outlived its window.
        if signal.sigpending() & _STOPS:
            raise KeyboardInterrupt
        if caps and time.monotonic() - began > caps.seconds:
            return f"decoding reached its cap of {caps.seconds:g} s"
        if caps and reader.counts_bytes > caps.counts_bytes:
            return f"the decoded counts reached their cap of {quantity(caps.counts_bytes, 'B')}"
        if not flowing:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_LOOK_SECONDS)
        elif readable([process.stdout.fileno()], _LOOK_SECONDS):
            if size := os.readv(process.stdout.fileno(), [buffer]):
                reader.feed(buffer[:size])
                show(reader.time_ns)
            flowing = size > 0
    return None


def decode_text(path: Path, reader: Reader) -> None:
    with open(path, "rb") as file, _progress_bar() as show:
        size, done = os.fstat(file.fileno()).st_size, 0
        refuse_compressed(path, start := file.peek())
        if start.startswith(MAGIC):
            raise BadInput(f"{path} is a pipe that holds a perf.data", "save that as a file")
        decoder = codecs.getincrementaldecoder(encoding_of(start))("replace")
        while chunk := file.read(_CHUNK_BYTES):
            # A null byte would pass for one of the dlfilter's records.
            reader.feed(decoder.decode(chunk).replace("\0", " ").replace("\r", "\n").encode())
            done += len(chunk)
            show(done / max(size, done))
        reader.feed(b"\n")


@contextmanager
def _progress_bar() -> Iterator[Callable[[float], None]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda fraction: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Decoding Intel PT", total=1)
        yield lambda fraction: progress.update(task, completed=fraction)
