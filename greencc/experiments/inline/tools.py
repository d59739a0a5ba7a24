"""Runs the compiler's tools, and measures what they make."""

import os
import subprocess
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from greencc.base.cleanup import child, scratch_file
from greencc.base.errors import Failed
from greencc.driver.plan import Step


def run_step(step: Step, directory: str, what: str) -> float:
    """Run a step, and return the CPU seconds that it took."""
    with scratch_file() as printed:
        with child(
            step.arguments,
            cwd=directory,
            env={**os.environ, "PWD": directory, **step.environment},
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            printed.seek(0)
            lines = os.fsdecode(printed.read()).splitlines() or [f"status {process.returncode}"]
            cause = next(
                (line for line in lines if "error" in line or "undefined" in line), lines[0]
            )
            raise Failed(f"cannot {what} ({cause})", "check that it builds with clang")
    return usage.ru_utime + usage.ru_stime


def code_bytes(path: Path) -> int:
    """The size of the machine code in an object, a program or a shared library."""
    with open(path, "rb") as file:
        sections = ELFFile(file).iter_sections()
        return sum(one["sh_size"] for one in sections if one["sh_flags"] & SH_FLAGS.SHF_EXECINSTR)
