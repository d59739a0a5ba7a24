"""What `run` and `import` print once they have stored a profile."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

from greencc.analysis.advice.ranking import advise
from greencc.base.job import rank
from greencc.base.words import quantity
from greencc.profile.model import Profile
from greencc.reports.as_text import show_profile
from greencc.reports.findings import best_lines
from greencc.reports.terminal import Page, Styled
from greencc.reports.view import View, view
from greencc.tracers.request import Tracing

_SUMMARY_ROWS = 10  # of functions and findings together, so that all fits one screen


def summarise(profile: Profile, path: Path) -> None:
    if not sys.stderr:
        return
    with suppress(OSError):  # a closed stderr must not cost the program's status
        page, shown, name = Page(sys.stderr), view(profile), shlex.quote(str(path))
        if rank() is not None:  # a screen from each rank would bury the job's own output
            joules = quantity(shown.run.totals.program_joules, "J")
            page.say(f"rank {rank()}: {joules} ({profile.basis} total) in {name}", wrap=False)
            return
        closing = _closing(shown, name)
        page.say()
        show_profile(page, shown, "function", _SUMMARY_ROWS - len(closing))
        detail = "repeat" if profile.tracer == Tracing.NONE else "line"
        by = "reason" if shown.run.simulated else "region" if shown.run.regions else detail
        page.say((f"More: greencc report --by {by} {name}", "dim"), wrap=False)
        for line in closing:
            page.say(*line, wrap=False)


def _closing(shown: View, name: str) -> list[list[Styled]]:
    try:
        return best_lines(advise(shown.profile, shown.run), name)
    except Exception as error:  # a fault in a rule must not cost the program's status
        cause = f"The search for findings failed ({type(error).__name__}: {error})"
        return [[("note: ", "dim"), f"{cause}. The profile is whole; please report this."]]
