"""What an imported recording is of: which program, and how much of it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from greencc.base.notices import Notice
from greencc.tracers.perf_data import PerfData
from greencc.tracers.pt.trace import Trace

_TARGETS = re.compile(r" (?:-[a-zA-Z]*[pt]|--[pt]id)[= ]?(\d[\d,]*)")
_DELAY = re.compile(r" (?:-D|--delay)[= ]?-?[1-9]")
_SWITCHING_FILTER = re.compile(r"(?:^|,) *(?:start|stop|tracestop) ")
_NAME_LETTERS = 15


def recorded_command(
    path: Path, data: PerfData | None, program: str | None, thread_names: Mapping[int, str]
) -> list[str]:
    """Return what perf recorded, or else the file's name.

    `program` is the kernel's name for the first process that was seen to start.
    """
    words = data.command_line[1:] if data else []
    if data and not data.follows_its_command:  # a command then only says how long to record
        return _attached_names(data, thread_names) or [os.fspath(path)]
    for at, word in enumerate(words):
        if word == "--" or os.path.basename(word)[:_NAME_LETTERS] == program:
            return words[at + (word == "--") :] or [os.fspath(path)]
    return [os.fspath(path)]


def is_window(data: PerfData, thread_names: Mapping[int, str]) -> bool:
    """Return whether perf missed the start of the program's life."""
    # The option could also be the recorded command's, but the first event then starts with that.
    is_prompt = any(event.starts_at_exec for event in data.events[:1])
    is_delayed = not is_prompt and _DELAY.search(" ".join(data.command_line))
    return bool(is_delayed or _attached_names(data, thread_names))


def _attached_names(data: PerfData, thread_names: Mapping[int, str]) -> list[str]:
    """Return the names of the processes or threads that `perf record` was given by -p or -t."""
    found = not data.follows_its_command and _TARGETS.search(" ".join(data.command_line))
    ids = re.findall(r"\d{1,9}", found[1]) if found else []
    return list(dict.fromkeys(thread_names.get(int(each), f"pid{each}") for each in ids))


def mark_limits(trace: Trace, data: PerfData | None) -> list[Notice]:
    """Note in a trace what kept perf from recording all of the program, and warn of that."""
    if data and data.snapshots:
        trace.limited_by, trace.whole, option = "snapshots", False, "-S"
    elif data and data.address_filter:
        trace.limited_by, option = f"the address filter `{data.address_filter}`", "--filter"
        # Code inside a range is traced whenever it runs, so its counts are exact.
        trace.whole = not _SWITCHING_FILTER.search(data.address_filter)
    elif not data and trace.ends_at_branches:
        trace.limited_by, trace.whole, option = "an address filter", False, "--filter"
    else:
        return []
    return [
        Notice(
            "trace-limited",
            f"The trace was limited by {trace.limited_by}, so CPU time and counts are of the "
            "traced code alone. A model leaves the rest of the program's energy out, and a meter's "
            "log cannot tell it from the traced code's or from idle",
            f"Record without {option} for the whole program",
        )
    ]
