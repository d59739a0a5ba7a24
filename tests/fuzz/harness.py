"""A fuzz target gives a result or a GreenccError for any bytes. All else is a fault."""

import contextlib
import io
import json
import signal
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from greencc.base.errors import GreenccError
from greencc.commands import dispatch

_MOST_CPU_SECONDS = 20
_MOST_INPUT_BYTES = 1 << 20


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]
    """Good inputs. It may leave files that `check` needs in the working folder."""
    mutation: Callable
    quick: int
    """How many inputs the test suite tries."""

    def damaged(self, data, random):
        for _ in range(random.choice([1, 1, 1, 2, 3, 8])):
            data = self.mutation(data, random)[:_MOST_INPUT_BYTES]
        return data

    def accepts(self, data):
        """False for a refusal. A Python warning is a fault, since users would see it."""
        previous = signal.signal(signal.SIGVTALRM, _too_slow)
        signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_CPU_SECONDS)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                self.check(data)
        except GreenccError:
            return False
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, previous)
        return True


TARGETS: dict[str, Target] = {}


def target(seeds, mutation, quick):
    def register(check):
        TARGETS[check.__name__] = Target(check, seeds, mutation, quick)
        return check

    return register


def _too_slow(*_):
    raise AssertionError(f"one input took over {_MOST_CPU_SECONDS} s")


def saved(data, name):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # the last input may still be mapped
    path.write_bytes(data)
    return path


def greencc(*words):
    """Run a subcommand in this process, and give its output. A refusal is raised again."""
    words = [str(word) for word in words]
    output, errors = (io.TextIOWrapper(io.BytesIO(), "utf-8", e) for e in ("strict", "replace"))
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        status = dispatch(words, words[:1])
    output.seek(0)
    errors.seek(0)
    if status:
        said = errors.read()
        assert status == 2 and said.count("\n") == 1, (status, said)
        raise GreenccError(said)
    printed = output.read()
    if "json" in words:
        json.loads(printed, parse_constant=_not_json)
    return printed


def _not_json(constant):
    raise AssertionError(f"{constant} is not JSON")
