"""How branches are cut into slices, and how slices take the place of samples."""

import io
import struct
from collections import Counter

import numpy as np

from greencc.core.events import KERNEL
from greencc.record.recording import SAMPLE
from greencc.record.slices import TRACED, merge_slices
from greencc.tracers.pt.reader import Reader
from greencc.tracers.pt.trace import SLICE

JUMP, BEGIN, INTERRUPTED = 0x1, 0x101, 0x201
BASE = 0x7F0000000000


def mapping(path):
    return f"PERF_RECORD_MMAP2 5/5: [{BASE:#x}(0x100000) @ 0x1000 0:0 1 0]: r-xp {path}\n".encode()


def branch(time_ns, flags, source, target):
    """As the dlfilter writes it."""
    addresses = (0 if offset is None else BASE + offset for offset in (source, target))
    return struct.pack("<8xqii2xH4xQQ", time_ns, 5, 5, flags, *addresses)


def read(stream, edges_ns=(), step=1 << 20):
    reader = Reader(io.BytesIO(), edges_ns)
    for at in range(0, len(stream), step):
        reader.feed(stream[at : at + step])
    trace = reader.finish()
    counts = trace.executions(np.full(len(trace.slices), True)).tolist()
    spans = Counter()
    for span, count in zip(trace.spans, counts, strict=True):
        spans[span.path, span.offset, span.length] += count
    return spans, trace.slices[["first_ns", "last_ns", "busy_ns"]].tolist()


def test_slices_end_at_the_meters_ticks_and_leave_out_time_away():
    stream = mapping("/a") + branch(100, BEGIN, None, 0)
    stream += b"".join(branch(time_ns, JUMP, 8, 0) for time_ns in (200, 300, 400))
    stream += branch(450, INTERRUPTED, 4, None) + branch(600, BEGIN, None, 4)
    stream += branch(700, JUMP, 8, 0)
    spans, slices = read(stream, edges_ns=[350])
    assert spans == {("/a", 0x1000, 8): 3, ("/a", 0x1000, 4): 1, ("/a", 0x1004, 4): 1}
    assert slices == [(100, 300, 200), (300, 700, 250)]
    assert read(stream, edges_ns=[350], step=7) == (spans, slices)


def test_a_library_loaded_over_another_is_other_code():
    turn = branch(1, BEGIN, None, 0) + branch(2, JUMP, 0x9000, 0) + branch(3, JUMP, 0x9000, 0)
    spans, _ = read(mapping("/a") + turn + mapping("/b") + turn)
    assert spans == {("/a", 0x1000, 0x9000): 2, ("/b", 0x1000, 0x9000): 2}


def test_samples_stay_in_gaps_in_the_kernel_and_in_other_threads():
    ms = 1_000_000
    slices = np.array([(ms, 2 * ms, ms, 5, 5, 0, 0), (4 * ms, 5 * ms, ms, 5, 5, 0, 1)], SLICE)
    samples = np.zeros(6, SAMPLE)
    samples["time_ns"] = np.array([1.2, 1.3, 1.4, 3, 4.4, 99_000]) * ms
    samples["tid"], samples["file"] = [5, 6, 5, 5, 5, 5], [0, 0, KERNEL, 0, 0, 0]
    samples["region"] = [0, 1, 2, 3, 4, 5]
    merged = io.BytesIO()
    merge_slices(io.BytesIO(samples.tobytes()), slices, merged)
    rows = np.frombuffer(merged.getvalue(), SAMPLE)[["file", "region"]].tolist()
    assert rows == [(0, 1), (KERNEL, 2), (TRACED, 2), (0, 3), (TRACED, 4), (0, 5)]
