"""Training and prediction, on kernels whose power follows a made-up law."""

import csv
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from greencc.base.limits import TRAINING_ROWS
from greencc.experiments.cuda import fit
from greencc.experiments.cuda.model import read_model, write_model
from greencc.experiments.cuda.table import read_table
from greencc.experiments.cuda.training import train
from tests.support.commands import sh

KINDS = ("compute", "global", "shared", "other")


def law(blocks, loads):
    return 60 + 12 * np.log(blocks) + 2 * loads


def body(loads):
    return "ld.global.u32 a, [b];" * loads + "add.u32 a, a, 1;" * 20 + "ret;"


def write_table(programs, watts=law):
    """Six launches of each program, with noise of 2% and an offset that is the program's own."""
    random = np.random.default_rng(0)
    with open("power.csv", "w", newline="") as file:
        writer = csv.writer(file)
        counts = [f"{kind}_{end}" for end in ("instructions", "on_sm") for kind in KINDS]
        writer.writerow(["gpu", "program", "blocks", "threads", *counts, "watts"])
        for loads in range(1, programs + 1):
            offset = random.normal(0, 3)
            for blocks in 4 ** np.arange(1, 7):
                mix = np.array([20, loads, 0, 1])
                power = (watts(blocks, loads) + offset) * random.normal(1, 0.02)
                waves = -(-blocks // (132 * 8))
                row = [blocks, blocks * 256, *mix, *mix * waves, round(power, 2)]
                writer.writerow(["NVIDIA H100 80GB HBM3", f"p{loads}", *row])
    return Path("power.csv")


@pytest.fixture(autouse=True)
def _small_forests(monkeypatch):
    monkeypatch.setattr(fit, "_TREES", 10)
    monkeypatch.setattr(fit, "_TREES_WHILE_TUNING", 4)


@pytest.fixture
def model():
    write_model(fit.fit(read_table(write_table(8), []), "forest", 0.95), Path("model.json"))
    return Path("model.json")


def test_a_trained_model_is_scored_plotted_and_then_used(cuda, config):
    report = cuda.json("train", write_table(30))
    assert report["pruned"]["threads"] == "blocks"
    scores = {method: each["held_out"] for method, each in report["scores"].items()}
    assert scores["mean"]["r2"] < 0 < 0.9 < scores["forest"]["r2"]
    assert (
        scores["forest"]["mae_watts"]
        < scores["forest"]["rmsd_watts"]
        < scores["tree"]["rmsd_watts"]
    )
    assert scores["forest"]["launches_covered"] == pytest.approx(0.8, abs=0.1)
    assert Path(report["plot"]).read_bytes().startswith(b"\x89PNG")
    assert Path(report["model"]).parent == config

    document = cuda.json(
        "predict", cuda.ptx(body(15)), *cuda.launch("--duration", "20ms", grid=1024)
    )
    (kernel,) = document["kernels"]
    assert (document["basis"], document["calibrated"]) == ("modelled", True)
    assert document["warnings"] == kernel["warnings"] == []
    assert kernel["low_watts"] < kernel["watts"] < kernel["high_watts"]
    assert kernel["watts"] == pytest.approx(law(1024, 15), rel=0.06)
    assert kernel["joules"] == pytest.approx(kernel["watts"] * 0.02)
    assert kernel["typical_watts"] + sum(kernel["drivers"].values()) == pytest.approx(
        kernel["watts"]
    )
    assert kernel["drivers"]["blocks"] > 0


def test_power_that_is_only_a_programs_own_scores_well_on_a_random_split_alone():
    own = np.random.default_rng(1).uniform(50, 250, 26)
    table = read_table(write_table(25, lambda _, loads: own[loads]), [])
    table = replace(table, columns={"global_instructions": table.columns["global_instructions"]})
    scores = train(table, "forest", 0.95).scores["forest"]
    assert scores["random"].r2 > 0.9
    assert scores["held_out"].r2 < 0.1


def test_the_stored_tree_predicts_as_scikit_learns_does():
    table = read_table(write_table(8), [])
    write_model(fit.fit(table, "tree", 0.95), Path("tree.json"))
    model = read_model(Path("tree.json"))
    matrix = np.log1p(np.column_stack([table.columns[name] for name in model.inputs]))
    logarithms = np.log(table.watts)
    tree = DecisionTreeRegressor(min_samples_leaf=2, random_state=0)
    expected = tree.fit(matrix, logarithms - logarithms.mean()).predict(matrix) + logarithms.mean()
    assert model.predict(table.columns) == pytest.approx(np.exp(expected), rel=1e-4)


def test_leaving_the_training_range_or_its_gpu_is_warned_of(cuda, model):
    launch = cuda.launch("--model", model, grid=10**6, gpu="T4")
    text = " ".join(cuda("predict", cuda.ptx(body(4)), *launch).out.split())
    assert "blocks is 1e+06 against 4 to 4096" in text
    assert "may not hold for the T4" in text


def test_untrained_it_stays_between_idle_and_the_limit(cuda):
    small, full = (
        cuda.json("predict", cuda.ptx("ret;"), *cuda.launch(grid=grid, gpu="T4"))["kernels"][0]
        for grid in (1, 10**6)
    )
    assert 10 <= small["low_watts"] < small["watts"] < full["watts"] < full["high_watts"] <= 70
    assert full["joules"] is None
    assert "modelled, uncalibrated" in cuda("predict", "k.ptx", *cuda.launch()).out
    table = cuda("predict", "k.ptx", *cuda.launch("--format", "csv"))
    assert "ignores the kernel's instructions" in table.err
    assert table.out.splitlines()[1].endswith(",modelled")


def test_only_training_needs_scikit_learn(cuda, model):
    script = (
        "import sys; sys.modules['sklearn'] = None; import greencc.main as m; sys.exit(m.greencc())"
    )
    without = (sys.executable, "-c", script, "cuda")
    predicted = sh(*without, "predict", cuda.ptx(body(4)), *cuda.launch("--model", model))
    assert "trained forest" in predicted.stdout
    assert "pip install 'greencc[cuda]'" in sh(*without, "train", "power.csv", status=2).stderr


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: model.update(format=2), "format is 2"),
        (lambda model: model.pop("slopes"), "lacks 'slopes'"),
        (lambda model: model.update(typical=float("nan")), "typical cannot be nan"),
        (lambda model: model["inputs"].pop(), "cannot use"),
        (lambda model: model["trees"][0]["left"].__setitem__(0, 0), "a tree is broken"),
        (lambda model: model["spans"].update(latency=model["watts"]), "PTX does not give"),
    ],
)
def test_a_damaged_model_is_refused(cuda, model, damage, message):
    document = json.loads(model.read_text())
    damage(document)
    model.write_text(json.dumps(document))
    assert message in cuda.error("predict", cuda.ptx("ret;"), *cuda.launch("--model", model))


