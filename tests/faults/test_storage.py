"""Full disks, unwritable folders, damaged profiles, and other users."""

import os
import re
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from greencc.base.errors import GreenccError
from greencc.base.paths import cache_dir
from greencc.commands import dispatch
from tests.support.commands import (
    PROGRAMS,
    RUN,
    UNPRIVILEGED,
    calls,
    clang,
    eventually,
    paused,
    profile,
    report,
    sh,
    warned,
)


def one_line(result):
    (line,) = result.stderr.splitlines()
    return line


def test_a_profile_that_does_not_fit_is_saved_elsewhere(app, disk, monkeypatch):
    monkeypatch.setenv("GREENCC_CACHE", os.path.abspath("cache"))
    run = [*disk.launcher, "greencc", "run", "-o", disk.path / "kept", app]
    sh(*run)
    earlier = (disk.seen / "kept").read_bytes()
    disk.fill(8192)
    line = one_line(sh(*run, status=125))
    assert "free some space" in line
    assert calls(report(re.search(r"saved as (\S+)", line)[1]))["work"] == 1000
    assert (disk.seen / "kept").read_bytes() == earlier


def test_a_folder_that_becomes_unwritable_loses_nothing(app, monkeypatch):
    monkeypatch.setenv("GREENCC_CACHE", os.path.abspath("cache"))
    os.mkdir("out")
    command = ["greencc", "run", "-o", "out/p", "sh", "-c", "./app; chmod 500 out"]
    line = one_line(sh(*UNPRIVILEGED, *command, status=125))
    assert "Permission denied" in line
    assert calls(report(re.search(r"saved as (\S+)", line)[1]))["work"] == 1000


@pytest.mark.parametrize(("output", "remedy"), [([], "use -o"), (["-o", "p"], "name a folder")])
def test_an_unwritable_folder_is_refused_before_the_run(output, remedy):
    os.mkdir("out", 0o500)
    result = sh(*UNPRIVILEGED, "greencc", "run", *output, "echo", "ran", cwd="out", status=125)
    assert remedy in one_line(result)
    assert not result.stdout


def test_a_full_tmpdir_is_refused_before_the_run(disk):
    disk.fill(1 << 20)
    result = sh(*disk.launcher, "env", f"TMPDIR={disk.path}", *RUN, "echo", "ran", status=125)
    assert "TMPDIR" in one_line(result)
    assert not result.stdout


@pytest.mark.parametrize("spare_bytes", [2 << 20, 0])
def test_tmpdir_fills_up_during_the_run(app, disk, sampler, spare_bytes):
    launcher = [*disk.launcher, "env", f"TMPDIR={disk.path}", *sampler[1]]
    with paused(*launcher, *RUN, app, "wait") as run:
        disk.fill(spare_bytes)
        if spare_bytes:
            eventually(Path("profile.greencc").exists)
        printed, said = run.communicate("\n")
    assert printed == "whole\n"
    assert "TMPDIR" in said
    if spare_bytes or run.returncode != 125:
        assert run.returncode == 0
        assert warned(report(), "stopped early") or warned(report(), "was full")
        assert calls(report())["work"] >= 1000


def test_counters_that_find_no_room_are_missed_aloud(app, disk):
    script = f"./app; cat /dev/zero >{disk.path}/filler; ./app; rm {disk.path}/filler"
    launcher = [*disk.launcher, "env", f"TMPDIR={disk.path}"]
    document = profile("sh", "-c", script, options=["--tracer", "count"], launcher=launcher)
    whole = calls(document)["work"] == 2000
    assert whole or warned(document, "was full") or warned(document, "nearly full")


