"""Which file a process has at each address."""

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import NamedTuple

_START, _END = attrgetter("start"), attrgetter("end")


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


class Mappings(list[Mapping]):
    """In order of address, and never overlapping."""

    def add(self, new: Mapping) -> bool:
        """Add a mapping, and return whether it replaces older code."""
        first = bisect_right(self, new.start, key=_END)
        stop = bisect_left(self, new.end, key=_START)
        before = [old._replace(end=new.start) for old in self[first:stop] if old.start < new.start]
        after = [
            old._replace(start=new.end, offset=old.offset + new.end - old.start)
            for old in self[first:stop]
            if old.end > new.end
        ]
        self[first:stop] = [*before, new, *after]
        return first < stop

    def at(self, address: int) -> Mapping | None:
        index = bisect_right(self, address, key=_END)
        return self[index] if index < len(self) and self[index].start <= address else None
