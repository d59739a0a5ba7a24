"""Runs fuzz targets for a time, each in a process of its own, and keeps an input for each fault.

python -m tests.fuzz.campaign FOLDER [--seconds N] [--guided] [TARGET...]
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import nullcontext
from pathlib import Path
from random import Random


def load_targets():
    for path in sorted(Path(__file__).parent.glob("*_targets.py")):
        importlib.import_module(f"tests.fuzz.{path.stem}")
    return importlib.import_module("tests.fuzz.harness").TARGETS


class Campaign:
    def __init__(self, name, target, folder, seconds):
        self.name, self.target, self.folder = name, target, folder
        self.seeds = target.seeds()
        assert all(map(target.accepts, self.seeds))
        self.deadline = time.monotonic() + seconds
        self.inputs, self.accepted, self.faults = 0, 0, set()

    def attempt(self, data):
        # It stays if the process crashes or hangs.
        (last := self.folder / f"{self.name}-last").write_bytes(data)
        self.inputs += 1
        try:
            self.accepted += self.target.accepts(data)
        except Exception as error:
            self._note(error, data)
        last.unlink()
        if time.monotonic() > self.deadline:
            counts = f"{self.inputs} inputs, {self.accepted} accepted, {len(self.faults)} faults"
            print(f"{self.name}: {counts}", flush=True)
            os._exit(bool(self.faults))  # libFuzzer never returns

    def _note(self, error, data):
        """Faults are told apart by their type and by the last line of ours that they passed."""
        ours = [f for f in traceback.extract_tb(error.__traceback__) if "/lib/" not in f.filename]
        frame = ours[-2] if ours[-1].name == "_too_slow" else ours[-1]
        fault = f"{self.name}-{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
        if fault not in self.faults:
            self.faults.add(fault)
            (self.folder / fault).write_bytes(data)
            (self.folder / f"{fault}.txt").write_text(traceback.format_exc(), errors="replace")
            print(f"  {fault}: {str(error)[:150]!a}", flush=True)


def _run_one(name, folder, seconds, guided):
    atheris = importlib.import_module("atheris") if guided else None
    with atheris.instrument_imports(include=["greencc"]) if atheris else nullcontext():
        campaign = Campaign(name, load_targets()[name], folder, seconds)
    target, random = campaign.target, Random()
    while not atheris:
        campaign.attempt(target.damaged(random.choice(campaign.seeds), random))

    def mutate(data, most_bytes, _):
        if random.random() < 0.2:
            return atheris.Mutate(data, most_bytes)
        start = random.choice(campaign.seeds) if random.random() < 0.5 else data
        return target.damaged(start, random)[:most_bytes]

    most_bytes = 2 * max(map(len, campaign.seeds)) + 10_000
    flags = ["-verbosity=0", "-timeout=90", f"-max_len={most_bytes}", "-close_fd_mask=2"]
    atheris.Setup([name, *flags], campaign.attempt, custom_mutator=mutate)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="for the inputs that show faults")
    parser.add_argument("targets", nargs="*", help="default: all")
    parser.add_argument("--seconds", type=float, default=60, help="for each target")
    parser.add_argument("--guided", action="store_true", help="by coverage; needs atheris")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    (folder := options.folder.absolute()).mkdir(parents=True, exist_ok=True)
    if options.inside:
        os.chdir(options.inside)
        _run_one(*options.targets, folder, options.seconds, options.guided)
    failed = False
    for name in options.targets or load_targets():
        with tempfile.TemporaryDirectory() as scratch:
            words = [folder, name, f"--seconds={options.seconds}", f"--inside={scratch}"]
            words += ["--guided"] * options.guided
            places = {"GREENCC_CONFIG": f"{scratch}/config", "GREENCC_SYSFS": f"{scratch}/none"}
            command = [sys.executable, "-m", "tests.fuzz.campaign", *words]
            failed |= bool(subprocess.run(command, env=os.environ | places).returncode)
        if (folder / f"{name}-last").exists():
            print(f"{name}: crashed or hung on {folder / name}-last")
    return failed


if __name__ == "__main__":
    sys.exit(main())
