import os
import shutil
from pathlib import Path

from tests.support.commands import sh


def test_a_profile_that_the_user_may_have_meant_is_named():
    sh("greencc", "run", "--tracer=none", "true")
    (stored,) = Path(".greencc").glob("*.greencc")
    os.utime(stored, (1, 1))
    Path("build").mkdir()
    assert f"../{stored}" in sh("greencc", "report", cwd="build", status=2).stderr
    assert "newer" not in sh("greencc", "report").stderr
    shutil.copy(stored, "before.greencc")
    assert "before.greencc, which is newer" in sh("greencc", "report").stderr
    assert "newer" not in sh("greencc", "report", stored).stderr


def test_a_folder_is_not_called_a_matter_of_permission():
    assert "it is a folder" in sh("greencc", "run", "./", status=126).stderr
