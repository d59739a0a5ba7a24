"""Copies of a revision and of the working tree. The repository is only ever read."""

import os
import shutil
from pathlib import Path

from greencc.base.cleanup import captured, scratch_folder
from greencc.base.errors import Absent, Failed, NotStored
from greencc.base.files import NO_ROOM
from greencc.base.processes import inherited_environment

# A hook is given these, and they would lead git from a copy back to the user's repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# The defaults of these would write into .git, run the user's programs, or leave files out.
_SETTINGS = (
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
)
_SUBMODULE_MODE = "160000"
_LEAST_ROOM_BYTES = 1 << 20
_MORE_ROOM = "set TMPDIR to a folder with room for two copies of the checkout"


def environment_without_repository() -> dict[str, str]:
    return {k: v for k, v in inherited_environment().items() if k not in _REPOSITORY_VARIABLES}


def find_checkout() -> Path:
    remedy = "run `greencc gate` inside a git checkout"
    return Path(_git(Path.cwd(), "rev-parse", "--show-toplevel", remedy=remedy).removesuffix("\n"))


def find_commit(checkout: Path, revision: str) -> str:
    remedy = f"check --base {revision}, and fetch it if the clone is shallow"
    arguments = ("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    return _git(checkout, *arguments, remedy=remedy).strip()


def copy_revision(checkout: Path, commit: str, target: Path) -> None:
    """Through an index of its own, since `git archive` would obey export-ignore."""
    target.mkdir(parents=True, exist_ok=True)
    remedy = f"fetch {commit[:12]} into {checkout}"
    with scratch_folder() as scratch:
        index = os.path.join(scratch, "index")
        _git(checkout, "read-tree", commit, index=index, remedy=remedy)
        _git(checkout, "checkout-index", "-a", f"--prefix={target}/", index=index, remedy=remedy)
    for entry in _git(checkout, "ls-tree", "-r", "-z", commit, remedy=remedy).split("\0"):
        facts, _, name = entry.partition("\t")
        if facts.startswith(_SUBMODULE_MODE) and (checkout / name / ".git").exists():
            copy_revision(checkout / name, facts.split()[2], target / name)


def copy_working_tree(checkout: Path, target: Path) -> None:
    """What is tracked or could be, as it is on disk. Ignored files are earlier builds."""
    target.mkdir(parents=True, exist_ok=True)
    arguments = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    listing = _git(checkout, *arguments, remedy="mend the checkout")
    for name in filter(None, set(listing.split("\0"))):
        source, copy = checkout / name, target / name
        if source.is_symlink() or source.is_file():
            _copy(source, copy)
        elif (source / ".git").exists():
            copy_working_tree(source, copy)


def _copy(source: Path, copy: Path) -> None:
    try:
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, copy, follow_symlinks=False)
    except OSError as error:
        remedy = _MORE_ROOM if error.errno in NO_ROOM else "make it readable, or have git ignore it"
        raise NotStored(f"cannot copy {source}: {error.strerror}", remedy) from error


def _git(folder: Path, *arguments: str, remedy: str, index: str | None = None) -> str:
    environment = environment_without_repository() | ({"GIT_INDEX_FILE": index} if index else {})
    command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    if not shutil.which("git"):
        raise Absent("there is no git on PATH", "install it")
    git = captured(command, cwd=folder, env=environment)
    if git.returncode:
        said = git.stderr.strip().partition("\n")[0].removeprefix("fatal: ").removeprefix("error: ")
        full = index and shutil.disk_usage(os.path.dirname(index)).free < _LEAST_ROOM_BYTES
        raise Failed(f"git {arguments[0]}: {said}", f"{_MORE_ROOM if full else remedy}")
    return git.stdout
