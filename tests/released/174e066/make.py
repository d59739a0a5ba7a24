"""Made the files in this folder. Copy it to pin a later release, and leave these as they are.

    sudo unshare --uts --mount CHECKOUT/.venv/bin/python make.py CHECKOUT

CHECKOUT is of commit 174e066, on x86-64, after `./check`. The namespaces give every file neutral
paths and a neutral host name.
"""

import ctypes
import gzip
import json
import mmap
import os
import shlex
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

from greencc.meters.pmu import open_task_event

HERE, RELEASE, WORK = Path(__file__).resolve().parent, "/opt/greencc", Path("/usr/src/example")
TARGETS = ("x86_64", "aarch64")
PROFILES = ("measured", "modelled", "rank0", "rank1", "merged", "traced")
LAUNCH = "--grid 256 --block 256 --gpu H100 --registers 32 --duration 2ms"
READERS = [
    *(f"report {name}.greencc --format json" for name in PROFILES if name != "rank1"),
    *(
        f"report measured.greencc --format csv --by {by}"
        for by in ("function", "line", "cause", "call", "block", "file", "thread", "region")
    ),
    "report measured.greencc --format csv --by repeat",
    "report measured.greencc --format csv --domain dram",
    "report merged.greencc --format csv --by rank",
    *(f"report measured.greencc --format {form}" for form in ("folded", "speedscope", "callgrind")),
    "diff rank0.greencc rank1.greencc --format json",
    "estimate steps.so --costs costs.json --format json",
    f"cuda predict sources/kernel.ptx --model cuda-model.json {LAUNCH} --format json",
]


def sh(line):
    return subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def enter(checkout):
    sh("hostname example && mount -t tmpfs none /opt && mount -t tmpfs none /usr/src")
    sh(f"mkdir {RELEASE} /opt/bin && mount -o bind,ro {shlex.quote(checkout)} {RELEASE}")
    Path("/opt/bin/greencc").write_text(
        f'#!/bin/sh\nexec {RELEASE}/.venv/bin/python -m greencc "$@"'
    )
    os.chmod("/opt/bin/greencc", 0o755)
    os.chdir(shutil.copytree(HERE / "sources", WORK))
    os.environ.clear()
    os.environ.update(PATH="/opt/bin:/usr/bin", PYTHONPATH=RELEASE, TMPDIR="/opt", TZ="UTC")
    os.environ.update({f"GREENCC_{n.upper()}": f"/opt/{n}" for n in ("cache", "config", "sysfs")})
    sys.path.insert(0, RELEASE)


def simulate_rapl():
    """The package idles at 10 W and DRAM at 2 W. A busy child adds 6 W and 1 W."""
    clock, counters = open_task_event("task-clock"), []
    for number, name, *watts in (("0", "package-0", 10, 6), ("0:0", "dram", 2, 1)):
        zone = Path(f"/opt/sysfs/class/powercap/intel-rapl:{number}")
        zone.mkdir(parents=True)
        for file, text in (("name", name), ("max_energy_range_uj", 10**8), ("energy_uj", "0" * 8)):
            (zone / file).write_text(str(text))
        with open(zone / "energy_uj", "r+b") as file:  # one aligned word cannot be read torn
            counters.append((ctypes.c_uint64.from_buffer(mmap.mmap(file.fileno(), 8)), *watts))

    def tick():
        while not time.sleep(0.001):
            now, busy = time.monotonic(), clock.read()[0] / 1e9
            for word, idle_watts, busy_watts in counters:
                digits = b"%08d" % ((idle_watts * now + busy_watts * busy) * 1e6 % 10**8)
                word.value = int.from_bytes(digits, "little")

    threading.Thread(target=tick, daemon=True).start()


def compile_all():
    for target in TARGETS:
        sh(f"greencc --target={target}-linux-gnu -O2 -g -fPIC -c steps.c -o steps-{target}.o")
    sh("gcc -O2 -g -c uncounted.cpp && greencc -O2 -g app.c steps-x86_64.o uncounted.o -o app")
    sh("greencc -shared -nostdlib -Wl,-z,noseparate-code steps-x86_64.o -o steps.so")

    def database(*lines):
        entries = [{"directory": str(WORK), "file": "mix.c", "command": line} for line in lines]
        Path("compile_commands.json").write_text(json.dumps(entries))

    database(*(f"cc --target={t}-linux-gnu -O2 -c mix.c -o mix-{t}.o" for t in TARGETS))
    sh("greencc rewrite . --inline-bytes 20000 -o chains.json")
    database(compiling := "greencc -O2 -c mix.c -o mix.o")
    sh(f"{compiling} && {(link := 'greencc mix.o -o mix')}")
    options = "--objective size --max-growth 200% --trials 4 --repeat 2 --meter model"
    sh(f"greencc inline --link '{link}' {options} --plan inline.plan -- ./mix")


