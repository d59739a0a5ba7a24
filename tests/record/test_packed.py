import io

import numpy as np
import pytest

from greencc.record.packed import PackedRows
from greencc.record.recording import SAMPLE, Rows


@pytest.mark.parametrize("count", [0, 1, 2, 8191, 8192, 30_000])
@pytest.mark.parametrize("kind", ["any bytes", "all alike"])
def test_rows_come_back_as_they_were_written(count, kind):
    chance = np.random.default_rng(count)
    rows = np.frombuffer(bytearray(chance.bytes(count * SAMPLE.itemsize)), SAMPLE)
    rows["time_ns"] = np.sort(chance.integers(2**62, size=count))
    if kind == "all alike":
        rows[:] = rows[:1]
    spool = PackedRows(io.BytesIO(), SAMPLE)
    for piece in np.split(rows, np.sort(chance.integers(count + 1, size=20))):
        spool.write(piece.tobytes())
    for _ in range(2):
        assert Rows(spool, SAMPLE).until(2**62).tobytes() == rows.tobytes()


def test_typical_samples_take_a_fifth_of_the_room():
    chance, rows = np.random.default_rng(0), np.zeros(50_000, SAMPLE)
    rows["time_ns"] = 10**15 + chance.integers(990_000, 1_010_000, len(rows)).cumsum()
    rows["weight_ns"], rows["pid"], rows["region"] = 1_003_000, 4242, -1
    rows["offset"], rows["stack"] = chance.integers([[200_000], [2000]], size=(2, len(rows)))
    rows["cpu"] = chance.integers(8, size=len(rows))
    rows["tid"] = 4242 + rows["cpu"]
    spool = PackedRows(file := io.BytesIO(), SAMPLE)
    spool.write(rows.tobytes())
    spool.flush()
    assert len(file.getvalue()) < rows.nbytes / 5
