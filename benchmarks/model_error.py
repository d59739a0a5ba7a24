"""The models' errors against RAPL, with idle power taken off the measurements."""

import argparse
import json
from pathlib import Path
from statistics import linear_regression, median
from typing import Any

import numpy as np

from greencc.models.cpu_time import FITTED_VALUES, shipped_model
from greencc.models.events import DEFAULT, read_event_model
from greencc.models.tenancy import Tenancy
from scripts import power_data
from scripts.fit_cpu_time_model import (
    fit_line,
    fit_line_range,
    line_ratios,
    middle,
    slope_ratios,
    without,
)
from scripts.fit_event_model import held_out_errors
from scripts.power_data import CountedProgram, Machine

TWOFOLD = 0.5, 2.0


def inside(ratios: list[float], factors: tuple[float, float]) -> int:
    """Count the ratios in a range. Shipped factors are rounded to two places."""
    return sum(factors[0] <= round(ratio, 2) <= factors[1] for ratio in ratios)


def print_one_thread(machines: list[Machine], shown: tuple[float, float]) -> None:
    print("model:dedicated, watts for one thread, with each machine held out")
    print(f"  {'':<32}lightest load  measured  modelled  ratio")
    ratios, unseen, extrapolated = [], 0, []
    for machine in machines:
        others = without(machines, machine)
        modelled = sum(fit_line(others))
        if watts := machine.one_thread_watts:
            ratios.append(watts / modelled)
            unseen += inside(ratios[-1:], fit_line_range(others))
            print(
                f"  {machine.name:<32}{machine.lightest_cpus:>13}{watts:>10.1f}{modelled:>10.1f}"
                f"{ratios[-1]:>7.2f}"
            )
        else:
            cpus, power = zip(
                *((r.busy_cpus, r.watts_above_idle) for r in machine.readings), strict=True
            )
            extrapolated.append(sum(linear_regression(cpus, power)) / modelled)
    print(f"  Within a factor of two: {inside(ratios, TWOFOLD)} of {len(ratios)}")
    print(
        f"  In the shown range, {shown[0]} to {shown[1]}: {inside(ratios, shown)} of {len(ratios)}"
    )
    print(f"  In a range set without that machine: {unseen} of {len(ratios)}")
    if extrapolated:
        print(
            f"  {len(extrapolated)} more have no light load. A line through their readings, taken "
            f"back to one thread, is within a factor of two on {inside(extrapolated, TWOFOLD)}: "
            + " ".join(f"{ratio:.2f}" for ratio in extrapolated)
        )


def print_all_loads(machines: list[Machine], shown: tuple[float, float]) -> None:
    print("model:dedicated, measured over modelled at all loads, with each machine held out")
    print(f"  {'':<32}at lightest   median  readings in range")
    shares, lightest = [], []
    for machine in machines:
        ratios = line_ratios(machine, *fit_line(without(machines, machine)))
        shares.append(inside(ratios, shown) / len(ratios))
        loads = [round(reading.busy_cpus) for reading in machine.readings]
        lightest.append(
            median(
                r for r, cpus in zip(ratios, loads, strict=True) if cpus == machine.lightest_cpus
            )
        )
        print(f"  {machine.name:<32}{lightest[-1]:>11.2f}{median(ratios):>9.2f}{shares[-1]:>19.0%}")
    near = inside(lightest, TWOFOLD)
    print(f"  Within a factor of two at the lightest load: {near} of {len(machines)}")
    print(f"  In range, each machine counting equally: {np.mean(shares):.0%}")


def print_shared(machines: list[Machine], values: dict[str, Any]) -> None:
    print("model:shared, watts for a further busy CPU; its watts were fitted on other machines")
    print(f"  {'':<32}measured  modelled  ratio")
    sloped = [machine for machine in machines if machine.slope_watts]
    ratios = slope_ratios(sloped, values["watts"], values["generic_watts"])
    shown = unseen = 0
    for index, (machine, ratio) in enumerate(zip(sloped, ratios, strict=True)):
        model = shipped_model(machine.cpu, Tenancy.SHARED, values)
        shown += inside([ratio], (model.low_watts / model.watts, model.high_watts / model.watts))
        unseen += inside([ratio], middle(ratios[:index] + ratios[index + 1 :]))
        print(f"  {machine.name:<32}{machine.slope_watts:>8.1f}{model.watts:>10.1f}{ratio:>7.2f}")
    print(f"  Median ratio: {median(ratios):.2f}")
    print(f"  In the shown range: {shown} of {len(ratios)}")
    print(f"  In a range set without that machine: {unseen} of {len(ratios)}")


def print_counters(programs: list[CountedProgram]) -> None:
    model = read_event_model(DEFAULT)
    print(f"Counter models on {len(programs)} programs of cses, with whole problems held out")
    print(f"  {'':<32}mean error  median")
    for name, inputs in {
        "CPU time": [[p.cpu_seconds] for p in programs],
        f"{DEFAULT}, at its best scale": [[model.joules(p.counts)] for p in programs],
        "four events, fitted there": [list(p.counts.values()) for p in programs],
        "those and CPU time": [[p.cpu_seconds, *p.counts.values()] for p in programs],
    }.items():
        errors = held_out_errors(programs, inputs)
        print(f"  {name:<32}{errors.mean():>10.1%}{np.median(errors):>8.1%}")
    ratios = [p.joules_above_idle / model.joules(p.counts) for p in programs]
    share = inside(ratios, (model.low_factor, model.high_factor)) / len(ratios)
    print(f"  {DEFAULT} as shipped: median ratio {median(ratios):.2f}, {share:.0%} in range")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_folder", type=Path, help="laid out as docs/contributing/refitting.md describes"
    )
    folder = parser.parse_args().data_folder
    machines, values = power_data.read_machines(folder), json.loads(Path(FITTED_VALUES).read_text())
    low, high = values["dedicated"]["range"]
    print_one_thread(machines, (low, high))
    print_all_loads(machines, (low, high))
    print_shared(machines, values)
    print_counters(power_data.read_cses_counters(folder))
    print("The shown ranges were set on these same readings.")


if __name__ == "__main__":
    main()
