"""greencc as a compiler: classify the command, plan it, carry the plan out."""

import os
import sys

from greencc.base.errors import BadUsage, GreenccError
from greencc.driver.classify import Command
from greencc.driver.cmake_package import offer_package
from greencc.driver.line_tables import remember_folder
from greencc.driver.link_report import report, reported_output
from greencc.driver.log import Log
from greencc.driver.outer_tools import for_ccache, settings_for_ccache
from greencc.driver.plan import CHAIN, FUSED, PASSED, Plan, make_plan
from greencc.driver.process import Children, Interrupted, become, die_of, tune_malloc
from greencc.driver.response import expand
from greencc.driver.settings import Settings
from greencc.driver.toolchain import find_toolchain

_SIGINT = 2
_CALLER = "GREENCC_CALLED"


def main(arguments: list[str], cxx: bool) -> int:
    """Act as clang, or clang++, on `arguments`. Often ends the process instead of returning."""
    try:
        return _compile(arguments, cxx)
    except (GreenccError, OSError) as error:
        print(f"greencc: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        die_of(_SIGINT)
    except Interrupted as interrupt:
        die_of(interrupt.number)


def _compile(arguments: list[str], cxx: bool) -> int:
    settings = Settings()
    log = Log(settings.verbose)
    toolchain = find_toolchain()
    if toolchain.is_wrapper:
        _refuse_recursion(toolchain.clang)
    command = Command(expand(arguments))
    colours, is_hashed = for_ccache(command)
    if colours:
        arguments = [*colours, *arguments]
        command = Command(expand(arguments))
    plan = make_plan(arguments, command, cxx, toolchain, settings)
    if is_hashed:
        plan.whole.arguments += settings_for_ccache(toolchain, settings, colours)
        remember_folder(os.getcwd())  # after a hit there is no compile to do so
    log.say(f"{plan.route}: {plan.reason or ' '.join(chain.source for chain in plan.chains)}")
    offer_package(command)
    linked = reported_output(command, settings.report)
    status = _run(plan, log, must_return=linked is not None)
    if status < 0:
        die_of(-status)
    if linked is None:
        os._exit(status)  # all is flushed, so Python's orderly exit would only cost time
    if status == 0:
        report(linked, log)
    return status


def _run(plan: Plan, log: Log, must_return: bool) -> int:
    if plan.route != PASSED:
        tune_malloc()
    if plan.route == CHAIN:
        from greencc.driver.execute import NeedsFused, run_chains

        try:
            return run_chains(plan, log)
        except NeedsFused as reason:
            log.say(f"{FUSED}: {reason}")
    log.step(plan.whole)
    if not must_return:
        become(plan.whole)
    with Children() as children:
        return children.wait(children.start(plan.whole))


def _refuse_recursion(clang: str) -> None:
    if os.environ.get(_CALLER) == clang:
        raise BadUsage(f"{clang} calls greencc again", "set GREENCC_CLANG to clang itself")
    os.environ[_CALLER] = clang
