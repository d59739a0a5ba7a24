"""Whether a server's joules per request depend on the length of the window that is recorded.

A window from launch is the control: it must hold the start-up that the others must not.
"""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.commands import GREENCC, SAMPLES, output_of

SOURCES = SAMPLES / "server"
LIMIT = 0.10
_PROBE_REQUESTS = 10


@dataclass(frozen=True)
class Window:
    basis: str
    requests: int
    joules_per_request: float
    start_up_joules: float | None
    """None if the profile has no trace of it."""
    still_serving: bool


def build(folder: Path) -> None:
    for name in ("server", "client"):
        flags = ("-O2", "-Wall", "-Wextra", "-Werror", "-pthread")
        output_of(GREENCC, *flags, SOURCES / f"{name}.c", "-o", folder / name)


def record_window(folder: Path, delay: float, duration: float, *arguments: str) -> Window:
    """Start the server that `build` left in a folder, and keep a client on it."""
    profile, client = folder / f"{delay}+{duration}.greencc", str(folder / "client")
    window = ["--delay", str(delay), "--duration", str(duration)]
    command = [GREENCC, "run", "-q", "-o", str(profile), *window, str(folder / "server")]
    with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout
            port = run.stdout.readline().strip()
            load = [client, port, "1000000", f"{delay + duration + 60:.0f}"]
            with subprocess.Popen(load, stdout=subprocess.DEVNULL) as loader:
                while not profile.exists() and loader.poll() is None:
                    time.sleep(0.1)
                loader.terminate()
            probe = subprocess.run([client, port, str(_PROBE_REQUESTS)], stdout=subprocess.PIPE)
        finally:
            run.terminate()

    report = json.loads(output_of(GREENCC, "report", profile, "--format=json", "--per=request"))
    requests = report["per"]["units"]
    start_up = (row["joules"] for row in report["functions"] if row["name"] == "start_up")
    return Window(
        basis=report["basis"],
        requests=requests,
        joules_per_request=report["per"]["joules"],
        start_up_joules=next((joules * requests for joules in start_up), None),
        still_serving=probe.stdout.split() == [b"%d" % _PROBE_REQUESTS],
    )


def describe(name: str, window: Window) -> Window:
    start_up = "absent" if window.start_up_joules is None else f"{window.start_up_joules:.2f} J"
    print(
        f"{name}: {window.joules_per_request * 1e3:.3f} mJ per request ({window.basis}) over "
        f"{window.requests} requests; start-up {start_up}; "
        f"{'still' if window.still_serving else 'NOT'} serving",
        flush=True,
    )
    return window


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", type=float, default=4, help="seconds to leave for start-up")
    delay = parser.parse_args().delay
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        build(folder)
        control = describe("5 s from launch", record_window(folder, 0, 5))
        short, long = (describe(f"{s} s window", record_window(folder, delay, s)) for s in (5, 20))
    gap = abs(short.joules_per_request / long.joules_per_request - 1)
    print(f"The two windows differ by {gap:.1%}; the limit is {LIMIT:.0%}.")
    clean = all(one.still_serving and one.start_up_joules is None for one in (short, long))
    return 0 if gap <= LIMIT and clean and control.start_up_joules else 1


if __name__ == "__main__":
    raise SystemExit(main())
