"""The environment variables that steer the compiler."""

import os

from greencc.base.errors import BadUsage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from greencc.driver.inline_plan import Rule

_SWITCH = {"1": True, "0": False}


class Settings:
    """An unset or empty variable has its default."""

    def __init__(self) -> None:
        self.chain = _read("GREENCC_PIPELINE", {"chain": True, "fused": False}) is not False
        self.probes = _read("GREENCC_PROBES", {"on": True, "off": False}) is not False
        self.verbose = _read("GREENCC_VERBOSE", _SWITCH) is True
        self.report = _read("GREENCC_REPORT", _SWITCH)
        self.inline: list[Rule] = []
        if path := os.environ.get("GREENCC_INLINE"):
            from greencc.driver.inline_plan import read_plan

            self.inline = read_plan(path)


def _read(name: str, meanings: dict[str, bool]) -> bool | None:
    value = os.environ.get(name)
    if value and value not in meanings:
        raise BadUsage(f"{name} is {value!r}", f"set it to {' or '.join(meanings)}, or unset it")
    return meanings[value] if value else None
