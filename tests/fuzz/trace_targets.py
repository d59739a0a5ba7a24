"""What tracers deliver: branches, perf.data, sample rings, slots and callgrind's dumps."""

import io
import shutil
import struct
from pathlib import Path

import numpy as np

from greencc.core.events import RING_FILE_BYTES, Decoder
from greencc.record.recording import SAMPLE
from greencc.tracers.callgrind import read_counts
from greencc.tracers.counters import Counters
from greencc.tracers.perf_data import read_perf_data
from greencc.tracers.pt.reader import Reader
from tests.fuzz import mutations
from tests.fuzz.energy_targets import LOGS
from tests.fuzz.harness import greencc, saved, target
from tests.support.commands import build, sh

TEXT = """\
7/7 49.9: PERF_RECORD_COMM exec: app:7/7
7/7 49.9: PERF_RECORD_MMAP2 7/7: [0x401000(0x1000) @ 0x1000 08:01 5 0]: r-xp ./app
7/7 49.9: PERF_RECORD_FORK(8:8):(7:7)
7/7 [001] 50.000000000: 1 branches:u:   tr strt 0 [unknown] ([unknown]) => 401000 _init+0x0 (./app)
7/7 [001] 50.000900000: 1 branches:u:   call 401010 _init+0x10 (./app) => 502000 f(int)+0x0 (/far)
7/7 [001] 50.001000000:   jcc   502010 f(int)+0x10 (/far) => 502000 f(int)+0x0 (/far) IPC: 1 (5/5)
 instruction trace error type 1 time 50.001 cpu -1 pid 7 tid 7 ip 0x502000 code 5: Failed
app 8 50.003000: branches:u: 0 => 401004
app 8 50.004000: branches:u: 401016 => 0
8/8 50.1: PERF_RECORD_EXIT(8:8):(7:7)
"""


def _texts():
    build("branchy.c", "-Wno-error", output="app")
    return [TEXT.replace("./app", str(Path("app").absolute())).encode()]


@target(_texts, mutations.text, 100)
def branch_text(data):
    greencc("import", saved(data, "trace.txt"), "-o", "p.greencc")
    greencc("report", "p.greencc", "--format", "json")


@target(lambda: LOGS[:2], mutations.text, 50)
def imported_energy(data):
    trace, log = saved(TEXT.encode(), "trace.txt"), saved(data, "log.csv")
    greencc("import", trace, "--energy", log, "-o", "p.greencc")
    greencc("report", "p.greencc", "--format", "json")


def _branch_records():
    def context(time_ns, tid):
        return struct.pack("<HHiqii", 0, 0, 0, time_ns, 7, tid)

    def branch(flags, source, target):
        return struct.pack("<HHiQQ", 0, flags, 1, source, target)

    start, loop = branch(0x101, 0, 0x401000), branch(9, 0x401010, 0x401000)
    lines = TEXT.encode().splitlines(keepends=True)
    records = [*lines[:3], context(1000, 7), start, loop, context(3000, 8), start, loop]
    records += [context(9_000_000, 7), loop, branch(3, 0x421000, 1 << 63), lines[6], lines[9]]
    return [b"".join(records)]


@target(_branch_records, mutations.binary, 1000)
def branch_records(data):
    """The result does not depend on where the pipe breaks the stream."""
    results = []
    for size in (len(data) or 1, 7):
        reader = Reader(counts := io.BytesIO(), [2000, 4000])
        for at in range(0, len(data), size):
            reader.feed(data[at : at + size])
        trace = reader.finish()
        assert (trace.slices["first_ns"] <= trace.slices["last_ns"]).all()
        assert (trace.executions(np.full(len(trace.slices), True)) > 0).all()
        results.append((trace.spans, trace.slices.tobytes(), counts.getvalue()))
    assert results[0] == results[1]


def _record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def _perf_data():
    records = _record(70, struct.pack("<5Q", 1, 8, 31, 1 << 30, 123))
    records += _record(71, struct.pack("<5Q", 16, 0, 5000, 0, 0)) + bytes(16)
    name = struct.pack("<I", 8) + b"host\0\0\0\0"
    build_id = _record(0, struct.pack("<i20sB3x16s", -1, b"id", 20, b"/bin/app"), 0x8002)
    sections = {2: build_id * 2, 3: name, 7: struct.pack("<II", 2, 2), 11: b"\2\0\0\0" + name * 2}
    at, table = 104 + len(records) + 16 * len(sections), b""
    for section in sections.values():
        table, at = table + struct.pack("<QQ", at, len(section)), at + len(section)
    features = sum(1 << feature for feature in sections)
    header = struct.pack("<8sQ24xQQ16xQ24x", b"PERFILE2", 104, 104, len(records), features)
    return [header + records + table + b"".join(sections.values())]


@target(_perf_data, mutations.binary, 1500)
def perf_data(data):
    found = read_perf_data(saved(data, "perf.data"))
    assert all(
        0 <= found.conversion.to_ns(tsc) < 2**64 and size < len(data) for tsc, size in found.chunks
    )


