"""A comparison as text, JSON and rows of repeats."""

from collections.abc import Sequence

from greencc.analysis.compare.comparison import Candidate, Comparison
from greencc.analysis.compare.lines import compiler_flags
from greencc.base.statistics import PERCENTILES, POWER, Difference, Summary
from greencc.base.words import quantity
from greencc.measure.series import Procedure, Trial
from greencc.models.cpu_time import formula
from greencc.profile.model import Profile
from greencc.reports.breakdowns import repeats
from greencc.reports.schema import json_text
from greencc.reports.tables import Row
from greencc.reports.terminal import Page
from greencc.reports.view import view

_MOST_PLOT_CELLS = 72


def conditions(comparison: Comparison) -> Profile:
    """Return one run's profile. All the runs share its meter and machine."""
    return comparison.candidates[0].trials[0].profile


def unit(metric: str) -> str:
    return "J" if metric.endswith("_joules") else "s"


def title(metric: str, profile: Profile) -> str:
    """Return the name of a metric, with its basis."""
    if unit(metric) == "s":
        return "wall time" if metric == "wall_seconds" else "CPU time"
    if profile.model:
        return "modelled energy"
    return "measured energy" if metric == "total_joules" else "estimated program energy"


def basis(profile: Profile) -> str:
    if not (model := profile.model):
        domains = " + ".join(profile.domains)
        return f"Energy is measured by {profile.meter} over {domains}, idle included."
    low, high = model.range_of(1)
    span = f"The model range is ×{low:.2g} to ×{high:.2g}, and the intervals below leave it out."
    if not model.tenancy:
        return f"Energy is modelled, so this is comparing weighted {model.input}. {span}"
    what = "CPU time and the time in which any thread ran" if model.step_watts else "CPU time"
    return (
        f"Energy is modelled by {model.label} as "
        f"{formula(model.step_watts or 0, model.slope_watts or 0)}, "
        f"so this is comparing {what}. {span}"
    )


def verdict(comparison: Comparison, candidate: Candidate) -> str:
    first, metric = comparison.candidates[0], comparison.metric
    difference, what = candidate.differences[metric], title(metric, conditions(comparison))
    if difference.different:
        size = _size(abs(difference.change), first.summaries[metric], metric)
        direction = "more" if difference.change > 0 else "less"
        return f"{candidate.label} takes {size} {direction} {what} than {first.label}."
    size = _size(difference.detectable, first.summaries[metric], metric)
    return (
        f"No detectable difference in {what} between {first.label} and {candidate.label}. "
        f"These runs would find one of {size} or more, {POWER:.0%} of the time."
    )


def _size(amount: float, first: Summary, metric: str) -> str:
    return f"{amount / first.mean:.1%}" if first.mean else quantity(amount, unit(metric))


def show_comparison(page: Page, comparison: Comparison) -> None:
    candidates, profile = comparison.candidates, conditions(comparison)
    for candidate in candidates:
        page.say((candidate.label, "bold"), f"  {candidate.name}  ({len(candidate.trials)} runs)")
    page.say((basis(profile), "yellow" if profile.model else ""))
    # A modelled total has no idle part, so the program's part of it would say nothing new.
    beside = ["total_joules", *([] if profile.model else ["program_joules"]), "wall_seconds"]
    metrics = list(dict.fromkeys([comparison.metric, *beside]))
    for metric in metrics:
        page.say()
        _show_summaries(page, candidates, metric, title(metric, profile))
    page.say()
    _show_boxes(page, comparison)
    page.say()
    _show_tests(page, comparison, metrics)
    page.say()
    for candidate in candidates[1:]:
        page.say((verdict(comparison, candidate), "bold"))
    page.warn(comparison.warnings)


def _show_summaries(page: Page, candidates: Sequence[Candidate], metric: str, what: str) -> None:
    page.say((what[0].upper() + what[1:], "bold"))
    rows = []
    for candidate in candidates:
        summary = candidate.summaries[metric]
        figures = (summary.mean, summary.deviation, *summary.percentiles.values())
        rows.append([candidate.label, *(quantity(figure, unit(metric)) for figure in figures)])
    page.table(["", "Mean", "SD", *(f"p{percent}" for percent in PERCENTILES)], rows)


