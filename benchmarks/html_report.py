"""How quick the HTML report is in headless Chromium, for a made-up profile of many functions.

The profile's joules are random numbers: only the times and the size mean anything.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from benchmarks.commands import GREENCC, usage_of
from greencc.attribute.sources import add_sources
from greencc.profile import model
from greencc.profile.header import Basis, Machine, ModelInput, PowerModel
from greencc.profile.store import write_profile
from greencc.tracers.request import Tracing

LOAD_LIMIT_SECONDS = 3.0
ACTION_LIMIT_SECONDS = 0.2
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)
_KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_ACTIONS = {
    "sort by name": "document.querySelector('#table .head button').click()",
    "search": "search.value = 'solve1'; search.oninput({target: search})",
    "clear the search": "search.value = ''; search.oninput({target: search})",
    "scroll": "byId('table').scrollTop = 5e5",
    "zoom and show code": "flame.enter(2)",
    "zoom out": "byId('unzoom').click()",
}


class Browser:
    """One tab, driven by the DevTools protocol over a pair of pipes."""

    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self._commands, self._replies, self._unread = commands, replies, b""
        self._number, self._session = 0, {}
        self.events: list[dict[str, Any]] = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Performance.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def send(self, method: str, **parameters: Any) -> Any:
        self._number += 1
        command = {"id": self._number, "method": method, "params": parameters} | self._session
        self._commands.write(json.dumps(command).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._number:
            self.events.append(reply)
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            if not (more := self._replies.read(1 << 20)):
                raise RuntimeError("Chromium has exited")
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def open(self, page: Path, width: int = 1440, height: int = 1000, theme: str = "light") -> None:
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **screen)
        preference = {"name": "prefers-color-scheme", "value": theme}
        self.send("Emulation.setEmulatedMedia", features=[preference])
        self.events.clear()
        self.send("Page.navigate", url=page.absolute().as_uri())
        while not any(event.get("method") == "Page.loadEventFired" for event in self.events):
            self.events.append(self._receive())
        self.evaluate("0")

    def evaluate(self, script: str) -> Any:
        """Its value. This returns once what the script changed has been painted."""
        reply = self.send("Runtime.evaluate", expression=script, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{script}: {reply['result']}; page errors: {self.errors()}")
        self.send("Runtime.evaluate", expression=_PAINTED, awaitPromise=True)
        return reply["result"].get("value")

    def press(self, *keys: str) -> None:
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            event = {"key": key, "windowsVirtualKeyCode": _KEY_CODES.get(key, 0)}
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.send("Input.dispatchKeyEvent", type="keyUp", **event)

    def click(self, x: float, y: float) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def busy_seconds(self) -> float:
        """The CPU time of the page's main thread, which other load on the machine changes less."""
        metrics = self.send("Performance.getMetrics")["metrics"]
        return float(next(m["value"] for m in metrics if m["name"] == "ThreadTime"))

    def errors(self) -> list[Any]:
        """What the page threw, and what its security policy refused."""
        kinds = ("Runtime.exceptionThrown", "Log.entryAdded")
        return [event["params"] for event in self.events if event.get("method") in kinds]


@contextmanager
def chromium() -> Iterator[Browser]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        flags = [*_FLAGS.split(), f"--user-data-dir={folder}"]
        flags += [] if os.geteuid() else ["--no-sandbox"]  # or it will not start as root
        # Chromium takes commands on descriptor 3, and replies on 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        pipe = subprocess.PIPE
        with subprocess.Popen([*command, *flags], stdin=pipe, stdout=pipe, bufsize=0) as process:
            assert process.stdin and process.stdout
            try:
                yield Browser(process.stdin, process.stdout)
            finally:
                process.terminate()


def made_up_profile(functions: int, folder: Path) -> model.Profile:
    """Each function has a frame in a random tree, and two blocks of four instructions."""
    chance = random.Random(1)
    run = model.Run(model.Totals(0, 0, 1, 1, 0, 0, 0, 0, 0, None, None))
    run.objects.append(model.Object(0, str(folder / "app"), None, True))
    blocks: list[model.Block] = []
    instructions: list[model.Instruction] = []
    for id in range(functions):
        file, line = str(folder / f"part{id // 500}.cpp"), id % 500 * 3 + 1
        name = f"app::Solver<std::vector<int, std::allocator<int> > >::solve{id}(int, double)"
        joules, address = chance.paretovariate(1.2) / 1000, 0x1000 + 32 * id
        with open(file, "a") as source:
            source.write(f"int solve{id}(int n, double x) {{\n  return step(n) * x;\n}}\n")
        run.functions.append(
            model.Function(id, 0, name, None, address, file, line, 1, samples=1, joules=joules)
        )
        parent = chance.randrange(id) if id else None
        run.frames.append(model.Frame(id, parent, id, file, line + 1, 1, joules))
        for half in (0, 1):
            block, start, place = len(blocks), address + 16 * half, (file, line + half)
            blocks.append(model.Block(block, id, start, 16, 4, 0, 1, 0, joules / 2, *place))
            instructions += [
                model.Instruction(block, at, "add eax, 1", False, 1, *place, 0, joules / 8, *place)
                for at in range(start, start + 16, 4)
            ]
    run.blocks += blocks
    run.instructions += instructions
    run.totals.total_joules = run.totals.program_joules = sum(f.joules for f in run.functions)
    add_sources(run, [0] * len(run.objects))
    watts = run.totals.total_joules
    return model.Profile(
        *(["app"], str(folder), Tracing.SAMPLE, "timers", "model", Basis.MODELLED),
        domains=[],
        idle=None,
        model=PowerModel("made up", watts, watts, watts, False, ModelInput.CPU_TIME),
        cost_table=None,
        machine=Machine(),
        warnings=[],
        runs=[run],
    )


def time_page(page: Path) -> dict[str, tuple[float, float]]:
    """Wall and CPU seconds until each step is painted, in a new browser, so nothing is warm."""
    seconds = {}
    with chromium() as browser:
        for name, script in {"load": None, **_ACTIONS}.items():
            busy, start = browser.busy_seconds() if script else 0, time.perf_counter()
            if script:
                browser.evaluate(script)
            else:
                browser.open(page)
            seconds[name] = (time.perf_counter() - start, browser.busy_seconds() - busy)
        if errors := browser.errors():
            raise SystemExit(f"the page failed: {errors}")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not shutil.which("chromium"):
        raise SystemExit("this needs chromium on PATH")
    with tempfile.TemporaryDirectory() as scratch:
        profile, page = Path(scratch, "app.greencc"), Path(scratch, "app.html")
        write_profile(made_up_profile(options.functions, Path(scratch)), profile)
        used = usage_of([GREENCC, "report", profile, "--format", "html"], page)
        print(
            f"{options.functions:,} functions: {page.stat().st_size / 1e6:.1f} MB, written in "
            f"{used.wall_seconds:.1f} s wall, {used.cpu_seconds:.1f} s CPU"
        )
        rounds = [time_page(page) for _ in range(options.rounds)]
    slow = False
    for name in rounds[0]:
        wall, cpu = (statistics.median(times[name][clock] for times in rounds) for clock in (0, 1))
        print(f"{name:>18}: {wall * 1e3:5.0f} ms wall, {cpu * 1e3:5.0f} ms CPU (medians)")
        slow |= wall > (LOAD_LIMIT_SECONDS if name == "load" else ACTION_LIMIT_SECONDS)
    return int(slow)


if __name__ == "__main__":
    raise SystemExit(main())
