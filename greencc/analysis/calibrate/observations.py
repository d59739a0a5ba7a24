"""What a calibration is fitted on, and the models that come of it."""

from dataclasses import dataclass, field, replace

import numpy as np

from greencc.analysis.calibrate.fit import Fit, fit, fit_factors, range_of
from greencc.base.errors import BadInput
from greencc.models.calibration import ClassCosts, CpuWatts, StepAndSlope
from greencc.models.events import EventModel

CPU_TIME = "task-clock"
_FEWEST_GROUPS = 5
_LEAST_RISE = 0.02
_FEW_CPUS = 1.5
# The heaviest load must keep this many times the CPUs of the lightest busy, to show a slope.
_LEAST_SPREAD = 1.5


@dataclass(frozen=True)
class Observations:
    """Each array has a value for every run or interval."""

    source: str
    watts: np.ndarray
    groups: np.ndarray
    """Rows that are alike share a group, and are held out together."""
    events: dict[str, np.ndarray]
    """Per second. CPU_TIME is in nanoseconds."""
    idle_watts: float | None = None
    """None if it must be fitted too."""
    counted_watts: dict[str, np.ndarray] = field(default_factory=dict)
    """By class of instruction. NaN for a run that was not counted."""
    cost_table: str = ""


@dataclass
class Models:
    idle_watts: float
    events: EventModel | None = None
    cpu_watts: CpuWatts | None = None
    costs: ClassCosts | None = None
    errors: dict[str, float] = field(default_factory=dict)
    """Mean held-out error of the power above idle, by the name of a field above."""
    total_error: float | None = None
    """The event model's held-out error of the whole reading, idle power included."""


def fit_models(seen: Observations, name: str) -> Models:
    rates = np.transpose(list(seen.events.values()))
    if (idle := seen.idle_watts) is None:
        whole = fit(np.c_[rates, np.ones(len(rates))], seen.watts, seen.groups)
        idle = float(whole.weights[-1])
    active = seen.watts - idle
    # Ratios mean nothing for rows that hardly leave idle.
    busy = active > max(_LEAST_RISE * idle, 0.05 * np.quantile(active, 0.9))
    if len(np.unique(seen.groups[busy])) < _FEWEST_GROUPS:
        raise BadInput(
            f"power hardly rises above idle ({idle:.1f} W) in {seen.source}",
            "measure varied loads, on a quiet machine, with a meter that covers the processor",
        )
    if seen.idle_watts is None:
        weights, predicted = whole.weights[:-1], whole.held_out[busy] - idle
    else:
        part = fit(rates[busy], active[busy], seen.groups[busy])
        weights, predicted = part.weights, part.held_out
    if not weights.any():
        raise BadInput(f"no event rises with power in {seen.source}", "check its columns")

    models = Models(idle)
    if set(seen.events) != {CPU_TIME}:
        nanojoules = {e: _rounded(w * 1e9) for e, w in zip(seen.events, weights, strict=True)}
        low, high = map(_rounded, range_of(active[busy] / predicted.clip(active[busy] / 100)))
        models.events = EventModel(name, nanojoules, low, high, seen.source)
        models.errors["events"] = float(np.mean(abs(predicted / active[busy] - 1)))
        if seen.idle_watts is None:
            models.total_error = whole.error
    if CPU_TIME in seen.events:
        cpus = seen.events[CPU_TIME] / 1e9
        rows = busy & (cpus > 0)
        _fit_cpu_watts(models, cpus[rows], active[rows], seen.groups[rows])
        if models.cpu_watts:
            by_time = _fit_line(models, cpus[rows], active[rows], seen.groups[rows])
            if models.events:
                error = float(np.mean(abs(predicted[rows[busy]] / active[rows] - 1)))
                models.events = replace(models.events, beats_cpu_time=error < by_time.error)
    if seen.counted_watts:
        _fit_costs(models, seen, np.where(busy, active, np.nan))
    return models


def _fit_cpu_watts(
    models: Models, cpus: np.ndarray, active: np.ndarray, groups: np.ndarray
) -> None:
    # The watts are those of a light load, and the range covers all loads.
    light = cpus <= max(_FEW_CPUS, np.quantile(cpus, 0.25)) if len(cpus) else cpus > 0
    if len(np.unique(groups[light])) > 1:
        result = fit(cpus[light, None], active[light], groups[light])
        watts = float(result.weights[0])
        low, high = range_of(active / cpus / watts)
        models.cpu_watts = CpuWatts(_rounded(watts), _rounded(watts * low), _rounded(watts * high))
        models.errors["cpu_watts"] = result.error


def _fit_line(models: Models, cpus: np.ndarray, active: np.ndarray, groups: np.ndarray) -> Fit:
    """Add a step and a slope, if the loads tell them apart. Return CPU time's fit to all loads."""
    lightest, heaviest = np.quantile(cpus, [0.1, 0.9])
    if models.cpu_watts and heaviest >= _LEAST_SPREAD * max(lightest, 1):
        result = fit(np.c_[cpus.clip(max=1), cpus], active, groups)
        if result.weights[1]:
            low, high = range_of(active / result.held_out.clip(active / 100))
            line = StepAndSlope(*map(_rounded, (*result.weights, low, high, result.error)))
            models.cpu_watts = replace(models.cpu_watts, line=line)
            return result
    return fit(cpus[:, None], active, groups)


def _fit_costs(models: Models, seen: Observations, active: np.ndarray) -> None:
    rates = np.transpose(list(seen.counted_watts.values()))
    rows = np.isfinite(rates.sum(axis=1) + active)
    if len(np.unique(seen.groups[rows])) >= _FEWEST_GROUPS:
        result = fit_factors(rates[rows], active[rows], seen.groups[rows])
        factors = dict(zip(seen.counted_watts, map(_rounded, result.weights), strict=True))
        models.costs = ClassCosts(seen.cost_table, factors)
        models.errors["costs"] = result.error


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
