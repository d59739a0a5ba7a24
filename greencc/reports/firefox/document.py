"""The whole file, and what it says of the run."""

import json
from typing import Any

from greencc.base.errors import BadUsage
from greencc.base.release import __version__
from greencc.base.words import printable, quantity
from greencc.profile.part_limits import timeline_limits
from greencc.reports import overview
from greencc.reports.firefox.power import power_tracks
from greencc.reports.firefox.tables import CATEGORIES, Shared, libraries, milliseconds
from greencc.reports.firefox.threads import thread_tracks
from greencc.reports.formats import Report

_PROCESSED_VERSION, _GECKO_VERSION = 58, 31
_PAST_THE_END_MS = 1e-3  # the viewer's range leaves out a sample that is right at its end


def render_firefox(report: Report) -> str:
    view, shared = report.view, Shared()
    if view.unit:
        raise BadUsage("--per does nothing in firefox, which shows a run over time", "leave it out")
    if not view.run.timeline:
        raise BadUsage(
            "this profile has no timeline, since an earlier greencc recorded all or some of it",
            "record it again, or use --format pprof",
        )
    threads = thread_tracks(view.run, shared)
    # The viewer shows a counter beneath the main thread of the process that it names.
    pid = threads[0]["pid"]
    main = next(n for n, its in enumerate(threads) if its["isMainThread"] and its["pid"] == pid)
    tracks = list(power_tracks(view))
    times = [time for track in tracks for time in track["samples"]["time"]]
    shown = {"profilingStartTime": min(times), "profilingEndTime": max(times) + _PAST_THE_END_MS}
    document = {
        "meta": _meta(report) | shown,
        "libs": libraries(view.run),
        "counters": [track | {"pid": pid, "mainThreadIndex": main} for track in tracks],
        "threads": threads,
        "shared": shared.tables(),
    }
    return json.dumps(document, separators=(",", ":")) + "\n"


def _meta(report: Report) -> dict[str, Any]:
    view, machine, timeline = report.view, report.view.profile.machine, report.view.run.timeline
    span_seconds = float((timeline.column("end_seconds") - timeline.column("start_seconds")).max())
    headline, basis = overview.headline(view), printable(overview.share_basis(view))
    energy = f"{headline.amount}, {headline.basis} {headline.source}"
    limits = timeline_limits(view.profile, view.run, view.whole.domain)
    notes = [
        ("Program energy", "; ".join([energy, *headline.bounds])),
        ("Stacks", "Weighted by CPU time. Their order within one span of time is not known."),
        ("Span of time", quantity(span_seconds, "s")),
        *(("Note", note) for note in (*overview.scaling(view), *headline.notes)),
        *(("Warning", warning) for warning in dict.fromkeys([*limits, *view.profile.warnings])),
    ]
    entries = [{"label": key, "format": "string", "value": printable(text)} for key, text in notes]
    region = {
        "name": "region",
        "description": "The spans of time in which this region was sampled.",
        "display": ["marker-chart", "marker-table", "timeline-overview"],
        "tooltipLabel": "{marker.name}",
        "tableLabel": f"{{marker.data.energy}}, apportioned from a {view.profile.basis} total",
        "fields": [
            {"key": "energy", "label": f"Energy, {basis}", "format": "string"},
            {"key": "cpu", "label": "CPU time", "format": "duration"},
        ],
    }
    known = {
        "CPUName": machine.cpu,
        "logicalCPUs": machine.cpus,
        "gramsOfCO2ePerKWh": report.rates.grams_per_kwh,
    }
    return {key: value for key, value in known.items() if value is not None} | {
        "version": _GECKO_VERSION,
        "preprocessedProfileVersion": _PROCESSED_VERSION,
        "product": printable(overview.title(view)),
        "importedFrom": f"greencc {__version__}",
        "interval": milliseconds(span_seconds),
        "startTime": milliseconds(view.run.totals.started_at),
        "initialSelectedThreads": [0],
        "processType": 0,
        "stackwalk": int(bool(view.run.frames)),
        "categories": CATEGORIES,
        "markerSchema": [region],
        "sampleUnits": {"time": "ms", "eventDelay": "ms", "threadCPUDelta": "ns"},
        "symbolicated": True,
        "symbolicationNotSupported": True,
        "usesOnlyOneStackType": True,
        "sourceCodeIsNotOnSearchfox": True,
        "extra": [{"label": "greencc", "entries": entries}],
    }
