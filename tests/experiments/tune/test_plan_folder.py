"""The folder that `greencc tune` writes, as normal builds use it."""

import json
import os
import shutil
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from greencc.experiments.tune.tools import code_bytes
from tests.experiments.tune.support import one_file, only, tuned
from tests.support.commands import PROGRAMS, calls, clang, profile, sh, snapshot

WANTED = ("mimalloc", "PGO", "full LTO", "-O3", "direct calls", "huge pages", "block layout")
FACTORS = dict.fromkeys(WANTED, 0.9) | {"context-sensitive PGO": 0.8}


def configure(source, build, compiler, *options):
    settings = [
        "-DCMAKE_C_FLAGS=-O2",
        "-DBUILD_SHARED_LIBS=ON",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=1",
    ]
    sh(
        "cmake",
        "-GNinja",
        "-S",
        source,
        "-B",
        build,
        f"-DCMAKE_C_COMPILER={compiler}",
        *settings,
        *options,
    )


@pytest.fixture
def document(made_once):
    """Copies here a project that was tuned with nearly every lever, in a folder with a space."""

    def make(folder):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(shutil.copytree(PROGRAMS / "tune", folder / "project"))
            configure(".", "out", clang())
            before = snapshot("out")
            options = ["--train=out/words 5000", "--test=out/checks", "--no-pie", "--skip=inline"]
            found = tuned("-p", "out", *options, "out/words", 77, factors=FACTORS)
            assert snapshot("out") == before
            shutil.rmtree("out")
        (folder / "found.json").write_text(json.dumps(found))

    folder = made_once("tuned project", make)
    os.chdir(shutil.copytree(folder / "project", "moved here"))
    return json.loads((folder / "found.json").read_text())


def section(path, name):
    with open(path, "rb") as file:
        found = ELFFile(file).get_section_by_name(name)
        return found and found.data()


def test_both_kinds_of_rebuild_give_the_code_that_was_measured(document, monkeypatch):
    winner = document["winner"]
    assert FACTORS.keys() - winner["levers"].values() <= {
        "PGO",
        "huge pages",
    }  # a kernel may lack those
    assert document["held_out"]
    configure(
        ".", "alone", clang(), f"-DCMAKE_PROJECT_INCLUDE={Path.cwd()}/greencc-tune/tune.cmake"
    )
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    monkeypatch.setenv("GREENCC_REPORT", "0")
    configure(".", "tuned", "greencc")
    for build in ("alone", "tuned"):
        assert "warning" not in sh("cmake", "--build", build).stdout
        program, library = Path(build, "words"), Path(build, "libscoring.so")
        assert code_bytes(program) + code_bytes(library) == winner["code_bytes"]
        assert b"libmimalloc" in section(program, ".dynstr")
        assert b"libmimalloc" not in section(library, ".dynstr")
        sh(f"{build}/checks")
    assert section("alone/libscoring.so", ".text") == section("tuned/libscoring.so", ".text")


def test_plain_flags_build_what_greencc_does(document):
    os.rename(Path.cwd(), Path.cwd().with_name("moved"))  # a shell would split the flags
    flags = [sh("sh", "greencc-tune/flags.sh", use).stdout.split() for use in ("compile", "link")]
    command = ["-O2", "-Werror", "words.c", "scoring.c", "-o"]
    assert not sh(clang(), *command, "alone", *flags[0], *flags[1]).stderr
    variables = os.environ | {"GREENCC_TUNE": "greencc-tune", "GREENCC_REPORT": "0"}
    assert not sh("greencc", *command, "tuned", env=variables).stderr
    assert section("alone", ".text") == section("tuned", ".text")


@pytest.mark.parametrize(
    ("old", "new", "is_drift"),
    [
        ("value = value % 7", "if (value == 99) abort(); else value = value % 7", True),
        ("mix(", "stir(", True),
        ("#include", "// A comment.\n#include", False),
        ("return value + 1;", "if (value) abort(); return 1;", False),
    ],
)
def test_only_a_change_to_a_hot_function_is_drift(document, monkeypatch, old, new, is_drift):
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    Path("scoring.c").write_text(Path("scoring.c").read_text().replace(old, new))
    said = sh("greencc", "-O2", "-fPIC", "-w", "-Werror", "-c", "scoring.c").stderr
    assert "scoring.c has drifted" in said and ": mix changed" in said if is_drift else not said


def test_other_commands_work_under_a_plan(document, monkeypatch):
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    monkeypatch.setenv("GREENCC_REPORT", "0")
    Path("other.c").write_text("int main(int n, char **v) { return n > 5 ? !v : 0; }")
    Path("empty.s").write_text('.section .note.GNU-stack,"",%progbits\n')
    for words in (["-E"], ["-S"], ["-static"], ["empty.s"], ["-fsanitize=undefined"], ["-r", "--"]):
        assert not sh("greencc", "-Werror", "-o", "made", *words, "other.c").stderr, words
        assert b"libmimalloc" not in Path("made").read_bytes() or words == ["empty.s"]
    sh("greencc", "-Werror", "-x", "c", "other.c")
    sh("greencc", "-fprofile-instr-generate", "-c", "other.c")
    Path("careful.c").write_text("#ifdef __OPTIMIZE__\n#error\n#endif\nint careful;")
    sh("greencc", "-O0", "-c", "careful.c")
    sh("greencc", "-O2", "-c", "other.c")
    sh("ar", "rcs", "libother.a", "other.o")
    assert "main" in sh("nm", "libother.a").stdout
    sh("greencc", "-L.", "-lother", "-o", "made")
    assert b"libmimalloc" in Path("made").read_bytes()
    sh("greencc", "other.c", "-o", "conftest")
    assert b"libmimalloc" not in Path("conftest").read_bytes()
    assert sh("greencc", "--version").stdout == sh(clang(), "--version").stdout


