import json
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("mov.u32 %r1, 0\nret;", "line 5: 'mov.u32 %r1, 0' lacks a `;`"),
        ("ret;\nfrobnicate.u32 %r1;", "line 6: 'frobnicate' is not a PTX instruction"),
        ("/*\n\n*/ bra NOWHERE;", "line 7: the label 'NOWHERE' is not defined"),
        ("{ A: ret; }\nbra A;", "line 6: the label 'A' is not defined"),
        ("A: ret;\nA: ret;", "line 6: the label A is defined twice"),
        ("ld.global.u32 %r1, [%rd1;", "line 5: 'ld.global.u32 %r1, [%rd1' lacks"),
        ("add.u32 %r1, , 2;", "line 5: 'add.u32 %r1, , 2' lacks"),
        ("add.u32;", "line 5: 'add.u32' has too few operands"),
        (".reg .b32 %r\nmov.u32 %r, 0;", "line 5: '.reg .b32 %r' has no `;`"),
        ("{ ret;", "line 4: k has no closing brace"),
        ("ret; }", "line 6: '}' is outside any function"),
        ("ret", "line 5: the last statement has no `;`"),
        ("{" * 100_000, "line 5: braces nest over 64 deep"),
        (
            "".join(f"L{n}: neg.s32 a, a;" for n in range(40))
            + "".join(f"@p bra L{n};" for n in reversed(range(40))),
            "line 5: loops nest over 32 deep",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_ptx_names_the_line(cuda, body, message):
    assert f"k.ptx, {message}" in cuda.error("features", cuda.ptx(body), *cuda.launch())


def test_an_instruction_of_a_later_version_is_only_a_warning(cuda):
    Path("k.ptx").write_text(".version 99.0\n.entry k() { frobnicate.u32 %r1; }")
    (kernel,) = cuda.json("features", "k.ptx", *cuda.launch())["kernels"]
    assert (kernel["features"]["other_on_sm"], "frobnicate" in kernel["warnings"][0]) == (1, True)


def test_calls_and_counts_have_limits(cuda):
    chain = "".join(f".func f{n}() {{ call f{n + 1}; }}" for n in range(70))
    assert "over 64 deep" in cuda.error("features", cuda.ptx("call f0;", chain), *cuda.launch())
    nest = cuda.ptx("A: bar.sync 0; B: @p bra B; @p bra A;")
    assert "lower --loops" in cuda.error("features", nest, *cuda.launch("--loops", 10**17))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.ptx", b"", "starts with `.version`"),
        ("a.ptx", b"\x7fELF\0\0\xff;", "starts with `.version`"),
        ("a.ptx", b".version 8.0\n.func f() { ret; }", "has no kernel"),
        ("a.cu", b"\n__global__ void k() { oops; }", "a.cu:2:23: error"),
    ],
    ids=["empty", "binary", "no kernel", "source"],
)
def test_files_that_are_not_kernels(cuda, name, data, message):
    Path(name).write_bytes(data)
    assert message in cuda.error("features", name, *cuda.launch("--compiler", "clang"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--block", "64,32"], "limit of 1024"),
        (["--block", "1,1,65"], "limit of 1 to 64"),
        (["--grid", "1,65536"], "limit of 1 to 65535"),
        (["--grid", "0"], "limit of 1 to 2147483647"),
        (["--grid", "1,024"], "not a shape"),
        (
            ["--block", 1024, "--registers", 100],
            "65536 registers for a block; lower --block to 512",
        ),
        (["--shared", 300_000], "limit of 232448"),
        (["--gpu", "RTX 307"], "unknown GPU 'RTX 307' (similar: RTX 3070)"),
        (["--loops", "-1"], "not a count"),
        (["--kernel", "other"], "such as k"),
        (["--duration", "soon"], "not a length of time"),
        (["-o", "k.ptx"], "is an input"),
    ],
)
def test_an_impossible_launch_names_the_limit(cuda, options, message):
    assert message in cuda.error("predict", cuda.ptx("ret;"), *cuda.launch(*options))


@pytest.mark.parametrize("bound", [".maxntid 16, 8", ".reqntid 16, 16"])
def test_a_kernel_may_bound_its_launch(cuda, bound):
    path = cuda.ptx("ret;", f".entry bounded() {bound} {{ ret; }}\n")
    message = cuda.error("features", path, *cuda.launch())
    assert "line 4" in message and bound.split()[0] in message


def test_users_extend_the_table_of_gpus(cuda, config):
    card = {"capability": "8.6", "multiprocessors": 2, "idle_watts": 5, "limit_watts": 40}
    (config / "gpus.json").write_text(json.dumps({"format": 1, "gpus": {"Tiny": card}}))
    (kernel,) = cuda.json("features", cuda.ptx("ret;"), *cuda.launch(gpu="tiny"))["kernels"]
    assert kernel["features"]["waves"] == 9
    assert all(name in cuda("gpus").out for name in ("Tiny", "H100"))
    for broken, message in [
        (
            json.dumps({"format": 1, "gpus": {"T": card | {"multiprocessors": 0}}}),
            "expected `int` >= 1 at `'T'.multiprocessors`",
        ),
        (json.dumps({"format": 1, "gpus": {"T": card | {"capability": "3.5"}}}), "'3.5'"),
        ('{"format": 2}', "format is 2"),
        ('{"format": 1,\n"gpus" {}}', "line 2"),
        ("[" * 100_000, "nests over 100 deep"),
    ]:
        (config / "gpus.json").write_text(broken)
        assert message in cuda.error("gpus")
