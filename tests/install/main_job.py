"""What the README promises, done with the greencc on PATH, in the current folder.

Run it with any Python: it uses only the standard library. The argument, if any, is the sampler that
greencc must choose. Its own folders have spaces and accents in their names.
"""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

SOURCE, BUILD = Path("la source été").absolute(), Path("le build été").absolute()
ANSWER = "at most 524 steps"  # from 837,799


def run(*command, **variables):
    done = subprocess.run(
        command,
        cwd=BUILD,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    said = done.stdout.decode(errors="replace")
    assert done.returncode == 0 and "Traceback" not in said, f"{command} said:\n{said}"
    return said


def expect(text, *parts):
    for part in parts:
        assert part in text, f"{part!r} is not in:\n{text[:4000]}"


def main(sampler=None):
    shutil.copytree(Path(__file__).with_name("project"), SOURCE, copy_function=shutil.copyfile)
    BUILD.mkdir()
    run("cmake", SOURCE, CC="greencc", CXX="green++")
    expect(run("make"), "libcollatz.so: static estimate", "steps: static estimate", ANSWER)
    expect(run("ctest"), "100% tests passed")
    assert (BUILD / ".greencc/tests/steps.greencc").is_file()

    expect(run("greencc", "run", "./steps"), ANSWER, "collatz_steps")
    profile = json.loads(run("greencc", "report", "--format", "json"))
    hottest = profile["functions"][0]
    assert (hottest["name"], hottest["calls"]) == ("collatz_steps", 999_999), hottest
    assert os.path.samefile(hottest["file"], SOURCE / "collatz.c"), hottest
    assert hottest["joules"] > 0
    assert hottest["samples"] > 0, profile["warnings"]
    assert sampler in (None, profile["sampler"]), profile["sampler"]

    expect(run("greencc", "report", "--by", "line"), "collatz.c:4")
    expect(run("greencc", "report", "--by", "region"), "search")
    run("greencc", "report", "--format", "html", "-o", "énergie.html")
    page = (BUILD / "énergie.html").read_text(encoding="utf-8")
    for packed in re.findall(r'"texts":"([^"]*)"', page):
        page += zlib.decompress(base64.b64decode(packed)).decode()
    expect(page, "collatz_steps", "3 * number + 1", "<style", "<script")
    profiles = ".greencc/steps.greencc", ".greencc/tests/steps.greencc"
    run("greencc", "diff", *profiles, "--fail-above", "2%")
    expect(run("greencc", "doctor"), "greencc run will sample")
    print(f"ok, sampled with {profile['sampler']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
