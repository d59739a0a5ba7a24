import pytest

from greencc.base.errors import GreenccError
from greencc.base.paths import cache_dir


def test_with_no_home_the_cache_is_a_private_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("GREENCC_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", "/proc/no-home")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    folder = cache_dir("plugin")
    (root,) = tmp_path.iterdir()
    assert folder == str(root / "plugin")
    root.chmod(0o777)  # as if another user had made it
    with pytest.raises(GreenccError, match="GREENCC_CACHE"):
        cache_dir("plugin")
