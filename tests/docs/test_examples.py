"""The manual's examples that are not shell: code, input files and the recipe for CI."""

import json
import os
import re
import textwrap
from pathlib import Path

from greencc.models.events import read_event_model
from tests.docs.pages import SHELLS, assert_none, example, pages
from tests.support.commands import ROOT, SAMPLES, clang, profile, report, sh

# The examples that a test here, or the project that test_commands.py works in, makes use of.
TRIED = {
    ("docs/reference/api.md", "c"),
    ("docs/reference/api.md", "python"),
    ("docs/guides/calibration.md", "csv"),
    ("docs/guides/ci.md", "yaml"),
    ("docs/guides/cmake.md", "cmake"),
    ("docs/guides/compilation-database.md", "json"),
    ("docs/guides/cuda.md", "json"),
    ("docs/guides/exports.md", "python"),  # in tests/reports/exports/test_load.py
    ("docs/guides/gate.md", "toml"),
    ("docs/guides/inlining.md", "c"),
    ("docs/reference/meters.md", "csv"),
    ("docs/how-it-works/models.md", "json"),
    ("docs/guides/running.md", "c"),
}


def compiled(page, declarations, compiler="greencc"):
    """A program whose `main` is the page's example."""
    include, _, body = example(page, "c").partition("\n")
    Path("example.c").write_text(f"{include}\n{declarations}\nint main(void) {{{body}}}\n")
    sh(compiler, "-O2", "-Wall", "-Werror", "-I.", "example.c", "-o", "example")
    return "./example"


def test_every_example_is_tried():
    fences = (fence for page in pages().values() for fence in page.fences)
    untried = [
        f"{fence.page}:{fence.line}: {fence.language}"
        for fence in fences
        if fence.language not in (*SHELLS, "", "text") and (fence.page, fence.language) not in TRIED
    ]
    assert_none(untried, f"Try each of these examples in {__file__}, and add it to TRIED:")


def test_python_reads_the_meter(rapl):
    code = "import time\ndef work(): time.sleep(0.5)\n" + example("docs/reference/api.md", "python")
    joules, *_ = sh("python", "-c", code).stdout.split()
    assert float(joules) > 0


def test_c_reads_the_meter_and_compiles_anywhere(rapl):
    declarations = "#include <stdlib.h>\nstatic void use_fewer_threads(void) { exit(1); }"
    sh(compiled("docs/reference/api.md", declarations))
    sh("cp", SAMPLES.with_name("pass_plugin") / "include/greencc.h", ".")
    sh(compiled("docs/reference/api.md", declarations, clang()))


def test_marks_give_a_region():
    declarations = "volatile int n = 5; void load(void) {} void serve(int i) { (void)n; }"
    (region,) = (
        r
        for r in profile(compiled("docs/guides/running.md", declarations))["regions"]
        if r["entries"]
    )
    assert (region["name"], region["entries"]) == ("request", 5)


def test_the_marks_for_inlining_compile():
    Path("marks.c").write_text("struct table;\n" + example("docs/guides/inlining.md", "c"))
    assert not sh("greencc", "-Wall", "-c", "marks.c").stderr


def test_the_wattmeter_log_is_understood():
    """It stopped long ago, which must be the only complaint."""
    Path("power.csv").write_text(example("docs/reference/meters.md", "csv"))
    said = sh("greencc", "run", "--meter", "csv:power.csv", "true", status=125).stderr
    assert "keep the logger writing it" in said


def test_the_calibration_table_is_understood():
    heading, row = example("docs/guides/calibration.md", "csv").split()
    rows = [",".join(str(float(cell) * n) for cell in row.split(",")) for n in range(1, 41)]
    Path("runs.csv").write_text("\n".join([heading, *rows]))
    assert "40 of the 40 rows" in sh("greencc", "calibrate", "--csv=runs.csv", "--dry-run").stdout