@pytest.mark.parametrize("form", ["text", "json", "html"])
def test_a_report_that_does_not_fit_leaves_the_earlier_one(app, disk, form):
    profile(app)
    (disk.seen / "report").write_text("earlier")
    disk.fill()
    command = [*disk.launcher, "greencc", "report", "profile.greencc", "--format", form]
    assert "free some space" in one_line(sh(*command, "-o", disk.path / "report", status=2))
    assert (disk.seen / "report").read_text() == "earlier"
    assert "free some space" in one_line(
        sh("sh", "-c", '"$@" >/dev/full', "sh", *command, status=2)
    )


def test_an_object_that_cannot_be_written_gets_clangs_message(disk):
    disk.fill()
    os.mkdir("out", 0o500)
    for launcher, folder, cause in (
        (disk.launcher, disk.path, "No space left"),
        (UNPRIVILEGED, "out", "Permission denied"),
    ):
        words = ["-c", PROGRAMS / "branchy.c", "-o", f"{folder}/a.o"]
        ours, theirs = (sh(*launcher, cc, *words, status=None) for cc in ("greencc", clang()))
        assert ours.returncode == theirs.returncode != 0
        assert cause in ours.stderr
    assert os.listdir(disk.seen) == ["filler"]


READERS = [
    ["report"],
    ["advise"],
    ["annotate", "main"],
    ["diff", "p"],
    ["merge", "-o", "m"],
    ["dataset"],
]


@pytest.mark.parametrize("reader", READERS, ids=lambda words: words[0])
def test_truncated_and_newer_profiles(app, reader, capsys):
    profile(app)
    whole = Path("profile.greencc").read_bytes()
    name, *rest = reader
    command = [name, "p", *rest, *["-o", "d.csv"] * (name == "dataset")]

    def refusal():
        assert dispatch(command, [name]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        return line

    for size in (0, 10, 100, *range(4096, len(whole), 4096), len(whole) - 1):
        Path("p").write_bytes(whole[:size])
        assert "record it again" in refusal()
    Path("p").write_bytes(whole)
    with closing(sqlite3.connect("p")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "upgrade greencc" in refusal()


def test_caches_and_temporaries_are_private_under_any_umask(app, built, scratch, monkeypatch):
    monkeypatch.setenv("GREENCC_CACHE", os.path.abspath("cache"))
    launcher = ["sh", "-c", 'umask 0; exec "$@"', "sh", built("refuses_perf.c", compiler="gcc")]
    with paused(*launcher, *RUN, app, "wait") as run:
        modes = [stat.S_IMODE(path.stat().st_mode) for path in scratch.iterdir()]
        run.communicate("\n")
    assert modes == [0o700]
    folders = [Path("cache"), *Path("cache").iterdir()]
    assert len(folders) > 1
    assert {stat.S_IMODE(path.stat().st_mode) for path in folders} == {0o700}


def test_the_objects_of_a_link_are_private():
    Path("ld").write_text(
        '#!/bin/sh\nstat -c %a "$TMPDIR"/branchy-*.o >mode\nexec /usr/bin/ld "$@"\n'
    )
    Path("ld").chmod(0o755)
    sh("greencc", f"--ld-path={Path('ld').absolute()}", PROGRAMS / "branchy.c")
    assert Path("mode").read_text() == "600\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's folder")
def test_another_users_cache_is_never_used(tmp_path, monkeypatch):
    planted = tmp_path / "shared" / "greencc" / "plugin"
    planted.mkdir(parents=True)
    os.chown(planted, 65534, 65534)
    monkeypatch.setenv("GREENCC_CACHE", str(planted.parent))
    with pytest.raises(GreenccError, match="belongs to another user"):
        cache_dir("plugin")
    monkeypatch.delenv("GREENCC_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "shared"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert cache_dir("plugin") == str(tmp_path / "greencc-cache-0" / "plugin")
    monkeypatch.setenv("XDG_CACHE_HOME", str(planted / ".cache"))  # as under `sudo -E`
    assert cache_dir("plugin") == str(tmp_path / "greencc-cache-0" / "plugin")
    assert not os.listdir(planted)
