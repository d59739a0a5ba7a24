"""The `greencc` and `green++` programs: a subcommand if one is named, otherwise the compiler."""

import os
import sys

from greencc.base.release import refusal

# Each is a module of greencc.commands with a click command named `command`. The groups are those
# of the manual's guides.
COMMAND_GROUPS = {
    "Find where the energy goes": ("run", "report", "annotate", "advise", "doctor"),
    "Use less": ("compare", "tune", "inline"),
    "Keep it from rising": ("diff", "gate", "trend"),
    "Fit your build": ("estimate", "cmake", "rewrite", "exec", "plugin", "place"),
    "Other kinds of program": ("watch", "merge", "import", "cuda"),
    "Check and fit the models": ("validate", "calibrate", "dataset"),
    "Set up": ("completion", "version"),
}
SUBCOMMANDS = [name for names in COMMAND_GROUPS.values() for name in names]
COMPLETION_VARIABLE = "_GREENCC_COMPLETE"


def greencc() -> int:
    return _main(cxx=False)


def greencxx() -> int:
    return _main(cxx=True)


def _main(cxx: bool) -> int:
    if reason := refusal():
        print(f"greencc: error: {reason}", file=sys.stderr)
        return 2
    arguments = sys.argv[1:]
    if not arguments and (request := os.environ.pop(COMPLETION_VARIABLE, "")):
        arguments = ["completion", "--answer", request.removesuffix("_complete")]
    if arguments == ["--help"] or (arguments and arguments[0] in (*SUBCOMMANDS, "help")):
        import gc

        from greencc.commands import dispatch

        status = dispatch(arguments, SUBCOMMANDS)
        gc.freeze()  # or Python would search every loaded module for garbage as it exits
        return status
    from greencc.driver.main import main

    return main(arguments, cxx)
