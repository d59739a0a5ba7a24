"""The profiles on disk that are compared."""

from functools import partial
from pathlib import Path

from greencc.analysis.gate.judgement import Decision
from greencc.analysis.gate.judging import Side, Suite, compare_pair, compare_suites
from greencc.analysis.gate.policy import Policy
from greencc.base.errors import BadInput
from greencc.profile.model import TABLES, Profile
from greencc.profile.store import read_profile

SUFFIX = ".greencc"
SIMULATED_SUFFIX = ".simulated"
"""Added to a profile's name, it is that of a simulation of the same build."""
_UNUSED = ("threads", "power", "domains", "shares", "timeline")
_TABLES = [name for name in TABLES if name not in _UNUSED]


def compare_paths(before: Path, after: Path, policy: Policy) -> Decision:
    """Two profiles, or two folders of them."""
    if before.is_dir() and after.is_dir():
        return compare_suites(_suite(before), _suite(after), policy)
    for folder, other in ((before, after), (after, before)):
        if folder.is_dir():
            raise BadInput(f"{folder} is a folder and {other} is not", "name two of a kind")
    return compare_pair(read_side(before), read_side(after), policy, after.stem)


def find_profiles(folder: Path) -> dict[str, Path]:
    """Return the profiles below a folder, by the name of their test."""
    paths = (path for path in folder.rglob(f"*{SUFFIX}") if path.is_file())
    return {str(path.relative_to(folder)).removesuffix(SUFFIX): path for path in paths}


def _suite(folder: Path) -> Suite:
    if not (paths := find_profiles(folder)):
        raise BadInput(f"{folder} holds no *{SUFFIX} profile", "run the tests under greencc first")
    return {name: partial(read_side, path) for name, path in paths.items()}


def simulation_of(path: Path) -> Path:
    return path.with_name(path.name + SIMULATED_SUFFIX)


def read_side(path: Path) -> Side:
    timed = read_profile(path, _TABLES)
    if simulation_of(path).is_file():
        simulated = read_profile(simulation_of(path), _TABLES)
        # The profile may have been recorded again, of another build.
        if _builds(simulated) == _builds(timed):
            return Side(timed, simulated)
    return Side(timed)


def _builds(profile: Profile) -> set[str | None]:
    return {binary.build_id for binary in profile.runs[0].objects if binary.instrumented}
