"""Per-instruction counts from qemu's execution log, the oracle for AArch64 code on any host."""

import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from elftools.elf.elffile import ELFFile

from greencc.base.cleanup import scratch_folder

TARGET = "--target=aarch64-linux-gnu"
EMULATOR = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def instruction_counts(
    binaries: Sequence[Path], arguments: Sequence[str], launcher: Sequence[str] = ()
) -> dict[str, Counter[int]]:
    """How often each instruction ran in any thread or child, by file name and address.

    The first binary is the program. The others are libraries that it names by their full paths.
    """
    stepping = "-one-insn-per-tb" if "insn-per-tb" in _output_of(*EMULATOR, "-h") else "-singlestep"
    with scratch_folder() as folder:
        options = [stepping, "-d", "exec,nochain", "-D", str(folder / "steps")]
        # The loader says where it puts each file.
        for variable in ("LD_SHOW_AUXV=1", "LD_DEBUG=files", f"LD_DEBUG_OUTPUT={folder}/loader"):
            options += ["-E", variable]
        said = _output_of(*launcher, *EMULATOR, *options, binaries[0], *arguments)
        said += "".join(path.read_text() for path in folder.glob("loader.*"))
        steps = _read_steps(folder / "steps")
    counts = {}
    for binary in binaries:
        span = _loaded_at(binary, said)
        counts[binary.name] = Counter({a - span.start: n for a, n in steps.items() if a in span})
    return counts


def _read_steps(path: Path) -> dict[int, int]:
    steps: Counter[bytes] = Counter()
    with open(path, "rb") as log:
        for line in log:
            if line.startswith(b"Trace"):
                steps[line.split(b"/", 2)[1]] += 1
            else:  # a signal or another thread stopped it before it ran
                steps[line.partition(b"[")[2].partition(b"]")[0]] -= 1
    return {int(address, 16): count for address, count in steps.items()}


def _loaded_at(binary: Path, said: str) -> range:
    with open(binary, "rb") as file:
        elf = ELFFile(file)
        end = max(segment["p_vaddr"] + segment["p_memsz"] for segment in elf.iter_segments())
    base = 0
    if found := re.search(rf"file={re.escape(str(binary))} .* map\n.*base: (\w+)", said):
        base = int(found[1], 16)
    elif found := re.search(r"AT_ENTRY: +(\w+)", said):
        base = int(found[1], 16) - elf["e_entry"]
    return range(base, base + end)


def _output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, errors="replace")
