"""A short run of every fuzz target, with fixed seeds. campaign.py runs them for longer."""

from pathlib import Path
from random import Random

import pytest

from tests.fuzz.campaign import load_targets

TARGETS = load_targets()


@pytest.mark.parametrize("name", TARGETS)
def test_any_input_gives_a_result_or_a_refusal(name, tmp_path, monkeypatch):
    monkeypatch.setenv("GREENCC_CONFIG", str(tmp_path / "config"))
    target, random = TARGETS[name], Random(name)
    seeds = target.seeds()
    assert all(map(target.accepts, seeds))
    for _ in range(target.quick):
        data = target.damaged(random.choice(seeds), random)
        Path("last-input").write_bytes(data)
        target.accepts(data)
