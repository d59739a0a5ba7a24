"""What `greencc calibrate` fitted."""

from collections.abc import Iterable

from greencc.analysis.calibrate.observations import Models
from greencc.reports.terminal import Page


def show_calibration(
    page: Page, source: str, models: Models, stored: str | None, warnings: Iterable[str]
) -> None:
    def say(text: str = "") -> None:
        page.say(text, wrap=False)

    def heading(title: str, part: str) -> None:
        say(f"{title} (held-out error above idle: {models.errors[part]:.1%})")

    say(f"Fitted on {source}.")
    say()
    say(f"Idle power: {models.idle_watts:.2f} W")
    if watts := models.cpu_watts:
        heading("Power per busy CPU", "cpu_watts")
        say(f"  {watts.watts:.3g} W, from {watts.low_watts:.3g} to {watts.high_watts:.3g} W")
        if line := watts.line:
            say(f"Step and slope, used in its place (held-out error above idle: {line.error:.1%})")
            say(f"  {line.step_watts:.3g} W while any thread runs, for model:dedicated")
            say(f"  {line.slope_watts:.3g} W per busy CPU, for that and model:shared")
        else:
            say("  The loads show no step and slope, so model:dedicated will have no step.")
    if events := models.events:
        heading("Energy per event", "events")
        page.table([], [(name, f"{nj:.4g} nJ") for name, nj in events.nanojoules.items()], indent=2)
        if models.total_error is not None:
            say(f"  Held-out error of the whole reading, idle included: {models.total_error:.1%}")
        if events.beats_cpu_time is False:
            say("  CPU time did better on held-out loads, so only --meter events will use these.")
    if costs := models.costs:
        heading(f"Instruction costs, as factors of {costs.table}", "costs")
        page.table(
            [], [(kind, f"{factor:.3g}") for kind, factor in costs.factors.items()], indent=2
        )
    say()
    for warning in warnings:
        say(f"Warning: {warning}")
    say(f"Stored in {stored}" if stored else "Nothing was stored.")
