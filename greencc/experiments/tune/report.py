"""What `greencc tune` found, as text, Markdown, JSON and CSV."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from greencc.base.statistics import Difference
from greencc.base.words import listed, quantity
from greencc.experiments.tune.plan_folder import CMAKE_FILE, FLAGS_FILE
from greencc.experiments.tune.result import FINALIST, REFERENCE, Result, Variant
from greencc.experiments.tune.views import Table, method, metric_title, row, sensitivity, write_page
from greencc.reports.as_csv import render_csv
from greencc.reports.comparison import conditions, effect, effect_headings, json_header, unit
from greencc.reports.schema import json_text
from greencc.reports.tables import Row


@dataclass(frozen=True)
class Outcome:
    result: Result
    folder: Path
    """Where the plan goes, if there is a winner."""
    held_out: bool
    """The command that was judged is not among those that trained PGO."""
    seconds: float

    @property
    def winner(self) -> Variant | None:
        return self.result.best(FINALIST, REFERENCE)


def verdict(outcome: Outcome) -> str:
    result, winner, what = outcome.result, outcome.winner, metric_title(outcome.result)
    if winner is None or winner.difference is None:
        tests = [one.difference for one in result.variants if one.difference]
        why = "Every variant was rejected." if result.tried else "No lever was tried."
        if any(not one.rejected for one in result.tried):
            why = "No lever did better than the baseline."
        return f"No detectable saving in {what}. {sensitivity(result, tests) if tests else why}"
    interval = ""
    if ends := winner.difference.relative_interval:
        level = 100 - result.comparison.alpha * 100
        interval = f" ({level:g}% interval {-ends[1]:.1%} to {-ends[0]:.1%})"
    names = [choice.name for choice in winner.recipe.choices]
    slower = (winner.compile_seconds or 0) / (result.baseline.compile_seconds or 1)
    return (
        f"With {listed(names, len(names))}, the program takes {-winner.change:.1%} less {what}"
        f"{interval}. Its code changes by {result.growth(winner):+.1%}, and a build takes "
        f"{slower:.1f} times the CPU time."
    )


def label(variant: Variant) -> str:
    """A step starts with a plus if the build that it adds to is shown too."""
    if not (variant.parent and variant.parent.parent):
        return variant.name
    if variant.parent.summary:
        return f"+ {variant.name}"
    return ", ".join(choice.name for choice in variant.recipe.choices)


def measured(result: Result) -> list[Variant]:
    """Return the baseline, the steps in order, and then the reference."""
    return sorted(
        (one for one in result.variants if one.summary), key=lambda v: v.role == REFERENCE
    )


def write_report(file: TextIO, form: str, outcome: Outcome) -> None:
    result = outcome.result
    if form == "json":
        file.write(json_text(_document(outcome)) + "\n")
    elif form == "csv":
        rows = [_row(result, variant) for variant in result.variants]
        file.write(render_csv(rows, conditions(result.comparison).basis))
    else:
        said = " ".join([verdict(outcome), *caveats(outcome)])
        write_page(file, form, _table(result), _notes(outcome), said, _endings(outcome))


def _table(result: Result) -> Table:
    metric, rows = result.comparison.metric, []
    for variant in measured(result):
        assert variant.summary
        test = variant.difference
        step = _step(variant.step, metric) if variant.step and variant.role == FINALIST else ""
        figures = [*(effect(test, metric)[:2] if test else ["", ""]), step]
        code = f"{result.growth(variant):+.0%}" if test else quantity(variant.code_bytes or 0, "B")
        mean, seconds = quantity(variant.summary.mean, unit(metric)), variant.compile_seconds or 0
        rows.append([label(variant), mean, *figures, code, quantity(seconds, "s")])
    effects = effect_headings(result.comparison)[:2]
    return ["Build", "Mean", *effects, "This step", "Code", "Compile"], rows


def _step(step: Difference, metric: str) -> str:
    if step.relative_interval is None:
        return effect(step, metric)[0]
    low, high = step.relative_interval
    return f"{step.relative_change:+.1%} ±{(high - low) / 2:.1%}"


def _notes(outcome: Outcome) -> list[str]:
    result = outcome.result
    others = [one for one in result.tried if one not in result.variants]
    notes = [method(result)]
    if no_gain := [
        f"{v.name} ({v.screened:+.1%})" for v in others if v.screened and not v.rejected
    ]:
        notes.append(f"Not kept, by their change in the search's own runs: {', '.join(no_gain)}.")
    rejected = (one for one in dict.fromkeys([*result.tried, *result.variants]) if one.rejected)
    notes += dict.fromkeys(f"Rejected {one.name}: {one.rejected}." for one in rejected)
    reasons: dict[str, list[str]] = {}
    for name, *why in result.skipped:
        reasons.setdefault("; ".join(filter(None, why)), []).append(name)
    return notes + [
        f"Left out {listed(names, len(names))}: {why}." for why, names in reasons.items()
    ]


def caveats(outcome: Outcome) -> list[str]:
    choices = outcome.winner.recipe.choices if outcome.winner else ()
    said = [choice.caveat for choice in choices if choice.caveat]
    if any(choice.lever == "pgo" for choice in choices) and not outcome.held_out:
        said.append(
            "PGO was trained on the same command that was judged, so other inputs may save less: "
            "give others with --train."
        )
    # The search's own few runs may keep a library that the verdict's runs see no gain from.
    for step in outcome.winner.lineage() if outcome.winner else ():
        added = [one for one in step.recipe.choices if one.name == step.name and one.libraries]
        if added and step.step and not (step.step.different and step.step.change < 0):
            said.append(
                f"These runs confirm no gain from {step.name} alone: --skip {added[0].lever} "
                "searches without it."
            )
    return said


def _endings(outcome: Outcome) -> list[str]:
    folder, lines = outcome.folder, []
    if winner := outcome.winner:
        named = shlex.quote(str(folder.absolute()))
        part = " without the inline plan" * bool(winner.recipe.rules)
        lines = [
            f"Wrote {folder}. Rebuild from clean with GREENCC_TUNE={named}",
            f"For clang alone{part}, see {folder / CMAKE_FILE} or {folder / FLAGS_FILE}",
        ]
    elif (folder / CMAKE_FILE).exists():
        lines = [f"The earlier plan in {folder} was not measured, and is left as it was."]
    return lines + [f"warning: {warning}" for warning in outcome.result.warnings]


def _row(result: Result, variant: Variant) -> Row:
    step = variant.step
    low, high = (step and step.relative_interval) or (None, None)
    return row(result, variant) | {
        "parent": variant.parent and variant.parent.name,
        "step_change": step and step.relative_change,
        "step_low": low,
        "step_high": high,
    }


def _document(outcome: Outcome) -> dict[str, object]:
    result, winner = outcome.result, outcome.winner

    def described(variant: Variant) -> Row:
        levers = {choice.lever: choice.name for choice in variant.recipe.choices}
        return _row(result, variant) | {"levers": levers, "screened_change": variant.screened}

    return json_header(result.comparison) | {
        "verdict": verdict(outcome),
        "caveats": caveats(outcome),
        "winner": winner and described(winner),
        "plan": winner and str(outcome.folder),
        "held_out": outcome.held_out,
        "limit_bytes": result.limit_bytes,
        "seconds": outcome.seconds,
        "variants": [described(one) for one in result.variants],
        "tried": [described(one) for one in result.tried],
        "skipped": [one._asdict() for one in result.skipped],
        "warnings": result.warnings,
    }
