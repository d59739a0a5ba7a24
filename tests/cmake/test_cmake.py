import os
import re
import shutil
from pathlib import Path

import pytest

from greencc.base.paths import shipped
from tests.support.commands import SAMPLES, clang, function, report, sh

HEADING = re.compile(r"greencc: (\S+): static estimate")
LOOP = """volatile static unsigned sink;
void in_{name}(int n) {{
  for (int i = 0; i < n; i++) {{
    sink = i;
{edit}  }}
}}
"""


def table_rows(said):
    (_, table) = said.split("Energy by target")
    return re.findall(r"modelled +- +(\S+)", table)


def cmake(*arguments, status=0, **variables):
    done = sh(shutil.which("cmake"), *arguments, status=status, env=os.environ | variables)
    return done.stderr + done.stdout


def configure(text, *arguments, status=0):
    """A project that needs no compiler, with the package in a folder whose name has a space."""
    package = shutil.copytree(shipped("cmake_integration"), Path("the package").absolute())
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(demo NONE)\n"
        f"find_package(GreenCC REQUIRED)\nfind_package(GreenCC REQUIRED)\n{text}"
    )
    return cmake("-B", "out", f"-DGreenCC_DIR={package}", *arguments, status=status)


def outcomes(folder, *arguments, **variables):
    done = sh("ctest", "--test-dir", folder, *arguments, status=None, env=os.environ | variables)
    return dict(re.findall(r"Test +#\d+: (.*?) \.{3,}[ *]*(\w+)", done.stdout))


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_the_sample_reports_records_and_tabulates(generator):
    source, out = shutil.copytree(SAMPLES / "cmake", "my source"), Path("my build")
    if generator == "Ninja":
        toolchain = sh("greencc", "cmake").stdout.strip() + "/toolchain.cmake"
        said = cmake("-S", source, "-B", out, "-G", generator, "--toolchain", toolchain)
    else:
        said = cmake("-S", source, "-B", out, "-G", generator, CC="greencc")
    logs = [path.read_text() for path in out.glob("CMakeFiles/CMake*") if path.is_file()]
    assert not HEADING.search(said + "".join(logs))

    said = cmake("--build", out)
    assert HEADING.findall(said) == ["libprimes.so", "count_primes"]
    assert "78498 primes" in said
    assert "Apportioned by" in said
    assert table_rows(said) == ["libprimes.so", "count_primes"]
    assert "Energy by target" not in cmake("--build", out), "nothing was linked"
    assert (
        function(report(out / ".greencc/count_primes.greencc"), "count_by_division")["calls"] == 1
    )

    said = cmake("--build", out, "--target", "energy")
    assert "78498 primes" not in said, "nothing changed, so the workload does not run again"
    assert table_rows(said) == ["libprimes.so", "count_primes"]

    assert outcomes(out, "-R", "sieve") == {"sieve": "Passed"}
    assert function(report(out / ".greencc/tests/sieve.greencc"), "count_by_sieve")["calls"] == 1

    with Path(source, "main.c").open("a") as file:
        file.write("int added(void) { return 1; }\n")
    said = cmake("--build", out, GREENCC_REPORT="0")
    assert "78498 primes" in said
    assert "Energy by target" not in said


def test_a_librarys_edit_shows_where_it_is_linked():
    """The program runs in a folder that no link looks in, and greencc is not on PATH."""
    Path("lib").mkdir()
    for name in ("shared", "static"):
        Path(f"lib/{name}.c").write_text(LOOP.format(name=name, edit=""))
    Path("lib/CMakeLists.txt").write_text(
        "add_library(one SHARED shared.c)\nadd_library(two STATIC static.c)\n"
    )
    Path("main.c").write_text(
        "void in_shared(int), in_static(int);\n"
        "int main(void) { in_shared(200000); in_static(100000); }\n"
    )
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(demo C)\nfind_package(GreenCC REQUIRED)\n"
        "add_subdirectory(lib)\nadd_executable(app main.c)\ntarget_link_libraries(app one two)\n"
    )
    greencc = Path(shutil.which("greencc"))
    path = os.environ["PATH"].split(os.pathsep)
    elsewhere = os.pathsep.join(folder for folder in path if not Path(folder, "greencc").exists())
    for _ in range(2):  # the compiler is identified only the first time
        cmake("-B", "out", "-G", "Ninja", CC=str(greencc), PATH=elsewhere)
    assert cmake("--build", "out").count("not run") == 2

    Path("elsewhere").mkdir()
    sh("greencc", "run", "--tracer", "count", "../out/app", cwd="elsewhere")
    for name in ("shared", "static"):
        Path(f"lib/{name}.c").write_text(LOOP.format(name=name, edit="    sink = sink * 37;\n"))
    reports, table = cmake("--build", "out").split("Energy by target")
    library, program = re.split(r"greencc: (?:libone.so|app):", reports)[1:]
    assert re.search(r"\+\d+% +in_shared +shared.c:5", library)
    assert re.search(r"\+\d+% +in_static +static.c:5", program)
    assert re.findall(r"stale +\+\d+% +(\S+)", table) == ["lib/libone.so", "app"]


