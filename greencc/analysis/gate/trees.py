"""Copies of a revision and of the working tree. The repository is only ever read."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from greencc.base.cleanup import captured, scratch_folder
from greencc.base.errors import Absent, Failed, NotStored
from greencc.base.files import NO_ROOM
from greencc.base.processes import environment_without_repository

# The defaults of these would write into .git, run the user's programs, or leave files out.
_SETTINGS = (
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
)
# These decide whether a file counts as changed, and how long a short hash is.
_COPIED_SETTINGS = r"^core\.(abbrev|autocrlf|eol|filemode|ignorecase|symlinks)$"
_MOST_COPIED_OBJECT_BYTES = 512 << 20
_CMAKE_CACHE = "CMakeCache.txt"
_MACHINE_CODE_STARTS = (b"\x7fELF", b"!<ar", b"BC\xc0\xde")  # ELF, archives and LLVM bitcode
_SUBMODULE_MODE = "160000"
_LEAST_ROOM_BYTES = 1 << 20
_MORE_ROOM = "set TMPDIR to a folder with room for two copies of the checkout"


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
    _add_repository(checkout, target, commit)


def copy_working_tree(checkout: Path, target: Path) -> None:
    """Copy what is tracked or could be, as it is on disk, but no product of a build."""
    target.mkdir(parents=True, exist_ok=True)
    tracked, others = _listed(checkout, "--cached"), _listed(checkout, "--others")
    for name in tracked | (others - _build_products(checkout, tracked, others)):
        source, copy = checkout / name, target / name
        if source.is_symlink() or source.is_file():
            _copy(source, copy)
        elif (source / ".git").exists():
            copy_working_tree(source, copy)
    _add_repository(checkout, target, None)


def _listed(checkout: Path, kind: str) -> set[str]:
    arguments = ("ls-files", "-z", kind, "--exclude-standard")
    return set(_git(checkout, *arguments, remedy="mend the checkout").split("\0")) - {""}


def _build_products(checkout: Path, tracked: set[str], others: set[str]) -> set[str]:
    """Return the untracked files that a build made.

    In a copy, make would take such an object for up to date, and CMake would refuse its cache.
    """
    products = {name for name in others if _is_machine_code(checkout / name)}
    for cache in (name for name in others if os.path.basename(name) == _CMAKE_CACHE):
        folder = cache.removesuffix(_CMAKE_CACHE)
        has_sources = any(name.startswith(folder) for name in tracked)
        starts = (cache, f"{folder}CMakeFiles/") if has_sources else (folder,)
        products |= {name for name in others if name.startswith(starts)}
    return products


def _is_machine_code(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4) in _MACHINE_CODE_STARTS


def files_in(copies: Iterable[Path]) -> set[str]:
    """Return the path of each file from the top of its copy."""
    files = set()
    for copy in copies:
        for folder, inner, names in os.walk(copy):
            inner[:] = [name for name in inner if name != ".git"]
            files |= {os.path.relpath(os.path.join(folder, name), copy) for name in names}
    return files


def _add_repository(checkout: Path, target: Path, commit: str | None) -> None:
    """Give a copy a repository of its own, at a commit or else in the checkout's state.

    It has the history, branches and tags, and no remote, hook or link to the user's work tree.
    """

    def ask(*arguments: str) -> str:
        with suppress(Failed):  # git fails to say "none": no branch, no commit, no such setting
            return _git(checkout, *arguments, remedy="").removesuffix("\n")
        return ""

    own = target / ".git"
    private, common = (checkout / ask("rev-parse", o) for o in ("--git-dir", "--git-common-dir"))
    head, branch = ask("rev-parse", "--verify", "-q", "HEAD"), ask("symbolic-ref", "-q", "HEAD")
    settings = ask("config", "--get-regexp", _COPIED_SETTINGS).splitlines()
    config = ["[core]", *(one.removeprefix("core.").replace(" ", " = ", 1) for one in settings)]
    if ask("rev-parse", "--show-object-format") == "sha256":
        config += ["repositoryFormatVersion = 1", "[extensions]", "objectFormat = sha256"]
    kinds = "refs/heads", "refs/tags", "refs/remotes"
    texts = {
        "config": "\n".join([*config, "[gc]", "auto = 0", "[maintenance]", "auto = false"]),
        "packed-refs": ask("for-each-ref", "--format=%(objectname) %(refname)", *kinds),
        "HEAD": f"ref: {branch}" if branch and commit in (None, head) else commit or head,
        branch: head,  # CMake's version stamps read this file
        "objects/info/alternates": "\n".join(_copy_objects(common / "objects", own / "objects")),
    }
    try:
        for folder in ("refs", "objects"):
            (own / folder).mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            if name and text:
                (own / name).parent.mkdir(parents=True, exist_ok=True)
                (own / name).write_bytes(os.fsencode(f"{text}\n"))
    except OSError as error:
        raise NotStored(f"cannot write in {own}: {error.strerror}", _MORE_ROOM) from error
    state = {name: common / name for name in ("shallow", "info/exclude", "info/attributes")}
    if not commit:
        state |= {path.name: path for path in (private / "index", *private.glob("sharedindex.*"))}
    for name, path in state.items():
        if path.is_file():
            _copy(path.resolve(), own / name)
    if commit:
        _git(target, "read-tree", commit, remedy=_MORE_ROOM)
    with suppress(Failed):  # until this, `git diff-index` takes every file for changed
        _git(target, "update-index", "-q", "--unmerged", "--refresh", remedy="")


def _copy_objects(source: Path, target: Path) -> list[str]:
    """Return the stores that the copy must borrow from.

    Git sets the time of a borrowed or hard-linked object when it would write the same one, so
    objects are copied unless they are too large.
    """
    sizes = {}
    for path in (*source.glob("[0-9a-f][0-9a-f]/*"), *source.glob("pack/*pack-*")):
        with suppress(OSError):
            sizes[path] = path.stat().st_size
    if sum(sizes.values()) > _MOST_COPIED_OBJECT_BYTES:
        return [str(source)]
    for path in sizes:
        try:
            _copy(path.resolve(), target / path.relative_to(source))
        except NotStored:
            if path.exists():
                raise
            return [str(source)]  # git is packing the repository at this moment
    with suppress(OSError):
        lines = os.fsdecode((source / "info/alternates").read_bytes()).splitlines()
        return [str(source / line) for line in lines if line and not line.startswith("#")]
    return []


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
