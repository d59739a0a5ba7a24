"""The `greencc` and `green++` programs: a subcommand if one is named, otherwise the compiler."""

import os
import sys

from greencc.base.release import refusal

# Each is a module of greencc.commands with a click command named `command`.
SUBCOMMANDS = """
    run report annotate advise diff gate trend compare merge watch estimate rewrite exec cmake
    plugin place import dataset validate calibrate tune inline cuda doctor completion version
""".split()  # noqa: SIM905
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
