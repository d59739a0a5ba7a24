"""Tools that list, strip and relink objects treat ours as they do clang's."""

import shutil
from pathlib import Path

import pytest

from greencc.driver.toolchain import find_toolchain
from tests.support.commands import clang, counted_calls, profile, sh

COUNT = ["--tracer", "count"]
LINKERS = ["bfd", "gold", "lld", "mold"]
PART = """
int absent(void);
int unused(void) { return absent(); }
__attribute__((noinline)) int part(int x) { return x + 1; }
"""
MAIN = "int part(int); int main(void) { return part(part(0)) - 2; }"


@pytest.fixture(scope="module")
def objects(made_once):
    def make(folder):
        (folder / "part.c").write_text(PART)
        (folder / "main.c").write_text(MAIN)
        for name, compiler in (("ours", "greencc"), ("theirs", clang())):
            sh(compiler, "-O1", "-ffunction-sections", "-c", "part.c", "-o", name, cwd=folder)
        sh("greencc", "-O1", "-fPIC", "-c", "main.c", cwd=folder)

    return made_once("objects", make)


def choose(linker):
    if sh(clang(), f"-fuse-ld={linker}", "-Wl,--version", status=None).returncode:
        pytest.skip(f"{linker} is not installed")
    return f"-fuse-ld={linker}"


def names(*command):
    return [line.split()[-2:] for line in sh("nm", *command).stdout.splitlines()]


def link(objects, part, *flags):
    sh(clang(), objects / "main.o", part, "-Wl,--gc-sections", *flags, "-o", "app")
    return counted_calls(profile("./app", options=COUNT))


def test_an_object_defines_and_needs_what_clangs_does(objects):
    ours, theirs = (names("-g", objects / name) for name in ("ours", "theirs"))
    assert [symbol for symbol in ours if symbol[0] != "w"] == theirs


@pytest.mark.parametrize("linker", LINKERS)
def test_a_library_exports_what_clangs_does(objects, linker):
    for name in ("ours", "theirs"):  # neither was compiled for a library
        sh(clang(), choose(linker), "-shared", objects / name, "-o", name)
    assert names("-Dg", "--defined-only", "ours") == names("-Dg", "--defined-only", "theirs")


@pytest.mark.parametrize("linker", LINKERS)
def test_an_unused_function_is_dropped_with_its_undefined_symbols(objects, linker):
    assert link(objects, objects / "ours", choose(linker)) == {"main": 1, "part": 2}


@pytest.mark.parametrize("linker", LINKERS)
def test_a_partial_link_keeps_the_counts(objects, linker):
    sh(clang(), choose(linker), "-r", "-nostdlib", objects / "ours", "-o", "part.o")
    # mold merges the records of all functions, which then keep the unused one.
    flags = ["-Wl,--defsym=absent=main"] * (linker == "mold")
    assert link(objects, "part.o", *flags) == {"main": 1, "part": 2}


@pytest.mark.parametrize(
    "edit",
    ["objcopy --localize-hidden", "objcopy -G part", "strip --strip-unneeded", "strip -x"],
)
def test_an_edited_object_keeps_its_counts(objects, edit):
    sh(*edit.split(), shutil.copy(objects / "ours", "part.o"))
    assert link(objects, "part.o") == {"main": 1, "part": 2}


def test_an_object_with_every_symbol_renamed_still_runs(objects):
    sh("objcopy", "--prefix-symbols=my_", objects / "ours", "part.o")
    assert link(objects, "part.o", "-Wl,--defsym=part=my_part")["main"] == 1


def test_llvm_strip_keeps_the_counts(objects):
    link(objects, objects / "ours")
    before = profile("./app", options=COUNT)["counted"]
    sh(find_toolchain().require("llvm-strip"), "app")
    assert profile("./app", options=COUNT)["counted"] == before


def test_a_program_with_no_libc_runs_counted_code(objects):
    """It has no thread pointer, and runs no constructor."""
    Path("start.c").write_text(
        "int main(void); void _start(void) { if (!main()) __builtin_debugtrap(); *(int *)8 = 0; }"
    )
    parts = [objects / "main.o", objects / "ours", "start.c", "-Wl,--gc-sections"]
    sh(clang(), "-w", "-nostdlib", "-static", *parts, "-o", "bare")
    sh("./bare", status=-5)  # SIGTRAP
