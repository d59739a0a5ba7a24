import csv
import ctypes.util
from pathlib import Path

import pytest

from greencc.experiments.cuda.table import read_table
from tests.support.commands import SAMPLES, sh


@pytest.fixture
def collect(built, tmp_path, monkeypatch):
    """In a process of its own, since the loader reads LD_LIBRARY_PATH only once."""
    library = built("cuda/fake_gpu.c", "-shared", "-fPIC", compiler="gcc")
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        (tmp_path / name).symlink_to(library)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))

    def run(fault, *options, status=0):
        monkeypatch.setenv("FAKE_GPU", fault)
        briefly = ("--settle", "1ms", "--duration", "1ms", "--kernel", "tile")
        return sh("greencc", "cuda", "collect", *briefly, *options, status=status).stderr

    return run


def rows():
    with open("cuda-power.csv") as file:
        return list(csv.DictReader(file))


def test_settled_power_is_read_while_each_launch_runs(collect):
    said = collect("busy")
    assert ("is busy" in said, "is too slow" in said, "measured" in said) == (True, True, False)
    assert len(rows()) == 2 * 12
    for row in rows():
        assert float(row["watts"]) == 60 + min(int(row["blocks"]), 100)
        assert (row["gpu"], row["program"], row["registers"]) == ("RTX 3070", "tile", "24")
    warnings = []
    table = read_table(Path("cuda-power.csv"), warnings)
    assert (len(table.columns), len(set(table.kernels)), warnings) == (17, 2, [])
    assert "already exists" in collect("", status=2)


def test_a_sensor_that_does_not_move_gives_no_row(collect):
    assert "did not move from 10 W" in collect("stuck", status=2)
    assert not Path("cuda-power.csv").exists() or not rows()


def test_a_failure_keeps_the_rows_so_far(collect):
    assert "cuCtxSynchronize fails with error 700" in collect("crashes", status=2)
    assert len(rows()) >= 2


@pytest.mark.parametrize(
    ("fault", "options", "message"),
    [
        ("absent", [], "CUDA_ERROR_NO_DEVICE; `cuda collect` needs an NVIDIA GPU"),
        ("", ["--device", "1"], "give --device"),
        ("unmetered", [], "cannot read this GPU's power"),
    ],
)
def test_an_unusable_gpu_is_explained(collect, fault, options, message):
    (line,) = collect(fault, *options, status=2).splitlines()
    assert (message in line, Path("cuda-power.csv").exists()) == (True, False)


def test_without_a_driver_it_says_so(cuda):
    if ctypes.util.find_library("cuda"):
        pytest.skip("this machine has a CUDA driver")
    assert "needs an NVIDIA GPU" in cuda.error("collect")


@pytest.mark.parametrize("gpu", ["P100", "H100"])
def test_each_shipped_kernel_has_only_the_loop_that_it_is_told_of(cuda, gpu):
    launch = cuda.launch("--compiler", "clang", "--loops", 7, gpu=gpu)
    kernels = cuda.json("features", SAMPLES / "cuda" / "collect.cu", *launch)["kernels"]
    assert len(kernels) == 16
    for kernel in kernels:
        assert ([loop["trips"] for loop in kernel["loops"]], kernel["warnings"]) == ([7], [])
