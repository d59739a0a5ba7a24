"""Objects name no folder, and ccache and Bear are not misled."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.commands import function, profile, sh, warned

COUNT = ["--tracer", "count"]


def checkout(name):
    """Return its build folder."""
    for path, text in {
        "include/twice.h": "static int twice(int x) { return 2 * x; }",
        "src/main.c": '#include "twice.h"\nint main(void) { int unused; return twice(0); }',
    }.items():
        Path(name, path).parent.mkdir(parents=True)
        Path(name, path).write_text(text)
    Path(name, "build/deep").mkdir(parents=True)
    return Path(name, "build/deep").absolute()


def ccache(folder, *words, **variables):
    environment = os.environ | {"CCACHE_DIR": os.path.abspath("ccache")} | variables
    command = [*words, "ccache", "greencc", "-Wall", "-I../../include", "-c", "../../src/main.c"]
    if words:
        command = [*words, " ".join(command[len(words) :]), "/dev/null"]
    return sh(*command, cwd=folder, env=environment)


@pytest.mark.parametrize("absolute", [False, True])
def test_objects_of_two_checkouts_are_equal_and_each_finds_its_sources(absolute):
    folders = [checkout(name) for name in ("one", "other")]
    for folder in folders:
        top = folder.parents[1] if absolute else "../.."
        sh("greencc", f"-I{top}/include", "-c", f"{top}/src/main.c", cwd=folder)
        sh("greencc", "main.o", "-o", "../app", cwd=folder)
    assert len({(folder / "main.o").read_bytes() for folder in folders}) == 1
    for folder in folders:
        document, top = profile(folder.parent / "app", options=COUNT), folder.parents[1]
        assert function(document, "main")["file"] == f"{top}/src/main.c"
        assert function(document, "twice")["file"] == f"{top}/include/twice.h"


def test_a_moved_program_finds_its_own_source_and_no_namesake():
    for name, text in (("built", f"int main(void) {{}} // {Path.cwd()}"), ("moved", "int other;")):
        Path(name).mkdir()
        Path(name, "main.c").write_text(text)
    sh("greencc", "main.c", "-o", "../moved/app", cwd="built")
    found = function(profile("moved/app", options=COUNT), "main")["file"]
    assert found == os.path.abspath("built/main.c")


@pytest.mark.parametrize("alike", ["util.c", "util.h"])
def test_two_sources_of_one_name_get_a_warning(alike):
    texts = {"a": "int b(void); int main(void) { return b(); }", "b": "int b(void) { return 0; }"}
    for name, text in texts.items():
        Path(name).mkdir()
        Path(name, alike).write_text(text)
        Path(name, f"{name}.c").write_text('#include "util.h"')
        sh("greencc", "-c", alike if alike == "util.c" else f"{name}.c", "-o", "part.o", cwd=name)
    sh("greencc", "a/part.o", "b/part.o")
    assert warned(profile("./a.out", options=COUNT), f"several sources named {alike}")


def test_an_edited_source_is_still_found_and_coverage_keeps_its_paths():
    folder = checkout("one")
    source, flags = folder.parents[1] / "src/main.c", ["-I../../include"]
    sh("greencc", *flags, "--coverage", "-c", source, cwd=folder)
    assert bytes(source) in (folder / "main.gcno").read_bytes()
    sh("greencc", *flags, source, "-o", "../app", cwd=folder)
    source.write_text("edited")
    assert function(profile(folder.parent / "app", options=COUNT), "main")["file"] == str(source)


def test_a_hit_from_another_checkout_finds_its_own_sources():
    first, second = checkout("one"), checkout("two")
    for folder in (first, second):
        ccache(folder)
    sh("gcc", "main.o", "-o", "../../app", cwd=second)
    found = function(profile("two/app", options=COUNT), "main")["file"]
    assert found == os.path.abspath("two/src/main.c")


def test_ccache_sees_the_settings():
    folder = checkout("one")
    Path("plan").write_text("greencc-inline-plan 1\nall\n")
    Path("places").write_text("greencc-places 1\n")
    os.utime("one/src/main.c", (0, 0))  # ccache mistrusts new files
    os.utime("one/include/twice.h", (0, 0))
    objects = []
    for variables in (
        {},
        {"GREENCC_PROBES": "off"},
        {"GREENCC_INLINE": os.path.abspath("plan")},
        {"GREENCC_PLACES": os.path.abspath("places")},
        {},
    ):
        ccache(folder, **variables)
        objects.append((folder / "main.o").read_bytes())
    assert [b"greencc_counters" in each for each in objects] == [True, False, True, True, True]
    statistics = sh("ccache", "--print-stats", env=os.environ | {"CCACHE_DIR": "ccache"}).stdout
    assert {"cache_miss\t4", "preprocessed_cache_hit\t1"} <= set(statistics.splitlines())


def test_ccache_gives_colours_to_a_terminal_alone():
    folder = checkout("one")
    assert "\x1b[" in ccache(folder, "script", "-qec", TERM="xterm").stdout
    plain = ccache(folder, TERM="xterm").stderr
    assert "unused" in plain
    assert "\x1b[" not in plain


def test_what_bear_records_builds_the_same_object():
    if not shutil.which("bear"):
        pytest.skip("bear is not installed")
    Path("a.c").write_text("int twice(int x) { return 2 * x; }")
    sh("bear", "--", "greencc", "-O2", "-c", "a.c", "-o", "out.o")
    sh("greencc", "rewrite", ".")
    os.remove("out.o")
    sh("greencc", "exec")
    sh("greencc", "-O2", "-c", "a.c")
    assert Path("out.o").read_bytes() == Path("a.o").read_bytes()


def rewrite(command, status=0):
    Path("a.c").write_text("int twice(int x) { if (x = 1) return 2; return 0; }")
    entry = {"directory": ".", "file": "a.c", "command": command}
    Path("compile_commands.json").write_text(json.dumps([entry]))
    return sh("greencc", "rewrite", ".", status=status).stderr


def test_a_recorded_inner_step_is_refused():
    assert "own steps" in rewrite("clang -D__GREENCC__ -c -emit-llvm a.c -o -", status=2)


def test_options_of_gcc_are_left_out_and_named():
    own = [
        "-Wduplicated-cond",
        "-fno-tree-loop-distribute-patterns",
        "-Wformat-overflow=2",
        "-fipa-pta",
    ]
    command = f"gcc -O2 -Werror -fwrapv {' '.join(own)} -c a.c -o a.o"
    sh(*command.split()[:-3], "-fsyntax-only", "-xc", os.devnull)
    said = rewrite(command)
    assert [option for option in (*own, "-fwrapv") if option in said] == own
    sh("greencc", "exec")
    assert b"-fwrapv" in Path("a.o").read_bytes()