def test_probes_are_off_unless_asked_for(document, monkeypatch):
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    sh("greencc", "-O2", "words.c", "scoring.c", "-o", "bare")
    assert b".greencc.probes" not in Path("bare").read_bytes()
    monkeypatch.setenv("GREENCC_PROBES", "on")
    sh("greencc", "-O2", "words.c", "scoring.c", "-o", "counted")
    assert calls(profile("./counted", 123, options=["--tracer", "count"]))["mix"] == 123


def test_another_clang_goes_without_what_it_may_not_read(document, monkeypatch):
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    plan = Path("greencc-tune/plan.json")
    plan.write_text(plan.read_text().replace('"clang ', '"clang 9'))
    Path("greencc-tune/pgo.profdata").write_text("unreadable")
    said = sh("greencc", "-O2", "words.c", "scoring.c").stderr
    assert "context-sensitive PGO, block layout; run" in said
    assert "drifted" not in said


def test_ccache_sees_a_new_profile(document, monkeypatch):
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    monkeypatch.setenv("CCACHE_DIR", os.path.abspath("cache"))
    command = ["ccache", "greencc", "-O2", "-c", "words.c"]
    sh(*command)
    Path("greencc-tune/pgo.profdata").write_text("damaged")
    assert "pgo.profdata" in sh(*command, status=1).stderr


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("plan.json", None, "is no folder with a plan.json"),
        ("plan.json", "<<<<<<< HEAD", "is not JSON"),
        ("plan.json", '{"format": 2}', "its format is 2"),
        ("plan.json", '{"format": 1, "choices": [{"lever": 1}]}', "choices[0].lever"),
        ("pgo.profdata", None, "pgo.profdata is missing"),
    ],
)
def test_a_damaged_folder_is_one_line(document, monkeypatch, name, text, cause):
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    path = Path("greencc-tune", name)
    path.unlink() if text is None else path.write_text(text)
    (line,) = sh("greencc", "-c", "words.c", status=1).stderr.splitlines()
    assert cause in line


def test_a_new_plan_replaces_the_files_of_the_old(document):
    Path("greencc-tune/notes.txt").write_text("mine")
    one_file("int main(void) { return 0; }", "-O0")
    tuned(*only("level"), "./app", factors={"-O2": 0.5})
    assert set(os.listdir("greencc-tune")) == {"plan.json", "tune.cmake", "flags.sh", "notes.txt"}


def test_an_inline_plan_is_part_of_the_folder(monkeypatch):
    sources = " ".join(str(PROGRAMS / "inline" / f"hot_{name}.c") for name in ("main", "library"))
    Path("Makefile").write_text(f"app:\n\t$(CC) -O2 {sources} -o app\n")
    options = [*only("inline"), "--max-growth=90%", "./app", 99999]
    document = tuned(*options, factors={"inline plan": 0.9})
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    sh("make", "CC=greencc")
    assert code_bytes(Path("app")) == document["winner"]["code_bytes"]
    assert document["winner"]["growth"] > 0
    assert "inline plan is left out" in Path("greencc-tune/flags.sh").read_text()


def test_direct_calls_leave_an_inline_function_one_address():
    Path("shared.h").write_text("inline void same() {}\nvoid (*address())();")
    Path("part.cpp").write_text('#include "shared.h"\nvoid (*address())() { return same; }')
    Path("app.cpp").write_text('#include "shared.h"\nint main() { return address() != same; }')
    library, program = (
        "c++ -O2 -fPIC -shared part.cpp -o libpart.so",
        "c++ app.cpp -L. -lpart -o app",
    )
    Path("Makefile").write_text(f"app:\n\t{library}\n\t{program}\n")
    document = tuned(*only("plt", "no-pie"), "--no-pie", "./app", factors={"direct calls": 0.9})
    assert document["winner"]["levers"] == {"plt": "direct calls"}
    assert "two addresses" in document["skipped"][0]["cause"]


def test_sources_of_one_name_are_told_apart(monkeypatch):
    Path("other").mkdir()
    for name in ("words.c", "scoring.c"):
        shutil.copy(PROGRAMS / "tune" / name, name)
    Path("other/scoring.c").write_text("int unrelated;")
    Path("Makefile").write_text("app:\n\t$(CC) -O2 words.c other/scoring.c scoring.c -o app\n")
    tuned(*only("pgo"), "./app", factors={"PGO": 0.8})
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    assert not sh("make", "CC=greencc").stderr
    Path("scoring.c").write_text(Path("scoring.c").read_text().replace("mix(", "stir("))
    (warning,) = sh("make", "-B", "CC=greencc").stderr.splitlines()
    assert warning.startswith("greencc: warning: scoring.c has drifted")


def test_a_function_that_is_inlined_within_a_recursion_has_not_drifted(monkeypatch):
    Path("Makefile").write_text(f"app:\n\t$(CXX) -O2 {PROGRAMS}/tune/recursion.cpp -o app\n")
    tuned(*only("pgo"), "./app", factors={"PGO": 0.8})
    plan = json.loads(Path("greencc-tune/plan.json").read_text())
    plan["hot_functions"]["recursion.cpp"]["_Z3oddi"] = 0.5  # as if another file had counted it
    Path("greencc-tune/plan.json").write_text(json.dumps(plan))
    monkeypatch.setenv("GREENCC_TUNE", "greencc-tune")
    assert not sh("make", "CXX=green++").stderr
