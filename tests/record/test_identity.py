"""Programs whose paths lead greencc to other files, or to none."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from greencc.base.cleanup import child
from greencc.base.errors import BadInput
from greencc.binary.elf import Elf
from greencc.profile.store import read_profile
from greencc.record.held import HeldFiles
from greencc.tracers.tracer import MappedFile
from tests.support.commands import (
    PROGRAMS,
    RUN,
    calls,
    eventually,
    function,
    profile,
    report,
    sh,
    warned,
)

SOURCE = "symbols/grinds.c"


@pytest.fixture
def versions(built):
    """`inner` and `outer`, which differ in a function's name. The host's opt/app is `outer`."""
    if sh("unshare", "-rm", "true", status=None).returncode:
        pytest.skip("mount namespaces are refused here")
    for name in ("inner", "outer"):
        shutil.copy(built(SOURCE, "-g", f"-DWORK={name}", "-Wl,--build-id"), name)
    os.mkdir("opt")
    shutil.copy("outer", "opt/app")


def contained(name, then=":"):
    return f"unshare -rm sh -c 'mount -t tmpfs none opt && cp {name} opt/app && {then} && opt/app'"


def test_two_containers_with_one_path_and_inode(versions, sampler):
    script = "; ".join(map(contained, ["inner", "outer", "inner"]))
    document = profile("sh", "-c", script, launcher=sampler[1])
    inner, outer = function(document, "inner"), function(document, "outer")
    assert (inner["calls"], outer["calls"]) == (2, 1)
    assert inner["samples"] > outer["samples"] > 0
    assert not [text for text in document["warnings"] if "opt/app" in text]


def test_counts_alone_and_a_debug_file_inside_the_container(versions):
    sh("objcopy", "--only-keep-debug", "inner", "symbols")
    sh("objcopy", "--strip-all", "--add-gnu-debuglink=symbols", "inner")
    script = contained("inner", then="mv symbols opt")
    document = profile("sh", "-c", script, options=["--tracer", "count"])
    assert calls(document)["inner"] == 1 and "outer" not in calls(document)
    assert function(document, "inner")["file"] == str(PROGRAMS / SOURCE)


@pytest.mark.parametrize("sampler", ["perf_event"], indirect=True)
def test_attaching_to_a_program_in_a_container(versions, sampler):
    script = f"mount -t tmpfs none opt && cp {shutil.which('yes')} opt/app && exec opt/app"
    with child(["unshare", "-rm", "sh", "-c", script], stdout=subprocess.DEVNULL) as program:
        eventually(lambda: Path(f"/proc/{program.pid}/comm").read_text() == "app\n")
        sh(*RUN, "--pid", program.pid, "--duration", "0.2")
    assert "outer" not in calls(report()) and not warned(report(), "opt/app")
    objects = read_profile(Path("profile.greencc")).runs[0].objects
    assert Elf(shutil.which("yes")).build_id in [file.build_id for file in objects]


def test_a_program_on_overlayfs(versions):
    mount = "mount -t overlay none -o lowerdir=opt,upperdir=top/upper,workdir=top/work merged"
    script = f"mkdir top merged && mount -t tmpfs none top && mkdir top/upper top/work && {mount}"
    if sh(
        "unshare", "-rm", "sh", "-c", f"{script}; s=$?; umount top; exit $s", status=None
    ).returncode:
        pytest.skip("overlayfs is refused here")
    script = script.replace("mkdir top merged", ":") + ' && chmod 700 merged/app && exec "$@"'
    document = profile(
        "sh", "-c", "merged/app; :", launcher=["unshare", "-rm", "sh", "-c", script, "sh"]
    )
    assert function(document, "outer")["calls"] == 1
    assert function(document, "outer")["samples"] > 0


def test_a_file_that_was_never_reached_does_not_borrow_anothers_names():
    path = os.path.abspath(shutil.copy(shutil.which("true"), "app"))
    status, held = os.stat(path), HeldFiles()
    assert held.locate(MappedFile(path, status.st_ino, status.st_dev), 1e18).path == path
    held.hold(other := MappedFile(path, status.st_ino + 1, status.st_dev))
    with pytest.raises(BadInput, match="not the file that ran"):
        held.locate(other, 1e18)
