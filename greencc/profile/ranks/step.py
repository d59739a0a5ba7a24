"""Charges a node the dedicated model's step once, where each of its ranks was charged it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from greencc.profile.combine import divided
from greencc.profile.ranks.job import Rank
from greencc.profile.ranks.node import scale_code
from greencc.profile.ranks.spans import spans_of


def share_step(ranks: Sequence[Rank]) -> list[Rank]:
    """Return the ranks of one node, each with its share of the step.

    A profile says for how long its rank ran, but not when. So that time is spread over the rank's
    life, and ranks are taken to overlap only as far as they must, as threads are within a window.
    """
    running = np.array([_running_seconds(rank) for rank in ranks])
    if not running.any():
        return list(ranks)
    origin = ranks[0].run.totals.started_at
    lives = [spans_of(rank.run, origin) for rank in ranks]
    edges = np.unique([span for life in lives for span in life])
    middles, lengths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    alive = np.array(
        [np.any([(start < middles) & (middles < end) for start, end in life], 0) for life in lives]
    )
    duties = alive * (running / (alive @ lengths).clip(1e-9))[:, None]
    excess = (duties - duties / duties.sum(axis=0).clip(1)) @ lengths
    return [_refunded(rank, seconds) for rank, seconds in zip(ranks, excess.tolist(), strict=True)]


def _running_seconds(rank: Rank) -> float:
    """The time for which the rank was charged the step."""
    model, totals = rank.profile.model, rank.run.totals
    if not (model and model.step_watts):
        return 0.0
    slope_joules = (model.slope_watts or 0) * totals.cpu_seconds
    return max(totals.total_joules - slope_joules, 0) / model.step_watts


def _refunded(rank: Rank, seconds: float) -> Rank:
    model = rank.profile.model
    if not (model and model.step_watts and seconds):
        return rank
    run = divided(rank.run, 1, whole_counts=True)  # a copy
    scale = 1 - model.step_watts * seconds / run.totals.total_joules
    scale_code(run, scale)
    run.totals.total_joules *= scale
    run.totals.probe_joules *= scale
    run.totals.program_joules *= scale
    watts = {name: getattr(model, name) * scale for name in ("watts", "low_watts", "high_watts")}
    return replace(rank, profile=replace(rank.profile, model=replace(model, **watts), runs=[run]))
