"""Asks a Google Benchmark program for its own results, since it chooses how much work to do."""

import mmap
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from greencc.base import limits
from greencc.base.cleanup import scratch_folder
from greencc.base.documents import convert, read_json
from greencc.base.errors import BadInput
from greencc.tracers.request import Request
from greencc.tracers.tracer import Evidence, Start, Supplies, Tracer

_SIGNS = (b"libbenchmark.so", b"--benchmark_min_time")
_OPTION, _VARIABLE = "--benchmark_out=", "BENCHMARK_OUT"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


@dataclass(frozen=True)
class _Result:
    name: str
    run_type: str = "iteration"
    iterations: int = 0
    cpu_time: float = 0.0
    """Of one iteration."""
    time_unit: str = "ns"
    aggregate_name: str = ""
    run_name: str = ""
    error_occurred: bool = False


class Results(Tracer):
    """The library takes its options from variables too. A file that the user named wins."""

    without_it = "The benchmarks have no rows of their own,"

    def __init__(self, request: Request, supplies: Supplies) -> None:
        named = [word.removeprefix(_OPTION) for word in request.command if word.startswith(_OPTION)]
        self._theirs = named[-1] if named else request.environment.get(_VARIABLE)
        folder = supplies.files.enter_context(scratch_folder())
        self._path = request.locate(self._theirs or str(folder / "results.json"))

    def prepare(self, environment: dict[str, str]) -> None:
        if not self._theirs:
            environment |= {_VARIABLE: self._path, f"{_VARIABLE}_FORMAT": "json"}

    def finish(self, evidence: Evidence) -> None:
        if not (os.path.isfile(self._path) and os.path.getsize(self._path)) or evidence.status:
            return  # it ran no benchmark, or it failed
        remedy = "leave out --benchmark_out_format, or make it json"
        document = read_json(self._path, limits.MODEL_BYTES, remedy)
        try:
            results = convert(document["benchmarks"], list[_Result])
        except (ValueError, LookupError, TypeError) as error:
            raise BadInput(f"{self._path} holds no results ({error})", remedy) from error
        timed = [result for result in results if result.iterations and not result.error_occurred]
        # With --benchmark_report_aggregates_only there are means alone.
        kept = [r for r in timed if r.run_type == "iteration"] or [
            r for r in timed if r.aggregate_name == "mean"
        ]
        for result in kept:
            seconds = result.cpu_time * _SECONDS.get(result.time_unit, 1e-9) * result.iterations
            name = result.run_name or result.name
            iterations, so_far = evidence.benchmarks.get(name, (0, 0.0))
            evidence.benchmarks[name] = iterations + result.iterations, so_far + seconds


def choose(request: Request) -> Start | None:
    with suppress(OSError, ValueError):
        if request.command and not request.pid and (program := request.find_program()):
            with (
                open(program, "rb") as file,
                mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
            ):
                if any(data.find(sign) >= 0 for sign in _SIGNS):
                    return partial(Results, request)
    return None
