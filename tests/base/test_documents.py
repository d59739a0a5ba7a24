from dataclasses import dataclass, field
from enum import Enum

import pytest

from greencc.base.documents import convert


class Colour(Enum):
    RED = "red"


@dataclass(slots=True)
class Part:
    name: str
    watts: dict[str, float] = field(default_factory=dict)
    colour: Colour | None = None


def test_plain_data_becomes_its_type():
    parts = convert([{"name": "\udce9", "watts": {"a": 1}, "colour": "red", "x": 1e99}], list[Part])
    assert parts == [Part("\udce9", {"a": 1.0}, Colour.RED)]
    assert convert(parts[0], Part) == parts[0]


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({}, "missing required field `name` at `parts[0]`"),
        ({"name": 1}, "expected `str`, got `int` at `parts[0].name`"),
        ({"name": "\ud800"}, "parts[0].name cannot be '\\ud800'"),
        ({"name": "", "watts": {"\ud800": 1}}, "cannot be '\\ud800'"),
        ({"name": "", "watts": {"a": float("nan")}}, "parts[0].watts.a cannot be nan"),
        ({"name": "", "watts": {"a": -1e30}}, "parts[0].watts.a cannot be -1e+30"),
        ({"name": "", "colour": "blue"}, "'blue' at `parts[0].colour`"),
        ({"name": "", "colour": "\udce9"}, "parts has misplaced text that is not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_place(part, message):
    with pytest.raises(ValueError) as raised:
        convert([part], list[Part], "parts")
    assert message in str(raised.value)


def test_a_dataclass_is_checked_too():
    with pytest.raises(ValueError, match="got `bytes` at `name`"):
        convert(Part(b"x"), Part)
