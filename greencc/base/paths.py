"""Where greencc finds its own files. The compiler driver imports this, so it stays light."""

import os

from greencc.base.errors import NotStored


def shipped(folder: str) -> str:
    """A top-level source folder: inside the package once installed, beside it in a checkout."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    installed = os.path.join(package, folder)
    return installed if os.path.isdir(installed) else os.path.join(os.path.dirname(package), folder)


def cache_dir(name: str) -> str:
    """A private folder in the user's cache, created on first use."""
    chosen = os.environ.get("GREENCC_CACHE")
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    try:
        try:
            return _private_folder(chosen or os.path.join(home, "greencc"), name, bool(chosen))
        except OSError:
            if chosen:
                raise
            # Containers often give a home that does not exist, and sudo may give another user's.
            return spare_cache_dir(os.environ.get("TMPDIR") or "/tmp", name)
    except OSError as error:
        raise NotStored(
            f"cannot use the cache folder {error.filename}: {error.strerror}",
            "set GREENCC_CACHE to a folder of your own",
        ) from error


def spare_cache_dir(parent: str, name: str) -> str:
    """The same in a folder that all users share. Raises OSError."""
    root = os.path.join(parent, f"greencc-cache-{os.geteuid()}")
    os.makedirs(root, mode=0o700, exist_ok=True)
    status = os.lstat(root)
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(0, "it is not private", root)
    return _private_folder(root, name)


def _private_folder(root: str, name: str, chosen: bool = False) -> str:
    """The compiler runs what is in the cache, so another user's folder is never used."""
    root = os.path.abspath(root)
    path = os.path.join(root, name)
    if not os.path.isdir(path):
        nearest = root
        while not os.path.exists(nearest):
            nearest = os.path.dirname(nearest)
        if nearest == root or not chosen:  # so that sudo leaves nothing of root's in a user's home
            _check_owner(nearest, 0)
        os.makedirs(root, mode=0o700, exist_ok=True)
        os.makedirs(path, mode=0o700, exist_ok=True)
    _check_owner(root, 0)
    status = _check_owner(path)
    if status.st_mode & 0o077 and os.access(path, os.W_OK):
        os.chmod(path, 0o700)
    return path


def _check_owner(path: str, *also_allowed: int) -> os.stat_result:
    status = os.stat(path)
    if status.st_uid not in (os.geteuid(), *also_allowed):
        raise PermissionError(0, "it belongs to another user", path)
    return status


def config_dir(name: str) -> str:
    """A folder for what the user has fitted or described. It may not exist yet."""
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(os.environ.get("GREENCC_CONFIG") or os.path.join(home, "greencc"), name)


def sysfs_root() -> str:
    return os.environ.get("GREENCC_SYSFS") or "/sys"
