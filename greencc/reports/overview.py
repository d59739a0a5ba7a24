"""A profile's totals in words, which text, Markdown and HTML each lay out in their own way."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from greencc.base.words import count, listed, quantity
from greencc.profile.header import ModelInput
from greencc.reports.view import CONFIDENCE, View

_DOMAINS = {"dram": "DRAM", "gpu": "GPU", "psys": "platform", "machine": "the whole machine"}


class Figure(NamedTuple):
    label: str
    joules: float
    basis: str
    note: str
    """Words that continue the basis, or that replace it if the figure `stands_alone`."""
    margin_joules: float | None = None
    """Half its confidence interval, given repeats."""
    stands_alone: bool = False

    def amount(self) -> str:
        margin = "" if self.margin_joules is None else f" ± {quantity(self.margin_joules, 'J')}"
        return quantity(self.joules, "J") + margin


def title(view: View) -> str:
    return shlex.join(view.profile.command)


def domain_name(domain: str) -> str:
    return _DOMAINS.get(domain, domain)


def origin(view: View) -> str:
    """Say where the total comes from."""
    profile = view.profile
    if profile.model:
        return f"modelled from {profile.model.input}"
    domains = " + ".join(map(domain_name, profile.domains))
    return f"{profile.basis} by {profile.meter} over {domains}"


def share_basis(view: View) -> str:
    """Say what the joules of a function, a line or a block are."""
    return f"apportioned from a total {origin(view)}" + (f", per {view.unit}" if view.unit else "")


def facts(view: View) -> list[str]:
    profile, totals = view.profile, view.run.totals
    wall, cpu = (quantity(s * view.units, "s") for s in (totals.wall_seconds, totals.cpu_seconds))
    possible = [
        (profile.ranks, f"{len(profile.ranks)} ranks"),
        (totals.exit_code is not None, f"exit {totals.exit_code}"),
        (True, f"a window of {wall}" if profile.partial else f"{wall} wall"),
        (True, f"{cpu} CPU"),
    ]
    return [fact for holds, fact in possible if holds]


def scaling(view: View) -> Iterator[str]:
    """Yield sentences on how the figures differ from those of one whole run."""
    if wall := view.interval("wall_seconds"):
        margin = quantity((wall["high"] - wall["mean"]) * view.units, "s")
        yield (
            f"Means of {len(view.profile.runs)} runs, with {CONFIDENCE:.0%} confidence intervals; "
            f"wall time ± {margin}"
        )
    if per := view.per_unit():
        with_idle = per["joules_with_idle"]
        idle = "" if with_idle is None else f", or {quantity(with_idle, 'J')} with idle"
        yield (
            f"{quantity(per['joules'], 'J')} per {per['unit']}{idle}; "
            f"all below is divided by {count(per['units'])}"
        )


def figures(view: View) -> list[Figure]:
    profile, totals = view.profile, view.run.totals

    def figure(label: str, part: str, basis: str, note: str, alone: bool = False) -> Figure:
        interval = view.interval(f"{part}_joules")
        margin = interval["high"] - interval["mean"] if interval else None
        return Figure(label, getattr(totals, f"{part}_joules"), basis, note, margin, alone)

    shown = [figure("Total", "total", profile.basis, _source(view))]
    if idle := profile.idle:
        note = f"at {quantity(idle.watts, 'W')}, from {idle.source}"
        shown.append(figure("Idle", "idle", "estimated", note))
        shown.append(figure("Others", "other", "estimated", "from other processes' CPU time"))
    if totals.probe_joules:
        shown.append(figure("Probes", "probe", "estimated", "for greencc's own instructions"))
    shown.append(figure("Program", "program", *_apportioning(view), alone=True))
    if totals.counted_joules is not None:
        note = f"{count(totals.counted_instructions)} instructions at fixed costs"
        shown.append(figure("Counted", "counted", "weighted", note, alone=True))
    for domain, joules in view.apart().items():
        name, note = domain_name(domain), "apart from the total, with idle and others"
        shown.append(Figure(name[0].upper() + name[1:], joules, "measured", note))
    return shown


def _source(view: View) -> str:
    totals, source = view.run.totals, origin(view).removeprefix(f"{view.profile.basis} ")
    if not (model := view.profile.model):
        return f"{source}, {quantity(totals.total_joules / (totals.wall_seconds or 1), 'W')} mean"
    if model.input == ModelInput.CPU_TIME:
        source += f" at {quantity(model.watts, 'W')}"
    low, high = (watts * totals.cpu_seconds for watts in (model.low_watts, model.high_watts))
    return f"{source}, {model.name}: {quantity(low, 'J')} to {quantity(high, 'J')}"


def _apportioning(view: View) -> tuple[str, str]:
    samples = sum(function.samples for function in view.run.functions)
    covered = view.covered_share()
    evidence = [] if covered is None else [f"Intel PT ({covered:.1%} of the CPU time)"]
    evidence += [f"{samples:,} samples"] if view.profile.sampler else []
    evidence += ["exact counts"] if view.run.totals.counted_instructions is not None else []
    basis = "estimated" if view.profile.idle else view.profile.basis
    return basis, f"apportioned by {listed(evidence)}" if evidence else "not apportioned"