def _sampled_perf_data():
    """Written as for a pipe: of time with chains, and of cycles with copies of the stack."""
    app = build("branchy.c", "-Wno-error", output="app")
    place = struct.pack("<2I3Q", 7, 7, 0x401000, 0x1000, 0x1000) + bytes(8)
    place += struct.pack("<Q16x", app.stat().st_ino) + bytes(app).ljust(512, b"\0")
    tasks = _record(3, struct.pack("<2I8s", 7, 7, b"app"), 1 << 13) + _record(10, place)
    tasks += _record(7, struct.pack("<4IQ", 8, 7, 8, 7, 0)) + _record(2, struct.pack("<2Q", 0, 1))
    chain = struct.pack("<4Q", 3, 2**64 - 512, 0x401100, 0x401200)
    copy = struct.pack("<8Q", 2, 64, 64, 0x401100, 16, 0x401200, 0, 16)
    seeds = []
    for kind, fields, rest in (1, 0x127, chain), (0, 0x3107, copy):
        attributes = struct.pack("<II5Q32xQ8x", kind, 96, 0, 10**6, fields, 0, 0, 7 << 6)
        starts = (struct.pack("<Q2I2Q", 0x401100, 7, 7, n * 10**6, 10**6) for n in range(1, 9))
        samples = b"".join(_record(9, start + rest, 2) for start in starts)
        seeds.append(
            b"PERFILE2" + struct.pack("<Q", 16) + _record(64, attributes) + tasks + samples
        )
    return seeds


@target(_sampled_perf_data, mutations.binary, 60)
def sampled_perf_data(data):
    greencc("import", saved(data, "perf.data"), "-o", "p.greencc")
    greencc("report", "p.greencc", "--format", "json")


_NOW = 0x4E4F57  # overwrites_ring.c puts the time in its place


def _rings():
    origin = struct.pack("<IIQII", 7, 7, _NOW, 1, 0)
    ids, task = struct.pack("<II", 7, 7), struct.pack("<4IQ", 8, 7, 8, 7, _NOW)
    sample = struct.pack("<Q", 0x401010) + origin + struct.pack("<Q", 1_000_000)
    stack = struct.pack("<9Q", 1, 0x7010, 0x7000, 0x401010, 32, 0, 0, 0x7030, 0x401020)
    mapping = struct.pack("<3Q32x8s", 0x401000, 0x1000, 0x1000, b"/bin/sh")
    records = [
        _record(3, ids + b"app\0\0\0\0\0" + origin, 1 << 13),
        _record(10, ids + mapping + origin),
        _record(1000, ids + b"region\0\0" + origin),
        _record(9, sample, 2),
        _record(7, task + origin),
        _record(9, sample + stack, 2),
        _record(1001, ids + origin),
        _record(2, struct.pack("<QQ", 0, 3) + origin),
        _record(4, task + origin),
    ]
    words = b"".join(records)
    tails = (0, 1 << 19, 2**64 - (1 << 20))  # all are at the start of the ring
    rings = [struct.pack("<QQ48x", tail + len(words) // 8, tail) + words for tail in tails]
    ragged = struct.pack("<Q56xIHHQ16s", 4, 1000, 0, 39, 7, b"\1" * 16)  # its size is not in words
    return [*rings, ragged]


@target(_rings, mutations.binary, 500)
def sample_ring(data):
    """The profiled program can write anywhere in the ring, its head and tail included."""
    decoder = Decoder(lambda path, inode, device, offset: (offset % 4, 16, -8, -16, offset))
    ring, taken = bytearray(RING_FILE_BYTES), b""
    for before_ns in (_NOW, 2**63):
        ring[: len(data)] = data
        decoder.drain_ring(ring, before_ns != _NOW)
        taken += decoder.take_samples(before_ns)
    samples = np.frombuffer(taken, SAMPLE)
    assert (samples["file"] < len(decoder.files)).all()
    assert (samples["region"] < len(decoder.regions.rows())).all()
    assert (samples["stack"] < len(decoder.calls.nodes())).all()


def _ring_runs():
    build("overwrites_ring.c", output="app")
    return _rings()


@target(_ring_runs, mutations.binary, 3)
def run_with_damaged_ring(data):
    result = sh("greencc", "run", "-o", "p.greencc", "./app", saved(data, "ring"), timeout=60)
    assert "RuntimeWarning" not in result.stderr
    greencc("report", "p.greencc", "--format", "json")


def _slots():
    mapping = b"400000-401000 r--p 00000000 08:01 42 /bin/app"
    return [struct.pack("<8sQ32xQ40x4000s3Q", b"GCCSLOT1", 24, 0, mapping, 5, 0, 7)]


@target(_slots, mutations.binary, 300)
def slot_file(data):
    shutil.rmtree("slots", ignore_errors=True)
    Path("slots.greencc-refusal").unlink(missing_ok=True)
    counters = Counters(Path())
    saved(_slots()[0], "slots/1")
    saved(data, "slots/2")
    counters.switch(False)
    assert counters.totals and all((counts >= 0).all() for counts in counters.totals.values())


_DUMP = b"""\
--7-- Reading syms from /bin/app
--7--    svma 0x0000001040, avma 0x0000109040
ob=/bin/app
fn=main
0x1040 3
cob=/lib/libc.so
calls=1 0x2000
0x1044 90
jcnd=1/2 0x1040
0x1048
ob=???
0x109000 1
"""


@target(lambda: [_DUMP], mutations.text, 500)
def callgrind_dump(data):
    """The same text stands for the log, since neither reader heeds the other's lines."""
    folder = saved(data, "dumps/7.out").parent
    for file in read_counts(folder, {"7": data.decode(errors="surrogateescape")}).values():
        assert all(0 <= count < 2**63 for count in file.counts.values())
