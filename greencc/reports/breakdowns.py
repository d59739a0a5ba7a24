"""A run's rows by thread, by region, by repeat and by rank."""

from dataclasses import asdict
from typing import Any

from greencc.profile.selection import NOT_SAMPLED, OUTSIDE
from greencc.profile.units import region_path
from greencc.reports.tables import Row, with_errors
from greencc.reports.view import View

_USES = ("wakeups", "context_switches", "page_faults")


def threads(view: View) -> list[Row]:
    """Return each process, costliest first, followed by its threads. Only the threads add up."""
    run = view.run
    processes: dict[tuple[int | None, int], list[Row]] = {}
    for thread in sorted(run.threads, key=lambda thread: -thread.joules):
        ids = {"pid": thread.pid or None, "tid": thread.tid or None}
        shown = {key: value for key, value in asdict(thread).items() if key != "rank"}
        processes.setdefault(thread.process, []).append({"kind": "thread"} | shown | ids)
    groups = []
    for (_, pid), members in processes.items():
        main = next((row for row in members if row["tid"] == pid), None)
        main = main or next((row for row in members if row["tid"]), members[0])
        sums: Row = {
            key: sum(row[key] for row in members) for key in ("samples", "cpu_seconds", "joules")
        }
        for key in _USES:
            known = [row[key] for row in members if row[key] is not None]
            sums[key] = sum(known) if known else None
        process = main | sums | {"kind": "process", "tid": None, "start_function": None}
        for row in members:  # a thread inherits its name, unless the program gives it one
            if row is not main and row["name"] == main["name"]:
                row["label"] = row["start_function"]
        groups.append([process, *members] if pid else members)
    rows = [row for group in sorted(groups, key=lambda g: -g[0]["joules"]) for row in group]
    rest = run.totals.program_joules - sum(thread.joules for thread in run.threads)
    if rest > 1e-6 * run.totals.program_joules:
        seconds = max(run.totals.cpu_seconds - sum(t.cpu_seconds for t in run.threads), 0)
        names = {"kind": "thread", "pid": None, "tid": None, "name": NOT_SAMPLED}
        rows.append(names | {"samples": 0, "cpu_seconds": seconds, "joules": rest})
    for row in rows:
        row["watts"] = row["joules"] / run.totals.wall_seconds
    # CSV has the columns in this order, and those that it has always had come first.
    for row in with_errors(run, rows):
        row |= {key: row.pop(key, None) for key in ("start_function", *_USES)}
        row["label"] = row.pop("label", None) or row["name"]
    return rows


def regions(view: View) -> list[Row]:
    """Return the regions in preorder. `joules` includes nested regions; `self_joules` add up."""
    run = view.run
    rows: list[Row] = [
        {
            "name": region_path(run, region.id),
            "entries": region.entries,
            "seconds": region.seconds,
            "cpu_seconds": region.cpu_seconds,
            "samples": region.samples,
            "joules": region.joules,
            "self_joules": region.joules,
        }
        for region in run.regions
    ]
    children: dict[int | None, list[int]] = {}
    for region in reversed(run.regions):  # a parent always comes before its children
        children.setdefault(region.parent, []).append(region.id)
        if region.parent is not None:
            for key in ("cpu_seconds", "samples", "joules"):
                rows[region.parent][key] += rows[region.id][key]

    def below(parent: int | None) -> list[Row]:
        ids = sorted(children.get(parent, []), key=lambda id: -rows[id]["joules"])
        return [row for id in ids for row in (rows[id], *below(id))]

    def rest(whole: float, key: str) -> Any:
        return max(whole - sum(getattr(region, key) for region in run.regions), 0)

    joules = rest(run.totals.program_joules, "joules")
    outside = {
        "name": OUTSIDE,
        "entries": None,
        "seconds": None,
        "cpu_seconds": rest(run.totals.cpu_seconds, "cpu_seconds"),
        "samples": rest(sum(function.samples for function in run.functions), "samples"),
        "joules": joules,
        "self_joules": joules,
    }
    kept = [row for row in below(None) if row["entries"] or row["seconds"]]
    return with_errors(run, [*kept, outside])


def repeats(view: View) -> list[Row]:
    """Return each run's own totals, with the conditions that it was measured under."""
    profile = view.profile
    flags = sorted({o.compiler_flags for o in view.run.objects if o.compiler_flags})
    conditions = asdict(profile.machine) | {
        "meter": profile.meter,
        "compiler_flags": "\n".join(flags) or None,
    }
    return [
        {"repeat": number} | _per_unit(view, asdict(run.totals)) | conditions
        for number, run in enumerate(view.repeats, 1)
    ]


def ranks(view: View) -> list[Row]:
    return [_per_unit(view, asdict(row)) for row in view.profile.ranks]


def _per_unit(view: View, row: Row) -> Row:
    def is_amount(key: str) -> bool:
        return key.endswith(("joules", "_seconds", "instructions")) and row[key] is not None

    return row | {key: row[key] / view.units for key in row if view.unit and is_amount(key)}
