"""A profile's totals in words, which text, Markdown and HTML each lay out in their own way."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from greencc.base.words import count, listed, quantity
from greencc.models.cpu_time import formula
from greencc.reports import part_summary
from greencc.reports.view import CONFIDENCE, View

_DOMAINS = {"dram": "DRAM", "gpu": "GPU", "psys": "platform", "machine": "the whole machine"}


class Headline(NamedTuple):
    """The one figure to quote: the program's energy."""

    amount: str
    basis: str
    source: str
    """Words that continue the basis."""
    bounds: list[str]
    """Its model range and its confidence interval, each with its name."""
    notes: list[str]
    """Sentences on what it means, and on the evidence that divides it."""


class Figure(NamedTuple):
    """A figure that is subordinate to the headline."""

    label: str
    joules: float
    basis: str
    note: str
    """Words that continue the basis."""
    margin_joules: float | None = None
    """Half its confidence interval, given repeats."""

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
    per = f", per {view.unit}" if view.unit else ""
    part = ""
    if view.part:
        part = f", only {part_summary.name(view)} ({part_summary.share(view):.1%} of the run)"
    return f"apportioned from a total {origin(view)}{per}{part}"


def facts(view: View) -> list[str]:
    profile, totals = view.profile, view.whole.run.totals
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
    if view.part:
        yield part_summary.sentence(view)
    if wall := view.whole.interval("wall_seconds"):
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


def headline(view: View) -> Headline:
    profile, joules, bounds = view.profile, view.run.totals.program_joules, []
    if model := profile.model:
        basis, source = str(profile.basis), f"from {model.input}"
        bounds.append(f"model range {_span(*model.range_of(joules))}")
    else:
        basis, source = "estimated", f"from a total {origin(view)}"
    if interval := view.interval("program_joules"):
        span = _span(max(interval["low"], 0), interval["high"])
        bounds.append(f"{CONFIDENCE:.0%} confidence interval {span}")
    notes = list(
        filter(None, (_model_note(view), _evidence_note(view), part_summary.cut_note(view)))
    )
    bounds = bounds or ["one run, so no confidence interval"]
    return Headline(quantity(joules, "J"), basis, source, bounds, notes)


def breakdown(view: View) -> list[Figure]:
    """Return the total, then what was taken off it to leave the headline. Empty if nothing was."""
    if view.part:  # the total is the whole run's
        return []
    profile, totals = view.profile, view.run.totals

    def figure(label: str, part: str, basis: str, note: str) -> Figure:
        interval = view.interval(f"{part}_joules")
        margin = interval["high"] - interval["mean"] if interval else None
        return Figure(label, getattr(totals, f"{part}_joules"), basis, note, margin)

    taken = []
    if idle := profile.idle:
        note = f"at {quantity(idle.watts, 'W')}, from {idle.source}"
        taken.append(figure("less idle", "idle", "estimated", note))
        taken.append(figure("less others", "other", "estimated", "from other processes' CPU time"))
    if totals.probe_joules:
        taken.append(figure("less probes", "probe", "estimated", "for greencc's own instructions"))
    note = origin(view).removeprefix(f"{profile.basis} ")
    if not profile.model:
        note += f", {quantity(totals.total_joules / (totals.wall_seconds or 1), 'W')} mean"
    return [figure("From a total", "total", profile.basis, note), *taken] if taken else []


def apart(view: View) -> list[Figure]:
    """Return the measured domains that are no part of the total."""
    note = "apart from the total, with idle and others" + ", in the whole run" * bool(view.part)
    names = {domain_name(domain): joules for domain, joules in view.apart().items()}
    return [Figure(n[0].upper() + n[1:], joules, "measured", note) for n, joules in names.items()]


def _span(low_joules: float, high_joules: float) -> str:
    return f"{quantity(low_joules, 'J')} to {quantity(high_joules, 'J')}"


def _model_note(view: View) -> str | None:
    if not (model := view.profile.model):
        return None
    if not model.tenancy:
        return f"By the event weights of {model.name}."
    watts = formula(model.step_watts or 0, model.slope_watts or 0)
    return f"By {model.label}, {model.tenancy.meaning}: {watts}."


def _evidence_note(view: View) -> str:
    samples = sum(function.samples for function in view.run.functions)
    if view.part:
        return f"Apportioned by {samples:,} sample{'s' * (samples != 1)}."
    covered, instructions = view.covered_share(), view.run.totals.counted_instructions
    evidence = [] if covered is None else [f"Intel PT ({covered:.1%} of the CPU time)"]
    # An imported trace has no samples beside it, and so no CPU time but its own.
    if view.profile.trace and not view.profile.sampler:
        evidence = ["Intel PT (an unknown share of the program's CPU time)"]
    evidence += [f"{samples:,} samples"] if view.profile.sampler else []
    if view.run.simulated:
        evidence.append(f"{count(instructions)} simulated instructions, libraries included")
    elif instructions is not None:
        share = view.counted_share()
        part = "an unknown share" if share is None else f"{share:.0%}"
        in_total = (each for each in view.run.functions if each.counted_joules is not None)
        least = "at least " * any(function.inexact for function in in_total)
        after = ", after LTO (-flto)" * _has_lto(view)
        amount = f"{least}{count(instructions)} counted instructions{after}"
        evidence.append(f"{amount}, in code with {part} of the energy")
    return f"Apportioned by {listed(evidence)}." if evidence else "Not apportioned."


def _has_lto(view: View) -> bool:
    """A function that was inlined into another file then has no row of its own."""
    return any("-flto" in (o.compiler_flags or "") for o in view.run.objects if o.instrumented)
