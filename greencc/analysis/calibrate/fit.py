"""Non-negative fits of power to rates, and their error on rows that were held out."""

from dataclasses import dataclass

import numpy as np

# A range narrower than this would claim more than the workloads of a calibration can show.
_LEAST_RANGE = 1.1
_LEAST_OF_COMMON = 0.1  # no kind of work is free
_STRENGTHS = (0.001, 0.01, 0.03, 0.1, 0.3, 1, 10)


@dataclass(frozen=True)
class Fit:
    weights: np.ndarray
    held_out: np.ndarray
    """Each row as predicted by a fit that did not see the row's group."""
    error: float
    """The mean relative error of those predictions."""


def fit(rates: np.ndarray, watts: np.ndarray, groups: np.ndarray, strength: float = 0) -> Fit:
    """Minimise the relative error, so that light loads count as much as heavy ones.

    `strength` regularises the weights towards a value that is common to all columns.
    """
    held_out = np.zeros(len(watts))
    for group in np.unique(groups):
        out = groups == group
        held_out[out] = rates[out] @ _solve(rates[~out], watts[~out], strength)
    error = float(np.mean(abs(held_out / watts - 1)))
    return Fit(_solve(rates, watts, strength), held_out, error)


def fit_factors(rates: np.ndarray, watts: np.ndarray, groups: np.ndarray) -> Fit:
    """Fit columns that share a unit. Cross-validation sets the strength of regularisation."""
    return min((fit(rates, watts, groups, s) for s in _STRENGTHS), key=lambda f: f.error)


def range_of(ratios: np.ndarray) -> tuple[float, float]:
    """Factors that hold the middle 80% of the ratios of measured to modelled power."""
    low, high = np.quantile(ratios, [0.1, 0.9]).tolist()
    return min(max(low, 0), 1 / _LEAST_RANGE), max(high, _LEAST_RANGE)


def _solve(rates: np.ndarray, watts: np.ndarray, strength: float) -> np.ndarray:
    from scipy.optimize import nnls

    matrix, target = rates / watts[:, None], np.ones(len(watts))
    least = 0.0
    if strength:
        common, count = 1 / np.median(matrix.sum(axis=1)), matrix.shape[1]
        least = common * _LEAST_OF_COMMON
        matrix = np.vstack([matrix, np.eye(count) * strength / common])
        target = np.concatenate([target, np.full(count, strength)])
    lengths = np.linalg.norm(matrix, axis=0)
    lengths[lengths == 0] = 1
    weights: np.ndarray = nnls(matrix / lengths, target, maxiter=1000)[0] / lengths
    return weights.clip(least)
