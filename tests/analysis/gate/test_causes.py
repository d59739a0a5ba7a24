"""The gate names the right function and file, and builds what builds in the checkout."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from greencc.analysis.gate import trees
from greencc.analysis.gate.costs import Costs
from greencc.analysis.gate.matching import Matching
from greencc.analysis.gate.places import Places, Repository
from greencc.analysis.gate.signatures import bare_name
from greencc.profile.model import Source
from tests.analysis.gate.test_gate import commit_all, git, snapshot

SOURCE = """volatile long sink;
__attribute__((noinline)) void work(PARAMETER n) {
  for (int i = 0; i < n * TIMES; i++) sink = sink + outside(i);
}
int main(int count, char **) { work(count * 1000); }
"""


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


@pytest.mark.parametrize(
    ("name", "bare"),
    [
        ("plain", "plain"),
        ("a::f[abi:cxx11](int, void (*)(int)) const &", "a::f"),
        ("std::pair<int, long> const* a::f<unsigned int>(int)", "a::f<unsigned int>"),
        ("decltype(fp + 1) f<int>(int)", "f<int>"),
        ("(anonymous namespace)::f(int)", "(anonymous namespace)::f"),
        ("a::f(int) const::$_0::operator()(long) const", "a::f::$_0::operator()"),
        ("bool operator< <int>(A<int>, A<int>)", "operator<<int>"),
        ("A::operator unsigned int() const", "A::operator unsigned int"),
        ("operator new[](unsigned long)", "operator new[]"),
    ],
)
def test_a_bare_name(name, bare):
    assert bare_name(name) == bare


def matched(*profiles):
    matching = Matching(*(Costs(profile, lambda _: False) for profile in profiles))
    return {old.name: new.name for old, new in matching.functions.items()}


@pytest.mark.parametrize(
    ("before", "after", "pairs"),
    [
        (["f(int)", "f(char)"], ["f(char)", "f(long)"], {0: 1, 1: 0}),
        (["f(int)", "f(char)"], ["f(char) const", "f(int) const"], {0: 1, 1: 0}),
        (["f(A)", "f(B)"], ["f(B const&)", "f(C)", "f(A const&)"], {0: 2, 1: 0}),
        (["f(int)", "f(float)"], ["f(long)", "f(double)"], {0: 0, 1: 1}),
        (["int f<int>(int)"], ["long f<long>(long)"], {0: 0}),
        (["f(int)"], ["f(long)", "f(char)"], {}),
        (["a::f(int)"], ["b::f(int)"], {}),
    ],
)
def test_signatures_and_overloads(invented, before, after, pairs):
    sides = (invented([dict.fromkeys(names, 100)]) for names in (before, after))
    assert matched(*sides) == {before[old]: after[new] for old, new in pairs.items()}


def test_a_call_to_another_overload_of_an_unchanged_file_is_no_match(invented):
    sides = invented([{"f(int)": 1, "g": 1}]), invented([{"g": 1, "f(long)": 1}])
    for side in sides:
        side.runs[0].sources = [Source("/project/a.c", 1, "same", False)]
    assert matched(*sides) == {"g": "g"}


def test_diff_ignores_a_header_from_elsewhere(invented):
    profile = replace(invented([1]), folder="/home/me/app/build")
    paths = ["/home/me/app/src/a.c", "/home/me/lib/b.h", "/opt/c.h"]
    profile.runs[0].sources = [Source(path, None, None, False) for path in paths]
    assert [Places(profile, None).relative(path) for path in paths] == ["src/a.c", *paths[1:]]


def test_a_changed_prefix_is_found_again(tmp_path):
    (tmp_path / "b.h").touch()
    repository = Repository("/top", ["a.c", "x/a.c", "x/b.h", "y/c.c", "z/c.c"])
    paths = ["/top/a.c", "/mapped/a.c", "../../x/a.c", "b.h", "c.c", f"{tmp_path}/b.h"]
    assert list(map(repository.find, paths)) == ["a.c", "a.c", "x/a.c", "x/b.h", None, None]


CMAKE = "cmake -B ../../build -DCMAKE_CXX_COMPILER_LAUNCHER=ccache && cmake --build ../../build"


@pytest.mark.parametrize(
    ("build", "program", "gates"),
    [
        ("$CXX $CXXFLAGS -ffile-prefix-map=$PWD=. src/*.cpp -o app", "./app", 1),
        ("$CXX $CXXFLAGS -ffile-prefix-map=${PWD%/*}=/mapped src/*.cpp -o app", "./app", 1),
        (CMAKE, "../../build/app", 2),
    ],
    ids=["relative", "mapped", "ccache"],
)
def test_the_cause_has_its_path_in_the_repository(
    greencc, tmp_path, monkeypatch, build, program, gates
):
    if build == CMAKE and not (shutil.which("ccache") and shutil.which("cmake")):
        pytest.skip("needs ccache and CMake")
    (tmp_path / "outside.h").write_text("inline int outside(int i) { return i ^ 5; }\n")
    Path("part/src").mkdir(parents=True)
    source = Path("part/src/app.cpp")
    source.write_text(SOURCE.replace("PARAMETER", "int").replace("TIMES", "8000"))
    Path("part/CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nset(CMAKE_CXX_COMPILER_WORKS 1)\n"
        "project(app CXX)\nadd_executable(app src/app.cpp)\n"
    )
    commit_all(".")
    source.write_text("\n\n" + SOURCE.replace("PARAMETER", "short").replace("TIMES", "32000"))
    monkeypatch.chdir("part")
    monkeypatch.setenv("CXXFLAGS", f"-O1 -g -include {tmp_path}/outside.h")
    for name, value in (("DIR", tmp_path / "cache"), ("BASEDIR", "/"), ("NOHASHDIR", 1)):
        monkeypatch.setenv(f"CCACHE_{name}", str(value))
    if build == CMAKE:  # so that only paths into the copies are made relative
        build = f"export CCACHE_BASEDIR=${{PWD%/*/*}}; {build}"
    options = ["--repeat=1", "--simulate-budget=0", "--fail-above=2%", "--format=json"]
    for _ in range(gates):  # the second gets objects that name the folders of the first
        (test,) = greencc("gate", f"--build={build}", *options, program, status=1)["tests"]
        (work,) = (row for row in test["functions"] if row["name"].startswith("work"))
        assert (work["name"], work["status"]) == ("work(short)", None)
        cause = test["cause"]
        assert (cause["file"], cause["line"], cause["line_before"]) == ("part/src/app.cpp", 5, 3)


@pytest.mark.parametrize("kind", ["plain", "shallow", "linked"])
def test_each_copy_describes_itself_and_cannot_write_back(kind, tmp_path, monkeypatch):
    library = tmp_path / "library"
    library.mkdir()
    (library / "file").touch()
    commit_all(library)
    git("tag", "lib1", folder=library)
    git("init")
    git("submodule", "add", library, "vendor")
    for tag in ("v0", "v1", "v2"):
        Path("file").write_text(tag)
        commit_all(".")
        git("tag", "-a", tag, "-m", tag)
    if kind == "shallow":
        git("clone", "--depth=2", Path.cwd().as_uri(), "../other")
    elif kind == "linked":
        git("worktree", "add", "../other")
    top = Path.cwd() if kind == "plain" else tmp_path / "other"
    git("submodule", "update", "--init", folder=top)
    (top / "staged").touch()
    git("add", "staged", folder=top)
    monkeypatch.chdir(tmp_path)
    before = snapshot()

    copies = tmp_path / "base", tmp_path / "work"
    trees.copy_revision(top, trees.find_commit(top, "HEAD^"), copies[0])
    trees.copy_working_tree(top, copies[1])
    git("diff-index", "--quiet", "HEAD", folder=copies[0])
    for copy, tag, state in zip(copies, ("v1", "v2"), ("", "-dirty"), strict=True):
        assert git("describe", "--tags", "--dirty", folder=copy).stdout.strip() == tag + state
        assert git("describe", "--tags", folder=copy / "vendor").stdout.strip() == "lib1"
        count = "rev-list", "--count"
        assert git(*count, "HEAD", folder=copy).stdout == git(*count, tag, folder=top).stdout
        git("hash-object", "-w", "file", folder=copy)
        git("tag", "-d", tag, folder=copy)
        git("commit", "--allow-empty", "-m", "From a build", folder=copy)
        git("gc", "--prune=now", folder=copy)
        shutil.rmtree(copy)
    assert snapshot() == before
