"""What this machine offers greencc, what it lacks, and how to get that. Nothing is built."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from greencc.base.cleanup import scratch_folder
from greencc.base.errors import Absent, Broken, Denied, GreenccError, Unavailable
from greencc.base.notices import Notice
from greencc.base.paths import sysfs_root
from greencc.binary.lines import symbolizer
from greencc.driver.plugin import missing_parts, plugin_path
from greencc.driver.toolchain import NEWEST_TESTED_VERSION, find_toolchain
from greencc.meters.access import ALL_PERF_EVENTS, Grant
from greencc.meters.choice import EVENTS, METERS, MODEL, ByName
from greencc.meters.event_energy import open_event_energy
from greencc.meters.filtering import filtering_notice
from greencc.meters.meter import SLOW_PERIOD_NS
from greencc.meters.pmu import has_pmu
from greencc.meters.sensors import SensorMeter
from greencc.models.cpu_time import cpu_time_model
from greencc.models.microarchitecture import detect_cpu
from greencc.profile.header import Basis
from greencc.record.choosing import choose
from greencc.tracers import perf_events, timers
from greencc.tracers.kernel_symbols import kernel_names
from greencc.tracers.pt.check import check_pt
from greencc.tracers.request import Request, Tracing
from greencc.tracers.valgrind import find_valgrind


@dataclass(frozen=True)
class Capability:
    name: str
    state: str
    """ok, limited, or the code of an Unavailable error."""
    detail: str
    remedy: str | None = None
    commands: tuple[str, ...] = ()
    """Shell commands that the remedy needs, in order."""
    risk: str | None = None


@dataclass(frozen=True)
class Defaults:
    """What `greencc run` takes when it is given no option."""

    tracer: Tracing
    sampler: str | None
    meter: str
    basis: Basis


@dataclass(frozen=True)
class Diagnosis:
    sections: dict[str, list[Capability]]
    run: Defaults
    counts_events: bool


class _Limited(Unavailable):
    code = "limited"


def _probed(name: str, probe: Callable[[], str], otherwise: str = "broken") -> Capability:
    """`probe` returns a detail, or raises. `otherwise` is the state for an error that has none."""
    try:
        return Capability(name, "ok", probe())
    except GreenccError as error:
        state = error.code if isinstance(error, Unavailable) else otherwise
        if isinstance(grant := error.remedy, Grant):
            remedy = f"to {grant.goal}, " + ", then ".join(
                filter(None, ["run these commands" if grant.commands else "", grant.afterwards])
            )
            return Capability(name, state, error.cause, remedy, grant.commands, grant.risk)
        return Capability(name, state, error.cause, error.remedy or None)
    except OSError as error:
        return Capability(name, otherwise, str(error))


def _building() -> Iterator[Capability]:
    for name, probe in (("clang", _clang), ("llvm", _llvm), ("plugin", _plugin)):
        yield (row := _probed(name, probe, "denied"))
        if row.state != "ok":  # each needs the one before
            break
    yield _probed("symbolizer", _symbolizer)


def _clang() -> str:
    try:
        toolchain = find_toolchain()
        detail = f"{toolchain.version} at {toolchain.clang}"
    except GreenccError as error:
        raise Absent(error.cause, error.remedy) from error
    is_newer = toolchain.major > NEWEST_TESTED_VERSION
    return f"{detail} (tested to {NEWEST_TESTED_VERSION})" if is_newer else detail


def _llvm() -> str:
    if missing := missing_parts(toolchain := find_toolchain()):
        cause = f"{toolchain.folder} comes without {', '.join(missing)}"
        raise Absent(cause, f"run `{toolchain.install_command}`")
    return f"tools in {toolchain.folder}, with their headers"


def _plugin() -> str:
    return path if os.path.exists(path := plugin_path(find_toolchain())) else "built on first use"


def _symbolizer() -> str:
    if not (command := symbolizer()):
        cause = "no llvm-symbolizer or addr2line, so split or zstd-packed DWARF is not read"
        raise Absent(cause, "run `sudo apt install binutils`")
    return command[0]


def _perf_event() -> str:
    if not perf_events.sees_kernel():
        raise _Limited("samples programs, but not the kernel's functions", ALL_PERF_EVENTS)
    try:
        kernel_names([])
    except Denied as hidden:
        raise _Limited(f"samples the kernel too, but {hidden.cause}", hidden.remedy) from hidden
    return "samples programs and the kernel"


def _timers() -> str:
    if not timers.LIBRARY.is_file():
        raise Broken(f"{timers.LIBRARY} is missing", "install greencc again")
    return "sample dynamically linked programs where perf_event is refused"


def _valgrind() -> str:
    tool = find_valgrind()
    return f"{tool} at {tool.path}; --tracer valgrind and simulate count libraries too, slowly"


def _meter(name: str) -> str:
    meter = METERS[name](sysfs_root())
    detail = f"measures {', '.join(dict.fromkeys(channel.domain for channel in meter.channels))}"
    if meter.period_ns >= SLOW_PERIOD_NS:
        detail += f", in runs of {meter.shortest_seconds:.2g} s or more"
    if isinstance(meter, SensorMeter):  # only a run can show that
        detail += ", if its reading moves"
    if isinstance(METERS[name], ByName):
        detail += f", with --meter {name}"
    if noise := filtering_notice(name, sysfs_root()):
        raise _Limited(f"{detail}. {noise.cause}", noise.remedy[0].lower() + noise.remedy[1:])
    return detail


def _event_model() -> str:
    refusals: list[Notice] = []
    if events := open_event_energy("auto", refusals):
        events.close()
        return f"hardware event counts, {events.model.name}; modelled, not measured"
    if refusals:
        raise Denied(refusals[0].cause, refusals[0].remedy)
    if has_pmu():
        raise _Limited(
            "hardware event counters, but no weights that beat CPU time on this processor",
            "run `greencc calibrate` where this processor has a meter",
        )
    remedy = "a virtual machine needs its PMU passed through"
    raise Absent("no hardware event counters to model energy from", remedy)


def _model() -> str:
    model = cpu_time_model(cpu := detect_cpu())
    machine = "virtual" if cpu.virtual else "not virtual"
    detail = f"this machine is {machine}, so {model.describe()}; modelled, not measured"
    if not model.fitted:
        raise _Limited(f"{detail}, and not fitted to this processor")
    return detail


def diagnose() -> Diagnosis:
    meters = [_probed(name, partial(_meter, name)) for name in METERS]
    events = _probed(EVENTS, _event_model)
    pt = _probed(Tracing.PT, check_pt)
    sections = {
        "Building": list(_building()),
        "Sampling": [_probed("perf_event", _perf_event), _probed("timers", _timers)],
        "Tracing": [pt, _probed(Tracing.VALGRIND, _valgrind)],
        "Energy": [*meters, events, _probed(MODEL, _model)],
    }
    request = Request(tracer=None if pt.state == "ok" else Tracing.SAMPLE)
    try:
        choice = choose(request)
    except (GreenccError, OSError):  # the meter's own row gives the cause
        choice = choose(replace(request, meter=MODEL))
    tracer, sampler = Tracing.COUNT, None
    with suppress(GreenccError), scratch_folder() as scratch:
        (opened := perf_events.open_sampler(scratch, stacks=False)).close()
        tracer, sampler = choice.tracing, opened.name
    if choice.meter and choice.measured:
        run = Defaults(tracer, sampler, choice.meter.name, Basis.MEASURED)
    else:
        run = Defaults(tracer, sampler, MODEL, Basis.MODELLED)
    return Diagnosis(sections, run, events.state == "ok")
