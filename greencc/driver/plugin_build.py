"""Compiles the pass plugin and its runtime. Imported only when the cache is cold."""

import fcntl
import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE

from greencc.base.cleanup import child, scratch_folder
from greencc.base.errors import Absent, Broken, NotStored
from greencc.base.paths import shipped
from greencc.driver.toolchain import Toolchain

# Hidden inlines leave fewer symbols to bind, which happens twice for every source file.
_PLUGIN_FLAGS = ("-std=c++17", "-O1", "-fPIC", "-fvisibility-inlines-hidden")
# The runtime is linked into programs that may have no libc, and runs between their instructions.
_RUNTIME_FLAGS = (
    *("-O2", "-fPIC", "-ffreestanding", "-fno-builtin", "-fno-stack-protector"),
    *("-mgeneral-regs-only", "-fno-jump-tables", "-c", "-emit-llvm"),
)
_RUNTIME_TARGETS = {"x86_64": [], "aarch64": ["-mno-outline-atomics"]}


def build_once(toolchain: Toolchain, library: str) -> None:
    """Build `library` and its folder, which appears whole. Other callers wait meanwhile."""
    if not toolchain.has_headers:
        raise Absent(
            f"the LLVM headers for {toolchain.clang} are missing",
            f"run `{toolchain.install_command}`, or set GREENCC_PROBES=off",
        )
    folder = Path(library).parent
    try:
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if os.path.exists(library):
                return
            shutil.rmtree(folder, ignore_errors=True)
            with scratch_folder(str(folder.parent)) as scratch:
                draft = scratch / folder.name
                draft.mkdir(0o700)
                _build(toolchain, draft / Path(library).name, folder.with_suffix(".log"))
                draft.rename(folder)
    except OSError as error:
        raise NotStored(
            f"cannot build the pass plugin in {folder.parent}: {error.strerror}",
            "set GREENCC_CACHE to a folder that you can write to",
        ) from error


def _build(toolchain: Toolchain, library: Path, log: Path) -> None:
    def run(command: list[str]) -> str:
        with child(command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as process:
            output, complaints = process.communicate()
        if process.returncode:
            log.write_bytes(os.fsencode(f"{shlex.join(command)}\n") + output + complaints)
            raise Broken(
                f"the pass plugin does not build with {toolchain.clang} (see {log})",
                "install g++ if that is missing, or choose another clang with GREENCC_CLANG",
            )
        return os.fsdecode(output)

    sources = Path(shipped("pass_plugin"))
    cxx = [
        *toolchain.driver(cxx=True),
        *_llvm_flags(toolchain, run([toolchain.require("llvm-config"), "--version", "--cxxflags"])),
        *_PLUGIN_FLAGS,
    ]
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


def _llvm_flags(toolchain: Toolchain, llvm_config_output: str) -> list[str]:
    version, *flags = llvm_config_output.split()
    if version.partition(".")[0] != str(toolchain.major):
        raise Broken(
            f"{toolchain.clang} is clang {toolchain.version}, but the LLVM beside it is {version}",
            f"run `{toolchain.install_command}`, or choose another clang with GREENCC_CLANG",
        )
    # Its own -I is left out, because llvm-config does not quote a path that has spaces.
    kept = [flag for flag in flags if flag.startswith(("-D", "-f", "-stdlib="))]
    return [f"-I{toolchain.headers}", *kept]
