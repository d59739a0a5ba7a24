from pathlib import Path

import pytest

from greencc.binary.elf import Elf
from greencc.binary.vdso import frameless_bytes
from tests.support.commands import clang, sh

LEAF = "paciasp; stp x1, x2, [x0]; add x4, sp, x4; ldp x29, x30, [sp]; autiasp; ret"
SIGNAL_RETURN = "nop; mov x8, #139; svc #0"


@pytest.mark.parametrize(
    "rest",
    [
        SIGNAL_RETURN,
        f"stp x29, x30, [sp, #-48]!; ret; {SIGNAL_RETURN}",
        f"stp x29, x30, [sp, #16]; ret; {SIGNAL_RETURN}",
    ],
)
def test_only_the_leaves_before_any_frame_return_by_the_link_register(rest):
    Path("vdso.s").write_text(f"{LEAF}; {rest}\n")
    sh(clang(), "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-shared", "-nostdlib", "vdso.s")
    assert frameless_bytes(Elf("a.out").section(".text")) == 4 * len(LEAF.split(";"))
