"""The tracks of power: the program's, and then that of each channel of the meter."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from greencc.base.words import printable
from greencc.profile.model import Power
from greencc.profile.part import Part
from greencc.reports import overview
from greencc.reports.firefox.tables import columns, milliseconds
from greencc.reports.view import View

_PICOWATT_HOURS_PER_JOULE = 1e12 / 3600

_Span = tuple[float, float, float]
"""Its start and end in seconds, and its joules."""


def power_tracks(view: View) -> Iterator[dict[str, Any]]:
    """The viewer shows only a track's name, so that holds the basis."""
    run, basis, part = view.run, overview.headline(view).basis, view.part or Part()
    own = zip(*map(run.timeline.values, ("start_seconds", "end_seconds", "joules")), strict=True)
    yield _track(f"Program ({basis})", overview.share_basis(view), own)

    channels: dict[tuple[str, int | None], list[Power]] = defaultdict(list)
    for span in run.power:
        if span.start_seconds < part.to_seconds and span.end_seconds > part.from_seconds:
            channels[span.domain, span.socket].append(span)
    which = ", first run" * (len(view.profile.runs) > 1)
    for (domain, socket), spans in channels.items():
        name = overview.domain_name(domain) + ("" if socket is None else f" {socket}")
        about = "All that the meter saw, with idle power and other processes"
        yield _track(f"{name} (measured{which})", about, (_within(part, span) for span in spans))


def _within(part: Part, span: Power) -> _Span:
    start, end = max(span.start_seconds, part.from_seconds), min(span.end_seconds, part.to_seconds)
    length = span.end_seconds - span.start_seconds
    return start, end, span.joules * ((end - start) / length if length else 1)


def _track(name: str, about: str, spans: Iterable[_Span]) -> dict[str, Any]:
    """A power counter's sample has the picowatt-hours since the one before."""
    joules: dict[float, float] = defaultdict(float)
    for start, end, used in spans:
        joules[milliseconds(start)] += 0
        joules[milliseconds(end)] += used
    samples = [(time, round(joules[time] * _PICOWATT_HOURS_PER_JOULE)) for time in sorted(joules)]
    return {
        "name": printable(name),
        "category": "power",
        "description": printable(about),
        "samples": columns(("time", "count"), samples),
    }