def test_the_model_file_is_read():
    Path("model.json").write_text(example("docs/how-it-works/models.md", "json"))
    assert read_event_model("model.json").nanojoules["cache-misses"] == 60


def test_the_added_gpu_is_listed(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path))
    Path("cuda").mkdir()
    Path("cuda/gpus.json").write_text(example("docs/guides/cuda.md", "json"))
    assert "RTX 3050" in sh("greencc", "cuda", "gpus").stdout


def test_the_chain_file_is_what_rewrite_writes(tmp_path):
    entry = {"directory": str(tmp_path), "file": "a.c", "command": "cc -O2 -c a.c -o a.o"}
    Path("a.c").write_text("int a;\n")
    Path("compile_commands.json").write_text(json.dumps([entry]))
    sh("greencc", "rewrite", ".", "-o", "chains.json")

    def outline(text):
        document = json.loads(text)
        (chain,) = document["chains"]
        steps = [step["name"] for step in chain["steps"]]
        return document["schema"], chain["route"], chain["output"], chain["temporaries"], steps

    shown = example("docs/guides/compilation-database.md", "json")
    assert outline(shown) == outline(Path("chains.json").read_text())


def test_the_recipe_for_github_actions_comments_on_a_pull_request(project, tmp_path, monkeypatch):
    action = (ROOT / "action.yml").read_text()
    inputs = dict(re.findall(r"^  ([\w-]+):\n.*\n    default: \"?(.*?)\"?$", action, re.MULTILINE))
    recipe = (
        example("docs/guides/ci.md", "yaml").partition("id: energy")[2].partition("\n      - ")[0]
    )
    given = dict(re.findall(r"^ {10}([\w-]+): (.*)", recipe, re.MULTILINE))
    assert given.keys() <= {*inputs, "build", "run"}
    inputs |= given | {"options": "--repeat 2 --simulate-budget 0"}
    inputs["run"] += " '$(touch expanded) one word'"
    scripts = re.findall(r"run: \|\n((?: {8}.*\n)+)", action)
    assert "${{" not in "".join(scripts)
    _, gate, comment = map(textwrap.dedent, scripts)

    gh = tmp_path / "gh"
    gh.write_text(f'#!/bin/sh\ncp "$5" "{tmp_path}/comment-on-$3"\n')
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    summary, output = tmp_path / "summary", tmp_path / "output"
    runner = {"RUNNER_TEMP": tmp_path, "GITHUB_STEP_SUMMARY": summary, "GITHUB_OUTPUT": output}
    passed = re.findall(r"(\w+): \$\{\{ inputs\.([\w-]+) \}\}", action)
    runner |= {variable: inputs[name] for variable, name in passed if variable.isupper()}
    sh("bash", "-eo", "pipefail", "-c", gate, env=os.environ | runner)
    outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
    assert outputs["verdict"] in ("pass", "unsure")
    assert outputs["verdict"].capitalize() in summary.read_text()
    assert len(os.listdir(outputs["reports"])) == 4
    assert not Path("expanded").exists()
    runner |= {"NUMBER": "7", "REPORTS": outputs["reports"]}
    sh("bash", "-eo", "pipefail", "-c", comment, env=os.environ | runner)
    assert (tmp_path / "comment-on-7").read_text() == summary.read_text()
    sh(
        "bash",
        "-eo",
        "pipefail",
        "-c",
        gate,
        env=os.environ | runner | {"GATE_BASE": "?"},
        status=2,
    )


def test_the_keys_of_the_json_report_are_documented(built):
    profile(built("marks_regions.c", "-pthread"))
    document = report()
    rows = [value[0] for value in document.values() if isinstance(value, list) and value]
    keys = {*document, *(key for row in rows if isinstance(row, dict) for key in row)}
    documented = {span.text for span in pages()["docs/reference/reports.md"].spans}
    assert_none(sorted(keys - documented), "Describe these keys in docs/reference/reports.md:")
