"""One quick sdist and wheel. `scripts/check_installs.sh` has every route, with nothing borrowed."""

import os
import shutil
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

from greencc.driver.plugin import ensure_plugin
from greencc.driver.toolchain import find_toolchain
from tests.support.commands import ROOT, UNPRIVILEGED, clang, sh

_MADE = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "*.egg-info", "*.so")
_JOB = Path(__file__).with_name("main_job.py")


def files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def build(kind, source, dist):
    if (ROOT / "build/cython").is_dir():  # the install has just translated the same sources
        shutil.copytree(ROOT / "build/cython", source / "build/cython")
    unoptimised = {"CFLAGS": "-O0 -g0", "CXXFLAGS": "-O0 -g0"}
    command = sys.executable, "-m", "build", kind, "--no-isolation", "--outdir", dist, source
    sh(*command, env=os.environ | unoptimised, timeout=900)


def build_wheel(source, dist):
    """By way of the sdist, so that a file which that leaves out is missed."""
    build("--sdist", source, dist)
    sh("tar", "-xf", *dist.glob("*.tar.gz"), "-C", dist)
    (unpacked,) = (path for path in dist.iterdir() if path.is_dir())
    assert files(unpacked / "cython_core") == files(source / "cython_core")
    build("--wheel", unpacked, dist)
    (wheel,) = dist.glob("*.whl")
    return wheel


def install(wheel, prefix):
    """Into a new environment that borrows this one's dependencies, but not its greencc."""
    sh(sys.executable, "-m", "venv", "--without-pip", prefix)
    pip = sys.executable, "-m", "pip", "--python", prefix / "bin/python"
    sh(*pip, "install", "--no-index", "--no-deps", wheel)
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return packages / "greencc"


@pytest.fixture
def prefix(tmp_path):
    yield (folder := tmp_path / "mon installé")
    sh("chmod", "-R", "u+w", folder, status=None)


# One test, because each worker of a parallel run would build a shared fixture again.
def test_a_wheel_holds_everything_and_does_the_main_job(tmp_path, prefix, built):
    source = tmp_path / "le dépôt"
    shutil.copytree(ROOT, source, ignore=lambda at, names: {"build", "dist", *_MADE(at, names)})
    wanted = files(source / "greencc")
    for name in ("cmake_integration", "pass_plugin", "samples"):
        wanted |= {name / path for path in files(source / name)}
    package = install(build_wheel(source, tmp_path / "dist"), prefix)
    assert not wanted - files(package)
    with tarfile.open(next(tmp_path.glob("dist/*.tar.gz"))) as sdist:
        modes = {member.name.partition("/")[2]: member.mode for member in sdist}
    assert modes["demo"] & modes["check"] & 0o100
    shutil.rmtree(source)
    sh("chmod", "-R", "a-w", prefix)

    # The plugin's folder is named for its sources, so this copy serves only if all were shipped.
    plugin = Path(ensure_plugin(find_toolchain())).parent
    cache, temporary = tmp_path / "la mémoire", tmp_path / "les éphémères"
    shutil.copytree(plugin, cache / "plugin" / plugin.name)
    temporary.mkdir()
    tools = tmp_path / "tools"  # and no perf
    tools.mkdir()
    for name in ("cmake", "ctest", "make", "ld", "mkdir", "rm", "uname"):
        (tools / name).symlink_to(shutil.which(name))
    variables = {
        "PATH": f"{prefix}/bin:{tools}",
        "GREENCC_CLANG": clang(),
        "GREENCC_CACHE": cache,
        "TMPDIR": temporary,
        "LC_ALL": "C",
    }
    environment = ["env", *(f"{name}={value}" for name, value in variables.items())]
    refuse = built("refuses_perf.c", compiler="gcc")
    sh(*UNPRIVILEGED, refuse, *environment, sys.executable, _JOB, "timers")
    assert [path.name for path in (cache / "plugin").iterdir()] == [plugin.name]
    assert not list(temporary.iterdir())

    plain = os.environ | {"CC": clang(), "CXX": clang(cxx=True), "PATH": variables["PATH"]}
    refused = sh(tools / "cmake", "-S", _JOB.with_name("project"), "-B", "out", env=plain, status=1)
    assert "greencc is not the compiler" in refused.stderr
