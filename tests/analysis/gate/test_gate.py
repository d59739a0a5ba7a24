"""`greencc gate`, in real repositories."""

import os
import shutil
from pathlib import Path

import pytest

from greencc.analysis.gate import trees
from greencc.profile.store import read_profile
from tests.support.commands import PROGRAMS, sh

BUILD = "--build=$CC -O2 app.c -o app"
LIMIT = "--fail-above=2%"


def git(*arguments, folder="."):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return sh("git", *identity, "-c", "protocol.file.allow=always", *arguments, cwd=folder)


def commit_all(folder):
    git("init", folder=folder)
    git("add", ".", folder=folder)
    git("commit", "-m", "Begin", folder=folder)


def snapshot():
    files = (path for path in Path().rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Enters a checkout whose uncommitted change adds 3%, and gives the temporary folder."""
    checkout, temporary = tmp_path / "check out", tmp_path / "temporary"
    checkout.mkdir()
    temporary.mkdir()
    monkeypatch.chdir(checkout)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    shutil.copy(PROGRAMS / "gate" / "regresses.c", "app.c")
    commit_all(".")
    Path("more.h").write_text("#define MORE 3\n")
    Path("app.c").write_text('#include "more.h"\n' + Path("app.c").read_text())
    return temporary


def test_the_working_tree_is_judged_and_left_alone(greencc, scratch, tmp_path):
    git("add", "app.c")
    before, kept = snapshot(), tmp_path / "kept"
    options = [BUILD, LIMIT, "--repeat=3", "--format=json", f"--keep={kept}"]
    (test,) = greencc("gate", *options, Path("app").absolute(), status=1)["tests"]
    assert (test["cause"]["name"], test["cause"]["file"]) == ("parse", "app.c")
    assert test["cause"]["line"] == test["cause"]["line_before"] + 1
    assert (test["repeats"], test["interleaved"]) == ([3, 3], True)
    assert snapshot() == before
    assert not list(scratch.iterdir())
    assert len(read_profile(kept / "work.greencc").runs) == 3


def test_a_test_runner_is_judged_test_by_test(greencc, scratch, tmp_path):
    Path("suite").write_text("mkdir -p out; greencc run -q -o out/$1.greencc ./app")
    git("add", "suite")
    git("commit", "-m", "Add a test")
    options = [BUILD, LIMIT, "--repeat=2", "--profiles=out", "--format=json"]
    options.append(f"--keep={tmp_path / 'kept'}")
    (test,) = greencc("gate", *options, "sh", "suite", "first", status=1)["tests"]
    assert (test["name"], test["verdict"], test["repeats"]) == ("first", "fail", [2, 2])
    kept = sorted(tmp_path.glob("kept/*/first.greencc"))
    assert [path.parent.name for path in kept] == ["base", "work"]


@pytest.mark.parametrize(("test", "status"), [("test -f more.h", 0), ("test ! -f more.h", 2)])
def test_a_test_runner_may_fail_on_the_base_only(greencc, stored, scratch, tmp_path, test, status):
    script = f"mkdir -p out; cp {tmp_path / stored('a.greencc', [1000])} out; {test}"
    options = ["--build=true", LIMIT, "--repeat=1", "--profiles=out", "--simulate-budget=0"]
    said = greencc("gate", *options, "sh", "-c", script, status=status)
    assert ("in the working tree, `sh -c " if status else "1 pass") in said


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--base=nowhere", "--build=true", "true"], "check --base nowhere"),
        (["--build=test -f more.h", "true"], "the build of the base failed"),
        (["--build=true", "./missing"], "in the base, cannot run ./missing"),
        (
            ["--build=true", "test", "!", "-f", "more.h"],
            "in the working tree, `test '!' -f more.h` failed",
        ),
        (["--build=true", "cat", "more.h"], "copy has no more.h"),
        (["--build=true", "--profiles=out", "true"], "left no profile in out"),
        (["--build=true", "--profiles=/tmp", "true"], "outside the build"),
    ],
)
def test_a_failure_names_its_side(greencc, scratch, arguments, words):
    assert words in greencc("gate", *arguments, status=2)
    assert not list(scratch.iterdir())


def test_input_that_would_reach_no_run_is_refused(scratch):
    with open("app.c") as text:
        said = sh("greencc", "gate", "--build=true", LIMIT, "cat", stdin=text, status=2).stderr
    assert "sh -c 'app < FILE'" in said


def test_outside_a_checkout(greencc, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert "inside a git checkout" in greencc("gate", "--build=true", "true", status=2)


def test_copies_hold_no_earlier_build_although_git_does_not_ignore_it(scratch, tmp_path):
    sh("cc", "-c", "app.c", "-o", "stale.o")
    sh("ar", "rc", "libstale.a", "stale.o")
    shutil.copy("stale.o", "vendored.o")
    git("add", "vendored.o")
    for name in ("out/CMakeCache.txt", "out/Makefile", "CMakeCache.txt", "CMakeFiles/a", "new/a.c"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    trees.copy_working_tree(Path.cwd(), tmp_path / "work")
    assert trees.files_in([tmp_path / "work"]) == {"app.c", "more.h", "vendored.o", "new/a.c"}


def test_copies_hold_submodules_and_links_but_no_ignored_files(scratch, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    (library / "version").write_text("committed")
    commit_all(library)
    git("submodule", "add", library, "vendor")
    Path(".gitignore").write_text("*.o\n")
    Path(".gitattributes").write_text("app.c export-ignore\n")
    Path("deleted").touch()
    Path("link").symlink_to("app.c")
    commit_all(".")
    Path("deleted").unlink()
    Path("stale.o").touch()
    Path("vendor/version").write_text("edited")

    base, work = tmp_path / "base", tmp_path / "work"
    trees.copy_revision(Path.cwd(), trees.find_commit(Path.cwd(), "HEAD"), base)
    trees.copy_working_tree(Path.cwd(), work)
    assert set(os.listdir(base)) ^ set(os.listdir(work)) == {"deleted"}
    assert (base / "link").is_symlink() and (work / "link").is_symlink()
    assert [(side / "vendor/version").read_text() for side in (base, work)] == [
        "committed",
        "edited",
    ]
