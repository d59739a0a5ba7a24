"""Simulated readings of a machine whose weights are known."""

import numpy as np

from greencc.analysis.calibrate.observations import Observations

KNOWN_NANOJOULES = {"cycles": 1.2, "instructions": 0.6, "cache-misses": 60, "branch-misses": 40}
KNOWN_IDLE_WATTS = 15


def simulate(seed: int, rows: int, noise: float = 0.03) -> Observations:
    """Varied loads on up to eight CPUs, with a relative error in every reading."""
    random = np.random.default_rng(seed)
    cycles = 3e9 * random.uniform(0.05, 8, rows)
    events = {
        "cycles": cycles,
        "instructions": cycles * random.uniform(0.1, 4, rows),
        "cache-misses": cycles * 0.03 * random.uniform(0, 1, rows) ** 3,
        "branch-misses": cycles * 0.05 * random.uniform(0, 1, rows) ** 3,
    }
    watts = KNOWN_IDLE_WATTS + sum(events[e] * nj for e, nj in KNOWN_NANOJOULES.items()) / 1e9
    noisy = watts * random.normal(1, noise, rows)
    return Observations("simulated readings", noisy, np.arange(rows) % 10, events)
