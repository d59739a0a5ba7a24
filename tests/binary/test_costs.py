import shutil
from pathlib import Path

import capstone
import pytest
from elftools.elf.elffile import ELFFile

from greencc.base.errors import GreenccError
from greencc.binary.costs import ISAS, load_costs
from tests.support.commands import SAMPLES, sh

DECODERS = {
    "x86-64": capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "aarch64": capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
}
CLANG = shutil.which("clang-19") or "clang"


def disassemble(isa, source, *flags):
    """Compile for any host, and give the instructions as capstone prints them."""
    sh(CLANG, f"--target={isa.replace('-', '_')}-linux-gnu", *flags, "-c", source, "-o", "code.o")
    with open("code.o", "rb") as file:
        code = ELFFile(file).get_section_by_name(".text").data()
    return [instruction[2:] for instruction in DECODERS[isa].disasm_lite(code, 0x1000)]


def assemble(isa, lines):
    preamble = ".intel_syntax noprefix" if isa == "x86-64" else ".arch armv8.5-a+sve"
    Path("code.s").write_text("\n".join([preamble, "start:", *lines, ""]))
    instructions = disassemble(isa, "code.s")
    assert len(instructions) == len(lines)
    return instructions


def costs(isa, *lines):
    return [load_costs(isa).picojoules(*instruction) for instruction in assemble(isa, lines)]


@pytest.mark.parametrize(
    ("isa", "lines"),
    [
        ("x86-64", ["add eax, ebx", "imul eax, ebx", "div ebx", "div rbx"]),
        ("x86-64", ["add rax, rbx", "add rax, [rbx]", "add [rbx], rax", "lock add [rbx], rax"]),
        ("x86-64", ["xchg rcx, rbx", "xchg [rcx], rbx", "syscall"]),
        ("x86-64", ["mulsd xmm0, xmm1", "divsd xmm0, xmm1", "vdivpd zmm0, zmm1, zmm2"]),
        ("x86-64", ["lea rax, [rbx + 8]", "mov rax, [rbx + 8]"]),
        ("x86-64", ["endbr64", "jmp start", "jne start"]),
        ("x86-64", ["movsd xmm0, [rsi]", "movsd", "rep movsd"]),
        ("aarch64", ["add x0, x1, x2", "mul x0, x1, x2", "udiv w0, w1, w2", "udiv x0, x1, x2"]),
        ("aarch64", ["mov x0, x1", "ldr x0, [x1]", "ldaddal x0, x1, [x2]", "svc #0"]),
        ("aarch64", ["fmul d0, d1, d2", "fdiv s0, s1, s2", "fdiv d0, d1, d2"]),
        ("aarch64", ["b start", "b.ne start"]),
    ],
)
def test_more_work_costs_more(isa, lines):
    picojoules = costs(isa, *lines)
    assert picojoules == sorted(set(picojoules))


@pytest.mark.parametrize(
    ("isa", "lines"),
    [
        ("x86-64", ["add rax, 1", "add r11, 0x12345", "add rsp, rbx"]),
        ("x86-64", ["mov eax, [rbx]", "mov r9d, [rip + 0xe0]", "mov esi, fs:[rax + 4*r8 - 0xabc]"]),
        ("x86-64", ["jmp rax", "notrack jmp rax"]),
        ("x86-64", ["ret", "repz ret"]),
        ("aarch64", ["ldr x0, [x1]", "ldr x20, [sp, #0xd8]", "ldr x3, [x4, x5, lsl #3]"]),
    ],
)
def test_registers_constants_and_hints_leave_the_cost_alone(isa, lines):
    assert len(set(costs(isa, *lines))) == 1


CLASSES = {
    "integer": ("lea rax, [rbx + 8]", "csel x0, x1, x2, eq"),
    "multiply": ("imul rax, [rbx]", "madd x0, x1, x2, x3"),
    "divide": ("sqrtsd xmm0, xmm1", "sdiv w0, w1, w2"),
    "float": ("addsd xmm0, xmm1", "fadd d0, d1, d2"),
    "vector": ("pminsd xmm0, xmm1", "fadd v0.4s, v1.4s, v2.4s"),
    "load": ("movzx eax, byte ptr [rbx]", "ldp x29, x30, [sp], #16"),
    "store": ("push rbp", "str q0, [x1]"),
    "branch": ("notrack jmp rax", "tbz w0, #3, start"),
    "call": ("call [rax + 8]", "blr x8"),
    "atomic": ("lock xadd [rbx], eax", "casal x0, x1, [x2]"),
    "system": ("syscall", "svc #0"),
}


@pytest.mark.parametrize("isa", ISAS)
def test_classes_are_named_alike_on_each_isa(isa):
    instructions = assemble(isa, [lines[ISAS.index(isa)] for lines in CLASSES.values()])
    assert [load_costs(isa).instruction_class(*each) for each in instructions] == list(CLASSES)


def test_an_unknown_instruction_costs_what_its_class_does():
    table = load_costs("x86-64")
    assert table.listed_cost("vnew", "ymm0, ymm1") is None
    plain = table.picojoules("vnew", "ymm0, ymm1")
    assert 200 < plain < 5000
    assert table.picojoules("vnew", "ymm0, ymmword ptr [rax]") > plain
    assert table.picojoules("vnewdiv", "ymm0, ymm1") > 3 * plain
    assert table.picojoules("", "") > 0


@pytest.mark.parametrize(
    ("isa", "flags"),
    [
        ("x86-64", "-O0"),
        ("x86-64", "-O2 -fcf-protection"),
        ("x86-64", "-O3 -ffast-math -march=x86-64-v4"),
        ("aarch64", "-O0"),
        ("aarch64", "-O3 -ffast-math -mcpu=neoverse-v2"),
    ],
)
def test_compiled_code_is_listed_at_about_a_nanojoule(isa, flags):
    # The kernels alone need no C library headers, which a cross target may lack.
    source = (SAMPLES / "kernels" / "kernels.c").read_text().partition("static int run(")[0]
    for header in ("stdio", "stdlib", "string"):
        source = source.replace(f"#include <{header}.h>", "#include <stddef.h>")
    Path("kernels.c").write_text(source + "const void *keep = kernels;\n")
    instructions = disassemble(isa, "kernels.c", "-ffreestanding", *flags.split())
    table = load_costs(isa)
    picojoules = [table.picojoules(*instruction) for instruction in instructions]

    assert len(instructions) > 500
    listed = [each for each in instructions if table.listed_cost(*each) is not None]
    assert len(listed) > 0.98 * len(instructions)
    assert all(type(cost) is int and cost > 0 for cost in picojoules)
    assert 500 < sum(picojoules) / len(picojoules) < 2000


@pytest.mark.parametrize("isa", ISAS)
def test_a_table_names_its_isa_and_version(isa):
    name, version = load_costs(isa).name.split("/")
    assert name == isa
    assert version.isdigit()


def test_an_unsupported_isa_is_named():
    with pytest.raises(GreenccError, match="riscv64"):
        load_costs("riscv64")
