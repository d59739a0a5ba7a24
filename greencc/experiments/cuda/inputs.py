"""What a model makes of the features: their logarithms, and a few quantities derived from them."""

import numpy as np

from greencc.experiments.cuda.kinds import KINDS

Columns = dict[str, np.ndarray]

MOST_VALUE = 1e80
PRUNE_ABOVE = 0.95
PHYSICAL = (
    *("threads", "threads_per_block", "blocks", "occupancy", "global_work", "total_work"),
    *(f"{kind}_share" for kind in KINDS),
)
"""How full the GPU is, and with what. Unlike raw counts, these say little of which kernel it is."""


def model_inputs(columns: Columns) -> Columns:
    """Return a model's inputs. A derived one is left out if a column that it needs is missing."""
    counts = dict(columns)
    written, executed = (
        [columns[name] for kind in KINDS if (name := f"{kind}_{suffix}") in columns]
        for suffix in ("instructions", "on_sm")
    )
    if "threads" in columns and len(written) == len(KINDS):
        counts["global_work"] = columns["threads"] * columns["global_instructions"]
        counts["total_work"] = columns["threads"] * sum(written)
    inputs = {name: v if name == "occupancy" else np.log1p(v) for name, v in counts.items()}
    if len(executed) == len(KINDS):
        total = np.maximum(sum(executed), 1)
        inputs |= {f"{kind}_share": v / total for kind, v in zip(KINDS, executed, strict=True)}
    return inputs
