import json

import pytest

from greencc.commands import dispatch
from greencc.profile import model
from greencc.profile.header import Machine, ModelInput, PowerModel
from greencc.profile.store import write_profile

WATTS = 10
JOULES_PER_SAMPLE = 0.001


def _run(started_at, counts, own_joules, library_joules, exit_code, file):
    """Each function is one instruction of 1 nJ. The first calls a library from line 7."""
    joules, total = own_joules + library_joules, sum(counts.values())
    totals = model.Totals(
        *(started_at, exit_code, joules / WATTS, joules / WATTS),
        *(joules, 0.0, 0.0, 0.0, joules, total, total / 1e9),
    )
    run = model.Run(totals, objects=[model.Object(0, "/project/app", None, True)])
    for number, (key, count) in enumerate(counts.items()):
        name, path = key if isinstance(key, tuple) else (key, file)
        share, address, line = own_joules * count / total, 4096 + number, 10 * number + 1
        samples = round(share / JOULES_PER_SAMPLE)
        run.functions.append(
            model.Function(
                *(number, 0, name, name, address, path, line, 1, count, count / 1e9),
                samples=samples,
                joules=share,
            )
        )
        place = path, line
        run.blocks += [model.Block(number, number, address, 1, 1, 0, count, 0, share, *place)]
        run.instructions += [
            model.Instruction(number, address, "add", False, 1000, *place, 0, share, *place)
        ]
    samples = round(library_joules / JOULES_PER_SAMPLE)
    library = model.Function(len(counts), None, "strlen", samples=samples, joules=library_joules)
    run.functions.append(library)
    run.frames = [
        model.Frame(0, None, 0, run.functions[0].file, 7, 0, 0.0),
        model.Frame(1, 0, library.id, None, None, samples, library_joules),
    ]
    return run


@pytest.fixture
def invented():
    """Makes a profile from the counts of each repeat: a number, or numbers by function.

    Repeats start a second apart from `start`, so sides that start at 0 and 0.5 take turns.
    """

    def invent(counts, own=1.0, library=0.0, start=0.0, exit_code=0, file="/project/a.c", **header):
        def each(value):
            return value if isinstance(value, list) else [value] * len(counts)

        runs = [
            _run(start + n, c if isinstance(c, dict) else {"work": c}, *joules, exit_code, file)
            for n, (c, *joules) in enumerate(zip(counts, each(own), each(library), strict=True))
        ]
        settings = {
            "command": ["./app", "input"],
            "folder": "/project",
            "tracer": "sample",
            "sampler": "timers",
            "meter": "model",
            "basis": "modelled",
            "domains": [],
            "idle": None,
            "model": PowerModel("generic", 1, 1, 1, True, ModelInput.CPU_TIME),
            "cost_table": "table-1",
            "machine": Machine(cpu="one"),
            "warnings": [],
        }
        return model.Profile(**settings | header, runs=runs)

    return invent


@pytest.fixture
def stored(invented, tmp_path):
    def store(name, *arguments, **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write_profile(invented(*arguments, **options), tmp_path / name)
        return name

    return store


@pytest.fixture
def greencc(capfd):
    """Runs a subcommand in this process, and checks its status. JSON comes back parsed."""

    def call(*arguments, status=0):
        capfd.readouterr()
        found = dispatch([str(word) for word in arguments], ["run", "diff", "gate", "trend"])
        printed = capfd.readouterr()
        assert found == status, printed
        if status == 2:
            assert printed.err.splitlines()[-1].startswith("greencc: error: ")
            return printed.out + printed.err
        return json.loads(printed.out) if "--format=json" in arguments else printed.out

    return call
