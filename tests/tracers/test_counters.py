import os
import resource
from contextlib import ExitStack

import pytest

from greencc.tracers.counters import Counters
from greencc.tracers.tracer import Evidence

FD_SETSIZE = 1024


@pytest.mark.parametrize("refused", [False, True])
def test_a_refusal_is_seen_through_a_descriptor_too_high_for_select(tmp_path, refused):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limits[1] < 2 * FD_SETSIZE:
        pytest.skip("so many descriptors cannot be opened here")
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2 * FD_SETSIZE), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(FD_SETSIZE):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        counters = Counters(tmp_path)
    if refused:
        with open(tmp_path / "slots.greencc-refusal", "rb", buffering=0) as pipe:
            pipe.read(1)
    counters.finish(evidence := Evidence())
    assert evidence.counts_lost == refused
