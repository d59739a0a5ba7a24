"""Compiles the pass plugin and its runtime. Imported only when the cache is cold."""

import fcntl
import os
import re
import shlex
import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE

from greencc.base.cleanup import child, scratch_folder
from greencc.base.errors import Absent, Broken, NotStored
from greencc.base.files import replacing
from greencc.base.paths import shipped
from greencc.driver.toolchain import Toolchain

# Hidden inlines leave fewer symbols to bind, which happens twice for every source file.
_PLUGIN_FLAGS = ("-std=c++17", "-O1", "-fPIC", "-fvisibility-inlines-hidden")
# The runtime is linked into programs that may have no libc, and runs between their instructions.
_RUNTIME_FLAGS = (
    *("-Oz", "-fPIC", "-ffreestanding", "-fno-builtin", "-fno-stack-protector", "-c"),
    *("-mgeneral-regs-only", "-fno-jump-tables", "-fno-unwind-tables"),
    "-fno-asynchronous-unwind-tables",
)
# For the core alone, which has pointers to functions and may need no relocation.
_CORE_FLAGS = {
    "x86_64": ["-fcf-protection=branch"],
    "aarch64": ["-mbranch-protection=bti", "-mcmodel=tiny", "-mno-outline-atomics"],
}
_VARIANTS = {"": [], "_tls": ["-DUSES_TLS"]}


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


def build_gold_hook(toolchain: Toolchain, library: str) -> bool:
    """False if this install's LLVMgold is missing, or has its own copy of LLVM."""
    gold = Path(toolchain.folder).parent / "lib" / "LLVMgold.so"
    if os.path.exists(library) or not gold.exists():
        return os.path.exists(library)
    log, source = Path(library).with_suffix(".log"), Path(shipped("pass_plugin"), "linker")
    imports = _run(toolchain, log, [toolchain.require("llvm-nm"), "-Du", str(gold)])
    if not (constructor := re.search(r"_ZN4llvm3lto3LTOC1\w+", imports)):
        return False
    with replacing(Path(library)) as draft:
        flags = [f'-DCONSTRUCTOR="{constructor[0]}"', "-shared", "-o", str(draft)]
        _run(toolchain, log, [*_cxx(toolchain, log), *flags, str(source / "GoldHook.cpp")])
    return True


def _run(toolchain: Toolchain, log: Path, command: list[str]) -> str:
    with child(command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as process:
        output, complaints = process.communicate()
    if process.returncode:
        log.write_bytes(os.fsencode(f"{shlex.join(command)}\n") + output + complaints)
        raise Broken(
            f"the pass plugin does not build with {toolchain.clang} (see {log})",
            "install g++ if that is missing, or choose another clang with GREENCC_CLANG",
        )
    return os.fsdecode(output)


def _cxx(toolchain: Toolchain, log: Path) -> list[str]:
    answer = _run(toolchain, log, [toolchain.require("llvm-config"), "--version", "--cxxflags"])
    return [*toolchain.driver(cxx=True), *_llvm_flags(toolchain, answer), *_PLUGIN_FLAGS]


def _build(toolchain: Toolchain, library: Path, log: Path) -> None:
    # Reading LLVM's headers is most of the work, so all files are compiled as one.
    first, *others = map(str, sorted(Path(shipped("pass_plugin")).glob("*.cpp")))
    included = [word for path in others for word in ("-include", path)]
    command = [*_cxx(toolchain, log), *included, "-shared", first, "-o", str(library)]
    # The rest of a parallel build is waiting for the lock, so its cores are free.
    with ThreadPoolExecutor() as pool:
        jobs: list[Future[str] | Future[None]] = [pool.submit(_run, toolchain, log, command)]
        jobs += [
            pool.submit(_build_runtime, toolchain, log, library.parent, a) for a in _CORE_FLAGS
        ]
        for job in jobs:
            job.result()


def _build_runtime(toolchain: Toolchain, log: Path, folder: Path, arch: str) -> None:
    run, sources = partial(_run, toolchain, log), Path(shipped("pass_plugin"), "runtime")
    clang = [toolchain.clang, f"--target={arch}-linux-gnu", *_RUNTIME_FLAGS]
    core = folder / f"core-{arch}.o"
    run([*clang, *_CORE_FLAGS[arch], "-DAS_BYTES", str(sources / "core.c"), "-o", str(core)])
    if b".rela.text" in core.read_bytes():
        raise Broken(
            f"{toolchain.clang} gives greencc's runtime relocations",
            "choose another clang with GREENCC_CLANG",
        )
    run([toolchain.require("llvm-objcopy"), "-O", "binary", "-j", ".text", str(core)])
    code = core.read_bytes()
    core.unlink()
    # One string, since an assembler takes far longer over as many numbers.
    text = "".join(f"\\\\{byte:o}" for byte in code)
    for variant, macros in _VARIANTS.items():
        output = ["-emit-llvm", "-o", str(folder / f"runtime-{arch}{variant}.bc")]
        run([*clang, f'-DCORE_BYTES="{text}"', *macros, str(sources / "runtime.c"), *output])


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
