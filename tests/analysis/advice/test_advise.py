"""The command, its formats, and profiles that lack something."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from greencc.commands import summary
from greencc.profile.store import read_profile, write_profile
from tests.support.commands import PROGRAMS, RUN, build, sh

LOOP = """#include <size.h>
double values[N];
__attribute__((noinline)) double multiply(void) {
  double product = 1;
  for (int i = 0; i < N; i++)
    product *= values[i];
  return product;
}
int main(void) {
  for (int i = 0; i < 2000; i++)
    values[i] = multiply();
}
"""


def _first(document, kind):
    return next(row for row in document["findings"] if row["kind"] == kind)


def _codes(document):
    return {notice["code"] for notice in document["notices"]}


def test_the_best_findings_close_the_summary_of_a_run(recorded, advised):
    profile = recorded("cpp:vector")
    closing = (profile.parent / "summary").read_text().partition("greencc advise")[2]
    places = [line.partition(": ")[0] for line in closing.splitlines()[1:] if line[0] != " "]
    best = advised(profile)["findings"][:3]
    assert len(best) > 1
    assert places == [f"advice/scenes.cpp:{row['line']}" for row in best]


def test_each_format_has_the_place_the_basis_and_the_advice(recorded, advised):
    profile = recorded("c:file")
    row = _first(advised(profile), "call-across-files")
    assert row["basis"] == "estimated"
    assert "greencc tune -p BUILD_DIR -- " in row["advice"]
    text = sh("greencc", "advise", profile).stdout
    assert f"\n{row['file']}:{row['line']}: {row['title']}, " in text
    markdown = sh("greencc", "advise", profile, "--format", "markdown").stdout
    assert f"1. **{row['title']}**" in markdown
    assert "BUILD_DIR" in markdown
    (run,) = json.loads(sh("greencc", "advise", profile, "--format", "sarif").stdout)["runs"]
    result = run["results"][0]
    location = result["locations"][0]["physicalLocation"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == row["kind"]
    assert row["file"].endswith("/" + location["artifactLocation"]["uri"])
    assert location["region"]["startLine"] == row["line"]
    for shown in (text, markdown, result["message"]["text"]):
        assert "modelled from CPU time" in " ".join(shown.split())


def test_clang_gives_its_reason_from_the_flags_in_the_binary(advised):
    Path("loop.c").write_text(LOOP.replace("#include <size.h>", "#define N 4096"))
    sh(*RUN, "--tracer", "count", build(Path("loop.c").absolute()))
    row = _first(advised("profile.greencc"), "not-vectorised")
    assert (row["line"], "reorder floating-point" in row["evidence"]) == (5, True)
    assert "reassociate" in row["advice"]

    Path("loop.c").write_text("\n" + Path("loop.c").read_text())
    document = advised("profile.greencc")
    assert "reorder" not in _first(document, "not-vectorised")["evidence"]
    assert {"no-remark", "source-changed"} <= _codes(document)


def test_a_file_with_include_paths_needs_the_database(advised, tmp_path):
    for folder in ("include", "build"):
        Path(folder).mkdir()
    Path("include/size.h").write_text("#define N 4096\n")
    Path("loop.c").write_text(LOOP)
    sh(*RUN, "--tracer", "count", build(tmp_path / "loop.c", "-Iinclude"))
    (notice,) = (n for n in advised("profile.greencc")["notices"] if n["code"] == "no-remark")
    assert "'size.h' file not found" in notice["cause"]
    refusal = sh("greencc", "advise", "profile.greencc", "-p", "build", status=2).stderr
    assert "no compile_commands.json in build" in refusal

    command = "cc -O2 -I ../include -MD -MF made.d -fplugin=absent.so -c ../loop.c -o made.o"
    entry = {"directory": str(tmp_path / "build"), "file": "../loop.c", "command": command}
    Path("build/compile_commands.json").write_text(json.dumps([entry]))
    row = _first(advised("profile.greencc", "-p", "build"), "not-vectorised")
    assert "reorder floating-point" in row["evidence"]
    assert [path.name for path in Path("build").iterdir()] == ["compile_commands.json"]


def test_a_program_that_greencc_did_not_build_gets_fewer_kinds(advised):
    folder = PROGRAMS / "advice"
    sources = [folder / name for name in ("other_file.c", "unoptimised.c")]
    aliases = ["-Din_library=tiny", "-Dlarge_in_library=large"]
    sh(
        *RUN,
        build("advice/scenes.c", "-g", "-pthread", *aliases, *sources, compiler="gcc"),
        "churn",
    )
    document = advised("profile.greencc")
    assert _first(document, "allocation-churn")["figures"]["calls"] is None
    assert {"call-through-pointer", "unoptimised", "rescan"} <= set(document["not_sought"])
    assert "has no counts" in " ".join(sh("greencc", "advise", "profile.greencc").stdout.split())


def test_a_stripped_libc_s_copy_is_known_by_the_line_s_call(recorded, advised, marked):
    profile = read_profile(recorded("c:copy"))
    for function in profile.runs[0].functions:
        if "memcpy" in function.name or "memmove" in function.name:
            function.name = f"[unknown {function.address:#x}]"
    write_profile(profile, Path("stripped.greencc"))
    row = _first(advised("stripped.greencc"), "large-copy")
    assert {(row["file"], row["line"])} == marked("large-copy")


def test_repeats_give_the_findings_of_their_mean(recorded, advised):
    first, second = (read_profile(recorded(scene)) for scene in ("c:churn", "c:file"))
    write_profile(replace(first, runs=[*first.runs, *second.runs]), Path("both.greencc"))
    alone, mean = advised(recorded("c:file")), advised("both.greencc")
    calls = [_first(found, "call-across-files")["figures"]["calls"] for found in (alone, mean)]
    assert calls[0] == 2 * calls[1]
    assert _first(mean, "allocation-churn")


def test_a_run_with_no_lines_says_so(advised):
    sh(*RUN, "--tracer", "none", shutil.which("true"))
    document = advised("profile.greencc")
    assert (document["findings"], _codes(document)) == ([], {"no-lines"})


@pytest.mark.parametrize("form", ["text", "json", "markdown", "sarif"])
def test_a_missing_profile_is_one_line(form):
    (line,) = sh("greencc", "advise", "--format", form, status=2).stderr.splitlines()
    assert "there is no profile" in line


def test_lookalikes_get_no_finding_or_advice_that_fits(built, advised):
    sh(*RUN, built("advice/lookalikes.c"))
    document = advised("profile.greencc")
    assert {"rescan", "regrowing-container"}.isdisjoint(row["kind"] for row in document["findings"])
    assert _first(document, "large-copy")["advice"].startswith("If this shifts elements")
    assert not any("std::endl" in row["advice"] for row in document["findings"])


def test_a_remark_of_two_lines_is_quoted(advised):
    body = "  for (int i = 0, j = n; i < j; i++, j--) {\n int t = p[i]; p[i] = p[j]; p[j] = t; }"
    Path("turn.c").write_text(
        f"__attribute__((noinline)) void turn(int *p, int n) {{\n{body}\n}}\nint a[5000];\n"
        "int main(void) { for (int i = 0; i < 2000; i++) turn(a, 3000 + i); }\n"
    )
    sh(*RUN, "--tracer", "count", build(Path("turn.c").absolute()))
    said = _first(advised("profile.greencc"), "not-vectorised")["evidence"]
    assert said.endswith('Clang says "unsafe dependent memory operations in loop".')


def test_a_fault_in_a_rule_is_one_note_in_the_summary(recorded, monkeypatch, capsys):
    monkeypatch.setattr(summary, "advise", lambda *_: 1 / 0)
    summary.summarise(read_profile(recorded("c:file")), Path("p.greencc"))
    assert "note: The search for findings failed (ZeroDivisionError" in capsys.readouterr().err
