"""PTX with all that is worked out from it, and the CUDA experiment's tables and models."""

import json
from pathlib import Path

import numpy as np

from greencc.experiments.cuda import gpus
from greencc.experiments.cuda.table import read_table
from greencc.experiments.cuda.toolkit import read_ptx
from tests.fuzz import mutations
from tests.fuzz.harness import greencc, saved, target
from tests.support.commands import PROGRAMS

_LAUNCH = ["--grid", "100", "--block", "256", "--registers", "32", "--format", "json"]
_KERNEL = b".version 8.0\n.entry k() { ld.global.u32 a, [b]; add.u32 a, a, 1; ret; }"


def _kernels():
    compiled = read_ptx(PROGRAMS / "cuda/loops.cu", 70, "clang")
    return [(PROGRAMS / "cuda/counted.ptx").read_bytes(), compiled.encode()]


@target(_kernels, mutations.text, 150)
def ptx(data):
    greencc("cuda", "predict", saved(data, "k.ptx"), "--gpu", "H100", *_LAUNCH)


def _training_tables():
    rows = [
        f"V100,p{n % 4},1,{4**n},{n * 256},0.{n % 4 + 1},{50 + 9 * n}.5\n" for n in range(1, 25)
    ]
    return [f"gpu,program,format,blocks,threads,occupancy,Power (W)\n{''.join(rows)}".encode()]


@target(_training_tables, mutations.text, 300)
def training_table(data):
    table = read_table(saved(data, "power.csv"), [], all_columns=True)
    assert ((table.watts > 0) & (table.watts < 1e5)).all()
    for values in table.columns.values():
        assert len(values) == len(table.watts) and not (np.isinf(values) | (values < 0)).any()


@target(_training_tables, mutations.text, 3)
def training(data):
    table = saved(data, "power.csv")
    greencc("cuda", "train", table, "--all-columns", "--method", "tree", "--format", "json")


def _models():
    tree = {
        "feature": [0, -2, -2],
        "threshold": [4.5, -2, -2],
        "left": [1, -1, -1],
        "right": [2, -1, -1],
        "value": [0, -0.1, 0.2],
    }
    span = {"least": 1, "median": 90, "most": 200}
    model = {
        **{"format": 1, "method": "tree", "gpu": "H100", "watts": span, "typical": 4.5},
        "spans": {"blocks": span, "global_instructions": span},
        **{"inputs": ["blocks"], "centres": [4], "slopes": [0.1], "familiar": ["1"]},
        **{"trees": [tree], "detail": [tree], "low_factor": 0.8, "high_factor": 1.2},
        "held_out_mae_watts": 9.5,
    }
    return [json.dumps(model).encode()]


@target(_models, mutations.document, 200)
def cuda_model(data):
    model = ["--model", saved(data, "model.json"), "--gpu", "H100"]
    for form in ("json", "text"):
        greencc("cuda", "predict", saved(_KERNEL, "k.ptx"), *model, *_LAUNCH[:-1], form)


def _gpu_tables():
    shipped = json.loads(Path(gpus.__file__).with_name("gpus.json").read_bytes())
    card = {"capability": "9.9", "multiprocessors": 2, "idle_watts": 5, "limit_watts": 40}
    table = {
        "format": 1,
        "architectures": {"9.9": shipped["architectures"]["8.6"]},
        "gpus": {"Tiny": card | {"aliases": ["T1"]}},
    }
    return [json.dumps(table).encode()]


@target(_gpu_tables, mutations.document, 100)
def gpu_table(data):
    saved(data, gpus.user_path())
    greencc("cuda", "predict", saved(_KERNEL, "k.ptx"), "--gpu", "Tiny", *_LAUNCH)
    greencc("cuda", "gpus")
