"""Which clang is chosen, and which plugin goes with it. Scripts stand in for absent installs."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from greencc.driver.plugin import plugin_path
from greencc.driver.toolchain import Toolchain, find_toolchain
from tests.support.commands import PROGRAMS, eventually, is_running, sh


def script(path, body):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def pretend_clang(prefix, version):
    return script(f"{prefix}/bin/clang", f'echo clang version {version}; echo \\"$0\\" \\"-cc1\\"')


def refusal(clang, **variables):
    variables |= {"GREENCC_CLANG": str(clang), "GREENCC_CACHE": "cache"}
    said = sh("greencc", "-c", PROGRAMS / "branchy.c", env=os.environ | variables, status=1).stderr
    assert said.count("\n") == 1
    return said


@pytest.mark.parametrize("probes", ["on", "off"])
def test_an_old_clang_is_refused(probes):
    said = refusal(pretend_clang("old", "13.0.1-11+b2"), GREENCC_PROBES=probes)
    assert "is clang 13.0.1, and greencc needs 14 or later" in said


@pytest.mark.parametrize(("variable", "manager"), [("", "conda"), ("/a/micromamba", "micromamba")])
def test_a_conda_install_is_completed_from_conda(tmp_path, variable, manager):
    Path("my env/conda-meta").mkdir(parents=True)
    said = refusal(pretend_clang("my env", "20.1.8"), MAMBA_EXE=variable)
    assert f"`{manager} install -p '{tmp_path}/my env' -c conda-forge llvmdev=20`" in said


def test_no_plugin_is_built_from_another_versions_headers():
    real, clang = find_toolchain(), pretend_clang("mixed", "99.0.0git")
    Path("mixed/include").symlink_to(real.headers)
    Path("mixed/bin/llvm-config").symlink_to(real.require("llvm-config"))
    assert f"is clang 99.0.0git, but the LLVM beside it is {real.version}" in refusal(clang)


def test_a_kill_while_the_plugin_builds_leaves_nothing():
    real = find_toolchain().clang
    slow = script(
        "slow", f'case "$*" in *.cpp*) echo $$ >>pids; exec sleep 600;; esac; exec {real} "$@"'
    )
    environment = os.environ | {"GREENCC_CLANG": str(slow), "GREENCC_CACHE": "cache"}
    pids = Path("pids")
    pids.touch()

    def alive():
        return any(map(is_running, pids.read_text().split()))

    def folders():
        return [path for path in Path("cache/plugin").iterdir() if path.is_dir()]

    with subprocess.Popen(["greencc", "-c", PROGRAMS / "branchy.c"], env=environment) as compiler:
        eventually(alive)
        time.sleep(1)  # a child is covered from just after its start
        assert folders()
        compiler.kill()
    eventually(lambda: not alive() and not folders())


def test_the_plugin_follows_the_clang_behind_a_wrapper(monkeypatch):
    wrapper = script("wrapper", 'exec "$CHOSEN" "$@"')
    plugins = []
    for major in (16, 19, 16):
        clang = Path(f"{major}/bin/clang").absolute()
        if not clang.exists():
            pretend_clang(major, f"{major}.0.0")
        monkeypatch.setenv("CHOSEN", str(clang))
        toolchain = Toolchain(str(wrapper))
        assert (toolchain.major, toolchain.folder) == (major, str(clang.parent))
        plugins.append(plugin_path(toolchain))
    assert plugins[0] == plugins[2] != plugins[1]


def test_the_plugin_follows_an_upgrade_of_llvm_alone():
    header = Path("include/llvm/Config/llvm-config.h")
    header.parent.mkdir(parents=True)
    Path("bin").mkdir()
    clang = os.path.abspath(shutil.copy(shutil.which("true"), "bin/clang"))
    header.write_text('#define LLVM_VERSION_STRING "19.1.7"\n')
    before = plugin_path(Toolchain(clang))
    header.write_text('#define LLVM_VERSION_STRING "19.1.10"\n')
    assert plugin_path(Toolchain(clang)) != before
