"""Presses Tab in real shells."""

import os
import select
import shutil
import subprocess
from pathlib import Path

import pytest

SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(greencc completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload compinit; compinit -uD; eval "$(greencc completion zsh)"'),
    "fish": (["--no-config", "-i"], "greencc completion fish | source"),
}
TYPED = {
    "ann\t": "annotate",
    "report --form\tspeed\t": "report --format speedscope",
    "advise --reg\t": "advise --region",
    "help doc\t": "help doctor",
    "-O2 -c uniq\t": "-O2 -c unique.c",
    "uniq\t": "unique.c",
    "run true uniq\t": "run true unique.c",
}


def read_until(terminal, ending):
    shown = b""
    while ending not in shown:
        assert select.select([terminal], [], [], 60)[0], shown
        shown += os.read(terminal, 4096)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_and_files(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    flags, setup = SHELLS[shell]
    Path("unique.c").touch()
    # In front of greencc, to record each line that is entered instead of carrying it out.
    Path("bin").mkdir()
    Path("bin/greencc").write_text(
        f"#!/bin/sh\ncase $1 in '' | completion) exec '{shutil.which('greencc')}' \"$@\";; esac\n"
        'echo "$*" >>entered; echo RECORDED\n'
    )
    Path("bin/greencc").chmod(0o755)
    environment = os.environ | {"HOME": str(tmp_path), "TERM": "dumb"}
    environment["PATH"] = f"{tmp_path}/bin:{environment['PATH']}"
    terminal, device = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    with subprocess.Popen(["setsid", "-c", shell, *flags], env=environment, **streams) as process:
        try:
            os.write(terminal, f"{setup}; greencc ready\n".encode())
            for keys in TYPED:
                read_until(terminal, b"RECORDED")
                os.write(terminal, f"greencc {keys}\n".encode())
            read_until(terminal, b"RECORDED")
        finally:
            process.kill()
            os.close(terminal)
            os.close(device)
    assert Path("entered").read_text().splitlines() == ["ready", *TYPED.values()]
