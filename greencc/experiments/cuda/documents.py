"""Results as plain data: what `--format json` prints, and what the other formats are made from."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from greencc.base.notices import Notice
from greencc.experiments.cuda import table
from greencc.experiments.cuda.features import FEATURES, RESOURCES, Kernel
from greencc.experiments.cuda.gpus import Gpu
from greencc.experiments.cuda.launch import Launch
from greencc.experiments.cuda.model import COVERAGE, Model
from greencc.experiments.cuda.predict import Prediction

if TYPE_CHECKING:
    from greencc.experiments.cuda.training import Training

SCHEMA = 1

Document = dict[str, Any]


def features_document(
    gpu: Gpu, launch: Launch, kernels: Sequence[Kernel], warnings: list[Notice]
) -> Document:
    rows = [
        {
            "name": kernel.name,
            "symbol": kernel.symbol,
            "features": {name: kernel.values[name] for name in FEATURES},
            **{name: kernel.values[name] for name in RESOURCES},
            "registers_from": kernel.registers_from,
            "resident_blocks": kernel.occupancy.blocks,
            "occupancy_limited_by": kernel.occupancy.limited_by,
            "loops": [asdict(loop) for loop in kernel.loops],
            "warnings": kernel.warnings,
        }
        for kernel in kernels
    ]
    return {
        "schema": SCHEMA,
        "gpu": gpu.name,
        **asdict(launch),
        "kernels": rows,
        "warnings": warnings,
    }


def predictions_document(
    features: Document,
    predictions: Sequence[Prediction],
    model: Model | None,
    seconds: float | None,
) -> Document:
    rows = []
    for kernel, prediction in zip(features["kernels"], predictions, strict=True):
        row = kernel | asdict(prediction) | {"warnings": kernel["warnings"] + prediction.warnings}
        for end in ("", "low_", "high_"):
            row[f"{end}joules"] = None if seconds is None else row[f"{end}watts"] * seconds
        rows.append(row)
    return features | {
        "basis": "modelled",
        "calibrated": model is not None,
        "method": model.method if model else "uncalibrated default",
        "held_out_mae_watts": model and model.held_out_mae_watts,
        "range_coverage": COVERAGE if model else None,
        "seconds": seconds,
        "kernels": rows,
    }


def training_document(
    training: "Training", model: Path | None, plot: Path | None, warnings: list[Notice]
) -> Document:
    return {
        "schema": SCHEMA,
        "gpu": training.table.gpu,
        "launches": len(training.table.watts),
        "programs": len(set(training.table.programs)),
        "method": training.model.method,
        "kept": [name for name, like in training.standing.items() if name == like],
        "pruned": {name: like for name, like in training.standing.items() if name != like},
        "scores": {
            method: {split: asdict(score) for split, score in scores.items()}
            for method, scores in training.scores.items()
        },
        "range_coverage": COVERAGE,
        "importance": training.importance,
        "model": model and str(model),
        "plot": plot and str(plot),
        "warnings": warnings,
    }


def training_row(gpu_name: str, kernel: Kernel) -> Document:
    """With `watts` beside it, this is a row that `cuda train` reads."""
    return {"format": table.FORMAT, "gpu": gpu_name, "kernel": kernel.name, **kernel.values}


def prediction_rows(document: Document) -> list[Document]:
    figures = [f"{end}{unit}" for unit in ("watts", "joules") for end in ("", "low_", "high_")]
    return [
        {"gpu": document["gpu"], "kernel": kernel["name"], "method": document["method"]}
        | {name: kernel[name] for name in figures}
        for kernel in document["kernels"]
    ]
