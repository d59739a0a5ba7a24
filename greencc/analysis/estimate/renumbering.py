"""Gives a source line the same name in a recorded run and in the build that follows an edit."""

from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from greencc.attribute.sources import fingerprint
from greencc.profile.model import Source, digests_by_line


class Line(NamedTuple):
    file: str | None
    number: int
    """In today's text, or 0 if that is unknown. A deleted line has the number of the next."""
    edited: bool = False


class Renumbering:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources = {source.path: source for source in sources}
        self._maps: dict[str | None, tuple[dict[int, Line], dict[int, Line]] | None] = {}

    def recorded(self, file: str | None, number: int | None) -> Line:
        return self._line(0, file, number or 0)

    def current(self, file: str | None, number: int | None) -> Line:
        return self._line(1, file, number or 0)

    def _line(self, side: int, file: str | None, number: int) -> Line:
        if file not in self._maps:
            self._maps[file] = self._compare(file)
        maps = self._maps[file]
        return maps[side].get(number) or Line(file, number) if maps else Line(file, 0)

    def _compare(self, file: str | None) -> tuple[dict[int, Line], dict[int, Line]] | None:
        """Return the lines that are not simply themselves, or None if there is no telling."""
        if file not in self._sources:  # a system header
            return {}, {}
        then, now = self._sources[file], fingerprint(file)
        if then.sha256 == now.sha256 and not then.changed:
            return {}, {}
        if then.changed or not then.line_digests or not now.line_digests:
            return None
        return _align(file, digests_by_line(then.line_digests), digests_by_line(now.line_digests))


def _shared_start(old: list[str], new: list[str]) -> int:
    shorter = min(len(old), len(new))
    return next((index for index in range(shorter) if old[index] != new[index]), shorter)


def _align(file: str, old: list[str], new: list[str]) -> tuple[dict[int, Line], dict[int, Line]]:
    # Most edits touch one place, and the matcher is slow on a file of many thousand lines.
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    ending = "equal", len(middles[0]), len(old) - head, len(middles[1]), len(new) - head
    maps: tuple[dict[int, Line], dict[int, Line]] = {}, {}
    edited: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for kind, *ends in (*SequenceMatcher(None, *middles).get_opcodes(), ending):
        was, now = (range(head + 1 + ends[i], head + 1 + ends[i + 1]) for i in (0, 2))
        for side, (numbers, digests) in enumerate(((was, old), (now, new))):
            for offset, number in enumerate(numbers):
                place = now[offset] if len(was) == len(now) else now.start
                maps[side][number] = Line(file, place, kind != "equal")
                if kind != "equal":
                    edited[digests[number - 1]][side].append(number)
    for taken, put in edited.values():
        if len(taken) == len(put) == 1:  # it was moved
            maps[0][taken[0]] = maps[1][put[0]] = Line(file, put[0])
    return maps