def test_the_sample_builds_with_another_compiler():
    cmake("-S", SAMPLES / "cmake", "-B", "out", CC=clang())
    assert "greencc:" not in cmake("--build", "out")
    assert not Path("out/.greencc").exists()


def test_a_report_that_fails_does_not_fail_the_build():
    Path("broken").mkdir()
    Path("broken/capstone.py").write_text("raise RuntimeError('a broken install')")
    Path("main.c").write_text("int main(void) { return 7; }\n")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(demo C)\nadd_executable(app main.c)\n"
    )
    cmake("-B", "out", "--toolchain", Path(shipped("cmake_integration"), "toolchain.cmake"))
    said = cmake("--build", "out", PYTHONPATH=str(Path("broken").absolute()), GREENCC_VERBOSE="1")
    assert "no report for app" in said
    assert "a broken install" in said.partition("no report for app")[2].partition("\n")[2]
    sh("out/app", status=7)


def test_ctest_judges_each_test_as_it_would_without_greencc():
    Path("sub").mkdir()
    Path("sub/CMakeLists.txt").write_text('add_test(NAME "a/b c" COMMAND true)\n')
    Path("discovered.cmake").write_text("add_test(a_b_c /bin/true)\n")
    configure(
        r"""enable_testing()
        add_subdirectory(sub)
        set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_SOURCE_DIR}/discovered.cmake)
        add_test(NAME fails COMMAND false)
        add_test(NAME expected COMMAND sh -c "exit 255")
        add_test(NAME crashes COMMAND sh -c "kill -SEGV $$")
        add_test(NAME missing COMMAND /no/such/program)
        set_tests_properties(expected crashes missing PROPERTIES WILL_FAIL TRUE)
        add_test(NAME skips COMMAND sh -c "exit 77")
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
        add_test(NAME words COMMAND printf "<%s>" "" "a;b" "c \"d\"" "\${e}")
        set_tests_properties(words PROPERTIES
                             PASS_REGULAR_EXPRESSION "^<><a.b><c \"d\"><[$]{e}>\n?$")
        greencc_profile_tests(FOLDER "my profiles" OPTIONS --meter model)
        """
    )
    folder = Path("out/my profiles")
    plain = outcomes("out", GREENCC_PROFILE_TESTS="0")
    assert not folder.exists()
    assert [plain[name] for name in ("words", "crashes", "skips")] == [
        *("Passed", "Exception", "Skipped")
    ]
    assert outcomes("out") == plain
    assert {path.stem for path in folder.iterdir()} == {
        *("a_b_c", "a_b_c-2", "fails", "expected", "crashes", "skips", "words")
    }
    assert report(folder / "skips.greencc")["exit_code"] == 77

    shutil.rmtree(folder)
    assert outcomes("out/sub") == {"a/b c": "Passed"}
    assert [path.stem for path in folder.iterdir()] == ["a_b_c"]


def test_greenccs_own_failure_is_not_the_expected_one():
    configure(
        """enable_testing()
        greencc_profile_tests(OPTIONS --meter powercap)
        add_test(NAME expected COMMAND false)
        set_tests_properties(expected PROPERTIES WILL_FAIL TRUE)
        """
    )
    assert outcomes("out") == {"expected": "Subprocess"}


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja Multi-Config"])
def test_a_failed_workload_fails_the_build_each_time(generator):
    configure(
        """add_custom_target(energy)
        greencc_add_workload(energy NAME bad COMMAND false WORKING_DIRECTORY / EXCLUDE_FROM_ALL)
        """,
        *("-G", generator),
    )
    assert "Recording" not in cmake("--build", "out")
    for _ in range(2):
        done = sh("cmake", "--build", "out", "--target", "greencc-energy", status=None)
        assert done.returncode
        assert "false: exit 1" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("call", "remedy"),
    [("nothing", "add it first"), ("docs", "give a COMMAND"), ("docs input", "put ARGS")],
)
def test_a_wrong_call_names_its_remedy(call, remedy):
    said = configure(f"add_custom_target(docs)\ngreencc_add_workload({call})", status=1)
    assert remedy in " ".join(said.split())


def test_the_table_has_a_target_outside_the_build_folder():
    Path("main.c").write_text("int main(void) { return 0; }\n")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nset(CMAKE_C_COMPILER_FORCED ON)\nproject(demo C)\n"
        "find_package(GreenCC REQUIRED)\nadd_executable(app main.c)\n"
        'set_target_properties(app PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_SOURCE_DIR}/bin")\n'
    )
    cmake("-B", "out", f"-DGreenCC_DIR={shipped('cmake_integration')}", CC="greencc")
    assert re.findall(r"not run +- +(\S+)", cmake("--build", "out")) == ["../bin/app"]
