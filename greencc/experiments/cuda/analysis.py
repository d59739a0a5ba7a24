"""From a file and the user's description of a launch, to features and predictions."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from greencc.base.errors import BadUsage
from greencc.base.notices import Notice
from greencc.experiments.cuda.counts import LoopCounts
from greencc.experiments.cuda.features import FEATURES, RESOURCES, Kernel, analyse, select_kernels
from greencc.experiments.cuda.gpus import Gpu, read_gpus
from greencc.experiments.cuda.launch import Launch, parse_shape
from greencc.experiments.cuda.model import COVERAGE, model_path, read_model
from greencc.experiments.cuda.predict import check_model, predict_default, predict_trained
from greencc.experiments.cuda.ptx import parse
from greencc.experiments.cuda.toolkit import ask_ptxas, read_ptx

_SECONDS = {"": 1, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6}
_FIGURES = ("watts", "low_watts", "high_watts", "joules", "low_joules", "high_joules")

Document = dict[str, Any]
"""What `--format json` prints, and what the other formats are made from."""


@dataclass(frozen=True)
class Analysis:
    gpu: Gpu
    kernels: list[Kernel]
    document: Document


def analyse_file(
    path: Path,
    grid: str,
    block: str,
    gpu: str,
    loops: tuple[str, ...],
    kernel: str | None,
    registers: int | None,
    shared: int,
    compiler: str,
    flags: tuple[str, ...],
) -> Analysis:
    card, counts = read_gpus().find(gpu), _parse_loops(loops)
    launch = Launch(parse_shape(grid, "--grid"), parse_shape(block, "--block"), shared)
    ptx = read_ptx(path, card.target, compiler, flags)
    module = parse(ptx, f"{path} as PTX" if path.suffix.lower() == ".cu" else str(path))
    chosen, warnings = select_kernels(module, kernel), []
    if module.target > card.target:
        cause = f"This PTX is for sm_{module.target}, which the {card.name} cannot run"
        cause += ", so its counts may differ there"
        warnings.append(Notice("ptx-target", cause, f"Compile it for sm_{card.target}"))
    resources = {} if registers else ask_ptxas(ptx, card.target, warnings)
    kernels = analyse(module, chosen, card, launch, counts, resources, registers)
    rows = [_features_row(kernel) for kernel in kernels]
    document = {"gpu": card.name, **asdict(launch), "kernels": rows, "warnings": warnings}
    return Analysis(card, kernels, document)


def _features_row(kernel: Kernel) -> Document:
    return {
        "name": kernel.name,
        "symbol": kernel.symbol,
        "features": {name: kernel.values[name] for name in FEATURES},
        **{name: kernel.values[name] for name in RESOURCES},
        "registers_from": kernel.registers_from,
        "resident_blocks": kernel.occupancy.blocks,
        "occupancy_limited_by": kernel.occupancy.limited_by,
        "loops": kernel.loops,
        "warnings": kernel.warnings,
    }


def predict_power(analysis: Analysis, stored: Path | None, seconds: float | None) -> Document:
    """Predict with the `stored` model, or else the one trained for the GPU, or else the default."""
    gpu, warnings = analysis.gpu, analysis.document["warnings"]
    path = stored or model_path(gpu.name)
    if model := read_model(path) if stored or path.exists() else None:
        warnings += check_model(model, gpu, read_gpus())
        predictions = [predict_trained(model, kernel) for kernel in analysis.kernels]
    else:
        cause = (
            "This uncalibrated default ignores the kernel's instructions, so every kernel with "
            "this launch gets the same watts. They are another card's typical load, scaled to "
            "this one's limits"
        )
        remedy = f"Run `greencc cuda collect` and `train` on the {gpu.name}"
        warnings.append(Notice("uncalibrated", cause, remedy))
        predictions = [predict_default(gpu, kernel) for kernel in analysis.kernels]
    rows = []
    for kernel, prediction in zip(analysis.document["kernels"], predictions, strict=True):
        row = kernel | asdict(prediction) | {"warnings": kernel["warnings"] + prediction.warnings}
        for end in ("", "low_", "high_"):
            row[f"{end}joules"] = None if seconds is None else row[f"{end}watts"] * seconds
        rows.append(row)
    return analysis.document | {
        "basis": "modelled",
        "calibrated": model is not None,
        "method": model.method if model else "uncalibrated default",
        "held_out_mae_watts": model and model.held_out_mae_watts,
        "range_coverage": COVERAGE if model else None,
        "seconds": seconds,
        "kernels": rows,
    }


def prediction_rows(document: Document) -> list[Document]:
    return [
        {"gpu": document["gpu"], "kernel": kernel["name"], "method": document["method"]}
        | {name: kernel[name] for name in _FIGURES}
        for kernel in document["kernels"]
    ]


def _parse_loops(options: tuple[str, ...]) -> LoopCounts:
    default, by_line = None, {}
    for option in options:
        if not (found := re.fullmatch(r"(?:(\d{1,9})=)?(\d{1,18})", option.strip())):
            raise BadUsage(f"--loops {option[:40]!r} is not a count", "write it like 100 or 42=100")
        if found[1]:
            by_line[int(found[1])] = int(found[2])
        else:
            default = int(found[2])
    return LoopCounts(default, by_line)


def parse_duration(duration: str) -> float:
    found = re.fullmatch(r"(\d*\.?\d+(?:e-?\d)?) ?([muµ]?s|)", duration.strip()[:40])
    if not found or not float(found[1]):
        raise BadUsage(f"{duration[:40]!r} is not a length of time", "write it like 2.5 or 40ms")
    return float(found[1]) * _SECONDS[found[2]]
