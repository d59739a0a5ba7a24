"""Tells whether an open file is one that a process mapped, and where to look for that file."""

import ctypes
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from greencc.tracers.tracer import MappedFile

DELETED = " (deleted)"  # what the kernel adds to the path of a mapped file that is gone
_OVERLAYFS_MAGIC = 0x794C7630
_STATFS_WORDS = 15
_LAYERS_INODES = 1 << 48  # overlayfs may number its layers in the bits above these


def is_mapped_as(descriptor: int, file: MappedFile) -> bool:
    status = os.fstat(descriptor)
    if status.st_ino == file.inode and file.device in (0, status.st_dev):
        return True
    if may_be_a_layer_of(descriptor, file) and (status.st_ino - file.inode) % _LAYERS_INODES == 0:
        return True
    # btrfs and overlayfs show a mapping other numbers than they show stat.
    return (file.inode, file.device) == _numbers_when_mapped(descriptor)


def may_be_a_layer_of(descriptor: int, file: MappedFile) -> bool:
    """Return whether the file is on overlayfs, and the mapping's numbers are not the overlay's.

    Many kernels give perf the numbers of the layer below, which nothing else shows.
    """
    facts = (ctypes.c_long * _STATFS_WORDS)()
    ctypes.CDLL(None).fstatfs(descriptor, facts)
    return facts[0] == _OVERLAYFS_MAGIC and os.fstat(descriptor).st_dev != file.device


def _numbers_when_mapped(descriptor: int) -> tuple[int, int] | None:
    with suppress(OSError, ValueError), mmap.mmap(descriptor, 1, mmap.MAP_PRIVATE) as memory:
        start = b"%08x-" % ctypes.addressof(ctypes.c_char.from_buffer(memory))
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            if line.startswith(start):
                return MappedFile.from_maps(line)[1:]
    return None


def views_of(pid: int, path: str) -> Iterator[str]:
    """Yield the names under /proc that may lead to what a process calls `path`."""
    yield f"/proc/{pid}/root{path}"
    yield f"/proc/{pid}/exe"
    with suppress(OSError):  # opening one of these takes CAP_CHECKPOINT_RESTORE
        for name in os.listdir(folder := f"/proc/{pid}/map_files"):
            if os.readlink(f"{folder}/{name}").removesuffix(DELETED) == path:
                yield f"{folder}/{name}"
                break
