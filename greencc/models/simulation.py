"""The weights that turn a simulation's counts into joules.

docs/how-it-works/models.md gives the method.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from greencc.base.documents import convert

PATH = Path(__file__).with_name("simulation.json")


@dataclass(frozen=True)
class SimulationWeights:
    name: str
    """It ends the name of a simulated profile's cost table."""
    watts: float
    """The usual power of the programs that it was fitted on, which turns its joules into time."""
    table_factor: float
    """What the shipped cost of an instruction is multiplied by."""
    l1_miss_joules: float
    last_level_miss_joules: float
    misprediction_joules: float
    system_call_joules: float
    page_fault_joules: float


def simulation_weights() -> SimulationWeights:
    return convert(json.loads(PATH.read_bytes()), SimulationWeights)
