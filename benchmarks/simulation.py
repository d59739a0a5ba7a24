"""How well `--tracer simulate` follows CPU time, how well it repeats, and what it costs.

No program here played a part in fitting the weights. Those of --development showed that system
calls need prices by kind, and the others played no part in setting the simulation up.
"""

import argparse
import random
import shutil
import sys
import time
from statistics import median

from benchmarks import programs
from benchmarks.commands import FOLDER, output_of, print_table, usage_of
from greencc.base.cleanup import child
from greencc.measure.series import measure_once
from greencc.tracers.request import Request, Tracing

_SPIN = ["sh", "-c", "while :; do :; done"]


Cases = dict[tuple[str, str], list[str]]
"""By what bounds each program, and its name. Each takes about a tenth of a second."""


def built(program: programs.Program) -> list[str]:
    return [str(program.build(programs.clang())), *program.arguments(0.1)]


def held_out() -> Cases:
    small, medium, large = (programs.document(megabytes) for megabytes in (0.5, 2, 12))
    python = ["env", "PYTHONHASHSEED=1", sys.executable, "-S", "-c"]
    library = output_of(programs.clang(), "-print-file-name=libstdc++.so").strip()
    records = "[{'id': n, 'name': str(n), 'mean': n / 7} for n in range(30000)]"
    return {
        ("libraries", "grep"): ["grep", "-cE", r"([a-z]{3}) \1", small],
        ("libraries", "objdump"): ["objdump", "-d", shutil.which("sed") or "sed"],
        ("libraries", "nm"): ["nm", "-DC", *[library] * 5],
        ("libraries", "python, json"): [*python, f"import json; json.loads(json.dumps({records}))"],
        ("libraries", "awk"): [
            "awk",
            '{ printf "%s %e\\n", toupper($2), NR / 7 }',
            programs.document(6),
        ],
        ("system calls", "du"): ["du", "-s", "/usr/include", "/usr/share/doc"],
        ("system calls", "ls"): ["ls", "-lnR", "/usr/include"],
        ("system calls", "grep -r"): ["grep", "-rcF", "define", "/usr/include"],
        ("system calls", "sh, echo"): [
            *("sh", "-c"),
            "n=0; while [ $n -lt 15000 ]; do echo $n >/dev/null; n=$((n + 1)); done",
        ],
        ("memory", "zstd"): ["zstd", "-17", "--single-thread", "-c", small],
        ("memory", "tac"): ["tac", large, large],
        ("memory", "python, dict"): [*python, "{n * 7919: n for n in range(500000)}"],
        ("memory", "rbtree"): built(programs.sample("rbtree/rbtree.c", "100000")),
        ("memory", "treap"): built(programs.sample("treap/treap.cpp", "60000")),
        ("arithmetic", "md5sum"): ["md5sum", *[large] * 4],
        ("arithmetic", "sha512sum"): ["sha512sum", *[large] * 2],
        ("arithmetic", "base64"): ["base64", large],
        ("arithmetic", "nqueens"): built(programs.sample("nqueens/nqueens.c", "13", "1")),
        ("mixed", "wc"): ["wc", "-w", *[medium] * 6],
    }


def for_development() -> Cases:
    small, large, numbers = programs.document(0.5), programs.document(12), str(FOLDER / "numbers")
    with open(numbers, "w") as file:
        chance = random.Random(1)
        file.writelines(f"{chance.randrange(10**9)}\n" for _ in range(1_000_000))
    perl = ["env", "PERL_HASH_SEED=1", "perl", "-e"]
    return {
        ("libraries", "sed"): ["sed", "-E", "s/([a-z]+)o([a-z]+)/\\2\\1/g", small],
        ("libraries", "sort"): ["sort", "--parallel=1", "-f", programs.document(6)],
        ("libraries", "perl, sprintf"): [*perl, '$s = sprintf "%e %x", $_ / 7, $_ for 1..300000'],
        ("libraries", "tinyxml2"): built(programs.tinyxml2()),
        ("libraries", "yaml-cpp"): built(programs.yaml_cpp()),
        ("system calls", "find"): ["find", "/usr/share", "/usr/include", "-size", "+9M"],
        ("system calls", "dd"): ["dd", f"if={large}", "bs=128", "status=none"],
        ("system calls", "sh, read"): ["sh", "-c", f"while read line; do :; done < {small}"],
        ("memory", "xz"): ["xz", "-6", "-T1", "-c", small],
        ("memory", "shuf"): ["shuf", f"--random-source={large}", numbers],
        ("memory", "perl, hash"): [*perl, "$h{$_ * 7919} = $_ for 1..300000"],
        ("memory", "bzip2"): built(programs.bzip2()),
        ("arithmetic", "factor"): ["factor", *(str(10**18 + n) for n in range(1500))],
        ("arithmetic", "b2sum"): ["b2sum", *[large] * 6],
        ("arithmetic", "gzip"): ["gzip", "-c", programs.document(2)],
        ("arithmetic", "raytrace"): built(programs.sample("raytrace/raytrace.cpp", "700")),
        ("mixed", "lua"): built(programs.lua()),
        ("mixed", "libyaml"): built(programs.libyaml()),
    }


def simulate(command: list[str]) -> tuple[float, float]:
    """Return the simulated joules, and the seconds that it took to get them."""
    started = time.monotonic()
    profile = measure_once(Request(tracer=Tracing.SIMULATE, no_aslr=True), command)
    if profile.tracer != Tracing.SIMULATE:
        raise SystemExit(" ".join(profile.warnings))
    return profile.runs[0].totals.counted_joules or 0, time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11, help="of timed runs")
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--once", action="store_true", help="do not simulate again under load")
    options = parser.parse_args()
    cases = for_development() if options.development else held_out()
    rounds = [[usage_of(c).cpu_seconds for c in cases.values()] for _ in range(options.rounds)]
    seconds = list(map(median, zip(*rounds, strict=True)))
    joules, waits = zip(*map(simulate, cases.values()), strict=True)
    again = ["-"] * len(cases)
    if not options.once:
        with child(_SPIN):
            later = [simulate(command)[0] for command in cases.values()]
        again = [f"{b / a - 1:+.3%}" for a, b in zip(joules, later, strict=True)]

    watts = [j / s for j, s in zip(joules, seconds, strict=True)]
    ratios = [each / median(watts) for each in watts]
    print_table(
        ["Bound by", "Program", "CPU time", "Simulated over CPU time", "Again, under load", "Wait"],
        [
            [*case, f"{s * 1e3:.0f} ms", f"{ratio:.2f}", change, f"{wait:.1f} s"]
            for case, s, ratio, change, wait in zip(
                cases, seconds, ratios, again, waits, strict=True
            )
        ],
    )
    print(
        f"After one scale, of {median(watts):.1f} W: median error "
        f"{median(abs(ratio - 1) for ratio in ratios):.0%}; highest over lowest "
        f"{max(ratios) / min(ratios):.1f}; the wait is "
        f"{median(w / s for w, s in zip(waits, seconds, strict=True)):.0f} times the run"
    )


if __name__ == "__main__":
    main()