def test_an_untidy_table_is_read_as_it_is():
    Path("t.csv").write_text(
        "Lab 4\n\nSr No.;Benchmark;grid_size;glob_inst_sim;waves;latency;Power (mW)\n"
        "#VALUE!;Scan;64;#DIV/0!;;3,5;50500\n"
        "2;scan ;128;7,5;;4;60000\n"
        "3;Sort;-1;9;stray;5;70000\n"
        "4;Sort;256;9;;6;\n"
        "5;;;;;;\n"
    )
    warnings = []
    table = read_table(Path("t.csv"), warnings)
    assert (list(table.watts), list(table.programs)) == ([50.5, 60, 70], ["scan", "scan", "sort"])
    np.testing.assert_equal(
        table.columns, {"blocks": [64, 128, np.nan], "global_on_sm": [np.nan, 7.5, 9]}
    )
    assert [warning[:9] for warning in warnings] == ["2 row(s) ", "Mostly em", "2 cell(s)"]
    assert list(read_table(Path("t.csv"), [], all_columns=True).columns)[2:] == ["latency"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "t.csv has no header row"),
        ("kernel,blocks,watts\na,1,50\nb,1x2,60\n", "t.csv, line 3: '1x2'"),
        ("kernel,blocks,watts\na,1,50000\n", "line 2: no GPU draws"),
        ("blocks,watts\n1,50\n", "line 2: there is no `program`"),
        ("format,kernel,blocks,watts\n2,a,1,50\n", "format is not 1"),
        ("gpu,kernel,blocks,watts\nT4,a,1,50\nL4,a,1,50\n", "mixes 2 kinds"),
        ("kernel,blocks,watts\n" + "a,1,50\n" * (TRAINING_ROWS + 1), "limit of 10000 rows"),
        ("kernel,blocks,watts\n" + "a,1,50\n" * 30, "too few"),
        ("kernel,blocks,watts\n" + "a,1,50\nb,1,60\nc,1,70\n" * 10, "never vary"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_table_that_cannot_be_trained_on(cuda, text, message):
    Path("t.csv").write_text(text)
    assert message in cuda.error("train", "t.csv")


def test_a_kernels_quirks_apply_to_no_other_code(model):
    full = read_model(model)
    general, seen = replace(full, detail=[]), read_table(Path("power.csv"), [])
    errors = [abs(each.predict(seen.columns) - seen.watts).mean() for each in (full, general)]
    assert errors[0] < errors[1] / 2
    other = seen.columns | {"compute_instructions": seen.columns["compute_instructions"] + 1}
    assert list(full.predict(other)) == list(general.predict(other))


def test_a_name_is_one_program_however_its_accents_are_stored():
    rows = ["gpu,program,blocks,watts", "T4,caf\u00e9,1,30", "T4,cafe\u0301,2,40", "a remark,,,"]
    Path("table.csv").write_text("\n".join(rows), encoding="utf-8")
    table = read_table(Path("table.csv"), [])
    assert (table.gpu, set(table.programs)) == ("T4", {"caf\u00e9"})
