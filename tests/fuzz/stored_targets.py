"""Binaries and profiles."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from greencc.base.errors import GreenccError
from greencc.binary.elf import Elf
from greencc.reports.listings import LISTINGS
from greencc.tracers.stacks import unwind_rule
from tests.fuzz import mutations
from tests.fuzz.energy_targets import LOGS
from tests.fuzz.harness import greencc, saved, target
from tests.fuzz.trace_targets import TEXT
from tests.support.commands import build, sh


def _binaries():
    return [build("reports/calls_and_recurses.c", "-Wl,-z,noseparate-code").read_bytes()]


@target(_binaries, mutations.binary, 25)
def estimate(data):
    greencc("estimate", saved(data, "app"), "--format", "json")


def _unwind_tables():
    """Only these two sections are fuzzed. They lie side by side."""
    elf = Elf(str(build("throws.cpp", compiler="g++", output="whole")))
    index, entries = elf.sections[".eh_frame_hdr"], elf.sections[".eh_frame"]
    text = elf.sections[".text"]
    Path("places").write_text(f"{index.offset} {text.offset} {text.size}")
    return [Path("whole").read_bytes()[index.offset : entries.offset + entries.size]]


@target(_unwind_tables, mutations.binary, 150)
def eh_frame(data):
    """Every rule fits the decoder's C types."""
    at, start, size = map(int, Path("places").read_text().split())
    whole, name = Path("whole").read_bytes(), os.urandom(8).hex()  # open files are cached by name
    path = saved(whole[:at] + data + whole[at + len(data) :], name)
    try:
        for offset in range(start, start + size, 8):
            kind, *offsets, first, callee = unwind_rule(str(path), 0, offset)
            assert 0 <= callee < 2**64
            assert 0 <= kind < 5 and 0 <= first < 2**64 and all(abs(n) < 2**63 for n in offsets)
    finally:
        path.unlink()


def _profiles():
    """Modelled, repeated, measured with a trace, and merged; each also as SQLite leaves it."""
    sh("greencc", "run", "-o", "good.greencc", build("reports/calls_and_recurses.c"))
    marked = build("marks_regions.c", "-DSPIN_SCALE=0.05")
    sh("greencc", "run", "-o", "regions.greencc", "--repeat", "2", marked)
    for name, trace in ("traced", TEXT), ("later", TEXT.replace("7/7", "9/9")):
        energy = ["--energy", saved(LOGS[0], "log.csv"), "--idle", "1"]
        greencc("import", saved(trace.encode(), f"{name}.txt"), *energy, "-o", f"{name}.greencc")
    greencc("merge", "traced.greencc", "later.greencc", "-o", "merged.greencc")
    seeds = []
    for name in ("good", "regions", "traced", "merged"):
        seeds.append((path := Path(f"{name}.greencc")).read_bytes())
        with closing(sqlite3.connect(path)) as database:
            database.execute("VACUUM")
        seeds.append(path.read_bytes())
    return seeds


_FORMATS = ("markdown", "html", "callgrind", "speedscope", "folded")
_VIEWS = [
    *(["report", "--by", by, "--format", form] for by in LISTINGS for form in ("text", "csv")),
    *(["report", "--format", form] for form in _FORMATS),
    ["report", "--domain", "logged", "--per", "2"],
    ["annotate", "main"],
    ["advise"],
    ["diff", "good.greencc"],
    ["diff", "good.greencc", "--format", "json"],
    ["merge", "-o", "merged.greencc"],
    ["dataset", "-o", "blocks.csv"],
]


@target(_profiles, mutations.database, 30)
def profile(data):
    path = saved(data, "damaged.greencc")
    greencc("report", path, "--format", "json")
    for command, *options in _VIEWS:
        with suppress(GreenccError):
            greencc(command, path, *options)
