import sys

import pytest

from tests.support.commands import ROOT, sh

START = "from greencc.main import greencc; sys.exit(greencc())"


def assert_one_line(done, found):
    assert f"needs 64-bit Linux on x86-64 or AArch64, and this is {found}" in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "command",
    [["greencc", "doctor"], ["green++", "-c", "a.cpp"], [sys.executable, "setup.py", "--version"]],
    ids=["command", "compiler", "install"],
)
def test_a_32_bit_machine_is_refused(command):
    machine = sh("linux32", "uname", "-m", status=None).stdout.strip()
    if not machine:
        pytest.skip("this kernel has no 32-bit personality")
    done = sh("linux32", *command, status=None, cwd=ROOT)
    assert done.returncode
    assert_one_line(done, machine)


@pytest.mark.parametrize(
    ("pretence", "found"),
    [
        ("sys.platform = 'darwin'", "macOS"),
        ("sys.platform = 'win32'; del os.uname", "Windows"),
        ("sys.maxsize = 2**31 - 1", "a 32-bit Python"),
    ],
)
def test_other_systems_are_refused_before_anything_of_linux_is_imported(pretence, found):
    code = f"import os, sys; {pretence}; sys.modules['fcntl'] = None; {START}"
    assert_one_line(sh(sys.executable, "-c", code, "run", "true", status=2), found)
