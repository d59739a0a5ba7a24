"""The manual's commands that need Intel PT, with a stand-in for the hardware."""

import pickle
from pathlib import Path

import numpy as np

from tests.docs.pages import pages
from tests.support.commands import report, sh
from tests.support.pt_recording import CLOCK, steady
from tests.tracers.pt.test_import import write, write_energy
from tests.tracers.pt.truth import assert_counts, imported


def run_example(holding):
    (command,) = (
        c.text for c in pages()["docs/how-it-works/intel-pt.md"].commands if holding in c.text
    )
    return sh("bash", "-e", "-c", command)


def test_recording(intel_pt, stepped):
    Path("steps.pickle").write_bytes(pickle.dumps(stepped()))
    Path("app").write_text("#!/bin/sh\nsleep 0.3\n")
    Path("app").chmod(0o755)
    assert "Intel PT" in run_example("--tracer pt").stderr


def test_importing(stepped):
    steps = stepped()
    timeline = steady(steps, 20_000)
    write(steps, timeline)
    write_energy(np.array([CLOCK.to_ns(tsc) for tsc in timeline.tsc]), 20.0, idle_watts=12)
    Path("energy.csv").rename("meter.csv")
    run_example("greencc import")
    assert report("app.greencc")["basis"] == "measured"

    run_example("perf script")
    imported("trace.txt")
    assert_counts(steps.counts())
