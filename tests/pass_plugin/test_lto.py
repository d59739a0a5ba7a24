"""Code for LTO is counted in the linker, as it ships."""

import shutil
from pathlib import Path

import pytest

from tests.support import callgrind
from tests.support.commands import (
    SAMPLES,
    calls,
    clang,
    counted_calls,
    function,
    profile,
    sh,
    warned,
)

COUNT = ["--tracer", "count"]
SOURCES = {
    "step.c": "unsigned step(unsigned n) { return n % 2 ? 3 * n + 1 : n / 2; }",
    "main.c": """unsigned step(unsigned);
__attribute__((noinline)) unsigned steps(unsigned n) {
  unsigned count = 0;
  for (; n > 1; count++) n = step(n);
  return count;
}
int main(int argc, char **argv) {
  unsigned all = 0;
  for (unsigned n = argc; n <= 1000; n++) all += steps(n);
  return all != 59542;
}""",
}


@pytest.fixture(autouse=True)
def _sources():
    for name, text in SOURCES.items():
        Path(name).write_text(text)


@pytest.mark.parametrize("kind", ["-flto", "-flto=thin"])
@pytest.mark.parametrize("linker", ["lld", "bfd", "gold"])
def test_counts_are_those_of_clangs_own_build(kind, linker):
    flags = ["-O2", "-g0", kind, f"-fuse-ld={linker}", *SOURCES]
    if sh(clang(), *flags, "-o", "plain", status=None).returncode:
        pytest.skip(f"clang has no LTO with {linker} here")
    sh("greencc", *flags, "-o", "app")
    document = profile("./app", options=COUNT)
    assert counted_calls(document) == {"main": 1, "steps": 1000}  # `step` was inlined across files
    assert not document["warnings"]
    truth = callgrind.instruction_counts(Path("plain").absolute()).total()
    assert document["counted"]["instructions"] == pytest.approx(truth, rel=0.03)


def test_another_driver_is_told_what_to_set():
    sh("greencc", "-O2", "-flto=thin", "-c", *SOURCES)
    link = [clang(), "-fuse-ld=lld", "main.o", "step.o", "-o", "app"]
    sh(*link)
    assert warned(profile("./app", options=COUNT), "--load-pass-plugin=$(greencc plugin)")
    assert "-flto" in sh("greencc", "estimate", "app", status=2).stderr
    sh(*link, f"-Wl,--load-pass-plugin={sh('greencc', 'plugin').stdout.strip()}")
    assert calls(profile("./app", options=COUNT))["steps"] == 1000


def test_clangs_bitcode_and_cached_objects_stay_apart():
    sh("greencc", "-O1", "-flto=thin", "-c", "main.c")
    sh(clang(), "-O0", "-flto=thin", "-c", "step.c")
    link = ["-flto=thin", "-fuse-ld=lld", "-Wl,--thinlto-cache-dir=cache", "main.o", "step.o"]
    for compiler, counted in ((clang(), False), ("greencc", True), (clang(), False)):
        sh(compiler, *link)
        assert (b"greencc_counters" in Path("a.out").read_bytes()) == counted
        if counted:
            assert counted_calls(profile("./a.out", options=COUNT)) == {"main": 1, "steps": 1000}


def test_cmake_with_interprocedural_optimisation_reports_and_counts():
    source = shutil.copytree(SAMPLES / "cmake", "project")
    settings = ["-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON", "-DCMAKE_BUILD_TYPE=Release"]
    toolchain = f"{sh('greencc', 'cmake').stdout.strip()}/toolchain.cmake"
    sh("cmake", "-S", source, "-B", "out", "-G", "Ninja", "--toolchain", toolchain, *settings)
    done = sh("cmake", "--build", "out", "-v")
    assert "-flto" in done.stdout
    assert "static estimate" in done.stdout
    assert calls(profile("out/count_primes", "sieve", "100", options=COUNT))["main"] == 1


@pytest.mark.parametrize("through_pcm", [False, True])
def test_a_module_unit_is_counted(through_pcm):
    Path("m.cppm").write_text("export module m; export int twice(int x) { return 2 * x; }")
    Path("use.cpp").write_text("import m; int main() { return twice(twice(1)) - 4; }")
    compiler = ["green++", "-std=c++20"]
    if through_pcm:
        sh(*compiler, "--precompile", "m.cppm")
        sh(*compiler, "-c", "m.pcm")
    else:
        sh(*compiler, "-fmodule-output", "-c", "-x", "c++-module", "m.cppm")
    sh(*compiler, "-fmodule-file=m=m.pcm", "use.cpp", "m.o")
    twice = function(profile("./a.out", options=COUNT), "twice@m(int)")
    assert (twice["calls"], twice["file"]) == (2, str(Path("m.cppm").absolute()))


def test_a_header_is_precompiled_with_the_flags_of_the_link():
    Path("a.h").write_text("int a;")
    sh("greencc", "-flto", "-fuse-ld=lld", "-x", "c-header", "a.h", "-o", "a.pch")
    assert Path("a.pch").exists()


def test_thin_lto_without_optimisation_names_its_cause():
    sh("greencc", "-O0", "-flto=thin", "-fuse-ld=lld", *SOURCES)
    document = profile("./a.out", options=COUNT)
    assert warned(document, "at -O0") or calls(document)["steps"] == 1000
