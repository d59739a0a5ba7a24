import shutil
from pathlib import Path

import pytest

from greencc.experiments.cuda.ptx import parse
from tests.support.commands import PROGRAMS, SAMPLES

COUNTED = PROGRAMS / "cuda" / "counted.ptx"
KINDS = ("compute", "global", "shared", "other")
COMPILERS = [
    "clang",
    pytest.param("nvcc", marks=pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")),
]


def only(document):
    (kernel,) = document["kernels"]
    return kernel


def by_kind(kernel, suffix):
    return [kernel["features"][f"{kind}_{suffix}"] for kind in KINDS]


def trips(kernel):
    return [loop["trips"] if loop["source"] == "code" else None for loop in kernel["loops"]]


def test_all_fifteen_features_of_a_straight_kernel(cuda):
    launch = cuda.launch("--kernel", "saxpy", grid="50,20", block="16,16", gpu="rtx3070")
    # 256,000 threads on 46 SMs of 1,536 are 3.6 waves. The busiest SM has 22 blocks of 8 warps,
    # which is 44 warps for each scheduler.
    assert list(only(cuda.json("features", COUNTED, *launch))["features"].values()) == [
        *(256, 1000, 3, 4 * 3, 2, 4 * 2, 44 * 11, 6, 4 * 6, 1.0, 0, 0, 256_000, 4 * 11, 4)
    ]


def test_nested_loops_multiply_their_blocks_and_what_those_call(cuda):
    kernel = only(cuda.json("features", COUNTED, *cuda.launch("--kernel", "nested", "--loops", 5)))
    assert [(loop["line"], loop["depth"], loop["trips"]) for loop in kernel["loops"]] == [
        (44, 1, 5),
        (46, 2, 8),
    ]
    assert by_kind(kernel, "instructions") == [4 + 1, 0, 1, 8 + 3]
    assert by_kind(kernel, "on_sm") == [5 * 2 + 40 * 3, 0, 40, 3 + 5 * 2 + 40 * 6]
    assert (kernel["shared_bytes"], kernel["warnings"]) == (1024, [])


def test_a_loop_can_be_given_by_line_and_an_open_one_is_named(cuda):
    launch = cuda.launch("--kernel", "nested", "--loops", "46=3")
    kernel = only(cuda.json("features", COUNTED, *launch))
    assert kernel["features"]["shared_on_sm"] == 3
    assert "line 44" in kernel["warnings"][0]
    assert "line 7: no loop" in cuda.error("features", COUNTED, *cuda.launch("--loops", "7=3"))


def test_vector_atomic_asynchronous_tensor_and_generic_instructions(cuda):
    kernel = only(cuda.json("features", COUNTED, *cuda.launch("--kernel", "modern", "--loops", 3)))
    assert by_kind(kernel, "instructions") == [2, 4, 5, 13]
    assert by_kind(kernel, "on_sm") == [2, 4, 5, 9 + 3 * 4]
    assert kernel["shared_bytes"] == 1024 + 16


def test_a_huge_grid_has_a_closed_form(cuda):
    launch = cuda.launch("--kernel", "saxpy", grid="2147483647,65535,65535", block=1024)
    features = only(cuda.json("features", COUNTED, *launch))["features"]
    assert features["waves"] == -(-2147483647 * 65535**2 // (2 * 132))


@pytest.mark.parametrize("compiler", COMPILERS)
def test_trips_come_from_compiled_code(cuda, compiler):
    launch = cuda.launch("--compiler", compiler)
    document = cuda.json("features", PROGRAMS / "cuda" / "loops.cu", *launch)
    assert {kernel["name"]: trips(kernel) for kernel in document["kernels"]} == {
        "up": [1000],
        "down": [129],
        "wide": [1_000_000_001],
        "halving": [8],
        "doubling": [12],
        "strided": [100],
        "nest": [30, 200],
        "triangle": [30, None],
        "breaks": [80],
        "unknown": [None],
        "skips": [None],
    }


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("A: setp.ge.s32 p, i, 0x100; @p bra B; add.s32 i, i, 1; bra A; B:", [256]),
        ("A: add.s32 i, i, 1; setp.eq.s32 p, i, 010; @p ret; bra A;", [8]),
        ("A: add.s32 i, i, 2; setp.ne.s32 p, i, 999; @p bra A;", [None]),
        ("A: @q add.s32 i, i, 1; setp.lt.s32 p, i, 9; @p bra A;", [None]),
        ("A: add.s32 i, i, 1; and.b32 i, i, 255; setp.lt.s32 p, i, 999; @p bra A;", [None]),
        ("A: add.s32 i, i, 1; @q bra A; setp.lt.s32 p, i, 9; @p bra A;", [None]),
        ("@q bra B; A: add.s32 i, i, 1; B: setp.lt.s32 p, i, 9; @p bra A;", [None]),
        (
            "A: add.s32 i, i, 1; setp.lt.s32 p, i, 9; @p bra A; mov.s32 i, -4;\n"
            "B: add.s32 i, i, 1; setp.lt.s32 p, i, 0; @p bra B;",
            [9, 4],
        ),
        ("bra B; A: ret; B: bra A;", []),
    ],
)
def test_trips_of_handwritten_loops(cuda, body, expected):
    path = cuda.ptx(f"mov.s32 i, 0; {body} ret;")
    assert trips(only(cuda.json("features", path, *cuda.launch()))) == expected


