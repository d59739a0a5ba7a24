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
    show = [builder.toolchain.require("llvm-profdata"), "show", "--all-functions", "--counts"]
    counts: Counter[tuple[str, str]] = Counter()
    for file, symbol, blocks in _RECORD.findall(
        captured([*show, f"{choice.folder}/{PROFILE}"]).stdout
    ):
        counts[file, symbol] += sum(map(int, re.findall(r"\d+", blocks)))
    total = counts.total() or 1
    left = {name: n / total for name, n in counts.items() if n >= _LEAST_SHARE * total}
    sources = {key: source_path(unit) for key, unit in builder.project.units.items()}
    files, found = Counter(map(os.path.basename, sources.values())), {}
    root = _root(list(sources.values()), str(builder.folder.path))
    for unit, path in sorted(builder.objects(recipe).items()):
        name = os.path.basename(sources[unit])
        defined = _defined_symbols(builder, str(path))
        # A static function may be inlined away, and is then known only by its file's name.
        own = [
            k for k in left if (k[0] == name and files[name] == 1) or (not k[0] and k[1] in defined)
        ]
        if own and sources[unit].startswith(root):
            shares = {key[1]: round(left.pop(key), 3) for key in own}
            found[os.path.relpath(sources[unit], root)] = shares
    return found


def _root(sources: list[str], build: str) -> str:
    """Return the folder that the sources share, leaving out those that the build generates."""
    written = [path for path in sources if not path.startswith(f"{build}/")]
    is_in_tree = not os.path.exists(f"{build}/CMakeCache.txt") or not written
    return os.path.commonpath([os.path.dirname(p) for p in (sources if is_in_tree else written)])


def _defined_symbols(builder: Builder, path: str) -> set[str]:
    listing = [builder.toolchain.require("llvm-nm"), "--defined-only", "--format=just-symbols"]
    return set(captured([*listing, path]).stdout.split())
