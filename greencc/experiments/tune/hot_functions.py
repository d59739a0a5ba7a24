"""The functions that a PGO profile matters most for. A later build warns if they have changed."""

import os
import re
from collections import Counter

from greencc.base.cleanup import captured
from greencc.experiments.tune.builder import Builder
from greencc.experiments.tune.levers.pgo import PROFILE
from greencc.experiments.tune.project import source_path
from greencc.experiments.tune.recipe import Recipe

# A static function's name starts with its file's, and `;` or, before LLVM 18, `:`.
_RECORD = re.compile(r"^  (?:(.+)[;:])?([^\s;:]+):\n(?:    .*\n)*?    Block counts: \[(.*)\]", re.M)
_LEAST_SHARE = 0.01


def hot_functions(builder: Builder, recipe: Recipe) -> dict[str, dict[str, float]]:
    """Return each one's share of the counts, by how the path of a source that defines it ends."""
    if (choice := recipe.choice("pgo")) is None:
        return {}
    left = _hot_shares(builder, f"{choice.folder}/{PROFILE}")
    everything = {source_path(unit) for unit in builder.folder.units.values()}
    root = _root(sorted(everything), str(builder.folder.path))
    sources = {key: source_path(unit) for key, unit in builder.project.units.items()}
    files, found = Counter(map(os.path.basename, sources.values())), {}
    for unit, path in sorted(builder.objects(Recipe()).items()):
        name = os.path.basename(sources[unit])
        defined = _defined_symbols(builder, str(path))
        # A static function may be inlined away, and is then known only by its file's name.
        own = [k for k in left if k[0] in ("", name) and (k[1] in defined or files[k[0]] == 1)]
        if own and sources[unit].startswith(root):
            shares = {key[1]: round(left.pop(key), 3) for key in own}
            found[os.path.relpath(sources[unit], root)] = shares
    endings = tuple(f"/{ending}" for ending in found)
    alike = (
        path for path in sorted(everything) if path.endswith(endings) and path.startswith(root)
    )
    return {os.path.relpath(path, root): {} for path in alike} | found


def _hot_shares(builder: Builder, profile: str) -> dict[tuple[str, str], float]:
    """Return shares by a static function's file, or else "", and by symbol."""
    show = [builder.toolchain.require("llvm-profdata"), "show", "--all-functions", "--counts"]
    counts: Counter[tuple[str, str]] = Counter()
    for file, symbol, blocks in _RECORD.findall(captured([*show, profile]).stdout):
        counts[file, symbol] += sum(map(int, re.findall(r"\d+", blocks)))
    total = counts.total() or 1
    return {name: count / total for name, count in counts.items() if count >= _LEAST_SHARE * total}


def _root(sources: list[str], build: str) -> str:
    """Return the folder that the sources share, leaving out those that the build generates."""
    written = [path for path in sources if not path.startswith(f"{build}/")]
    is_in_tree = not os.path.exists(f"{build}/CMakeCache.txt") or not written
    return os.path.commonpath([os.path.dirname(p) for p in (sources if is_in_tree else written)])


def _defined_symbols(builder: Builder, path: str) -> set[str]:
    listing = [builder.toolchain.require("llvm-nm"), "--defined-only", "--format=just-symbols"]
    return set(captured([*listing, path]).stdout.split())
