"""How far function shares are from perf's, beside how far perf's are from its own."""

import subprocess
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import permutations, product
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.commands import output_of, usage_of
from benchmarks.profilers import perf_record
from benchmarks.whole_program.subjects import Subject
from greencc.attribute.kernel import KERNEL_FILE
from greencc.binary.debug_files import SYMBOLS, file_with
from greencc.binary.elf import Elf
from greencc.profile.model import KERNEL, Run

Key = tuple[str, str]
"""A file's name, and a function's address in it. The two tools choose different aliases."""
Shares = dict[Key, float]

_KERNEL = KERNEL_FILE.path


def sampled_by_perf(subject: Subject, folder: Path) -> Counter[Key]:
    data = folder / "perf.data"
    with subject() as command:
        usage_of(perf_record(data, command, stacks=False))
    samples: Counter[Key] = Counter()
    script = output_of("perf", "script", "--no-demangle", "-F", "ip,sym,dso", "-i", data)
    for line in script.splitlines():
        address, symbol, path = line.split(None, 2)
        in_kernel = int(address, 16) >> 63
        samples[_key(_KERNEL if in_kernel else path[1:-1], symbol)] += 1
    return samples


def of_profile(run: Run) -> Shares:
    shares: Shares = {}
    for row in run.functions:
        path = _KERNEL if row.name == KERNEL else row.name
        path = path if row.object is None else run.objects[row.object].path
        key = _key(path, row.symbol or row.name)
        shares[key] = shares.get(key, 0) + row.joules
    return shares


def _key(path: str, symbol: str) -> Key:
    return Path(path).name, _addresses(path).get(symbol.partition("@@")[0], "no symbol")


@cache
def _addresses(path: str) -> dict[str, str]:
    if path == _KERNEL:
        listing = Path("/proc/kallsyms").read_text()
    elif Path(path).is_file():
        source = file_with(Elf(path), SYMBOLS)
        command = ["nm", "--defined-only", *([source.path] if source else ["-D", path])]
        listing = subprocess.run(command, capture_output=True, text=True).stdout
    else:
        return {}
    rows = (line.split() for line in listing.splitlines())
    return {row[2].partition("@")[0]: row[0] for row in rows if len(row) > 2}


def against_perf(
    runs: Sequence[Run], by_perf: Sequence[Counter[Key]], names_kernel: bool
) -> tuple[int, float, float]:
    """Return the number of samples, the mean distance from perf, and perf's from itself.

    perf's samples are thinned at random to as many as greencc took.
    """
    samples = round(fmean(sum(row.samples for row in run.functions) for run in runs))
    chance = np.random.default_rng(0)

    def thinned(counts: Counter[Key]) -> Shares:
        kept = chance.multivariate_hypergeometric([*counts.values()], min(samples, counts.total()))
        return dict(zip(counts, kept.tolist(), strict=True))

    def distance(one: Shares, other: Shares) -> float:
        """The part of the whole that must move to other functions for the two to agree."""
        gaps: dict[Key, float] = {}
        for shares, sign in ((one, 1), (other, -1)):
            whole = sum(shares.values())
            for key, amount in shares.items():
                key = key if names_kernel or key[0] != _KERNEL else (_KERNEL, "")
                gaps[key] = gaps.get(key, 0) + sign * amount / whole
        return sum(map(abs, gaps.values())) / 2

    ours = (distance(of_profile(run), thinned(counts)) for run, counts in product(runs, by_perf))
    own = (distance(thinned(one), thinned(other)) for one, other in permutations(by_perf, 2))
    return samples, fmean(ours), fmean(own)
