"""The environment variables that steer the compiler."""

import os

from greencc.base.errors import BadUsage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from greencc.driver.inline_plan import Rule
    from greencc.driver.tuning import Tuning

_SWITCH = {"1": True, "0": False}


class Settings:
    """An unset or empty variable has its default. Unless `planned`, the plans are not read."""

    def __init__(self, planned: bool = True) -> None:
        self.chain = _read("GREENCC_PIPELINE", {"chain": True, "fused": False}) is not False
        self.verbose = _read("GREENCC_VERBOSE", _SWITCH) is True
        self.report = _read("GREENCC_REPORT", _SWITCH)
        self.inline: list[Rule] = []
        self.tuning: Tuning | None = None
        if planned and (path := os.environ.get("GREENCC_TUNE")):
            from greencc.driver.tuning import read_tuning

            self.tuning, self.inline = read_tuning(path)
        if planned and (path := os.environ.get("GREENCC_INLINE")):
            from greencc.driver.inline_plan import read_plan

            self.inline += read_plan(path)
        self.places: str | None = None
        if planned and (path := os.environ.get("GREENCC_PLACES")):
            from greencc.driver.places import checked_places

            self.places = checked_places(path)
        # Probes would cost a tuned build much of what it saves.
        probes = _read("GREENCC_PROBES", {"on": True, "off": False})
        self.probes = self.tuning is None if probes is None else probes


def _read(name: str, meanings: dict[str, bool]) -> bool | None:
    value = os.environ.get(name)
    if value and value not in meanings:
        raise BadUsage(f"{name} is {value!r}", f"set it to {' or '.join(meanings)}, or unset it")
    return meanings[value] if value else None
