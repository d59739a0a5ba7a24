"""Each row is a command, and the route that it must take to do exactly what clang does."""

import random
from pathlib import Path

import pytest

from tests.support.commands import clang, sh

CHAIN, FUSED, PASSED = "chain", "fused", "passed through"
LINK = "main.c util.c -o app"

FILES = {
    "outer.rsp": '\ufeff-O2\r\n@inner.rsp\r\nmain.c "util.c" -o app\r\n',
    "inner.rsp": "'-DGREETING=\"two words\"'",
    "other/util.c": "static int util(void) { return 2; }\nint other(void) { return util(); }\n",
    "exports.map": "{ global: util; local: *; };\n",
    "unit.cppm": "export module unit;\nexport int one() { return 1; }\n",
    "table.s": "\t.data\n\t.long 1\n",
}

INSTRUMENTED = [
    ("greencc @outer.rsp", CHAIN),
    ("greencc -c main.c util.c", CHAIN),
    ("greencc -Wall -c warns.c", CHAIN),
    ("greencc -O2 -MD -c util.c", CHAIN),
    ("greencc -MMD -MP -c util.c -o 'other/a b.x.o'", CHAIN),
    ("greencc -MD -MF deps.d -MT 'a$b' -c util.c", CHAIN),
    ("greencc -MD -MQ 'a$b' -c util.c -oother/u.o", CHAIN),
    ("greencc -Wp,-MD,other/deps.d -c util.c -o u.o", CHAIN),
    (f"greencc -MD -Werror -pthread {LINK} other/util.c -lm", CHAIN),
    ("green++ -O1 -x c main.c -x none throws.cpp -o app", CHAIN),
    ("greencc -include util.h -isystem other -D X -gdwarf-4 -faddrsig -c llvm_only_asm.c", CHAIN),
    ("greencc -target aarch64-linux-gnu -O2 -c util.c", CHAIN),
    ("greencc -target x86_64-linux-gnu -O2 -c util.c", CHAIN),
    (f"greencc -O2 -static {LINK}", CHAIN),
    (f"greencc -fno-pic -no-pie -ffunction-sections -Xlinker --gc-sections {LINK}", CHAIN),
    ("greencc -shared -fPIC util.c -Wl,-z,defs,--version-script=exports.map -o u.so", CHAIN),
    ("greencc -r main.c util.c -o both.o", CHAIN),
    ("greencc -mllvm -inline-threshold=0 -Xclang -fno-pch-timestamp -O2 -c util.c", FUSED),
    ("greencc -g -gsplit-dwarf -c util.c", FUSED),
    ("greencc -O2 -fstack-usage -Wframe-larger-than=4096 -Rpass=inline -c main.c", FUSED),
    ("greencc -Wall -c backend_warning.c", FUSED),
    (f"greencc -O2 -save-temps {LINK}", FUSED),
    ("greencc -c util.c -lm", FUSED),
    ("greencc -c util.c -x c", FUSED),
    (f"greencc -Wall warns.c {LINK}", FUSED),
    (f"greencc data.S {LINK}", FUSED),
    (f"greencc --coverage {LINK}", FUSED),
    (f"greencc -fopenmp {LINK}", FUSED),
]

OTHERS = [
    ("greencc -c broken.c", CHAIN),
    ("greencc -Wall -Werror -MD -c warns.c", CHAIN),
    ("greencc -g main.c -o app", CHAIN),
    ("greencc -c broken.c util.c", FUSED),
    ("greencc -Werror -c backend_warning.c", FUSED),
    ("greencc -c absent.c", FUSED),
    ("greencc -c util.c -o absent/u.o", FUSED),
    ("greencc -c util.c -o /dev/null", FUSED),
    ("greencc -c main.c util.c -o both.o", FUSED),
    ("greencc -c -fno-such-flag util.c", FUSED),
    ("greencc -c -target x86_64-linux-gnu -march=no-such-cpu util.c", CHAIN),
    ("greencc -c @absent.rsp", FUSED),
    ("greencc -target i686-linux-gnu -c util.c", FUSED),
    (f"greencc -fsanitize=undefined {LINK}", FUSED),
    (f"greencc -O2 -flto=thin -fuse-ld=lld {LINK}", FUSED),
    ("greencc -nostdlib -ffreestanding -static freestanding.c -o image", FUSED),
    ("greencc", PASSED),
    ("greencc -c util.c -o", PASSED),
    ("greencc -E util.c", PASSED),
    ("greencc -MM main.c", PASSED),
    ("greencc -S util.c -o -", PASSED),
    ("greencc -fsyntax-only broken.c", PASSED),
    ("greencc -### -c util.c", PASSED),
    ("greencc -v", PASSED),
    ("green++ --version", PASSED),
    ("greencc -dumpmachine", PASSED),
    ("greencc -print-search-dirs", PASSED),
    ("greencc -Wl,--version", PASSED),
    ("greencc -c data.S table.s", PASSED),
    ("greencc util.h", PASSED),
    ("green++ -std=c++20 -c unit.cppm", FUSED),
    ("greencc -c kernel.cu", PASSED),
]


@pytest.mark.parametrize(("command", "route"), INSTRUMENTED)
def test_instruments_and_otherwise_acts_as_clang(like_clang, command, route):
    ours, _ = like_clang(command, route, FILES)
    assert ours.visible["status"] == 0
    assert ours.marked and all(ours.marked)


