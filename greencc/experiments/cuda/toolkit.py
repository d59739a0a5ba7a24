"""Gets PTX from a file, through nvcc or clang if need be, and asks ptxas about its kernels."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from greencc.base import limits
from greencc.base.cleanup import scratch_folder
from greencc.base.errors import Absent, Failed
from greencc.base.notices import Notice
from greencc.base.paths import shipped
from greencc.base.reading import read_text
from greencc.base.words import printable
from greencc.driver.toolchain import find_toolchain

_TOOL_SECONDS = 600
_NEWEST_CLANG_TARGET = 90
_OFFERED = re.compile(r"(?:^|')sm_(\d+)(?:'|$)", re.MULTILINE)
_USAGE = re.compile(r"entry function '([^']+)'.*?Used (\d+) registers([^\n]*)", re.DOTALL)


@dataclass(frozen=True)
class Resources:
    registers: int
    shared_bytes: int
    source: str


def read_ptx(path: Path, target: int, compiler: str = "auto", flags: Sequence[str] = ()) -> str:
    remedies = "name a .ptx or .cu file", "keep only the kernels that matter"
    text = read_text(path, limits.PTX_BYTES, *remedies, errors="replace")
    if path.suffix.lower() == ".cu":
        with scratch_folder() as folder:
            output = Path(folder, f"{path.stem}.ptx")
            command = _compile_command(target, compiler)
            result = _run([*command, *flags, str(path.absolute()), "-o", str(output)])
            if result.returncode:
                tool, problem = Path(command[0]).name, _first_error(result.stderr)
                raise Failed(f"{tool} cannot compile {path}: {problem}", "mend it, or give PTX")
            return read_ptx(output, target)
    return text.rstrip("\0\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _compile_command(target: int, compiler: str) -> list[str]:
    if compiler != "clang" and (nvcc := _find("nvcc")):
        return [nvcc, "-ptx", f"-arch=compute_{_nearest(nvcc, '--list-gpu-code', target)}"]
    if compiler == "nvcc":
        raise Absent("nvcc is not on PATH", "install the CUDA toolkit, or use --compiler clang")
    headers = os.path.join(shipped("samples"), "cuda", "include")
    return [
        *find_toolchain().driver(cxx=True),
        *("-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "-O3", "-S"),
        f"--cuda-gpu-arch=sm_{min(target, _NEWEST_CLANG_TARGET)}",
        # Without this, clang may pick a PTX version older than the GPU.
        f"--cuda-feature=+ptx{78 if target > 86 else 71 if target > 75 else 63}",
        *("--cuda-path=/nonexistent", "-isystem", headers, "-include", "cuda_runtime.h"),
    ]


def ask_ptxas(ptx: str, target: int, warnings: list[Notice]) -> dict[str, Resources]:
    """Each kernel's resources. Empty where ptxas is absent or refuses."""
    if not (ptxas := _find("ptxas")):
        return {}
    chosen = _nearest(ptxas, "--help", target)
    special = "a" if re.search(rf"\.target\s+sm_{chosen}a", ptx) else ""
    with scratch_folder() as folder:
        Path(folder, "input.ptx").write_text(ptx, encoding="ascii", errors="replace")
        command = [ptxas, "-v", f"-arch=sm_{chosen}{special}", "input.ptx", "-o", "output.cubin"]
        result = _run(command, folder)
        if "Unresolved extern" in result.stderr:
            result = _run([*command, "--compile-only"], folder)
    if result.returncode:
        warnings.append(Notice("ptxas", f"ptxas refuses this PTX: {_first_error(result.stderr)}"))
        return {}
    if chosen != target:
        cause = f"This ptxas has no sm_{target}, so registers are those for sm_{chosen}"
        warnings.append(Notice("ptxas-target", cause, "Give --registers to mend that"))
    found = {}
    for name, registers, rest in _USAGE.findall(result.stderr + result.stdout):
        shared = re.search(r"(\d+) bytes smem", rest)
        found[name] = Resources(int(registers), int(shared[1]) if shared else 0, "ptxas")
    return found


def _find(tool: str) -> str | None:
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    return shutil.which(tool) or (shutil.which(Path(home, "bin", tool)) if home else None)


def _nearest(tool: str, option: str, target: int) -> int:
    """Return the nearest target that a tool offers. Each drops old GPUs and lacks later ones."""
    offered = set(map(int, _OFFERED.findall(_run([tool, option]).stdout)))
    return max((each for each in offered if each <= target), default=min(offered, default=target))


def _run(command: list[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TOOL_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise Failed(
            f"{command[0]} ran past the limit of {_TOOL_SECONDS} s", "give PTX and --registers"
        ) from error


def _first_error(output: str) -> str:
    lines = output.splitlines() or ["it gives no reason"]
    line = next((line for line in lines if re.search("error|fatal", line)), lines[0])
    return printable(" ".join(line.split())[:300])
