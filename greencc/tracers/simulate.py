"""Runs a program again on callgrind's simulated caches and branch predictor."""

from greencc.tracers import valgrind
from greencc.tracers.request import Request, Tracing
from greencc.tracers.tracer import Start


class Simulation(valgrind.Rerun):
    tracing = Tracing.SIMULATE
    without_it = "Nothing was simulated, and counts leave out libraries,"
    # Left to itself valgrind copies the host's caches, and the counts would differ by machine.
    options = (
        *("--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"),
        "--simulate-hwpref=yes",  # or a stream through memory would cost as much as random reads
        "--branch-sim=yes",
        "--collect-systime=yes",
    )


def choose(request: Request) -> Start:
    return valgrind.choose(request, Simulation)