def _show_boxes(page: Page, comparison: Comparison) -> None:
    metric, candidates = comparison.metric, comparison.candidates
    low = min(candidate.summaries[metric].minimum for candidate in candidates)
    high = max(candidate.summaries[metric].maximum for candidate in candidates)
    indent = len(candidates[-1].label) + 2
    width = max(min(page.width - indent, _MOST_PLOT_CELLS), 20)
    what = title(metric, conditions(comparison))
    page.say((f"Spread of {what}", "bold"), ("  - range  = quartiles  █ median", "dim"))
    for candidate in candidates:
        summary, cells = candidate.summaries[metric], [" "] * width
        for mark, *ends in (
            ("-", summary.minimum, summary.maximum),
            ("=", summary.percentiles[25], summary.percentiles[75]),
            ("█", summary.percentiles[50], summary.percentiles[50]),
        ):
            left, right = (round((end - low) / (high - low or 1) * (width - 1)) for end in ends)
            cells[left : right + 1] = mark * (right + 1 - left)
        page.say(candidate.label.ljust(indent), ("".join(cells).rstrip(), "green"), wrap=False)
    start, end = (quantity(value, unit(metric)) for value in (low, high))
    page.say((" " * indent + start + end.rjust(width - len(start)), "dim"), wrap=False)


def _show_tests(page: Page, comparison: Comparison, metrics: Sequence[str]) -> None:
    (first, *others), profile = comparison.candidates, conditions(comparison)
    correction = f", corrected for {len(others)} tests" if len(others) > 1 else ""
    page.say((f"Paired t-test against {first.label}{correction}", "bold"))
    rows = [
        [f"{other.label}  {title(metric, profile)}", *effect(other.differences[metric], metric)]
        for other in others
        for metric in metrics
    ]
    page.table(["", *effect_headings(comparison)], rows)
    page.say(why_it_ended(comparison))


def why_it_ended(comparison: Comparison) -> str:
    """Say how many runs were tested, why no more were made, and what that did to the test."""
    rounds, looks = comparison.rounds, comparison.looks
    if not (looks and looks.early):
        return f"The test is on {rounds} runs of each."
    if comparison.stopped_early:
        why = f"Stopped after {rounds} of {looks.rounds} runs of each, since the answer was clear."
    elif rounds < looks.rounds:
        why = f"The test is on the {rounds} runs of each that ended."
    else:
        why = f"Made all {rounds} runs of each, since no earlier look settled every verdict."
    return f"{why} Intervals and p-values allow for looking early."


def effect_headings(comparison: Comparison) -> list[str]:
    return ["Change", f"{100 - comparison.alpha * 100:g}% interval", "p"]


def effect(difference: Difference, metric: str) -> list[str]:
    """Return the cells that go under `effect_headings`."""
    change, margin = difference.change, difference.margin
    if difference.relative_interval:
        figures = (difference.relative_change, *difference.relative_interval)
        middle, low, high = (f"{figure:+.1%}" for figure in figures)
    else:
        middle, low, high = (quantity(change + side * margin, unit(metric)) for side in (0, -1, 1))
    return [middle, f"{low} to {high}", f"{difference.p_value:.2g}"]


def trial_rows(names: Sequence[str], trials: Sequence[Trial]) -> list[Row]:
    """Return a row for each run, in order, with the conditions that it ran under."""
    flags = [compiler_flags(name) for name in names]  # an untraced run sees no binaries
    return [
        {"command": names[trial.command], "command_index": trial.command}
        | repeats(view(trial.profile))[0]
        | {"repeat": trial.number, "compiler_flags": flags[trial.command]}
        for trial in trials
    ]


def render_json(comparison: Comparison, procedure: Procedure, rows: Sequence[Row]) -> str:
    metric = comparison.metric
    commands = [
        {
            "label": candidate.label,
            "command": candidate.name,
            "different": candidate.differences[metric].different if index else None,
            "verdict": verdict(comparison, candidate) if index else None,
            "summaries": candidate.summaries,
            "differences": candidate.differences,
        }
        for index, candidate in enumerate(comparison.candidates)
    ]
    results = {"power": POWER, "procedure": procedure, "commands": commands, "repeats": rows}
    about = json_header(comparison) | {"idle": conditions(comparison).idle}
    return json_text(about | results | {"warnings": comparison.warnings}) + "\n"


def json_header(comparison: Comparison) -> Row:
    """Return the members of a JSON document that say how a comparison was measured and judged."""
    profile, keys = conditions(comparison), ("meter", "basis", "domains", "model", "machine")
    header = {key: getattr(profile, key) for key in keys}
    judged = ("metric", "alpha", "rounds", "stopped_early", "correction")
    return header | {"note": basis(profile)} | {key: getattr(comparison, key) for key in judged}
