"""Which source lines were edited between two builds, by the digests in their profiles."""

from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher

from greencc.analysis.gate.costs import Costs
from greencc.profile.calls import Line
from greencc.profile.model import digests_by_line


def edits(
    before: Costs, after: Costs, files: Mapping[str, str]
) -> Iterator[tuple[list[Line], list[Line]]]:
    """Yield the lines that each edit took out, and those that it put in."""
    for old, new in files.items():
        was, now = _digests(before, old), _digests(after, new)
        if was and now and was != now:
            matcher = SequenceMatcher(None, digests_by_line(was), digests_by_line(now))
            for kind, *ends in matcher.get_opcodes():
                if kind != "equal":
                    yield _lines(old, *ends[:2]), _lines(new, *ends[2:])


def _digests(costs: Costs, file: str) -> str:
    return (file in costs.sources and costs.sources[file].line_digests) or ""


def _lines(file: str, start: int, end: int) -> list[Line]:
    return [(file, index + 1) for index in range(start, end)]