@pytest.mark.parametrize(("command", "route"), OTHERS)
def test_acts_as_clang(like_clang, command, route):
    like_clang(command, route, FILES)


def test_the_back_end_warns_as_clangs_does(like_clang):
    """Without probes, since they may take a word of the frame."""
    ours, _ = like_clang("greencc -O2 -Wframe-larger-than=1 -c main.c", FUSED, GREENCC_PROBES="off")
    assert "exceeds limit" in ours.visible["stderr"]


def test_reads_standard_input_once(like_clang):
    ours, _ = like_clang("greencc -x c -c - -o a.o", FUSED, stdin="int main() { return 0; }")
    assert ours.marked == [True]


def test_failure_removes_the_stale_object(like_clang):
    ours, _ = like_clang("greencc -c broken.c", CHAIN, {"broken.o": "stale"})
    assert "broken.o" not in ours.visible["files"]


def test_assembly_errors_are_worded_by_clang(like_clang):
    ours, _ = like_clang("greencc -c bad_asm.c", FUSED)
    assert "bad_asm.c:1:" in ours.visible["stderr"]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-flto", "LTO"),
        ("-ffreestanding", "-ffreestanding"),
        ("-fno-pic -mcmodel=large", "-mcmodel=large"),
    ],
)
def test_reason_for_no_probes_travels_in_the_object(like_clang, toolchain, flags, reason):
    like_clang(f"greencc {flags} -c util.c", FUSED)
    if reason == "LTO":
        sh(toolchain.require("llc"), "-filetype=obj", "work/util.o", "-o", "work/util.o")
    assert reason.encode() in Path("work/util.o").read_bytes()


def test_a_later_flag_allows_probes_again(like_clang):
    ours, _ = like_clang("greencc -flto -fno-lto -c util.c", FUSED)
    assert "GREENCC_FOR_LTO" not in ours.trace


CHOICES = [
    ["-O0", "-O1", "-O2", "-O3", "-Os", "-Oz", "-Og"],
    ["-g", "-g0", "-g1", "-gdwarf-4"],
    ["-fPIC", "-fpic", "-fPIE", "-fno-pic", "-fno-pie"],
    ["-ffunction-sections", "-fdata-sections", "-ffunction-sections -fdata-sections"],
    ["--target=aarch64-linux-gnu -march=armv8.2-a", "--target=x86_64-linux-gnu -march=haswell"],
    ["-fno-omit-frame-pointer", "-fno-jump-tables", "-fno-plt", "-fno-asynchronous-unwind-tables"],
    ["-fstack-protector-all", "-fvisibility=hidden", "-fcommon", "-fwrapv", "-funroll-loops"],
    ["-MD", "-MMD -MF x.d", "-MD -MT target", "-Wp,-MMD,y.d"],
    ["-Wall -Wextra -Werror", "-Weverything", "-w", "-pedantic"],
    ["-o out.o", "-oout.o"],
]
ONLY_FUSED = ["-ffast-math", "-falign-loops=32", "-fno-unique-section-names", "-Wa,--noexecstack"]


@pytest.mark.parametrize("seed", range(24))
def test_random_flags_give_clangs_code_without_probes(like_clang, seed):
    pick = random.Random(seed)
    groups = [pick.choice(choices) for choices in CHOICES if pick.random() < 0.6]
    route = FUSED if seed % 4 == 0 else CHAIN
    groups += ["-c", pick.choice(["util.c", "-x c++ util.c", "llvm_only_asm.c"])]
    groups += [pick.choice(ONLY_FUSED)] if route == FUSED else []
    pick.shuffle(groups)
    ours, theirs = like_clang(f"greencc {' '.join(groups)}", route, GREENCC_PROBES="off")
    assert ours.objects == theirs.objects


@pytest.mark.parametrize("flags", ["-O0", "-O2 -g", "-O3 -march=native"])
def test_cxx_has_clangs_code_without_probes(like_clang, flags):
    ours, theirs = like_clang(f"green++ {flags} -c throws.cpp", CHAIN, GREENCC_PROBES="off")
    assert ours.objects == theirs.objects != {}
    assert ours.marked == [False]


def test_fused_can_be_chosen(like_clang):
    ours, _ = like_clang(f"greencc {LINK}", FUSED, GREENCC_PIPELINE="fused")
    assert ours.marked == [True]


def test_a_warning_from_inline_assembly_is_clangs():
    Path("warns.c").write_text('void f(void) { __asm__(".warning \\"mind\\""); }')
    ours, theirs = (sh(compiler, "-c", "warns.c").stderr for compiler in ("greencc", clang()))
    assert "mind" in theirs
    assert ours == theirs


def test_a_file_with_no_checksum_stays_on_the_chain(monkeypatch):
    """The assembler warns of line tables in which only some files have one."""
    monkeypatch.setenv("GREENCC_VERBOSE", "1")
    Path("made.c").write_text('int f(void) { return 1; }\n#line 5 "made.y"\nvoid g(void) {}\n')
    said = sh("greencc", "-c", "made.c").stderr
    assert f"greencc: {CHAIN}:" in said
    assert f"greencc: {FUSED}:" not in said
    assert "warning" not in said
