"""Compiles the pass plugin and its runtime. Imported only when the cache is cold."""

import fcntl
import os
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from greencc.driver.toolchain import Toolchain
from greencc.errors import GreenccError
from greencc.paths import shipped

# The runtime is linked into programs that may have no libc, and runs between their instructions.
_RUNTIME_FLAGS = (
    *("-O2", "-fPIC", "-ffreestanding", "-fno-builtin", "-fno-stack-protector"),
    *("-mgeneral-regs-only", "-fno-jump-tables", "-c", "-emit-llvm"),
)
_RUNTIME_TARGETS = {"x86_64": [], "aarch64": ["-mno-outline-atomics"]}


def build_once(toolchain: Toolchain, library: str) -> None:
    """Build `library` and its folder, which appears whole. Other callers wait meanwhile."""
    if not toolchain.has_headers:
        raise GreenccError(
            f"the LLVM headers for {toolchain.clang} are missing; "
            f"run `{toolchain.install_command}`, or set GREENCC_PROBES=off"
        )
    folder = Path(library).parent
    draft = folder.with_suffix(".draft")
    try:
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if os.path.exists(library):
                return
            for leftover in (draft, folder):
                shutil.rmtree(leftover, ignore_errors=True)
            draft.mkdir()
            try:
                _build(toolchain, draft / Path(library).name, folder.with_suffix(".log"))
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise GreenccError(
            f"cannot build the pass plugin in {folder.parent}: {error.strerror}; "
            "set GREENCC_CACHE to a folder that you can write to"
        ) from error


def _build(toolchain: Toolchain, library: Path, log: Path) -> None:
    def run(command: list[str]) -> str:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            log.write_text(f"{shlex.join(command)}\n{done.stdout}{done.stderr}")
            raise GreenccError(
                f"the pass plugin does not build with {toolchain.clang} (see {log}); "
                "install g++ if that is missing, or choose another clang with GREENCC_CLANG"
            )
        return done.stdout

    sources = Path(shipped("pass_plugin"))
    version, *flags = run([toolchain.require("llvm-config"), "--version", "--cxxflags"]).split()
    if version.partition(".")[0] != str(toolchain.major):
        raise GreenccError(
            f"{toolchain.clang} is clang {toolchain.version}, but the LLVM beside it is {version}; "
            f"run `{toolchain.install_command}`, or choose another clang with GREENCC_CLANG"
        )
    # Its -I is left out, because llvm-config does not quote a path that has spaces.
    llvm_flags = [flag for flag in flags if flag.startswith(("-D", "-f", "-stdlib="))]
    cxx = [*toolchain.driver(cxx=True), f"-I{toolchain.headers}", *llvm_flags]
    cxx += ["-std=c++17", "-O1", "-fPIC"]
    cxx.append("-fvisibility-inlines-hidden")  # fewer symbols to bind, twice for every source file
    objects = {path: library.with_name(f"{path.stem}.o") for path in sorted(sources.glob("*.cpp"))}
    commands = [[*cxx, "-c", str(path), "-o", str(output)] for path, output in objects.items()]
    for arch, flags in _RUNTIME_TARGETS.items():
        clang = [toolchain.clang, f"--target={arch}-linux-gnu", *_RUNTIME_FLAGS, *flags]
        bitcode = library.with_name(f"runtime-{arch}.bc")
        commands.append([*clang, str(sources / "runtime" / "runtime.c"), "-o", str(bitcode)])
    # The rest of a parallel build is waiting for the lock, so its cores are free.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(run, commands))
    run([*toolchain.driver(cxx=True), "-shared", *map(str, objects.values()), "-o", str(library)])
    for path in objects.values():
        path.unlink()