def test_calls_that_cannot_be_followed_are_named(cuda):
    path = cuda.ptx("call f; call vprintf, (a, b); call (r), %rd1, (a), p;", ".func f() {call f;}")
    kernel = only(cuda.json("features", path, *cuda.launch()))
    assert kernel["features"]["other_on_sm"] == 4
    assert all(word in str(kernel["warnings"]) for word in ("recursive", "vprintf", "pointer"))


def test_registers_are_assumed_without_ptxas(cuda, monkeypatch):
    for name in ("PATH", "CUDA_HOME", "CUDA_PATH"):
        monkeypatch.setenv(name, "nowhere")
    kernel = only(cuda.json("features", cuda.ptx("ret;"), *cuda.launch(registers=None)))
    assert (kernel["registers_from"], "--registers" in kernel["warnings"][0]) == ("assumed", True)


def test_registers_come_from_the_nearest_target_of_ptxas(cuda, monkeypatch):
    Path("ptxas").write_text(
        "#!/bin/sh\n"
        "[ $1 = --help ] && echo \"Allowed values: 'sm_75','sm_80'. Not sm_61\" && exit\n"
        "[ $2 = -arch=sm_75 ] || exit 1\n"
        "echo \"ptxas info : Compiling entry function 'k' for 'sm_75'\" >&2\n"
        "echo 'ptxas info : Used 128 registers, used 1 barriers, 512 bytes smem' >&2\n"
    )
    Path("ptxas").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    document = cuda.json("features", cuda.ptx("ret;"), *cuda.launch(gpu="GTX 1070", registers=None))
    kernel = only(document)
    assert (kernel["registers"], kernel["shared_bytes"]) == (128, 512)
    assert kernel["features"]["occupancy"] == 0.25
    assert "no sm_61" in document["warnings"][0]


@pytest.mark.skipif(not shutil.which("ptxas"), reason="no ptxas")
def test_ptxas_accepts_the_counted_kernels_and_agrees_on_their_shared_memory(cuda):
    asked, own = (
        cuda.json("features", COUNTED, *cuda.launch(registers=registers))["kernels"]
        for registers in (None, 32)
    )
    assert {kernel["registers_from"] for kernel in asked} == {"ptxas"}
    assert (asked[2]["shared_bytes"], own[2]["shared_bytes"]) == (1040, 1040)


def test_the_sample_reads_as_text(cuda):
    launch = cuda.launch("--compiler", "clang", "--loops", 64, block="16,16")
    text = cuda("features", SAMPLES / "cuda" / "matmul.cu", *launch).out
    assert all(part in text for part in ("naive(float", "2,048 bytes", "16 trip(s), from the code"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_ptx_saved_on_windows(cuda, encoding):
    Path("w.ptx").write_text(COUNTED.read_text(), encoding, newline="\r\n")
    same = [cuda.json("features", path, *cuda.launch()) for path in ("w.ptx", COUNTED)]
    assert same[0] == same[1]


@pytest.mark.parametrize("operand", ["((64 >> 2) << 8)", "(.u64) (1 + (2 * (3)))", "(1 ? 2 : (3))"])
def test_a_constant_expression_is_one_operand(operand):
    body = f"or.b64 %rd1, %rd0, {operand}; ret;"
    module = parse(f".version 7.0\n.target sm_70\n.entry k() {{ {body} }}", "k.ptx")
    assert module.functions["k"].instructions[0].operands == ["%rd1", "%rd0", operand]
