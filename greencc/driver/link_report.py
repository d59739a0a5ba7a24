"""Decides whether a link is followed by an energy report, and keeps that report harmless."""

import os

from greencc.driver import classify, options
from greencc.driver.classify import Command
from greencc.driver.log import Log


def reported_output(command: Command, forced: bool | None) -> str | None:
    """The file that this command links, if it is to be reported on."""
    if forced is False or command.compile_only or command.has("-r"):
        return None
    inputs = command.with_role(classify.LINKER_INPUT, classify.SOURCE, classify.OTHER_SOURCE)
    if not inputs or command.with_role(options.NO_OBJECT) or _asks_linker(command):
        return None
    if forced or _is_cmake_target([argument.name for argument in inputs]):
        return command.output or "a.out"
    return None


def report(output: str, log: Log) -> None:
    if not os.path.isfile(output):
        return
    try:
        from greencc.reports.link import print_link_report

        print_link_report(output)
    except (Exception, SystemExit) as error:  # the link succeeded, whatever happens here
        log.say(f"no report for {output}: {error!r}")


def _asks_linker(command: Command) -> bool:
    """Whether the linker is asked a question, or for an object that will be linked again."""
    return not {"-r", "--relocatable", "--version", "--help"}.isdisjoint(command.linker_words)


def _is_cmake_target(inputs: list[str]) -> bool:
    """Both generators keep objects in CMakeFiles/TARGET.dir.

    `try_compile` names its targets cmTC_*, and builds whole probe projects below CMakeFiles.
    """
    targets = [path.rpartition("CMakeFiles/")[2] for path in inputs if "CMakeFiles/" in path]
    return (
        any(".dir/" in target and not target.startswith("cmTC_") for target in targets)
        and "/CMakeFiles/" not in os.getcwd()
    )
