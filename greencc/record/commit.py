"""Asks git which commit a folder is at. No failure here stops a run."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

from greencc.base.cleanup import child
from greencc.base.processes import environment_without_repository
from greencc.profile.header import Commit

_TIMEOUT_SECONDS = 0.5
_SUBJECT_CHARACTERS = 200
# Without optional locks, git does not refresh the index, so the user's own git never waits for it.
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null")
_STATUS = ("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")


@cache
def commit_of(folder: str) -> Commit | None:
    """Return the commit that is checked out. The repeats of a run share one answer."""
    path = Path(os.path.abspath(folder))
    if not (top := next((up for up in (path, *path.parents) if os.path.exists(up / ".git")), None)):
        return None
    # Unlike `log`, this ignores the user's formats, and has a shallow clone's parents.
    stored = _ask(folder, "rev-list", "--max-count=1", "--header", "--encoding=UTF-8", "HEAD", "--")
    header, _, message = (stored or "").rstrip("\0").partition("\n\n")
    if not (committed := re.search(r"^committer .* (\d{1,11}) \S+$", header, re.MULTILINE)):
        return None
    changes = _ask(folder, *_STATUS, "--no-renames")
    return Commit(
        hash=header.partition("\n")[0],
        committed_at=int(committed[1]),
        subject=message.strip().partition("\n")[0][:_SUBJECT_CHARACTERS],
        dirty=None if changes is None else bool(changes),
        parents=re.findall(r"^parent (\w+)$", header, re.MULTILINE),
        top=str(top),
    )


def _ask(folder: str, *arguments: str) -> str | None:
    """Return what git printed, or None if it is missing, failed or took too long."""
    environment = environment_without_repository()
    try:
        with child(
            [*_GIT, *arguments],
            cwd=folder,
            env=environment | {"GIT_NO_LAZY_FETCH": "1"},
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as git:
            printed, _ = git.communicate(timeout=_TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if git.returncode else printed.decode(errors="replace")
