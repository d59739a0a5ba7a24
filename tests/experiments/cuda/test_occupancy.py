from importlib import metadata
from itertools import product

import pytest

from greencc.base.errors import GreenccError
from greencc.experiments.cuda.gpus import Gpu, read_gpus
from greencc.experiments.cuda.launch import Launch
from greencc.experiments.cuda.occupancy import occupancy
from tests.support.commands import PROGRAMS, clang, sh

THREADS = [1, 31, 33, 100, 1000, *range(32, 1025, 32)]
REGISTERS = [1, 16, 24, 32, 33, 40, 41, 64, 65, 72, 96, 128, 129, 168, 200, 255]
SHARED = [0, 1, 3000, 8192, 12289, 32768, 49152, 49153, 65536, 98304, 101377, 166912, 232448]


@pytest.fixture
def oracle():
    try:
        files = metadata.files("nvidia-cuda-runtime-cu12")
    except metadata.PackageNotFoundError:
        pytest.skip("cuda_occupancy.h comes with nvidia-cuda-runtime-cu12, in the dev extra")
    (header,) = (file.locate() for file in files if file.name == "cuda_occupancy.h")
    source = PROGRAMS / "cuda" / "occupancy_oracle.cpp"
    sh(clang(cxx=True), "-Wall", "-Werror", "-isystem", header.parent, source, "-o", "oracle")
    return "./oracle"


def resident_blocks(gpu, threads, registers, shared_bytes):
    try:
        return occupancy(gpu, Launch((1, 1, 1), (threads, 1, 1), shared_bytes), registers, 0).blocks
    except GreenccError:
        return 0


def test_occupancy_equals_nvidias_over_a_grid_of_shapes(oracle):
    shapes = list(product(THREADS, REGISTERS, SHARED))
    for capability, sm in read_gpus().architectures.items():
        device = f"{capability} {sm.threads} {sm.shared_bytes} {sm.block_shared_bytes}"
        lines = "".join(f"{device} {sm.reserved_bytes} {t} {r} {s}\n" for t, r, s in shapes)
        expected = zip(shapes, map(int, sh(oracle, input=lines).stdout.split()), strict=True)
        gpu = Gpu("any", capability, sm, 1, 0, 1)
        wrong = [(shape, n) for shape, n in expected if resident_blocks(gpu, *shape) != n]
        assert wrong == [], capability


@pytest.mark.parametrize(
    ("gpu", "block", "registers", "shared", "fraction", "limit"),
    [
        ("RTX 3070", 1024, 32, 0, 2 / 3, "threads"),
        ("RTX 2060", 32, 32, 0, 1 / 2, "blocks"),
        ("V100", 256, 64, 0, 1 / 2, "registers"),
        ("NVIDIA A100-SXM4-40GB", 128, 32, 41 * 1024, 3 / 16, "shared memory"),
    ],
)
def test_the_scarcest_resource_is_named(cuda, gpu, block, registers, shared, fraction, limit):
    launch = cuda.launch("--shared", shared, gpu=gpu, block=block, registers=registers)
    (kernel,) = cuda.json("features", cuda.ptx("ret;"), *launch)["kernels"]
    assert (kernel["features"]["occupancy"], kernel["occupancy_limited_by"]) == (fraction, [limit])
