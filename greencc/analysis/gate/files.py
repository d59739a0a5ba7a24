"""The profiles on disk that are compared."""

from functools import partial
from pathlib import Path

from greencc.analysis.gate.judgement import Decision, Suite, compare_profiles, compare_suites
from greencc.analysis.gate.policy import Policy
from greencc.base.errors import BadInput
from greencc.profile.store import read_profile

SUFFIX = ".greencc"
_TABLES = ("objects", "functions", "blocks", "instructions", "sources", "frames")
_read = partial(read_profile, tables=_TABLES)


def compare_paths(before: Path, after: Path, policy: Policy) -> Decision:
    """Two profiles, or two folders of them."""
    if before.is_dir() and after.is_dir():
        return compare_suites(_suite(before), _suite(after), policy)
    for folder, other in ((before, after), (after, before)):
        if folder.is_dir():
            raise BadInput(f"{folder} is a folder and {other} is not", "name two of a kind")
    return compare_profiles(_read(before), _read(after), policy, after.stem)


def find_profiles(folder: Path) -> dict[str, Path]:
    """By the name of their test."""
    paths = (path for path in folder.rglob(f"*{SUFFIX}") if path.is_file())
    return {str(path.relative_to(folder)).removesuffix(SUFFIX): path for path in paths}


def _suite(folder: Path) -> Suite:
    if not (paths := find_profiles(folder)):
        raise BadInput(f"{folder} holds no *{SUFFIX} profile", "run the tests under greencc first")
    return {name: partial(_read, path) for name, path in paths.items()}
