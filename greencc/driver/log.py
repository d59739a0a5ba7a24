"""What GREENCC_VERBOSE prints."""

import sys

from greencc.driver.plan import Step


class Log:
    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled

    def say(self, message: str) -> None:
        if self._enabled:
            print(f"greencc: {message}", file=sys.stderr, flush=True)

    def step(self, step: Step) -> None:
        if self._enabled:
            self.say(f"step {step.name}: {as_shell(step)}")


def as_shell(step: Step) -> str:
    import shlex

    settings = [f"{name}={shlex.quote(value)}" for name, value in step.environment.items()]
    return " ".join([*settings, shlex.join(step.arguments)])
