"""Runs `greencc tune` on real builds with chosen energies, so that nothing rests on timing."""

import contextlib
import io
import json
import math
from dataclasses import replace
from pathlib import Path

import pytest

from greencc.commands import dispatch
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.shape import Shape


def tune(*arguments, factors=None, shape=Shape()):  # noqa: B008
    """Each choice multiplies a build's energy by its factor, or else by 1.1."""
    real_run = Bench.run

    def run(bench, entrants, rounds, trials, is_clear=None):
        succeeded = real_run(bench, entrants, rounds, trials, is_clear)
        for trial in trials:
            names = (choice.name for choice in entrants[trial.command].recipe.choices)
            joules = math.prod((factors or {}).get(name, 1.1) for name in names)
            totals = replace(trial.totals, total_joules=10 * joules + trial.number / 1e7)
            trial.profile.runs[0].totals = totals
        return succeeded

    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as output:
        patch.setattr(Bench, "run", run)
        patch.setattr("greencc.experiments.tune.race._FIRST_ROUNDS", 2)
        if shape:
            patch.setattr("greencc.experiments.tune.search.baseline_shape", lambda _: shape)
        assert dispatch(["tune", "--repeat=3", *map(str, arguments)], ["tune"]) == 0
    return output.getvalue()


def tuned(*arguments, **settings):
    return json.loads(tune("--format=json", *arguments, **settings))


def one_file(source, flags="-O2"):
    Path("app.c").write_text(source)
    Path("Makefile").write_text(f"app: app.c\n\t$(CC) {flags} app.c -o app\n")


def only(*levers):
    return [f"--only={lever}" for lever in levers]
