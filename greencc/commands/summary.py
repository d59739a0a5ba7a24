"""What `run` and `import` print once they have stored a profile."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

from greencc.analysis.advice.ranking import advise
from greencc.base.words import quantity
from greencc.profile.model import Profile
from greencc.record.machine import rank
from greencc.reports.as_text import show_profile
from greencc.reports.findings import show_best
from greencc.reports.terminal import Page
from greencc.reports.view import view
from greencc.tracers.request import Tracing

_SUMMARY_ROWS = 10


def summarise(profile: Profile, path: Path) -> None:
    if not sys.stderr:
        return
    with suppress(OSError):  # a closed stderr must not cost the program's status
        page, shown, name = Page(sys.stderr), view(profile), shlex.quote(str(path))
        if rank() is not None:  # a screen from each rank would bury the job's own output
            joules = quantity(shown.run.totals.program_joules, "J")
            page.say(f"rank {rank()}: {joules} ({profile.basis} total) in {name}", wrap=False)
            return
        page.say()
        show_profile(page, shown, "function", _SUMMARY_ROWS)
        detail = "repeat" if profile.tracer == Tracing.NONE else "line"
        by = "reason" if shown.run.simulated else "region" if shown.run.regions else detail
        page.say((f"More: greencc report --by {by} {name}", "dim"), wrap=False)
        try:
            show_best(page, advise(profile, shown.run), name)
        except Exception as error:  # nor must a fault in a rule
            cause = f"The search for findings failed ({type(error).__name__}: {error})"
            page.say(("note: ", "dim"), f"{cause}. The profile is whole; please report this.")
