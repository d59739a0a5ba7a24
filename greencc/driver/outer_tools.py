"""What greencc does for the tools that run it, which cannot see its steps or its settings."""

import os

from greencc.base.paths import shipped
from greencc.driver.classify import Command, is_preprocessed_first
from greencc.driver.memo import digest
from greencc.driver.plugin import source_digest
from greencc.driver.settings import Settings
from greencc.driver.toolchain import Toolchain

# Set by Bear 2, 3 and 4, by intercept-build, and by CodeChecker.
_INTERCEPTORS = (
    "BEAR_OUTPUT",
    "INTERCEPT_REPORT_DESTINATION",
    "BEAR_INTERCEPT",
    "INTERCEPT_COLLECTOR_ADDRESS",
    "INTERCEPT_BUILD_TARGET_DIR",
    "CC_LOGGER_FILE",
)


def is_intercepted() -> bool:
    """Whether a tool is recording each clang command, which must then be the whole compile."""
    return any(name in os.environ for name in _INTERCEPTORS)


def for_ccache(command: Command) -> tuple[list[str], bool]:
    """Return the options to add if ccache is the caller, and whether it is hashing this command.

    ccache forces colours only from compilers that it knows by name.
    """
    # It sets this variable for its children.
    if "CCACHE_DISABLE" not in os.environ or not any(map(is_preprocessed_first, command.compiled)):
        return [], False
    parent = f"/proc/{os.getppid()}"
    try:
        if os.path.basename(os.readlink(f"{parent}/exe")) != "ccache":
            return [], False
        terminal = os.readlink(f"{parent}/fd/2").startswith(("/dev/pts/", "/dev/tty"))
    except OSError:
        return [], False
    chosen = any("color" in argument.words[0] for argument in command.arguments)
    plain = chosen or os.environ.get("NO_COLOR") or os.environ.get("TERM", "dumb") == "dumb"
    return ["-fcolor-diagnostics"] if terminal and not plain else [], command.has("-E")


def settings_for_ccache(toolchain: Toolchain, settings: Settings, colours: list[str]) -> list[str]:
    """Return the options that show ccache, in the preprocessor's output, what else shapes it."""
    plans = [rule.line() for rule in settings.inline]
    plans += [settings.tuning.key()] if settings.tuning else []
    if settings.places:
        with open(settings.places, "rb") as file:
            plans.append(digest(file.read()))
    key = digest(source_digest(), toolchain.version, str(settings.probes), *plans, *colours)
    header = os.path.join(shipped("pass_plugin"), "ccache.h")
    return [f"-D__GREENCC_SETTINGS__={key}", "-include", header]
