import sys
from pathlib import Path

from tests.support.commands import ROOT, sh


def test_packages_are_found_without_a_walk_through_the_rest_of_the_checkout(tmp_path):
    """An unpacked LLVM has such links, and following them never ends."""
    for name in ("greencc", "cmake_integration", "pass_plugin", "samples"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").mkdir()
    for name in ("one", "two"):
        (tmp_path / "build" / name).symlink_to(".")
    show = "import setuptools; setuptools.setup = lambda packages, **_: print(*packages)"
    code = f"{show}; exec(open({str(ROOT / 'setup.py')!r}).read())"
    packages = sh(sys.executable, "-c", code, cwd=tmp_path, timeout=60).stdout.split()
    folders = {module.parent.relative_to(ROOT) for module in ROOT.glob("greencc/**/*.py")}
    assert {Path(*package.split(".")) for package in packages} > folders
    assert "greencc.pass_plugin.runtime" in packages
