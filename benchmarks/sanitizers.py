"""Runs the pass plugin under ASan and UBSan, inside clang and opt, with LLVM's verifier on.

tests/pass_plugin/test_sanitizers.py does the same for the code that goes into users' programs.
"""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.commands import ROOT, SAMPLES, TEST_PROGRAMS, output_of
from benchmarks.programs import lua
from greencc.base.cleanup import scratch_folder
from greencc.driver.inline_plan import Rule, plugin_variables
from greencc.driver.plugin import ensure_plugin
from greencc.driver.toolchain import Toolchain, find_toolchain
from tests.support.qemu import TARGET

SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g1"]
PLUGIN = ROOT / "pass_plugin"

_RULES = [Rule("marked"), Rule("match", "*a*"), Rule("function", "absent")]
_MARK = '-DaggressiveInline=annotate("greencc.inline")'
_SITE = "  auto Groups =\n"
_FAULTS = {
    "heap-buffer-overflow": "Cases.data()[Cases.capacity()].Value = nullptr;",
    "shift exponent": "Cases.reserve(1 << (Cases.size() + 32));",
}


def plant(source: Path, folder: Path, sound: str, faulty: str) -> Path:
    """A copy of `source` with a fault in it, which shows that the sanitizers are watching."""
    text = source.read_text()
    if sound not in text:
        raise LookupError(f"{source} no longer has {sound!r}; plant the fault elsewhere")
    (folder / source.name).write_text(text.replace(sound, faulty, 1))
    return folder / source.name


def shared_runtime(clang: str) -> str:
    """What a program must preload before it can load a sanitized library."""
    names = (f"libclang_rt.asan-{os.uname().machine}.so", "libclang_rt.asan.so")
    paths = [output_of(clang, f"-print-file-name={name}").strip() for name in names]
    return next(filter(os.path.exists, paths), paths[0])


class SanitizedPlugin:
    def __init__(self, toolchain: Toolchain, folder: Path) -> None:
        self._toolchain, self._folder = toolchain, folder
        self._library = folder / "plugin.so"
        for runtime in Path(ensure_plugin(toolchain)).parent.glob("*.bc"):
            shutil.copy(runtime, folder)
        flags = shlex.split(output_of(toolchain.require("llvm-config"), "--cxxflags"))
        self._cxx = [*toolchain.driver(cxx=True), *flags, "-std=c++17", *SANITIZE]
        self._cxx += ["-UNDEBUG", "-D_GLIBCXX_ASSERTIONS"]
        self._environment = os.environ | {
            "LD_PRELOAD": shared_runtime(toolchain.clang),
            # LLVM frees nothing at exit, and its own copy of its allocators poisons nothing.
            "ASAN_OPTIONS": "detect_leaks=0:allow_user_poisoning=0",
        }

    def build(self, sources: Sequence[Path]) -> None:
        """Compile these, and link them with whatever was compiled before."""
        for source in sources:
            output = self._folder / f"{source.stem}.o"
            output_of(*self._cxx, "-fPIC", f"-I{PLUGIN}", "-c", source, "-o", output)
        objects = self._folder.glob("*.o")
        output_of(*self._cxx, "-shared", "-shared-libasan", *objects, "-o", self._library)

    def complaint(self, source: Path, flags: Sequence[str]) -> str:
        """What went wrong in inlining and then instrumenting a file, or nothing."""
        bitcode = self._folder / "unit.bc"
        clang = [*self._toolchain.driver(source.suffix == ".cpp"), f"-fpass-plugin={self._library}"]
        clang += ["-w", "-gline-tables-only", "-D__GREENCC__", _MARK, f"-I{PLUGIN}/include", *flags]
        variables = {"GREENCC_ADDED_LINES": "1", "GREENCC_NO_COUNTERS": "1"}
        opt = [self._toolchain.require("opt"), f"-load-pass-plugin={self._library}"]
        for command in (
            [*clang, "-c", "-emit-llvm", str(source), "-o", str(bitcode)],
            [*opt, "-passes=greencc-count", str(bitcode), "-o", os.devnull],
        ):
            environment = self._environment | variables | plugin_variables(_RULES)
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                return done.stderr or f"status {done.returncode}"
        return ""


def _units() -> Iterator[tuple[Path, list[str]]]:
    program = lua()
    for source in (program.main, *program.library):
        yield source, ["-O2", *program.flags]
    small = [*TEST_PROGRAMS.glob("*.c*"), TEST_PROGRAMS / "inline/choices.c"]
    small += [TEST_PROGRAMS / "inline/recursive.cpp", *SAMPLES.glob("*/*.cpp")]
    for source in sorted(small):
        yield source, ["-O2"]
        yield source, ["-O0", "-fPIC", TARGET]


def main() -> int:
    with scratch_folder() as folder:
        plugin = SanitizedPlugin(find_toolchain(), folder)
        plugin.build(sorted(PLUGIN.glob("*.cpp")))
        units, failures = list(_units()), 0
        for source, flags in units:
            if complaint := plugin.complaint(source, flags):
                failures += 1
                print(f"{source} {shlex.join(flags)}:\n{complaint}", flush=True)
        print(f"{len(units) - failures} of {len(units)} compiles are clean", flush=True)
        for name, fault in _FAULTS.items():
            plugin.build([plant(PLUGIN / "Switches.cpp", folder, _SITE, fault + _SITE)])
            caught = name in plugin.complaint(TEST_PROGRAMS / "scattered_switch.c", ["-O2"])
            failures += not caught
            print(f"a planted fault ({name}) is {'caught' if caught else 'MISSED'}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
