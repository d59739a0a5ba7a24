"""A kernel's modelled power, with its range and its reasons."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from greencc.base.documents import convert, read_stored
from greencc.base.errors import BadInput
from greencc.base.notices import Notice
from greencc.experiments.cuda.features import FEATURES, RESOURCES, Kernel
from greencc.experiments.cuda.gpus import Gpu, GpuTable, key
from greencc.experiments.cuda.model import Model

DEFAULT_FORMAT = 1
DEFAULT_PATH = Path(__file__).with_name("default.json")
_DRIVERS = 5


@dataclass(frozen=True)
class DefaultModel:
    """For a GPU with no trained model. A load runs from 0 at idle power to 1 at the limit."""

    least_load: float
    """With clocks up and next to nothing to do."""
    full_load: float
    """Typical of a launch that fills the GPU."""
    low_error: float
    high_error: float
    source: str


@dataclass(frozen=True)
class Prediction:
    watts: float
    low_watts: float
    high_watts: float
    typical_watts: float
    drivers: dict[str, float]
    """What takes it from `typical_watts` to `watts`: the largest effects, then the rest as one."""
    warnings: list[Notice]


def check_model(model: Model, gpu: Gpu, table: GpuTable) -> list[Notice]:
    """Refuse a model that PTX cannot feed, and warn if it was trained on another GPU."""
    if foreign := [name for name in model.spans if name not in FEATURES + RESOURCES]:
        raise BadInput(
            f"the model needs {foreign[0]!r}, which PTX does not give",
            "train without --all-columns",
        )
    if model.gpu and table.gpus.get(key(model.gpu)) == gpu:
        return []
    cause = f"The model was trained on {model.gpu or 'an unnamed GPU'}"
    remedy = "Run `greencc cuda collect` and `greencc cuda train` on that"
    return [Notice("other-gpu", f"{cause}, so its watts may not hold for the {gpu.name}", remedy)]


def predict_trained(model: Model, kernel: Kernel) -> Prediction:
    columns = {name: np.array([value], float) for name, value in kernel.values.items()}
    watts = float(model.predict(columns)[0])
    typical = math.exp(np.clip(model.typical, *np.log([model.watts.least, model.watts.most])))
    effects = model.effects(columns)[0]
    # Effects add up as logarithms. Scaled alike, they add up as watts too.
    effects *= (watts - typical) / effects.sum() if abs(effects.sum()) > 1e-9 else typical
    largest = [index for index in (-abs(effects)).argsort()[:_DRIVERS] if effects[index]]
    drivers = {model.inputs[index]: float(effects[index]) for index in largest}
    drivers["the rest"] = watts - typical - sum(drivers.values())
    outside = [
        f"{name} is {kernel.values[name]:.4g} against {span.least:.4g} to {span.most:.4g}"
        for name, span in model.spans.items()
        if not span.least <= kernel.values[name] <= span.most
    ]
    cause = "This is outside the training range, so the range of watts may not hold"
    warning = Notice("untrained", f"{cause}: {'; '.join(outside)}", "Train on launches like it")
    low, high = watts * model.low_factor, watts * model.high_factor
    return Prediction(watts, low, high, typical, drivers, [warning] if outside else [])


def predict_default(gpu: Gpu, kernel: Kernel) -> Prediction:
    """The load is taken to rise evenly until the threads fill the GPU."""
    model = read_stored(DEFAULT_PATH, DEFAULT_FORMAT, _default_model, "install greencc again")

    def watts(load: float) -> float:
        return gpu.idle_watts + min(max(load, 0), 1) * (gpu.limit_watts - gpu.idle_watts)

    fill = min(kernel.values["threads"] / (gpu.multiprocessors * gpu.architecture.threads), 1)
    load = model.full_load - (model.full_load - model.least_load) * (1 - fill)
    # The data has only full launches, so for a small one the range reaches down to idle.
    low, high = watts((model.full_load + model.low_error) * fill), watts(load + model.high_error)
    typical = watts(model.full_load)
    return Prediction(watts(load), low, high, typical, {"threads": watts(load) - typical}, [])


def _default_model(document: dict[str, Any]) -> DefaultModel:
    return convert(document.get("model"), DefaultModel)
