from contextlib import closing

from greencc.binary.unwind import BY_FRAME_POINTER, BY_STACK_POINTER
from greencc.record.held import HeldFiles
from greencc.tracers import stacks


def test_a_frameless_part_of_the_vdso_returns_by_the_link_register(monkeypatch):
    """Only AArch64 has such a part. benchmarks/real_kernel samples the real one."""
    monkeypatch.setattr(stacks, "own_frameless_bytes", lambda: 64)
    with closing(HeldFiles()) as held:
        assert held.rule("[vdso]", 0, 0, 60)[:3] == (BY_STACK_POINTER, 0, 0)
        assert held.rule("[vdso]", 0, 0, 64).kind == BY_FRAME_POINTER
        assert held.rule("//anon", 0, 0, 60).kind == BY_FRAME_POINTER
