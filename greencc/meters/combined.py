"""Two meters as one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np

from greencc.base.cleanup import scratch_file
from greencc.base.errors import Unavailable
from greencc.base.notices import Notice
from greencc.meters.meter import Channel, Mark, Meter, Reader, energy_at, read_rows, write_rows

_ROWS_AT_ONCE = 65536


class Combined:
    """Has the name and pace of `main`, and the channels of `extra` after its own."""

    def __init__(self, main: Meter, extra: Meter) -> None:
        self._main, self._extra = main, extra
        self.name, self.period_ns = main.name, main.period_ns
        self.shortest_seconds = main.shortest_seconds
        self.channels: Sequence[Channel] = [*main.channels, *extra.channels]
        self.identity = f"{main.identity} {extra.identity}"

    @contextmanager
    def polling(self, spool: BinaryIO, warnings: list[Notice]) -> Iterator[Mark]:
        with scratch_file() as main, scratch_file() as extra:
            with self._extra.polling(extra, warnings), self._main.polling(main, warnings) as mark:
                yield mark
            extra_rows, width = read_rows(extra, self._extra), 1 + len(self._main.channels)
            main.seek(0)
            first_uj = energy_at(extra_rows, np.frombuffer(main.read(8), np.int64))
            main.seek(0)
            while data := main.read(8 * width * _ROWS_AT_ONCE):
                rows = np.frombuffer(data, np.int64).reshape(-1, width)
                extra_uj = energy_at(extra_rows, rows[:, 0]) - first_uj
                write_rows(spool, np.hstack([rows, extra_uj.astype(np.int64)]))

    @contextmanager
    def reading(self, warnings: list[Notice]) -> Iterator[Reader]:
        with self._main.reading(warnings) as main, self._extra.reading(warnings) as extra:
            yield lambda: [*main(), *extra()]

    def doubts(self, seconds: float) -> list[Unavailable | None]:
        return [*self._main.doubts(seconds), *self._extra.doubts(seconds)]
