"""Runs a subcommand in a fork of a process that has imported greencc already.

Imports are most of a short command's CPU time. The fork is still a process of its own, with the
test's folder, variables and pipes, and it goes through greencc's `main` and Python's exit.
"""

import gc
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from itertools import takewhile
from pathlib import Path

from greencc.base.processes import without_blas_threads
from greencc.main import SUBCOMMANDS, greencc

_PROGRAM = str(Path(sys.executable).with_name("greencc"))
_READ_AT_START = ("LANG", "LC_", "LD_", "PYTHON")
# What these take away stays away in forks, so one server can run behind each for good.
_LAUNCHERS = ("refuses_perf", "setpriv")
_MOST_REQUEST_BYTES = 1 << 17


def can_run(words, cwd=None, env=os.environ, **others):
    words = words[len(_launcher(words)) :]
    named = words[0] == "greencc" and words[1:] and words[1] in SUBCOMMANDS
    return named and not others and shutil.which("greencc", path=env.get("PATH", "")) == _PROGRAM


def run(words, timeout, cwd=os.curdir, env=os.environ):
    """As `subprocess.run`, with the output captured as text."""
    launcher = _launcher(words)
    variables = tuple(item for item in env.items() if item[0].startswith(_READ_AT_START))
    channel, _ = _server(launcher, variables)
    arguments = words[len(launcher) + 1 :]
    request = json.dumps([arguments, os.path.abspath(cwd), dict(env)], default=os.fspath)
    readers, writers = zip(os.pipe(), os.pipe(), strict=True)
    socket.send_fds(channel, [request.encode()], [0, *writers])
    for writer in writers:
        os.close(writer)
    pid = int(channel.recv(16))
    with ThreadPoolExecutor() as pool:
        status = pool.submit(channel.recv, 16)
        try:
            stdout, stderr = pool.map(_read, readers, timeout=timeout)
            return subprocess.CompletedProcess(words, int(status.result(timeout)), stdout, stderr)
        finally:
            if not status.done():
                os.kill(pid, signal.SIGKILL)


def _launcher(words):
    if Path(words[0]).name not in _LAUNCHERS:
        return ()
    return (words[0], *takewhile(lambda word: word.startswith("--"), words[1:]))


def _read(descriptor):
    with open(descriptor, errors="surrogateescape") as stream:
        return stream.read()


@cache
def _server(launcher, variables):
    """It ends when this process does, since its channel then closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [*launcher, sys.executable, __file__, str(theirs.fileno())]
        options = {"cwd": "/", "env": dict(variables), "pass_fds": [theirs.fileno()]}
        # Python sets its streams up for the kind of file that they are when it starts.
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return ours, subprocess.Popen(command, **options, **pipes)


def _fork_for_each_request(channel):
    """Returns only in a fork, which is then set up as its request says."""
    while True:
        request, streams, *_ = socket.recv_fds(channel, _MOST_REQUEST_BYTES, 3)
        if not request:
            sys.exit()
        pid = os.fork()
        for number, stream in enumerate(streams):
            if not pid:
                os.dup2(stream, number)
            os.close(stream)
        if not pid:
            break
        channel.send(b"%d" % pid)
        channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    arguments, folder, environment = json.loads(request)
    sys.argv = [_PROGRAM, *arguments]
    os.chdir(folder)
    os.environ.update(environment)


if __name__ == "__main__":
    with without_blas_threads():
        import_module("greencc.commands.run")
    gc.freeze()
    with socket.socket(fileno=int(sys.argv[1])) as requests:
        _fork_for_each_request(requests)
    sys.exit(greencc())