def record_all():
    sh("greencc calibrate --seconds 0.1 --events page-faults -o events.json")
    sh("greencc calibrate --seconds 0.1 --events page-faults")
    sh("cp /opt/config/calibration/*.json calibration.json")
    sh("greencc estimate steps.so --format json -o calibrated-estimate.json")
    sh("greencc calibrate --forget")
    sh("greencc run --repeat 2 --idle 12 -o measured.greencc ./app")
    sh("greencc run --meter model -o modelled.greencc ./app")
    rank = "SLURM_JOB_ID=7 PMI_SIZE=2 PMI_RANK={0} greencc run --idle 12 -o job.greencc ./app"
    sh(f"{rank.format(0)} & {rank.format(1)}; wait")
    sh("mv job.rank0.greencc rank0.greencc && mv job.rank1.greencc rank1.greencc")
    sh("greencc merge rank0.greencc rank1.greencc -o merged.greencc")
    sh("greencc dataset measured.greencc traced.greencc -o dataset.csv")
    sh("greencc dataset --workloads --scale 0.05 --idle 12 -o blocks.csv --costs costs.json")


def import_trace():
    """Of a single-stepped run, with a gap in it."""
    from benchmarks.pt_recording import Recording, steady
    from benchmarks.pt_steps import single_step

    sh(f"gcc -O2 {RELEASE}/tests/programs/pt/stepper.c -o stepper")
    sh("GREENCC_PROBES=off greencc -O2 -g -static -nostdlib bare.c steps.c -o bare")
    steps = single_step(WORK / "stepper", [WORK / "bare"])
    timeline = steady(steps, tsc_per_step=2000)
    timeline.lost = range(500, 600)
    Recording(steps, timeline).write(Path("perf.data"))
    sh("greencc import perf.data -o traced.greencc")


def train_cuda():
    kinds = ("compute", "global", "shared", "other")
    counts = ",".join(f"{kind}_{end}" for end in ("instructions", "on_sm") for kind in kinds)
    rows = [f"gpu,program,blocks,threads,{counts},watts"]
    for loads in range(1, 6):
        for size in range(1, 6):
            mix, watts = (
                f"{loads % 3 + 1},{loads},0,1",
                60 + 15 * size + 4 * loads + size * loads % 5,
            )
            rows.append(f"H100,p{loads},{4**size},{4**size * 256},{mix},{mix},{watts}")
    Path("power.csv").write_text("\n".join(rows))
    sh("greencc cuda train power.csv -o cuda-model.json")


def keep():
    """The readers run where the tests will: away from the folder that the files were made in."""
    plain = ["inline.plan", "chains.json", "calibration.json", "costs.json", "events.json"]
    plain += ["calibrated-estimate.json", "dataset.csv"]
    packed = [f"{name}.greencc" for name in PROFILES] + [f"steps-{t}.o" for t in TARGETS]
    packed += ["steps.so", "cuda-model.json"]
    for name in plain:
        shutil.copyfile(name, HERE / name)
    for name in packed:
        (HERE / f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes(), mtime=0))
    shutil.copytree(HERE / "sources", "/opt/elsewhere/sources")
    sh(f"mv {' '.join(plain + packed)} /opt/elsewhere")
    os.chdir("/opt/elsewhere")
    shutil.rmtree(WORK)
    printed = {line: sh(f"greencc {line}") for line in READERS}
    for line, text in printed.items():
        printed[line] = (
            json.loads(text) if line.endswith("speedscope") or "--format json" in line else text
        )
    lines = (f"{json.dumps(line)}: {json.dumps(output)}" for line, output in printed.items())
    (HERE / "printed.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


enter(sys.argv[1])
simulate_rapl()
for part in (compile_all, import_trace, train_cuda, record_all, keep):
    part()
