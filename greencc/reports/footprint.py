"""Emissions and cost, from a grid intensity and a price that the user gives."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from greencc.base.errors import BadUsage
from greencc.base.words import quantity
from greencc.reports.overview import origin
from greencc.reports.view import View

_JOULES_PER_KWH = 3.6e6


@dataclass(frozen=True)
class Rates:
    grams_per_kwh: float | None = None
    price_per_kwh: float | None = None

    def __post_init__(self) -> None:
        given = {"--grid-intensity": self.grams_per_kwh, "--price": self.price_per_kwh}
        for option, rate in given.items():
            if rate is not None and not 0 <= rate < math.inf:
                raise BadUsage(f"{option} {rate:g} is no rate", "give a number of 0 or more")

    def __bool__(self) -> bool:
        return self.grams_per_kwh is not None or self.price_per_kwh is not None


def footprint(view: View, rates: Rates) -> dict[str, Any]:
    def of(joules: float) -> dict[str, float | None]:
        kwh = joules / _JOULES_PER_KWH
        return {
            "kwh": kwh,
            "co2e_grams": None if rates.grams_per_kwh is None else kwh * rates.grams_per_kwh,
            "cost": None if rates.price_per_kwh is None else kwh * rates.price_per_kwh,
        }

    totals = view.run.totals
    return {
        "grid_grams_per_kwh": rates.grams_per_kwh,
        "price_per_kwh": rates.price_per_kwh,
        "basis": view.profile.basis,
        "covers": _coverage(view),
        "total": of(totals.total_joules),
        "program": of(totals.program_joules),
    }


def footprint_lines(view: View, rates: Rates) -> list[str]:
    """Return a sentence for each rate that was given, and one on what they cover."""
    amounts, lines, model = footprint(view, rates), [], view.profile.model

    def sentence(key: str, words: Callable[[float], str]) -> str:
        own, whole = amounts["program"][key], amounts["total"][key]
        span = f" (model range {' to '.join(map(words, model.range_of(own)))})" if model else ""
        who, total = ("this part", "whole run's total") if view.part else ("the program", "total")
        return f"{words(own)} for {who}{span}, out of {words(whole)} for the {total}."

    if rates.grams_per_kwh is not None:
        emissions = sentence("co2e_grams", lambda grams: quantity(grams, "g"))
        lines.append(f"CO2e at {rates.grams_per_kwh:g} g/kWh: {emissions}")
    if rates.price_per_kwh is not None:
        lines.append(
            f"Cost at {rates.price_per_kwh:g} per kWh: {sentence('cost', '{:.3g}'.format)}"
        )
    return [*lines, f"This covers {amounts['covers']}."] if lines else []


def _coverage(view: View) -> str:
    left_out = "cooling or manufacture"
    if "machine" not in view.profile.domains:
        left_out = f"the rest of the machine, {left_out}"
    per = f", per {view.unit}" if view.unit else ""
    return f"energy {origin(view)}{per}, and not {left_out}"
