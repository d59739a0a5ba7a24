"""Carries out a plan's chains. Their steps are joined by pipes, so only objects touch the disk."""

import os
import sys

from greencc.driver.backend import parse_assembly_once, without_false_warning
from greencc.driver.log import Log
from greencc.driver.memo import remove, store
from greencc.driver.plan import PIPE, Chain, Plan, Step
from greencc.driver.process import Children


class NeedsFused(Exception):
    """The chain would not behave as clang does here. Nothing has been printed yet."""


def run_chains(plan: Plan, log: Log) -> int:
    """Compile each source, then link if the plan says so. Returns the exit status."""
    for chain in plan.chains:
        # A pipe could not be read again by the fallback, and a device must not be renamed over.
        if not os.path.isfile(chain.source):
            raise NeedsFused(f"{chain.source} is not a regular file")
        if os.path.exists(chain.output) and not os.path.isfile(chain.output):
            raise NeedsFused(f"{chain.output} is not a regular file")
    if plan.link is None:
        return _run(plan, log)
    # Only a link has temporaries, and only it can spare the time for these imports.
    from contextlib import ExitStack
    from pathlib import Path

    from greencc.base.cleanup import temporary

    with ExitStack() as stack:
        for chain in plan.chains:
            stack.enter_context(temporary(Path(chain.output)))
        return _run(plan, log)


def _run(plan: Plan, log: Log) -> int:
    # With more than one job, only clang knows which warnings to give, and in what order.
    alone = len(plan.chains) == 1 and plan.link is None
    with Children() as children:
        try:
            mode = 0o666 if plan.link is None else 0o600
            status = max(_compile(chain, mode, alone, children, log) for chain in plan.chains)
            if plan.link is None:
                return status
            log.step(plan.link)
            return children.wait(children.start(plan.link))
        except OSError as error:
            raise NeedsFused(f"a step could not run: {error}") from error


def _compile(chain: Chain, mode: int, may_speak: bool, children: Children, log: Log) -> int:
    steps = chain.steps([PIPE] * 4)
    if chain.has_probes:
        parse_assembly_once(steps[2].arguments, steps[3].arguments)
    for step in steps:
        log.step(step)
    # In memory until it is whole, so that even SIGKILL leaves no draft on the disk.
    with open(_nameless_file(), "rb") as result:
        try:
            (status, *later), diagnostics, complaint = _run_piped(steps, result.fileno(), children)
        finally:
            children.stop_all()
        if status not in (0, 1):
            raise NeedsFused("clang crashed")
        if status == 0 and (complaint or any(later)):
            first_line = os.fsdecode(complaint).partition("\n")[0]
            raise NeedsFused(f"a later step failed or warned: {first_line}")
        if (status or diagnostics) and not may_speak:
            raise NeedsFused("diagnostics in a command with several jobs")
        if status:
            remove(chain.output)  # as clang does, so that make finds no stale object
        else:
            result.seek(0)
            store(result.read(), chain.output, mode)
    if diagnostics and sys.stderr is not None:
        sys.stderr.buffer.write(diagnostics)
        sys.stderr.flush()
    return status


def _run_piped(
    steps: list[Step], result: int, children: Children
) -> tuple[list[int], bytes, bytes]:
    """Each step's status, what the first printed, and what the others printed."""
    # Clang chooses colours by looking at its stderr, so it gets a terminal if we have one.
    terminal = os.isatty(2)
    listen, speak = os.openpty() if terminal else os.pipe()
    with open(_nameless_file(), "rb") as complaints:
        pids = []
        streams = {2: speak}
        for step in steps:
            following, streams[1] = (-1, os.dup(result)) if step is steps[-1] else os.pipe()
            pids.append(children.start(step, streams))
            for descriptor in streams.values():
                os.close(descriptor)
            streams = {0: following, 2: os.dup(complaints.fileno())}
        os.close(streams[2])
        diagnostics = _drain(listen)
        statuses = [children.wait(pids[0])]
        if statuses[0] == 0:
            statuses += map(children.wait, pids[1:])
        complaints.seek(0)
        if terminal:
            diagnostics = diagnostics.replace(b"\r\n", b"\n")
        return statuses, diagnostics, without_false_warning(complaints.read())


def _nameless_file() -> int:
    if hasattr(os, "memfd_create"):  # conda's and uv's Pythons are built for a glibc without it
        return os.memfd_create("greencc")
    try:
        return os.open(os.environ.get("TMPDIR") or "/tmp", os.O_TMPFILE | os.O_RDWR, 0o600)
    except OSError:
        import tempfile  # slow to import

        with tempfile.TemporaryFile() as file:
            return os.dup(file.fileno())


def _drain(descriptor: int) -> bytes:
    chunks = []
    try:
        while chunk := os.read(descriptor, 65536):
            chunks.append(chunk)
    except OSError:  # a pseudo-terminal ends with EIO
        pass
    os.close(descriptor)
    return b"".join(chunks)
