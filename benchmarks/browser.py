"""Drives headless Chromium, for the benchmark and the tests of the HTML pages."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)
_KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_READY = """new Promise((done, fail) => {
  const look = () => document.body.ariaBusy !== "true" && done();
  new MutationObserver(look).observe(document.body, { attributes: true });
  onunhandledrejection = (event) => fail(event.reason);
  setTimeout(() => fail(new Error("the page stays busy")), 120000);
  look();
})"""
_SHIFT = 8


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

    def open(
        self,
        page: Path,
        width: int = 1440,
        height: int = 1000,
        theme: str = "light",
        fragment: str = "",
    ) -> None:
        """Load a page afresh, even if it is the one that is open."""
        self._load("Page.navigate", url="about:blank")
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **screen)
        preference = {"name": "prefers-color-scheme", "value": theme}
        self.send("Emulation.setEmulatedMedia", features=[preference])
        self._load("Page.navigate", url=page.absolute().as_uri() + fragment)

    def reload(self) -> None:
        self._load("Page.reload")

    def _load(self, method: str, **parameters: Any) -> None:
        self.events.clear()
        self.send(method, **parameters)
        while not any(event.get("method") == "Page.loadEventFired" for event in self.events):
            self.events.append(self._receive())
        if not self.errors():
            self.evaluate(_READY)

    def back(self) -> None:
        """Go back to an earlier state of the same page."""
        self.evaluate("new Promise(done => { onpopstate = () => done(); history.back(); })")

    def evaluate(self, script: str, painted: bool = True) -> Any:
        """Return its value, or that of its promise, once what it changed has been painted."""
        options = {"returnByValue": True, "awaitPromise": True}
        reply = self.send("Runtime.evaluate", expression=script, **options)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{script}: {reply['result']}; page errors: {self.errors()}")
        if painted:
            self.send("Runtime.evaluate", expression=_PAINTED, awaitPromise=True)
        return reply["result"].get("value")

    def press(self, *keys: str) -> None:
        """A key is named as in a KeyboardEvent, and may follow "Shift+"."""
        for name in keys:
            key = name.removeprefix("Shift+")
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            event = {"key": key, "windowsVirtualKeyCode": _KEY_CODES.get(key, 0)}
            event["modifiers"] = _SHIFT * (key != name)
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.send("Input.dispatchKeyEvent", type="keyUp", **event)

    def click(self, x: float, y: float) -> None:
        self._mouse(("mousePressed", x, y), ("mouseReleased", x, y))

    def drag(self, x: float, to_x: float, y: float) -> None:
        self._mouse(("mousePressed", x, y), ("mouseMoved", to_x, y), ("mouseReleased", to_x, y))

    def _mouse(self, *steps: tuple[str, float, float]) -> None:
        for kind, x, y in steps:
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
