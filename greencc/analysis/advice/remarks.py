"""Asks clang why it did not vectorise a loop, by compiling that one file again."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from greencc.analysis.advice.evidence.code import is_header
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding
from greencc.analysis.advice.ranking import Advice
from greencc.attribute.sources import is_as_recorded
from greencc.base.cleanup import captured, scratch_folder
from greencc.base.errors import BadInput, Failed, GreenccError
from greencc.base.files import unescape_path
from greencc.base.notices import Notice
from greencc.compdb.database import Entry, read_database
from greencc.driver.classify import Command
from greencc.driver.plan import header_flags
from greencc.driver.toolchain import find_toolchain

DATABASE = "compile_commands.json"

_ASK = [f"-Rpass{part}=loop-vectorize" for part in ("", "-missed", "-analysis")]
_ASK += ["-w", "-fno-caret-diagnostics", "-fno-color-diagnostics", "-S", "-emit-llvm"]
# A profile or a database may be another person's, so no option is kept that loads or writes a file.
_KEPT = re.compile(
    r"-(?:[ODUI]|std=|i(?:system|quote|dirafter|nclude$)|-?target|-sysroot|pthread|stdlib="
    r"|m(?!llvm|odule)"
    r"|f(?!.*(?:plugin|profile|coverage|trace|record|lto|module|diagnos|stat|stack-u)))"
)
# A remark may go on for several lines, and only the last names its option.
_REMARK = re.compile(
    r"(?m)^(.*?):(\d+):\d+: remark: (.*)(?:\n(?!.*: remark: ).*)*?"
    r" \[-Rpass(-missed|-analysis|)[=\]]"
)
_VERDICT = re.compile(r"loop not vectorized(?: \(.*)?")
_FIXES = {
    "reorder floating-point": "Allow another order: put `#pragma clang fp reassociate(on)` "
    "first in the loop's body, or keep several partial results",
    "math-errno": "Build with -fno-math-errno",
    "call instruction": "Move the call out of the loop. If it is sqrt, build with -fno-math-errno",
    "array bounds": "Mark the pointers `restrict`, and copy bounds and members into locals",
    "dependent memory": "Split the loop, so that no round reads what a recent one wrote",
    "loop iterations": "Give the loop one exit, and a bound that is a local variable",
    "not beneficial": "Use narrower types, store each field in its own array, or try -march=native",
}
_OTHERWISE = "Simplify what clang names, then check with -Rpass=loop-vectorize"
_SCALAR_COPY = (
    "Clang made a vector loop too, but its test at run time chose this one",
    "Keep the arrays from overlapping, or treat the overlapping case apart",
)
_NO_REASON = (
    "Clang gives no reason",
    "Simplify the loop, then check with -Rpass=loop-vectorize",
)
_NOT_TRIED = (
    "Clang did not try",
    "Build with -O2 and without -fno-vectorize, and remove any pragma that forbids it",
)


def add_reasons(advice: Advice, build_folder: Path | None) -> None:
    """Give each such finding clang's reason, or else the advice a notice of why it has none."""
    if build_folder and not (build_folder / DATABASE).is_file():
        remedy = "configure with `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`, or leave out -p"
        raise BadInput(f"there is no {DATABASE} in {build_folder}", remedy)
    evidence, answers = Evidence(advice.run), dict[str, tuple[str, str]]()
    for position, (kind, finding) in enumerate(advice.findings):
        if not finding.loop_lines:
            continue
        try:
            source = _source_of(evidence, finding)
            if source not in answers:
                entry = _command(evidence, finding, source, build_folder)
                answers[source] = entry.directory, _compile(entry)
            reason, fix = _reason(finding, *answers[source])
            told = replace(finding, evidence=f"{finding.evidence}. {reason}", advice=fix)
        except GreenccError as error:
            advice.notices.append(Notice.because("no-remark", "A loop has no reason", error))
            told = replace(finding, advice="Build with -Rpass-analysis=loop-vectorize to see why")
        advice.findings[position] = kind, told


def _source_of(evidence: Evidence, finding: Finding) -> str:
    """Code from a header was compiled as a part of the file that calls it."""
    function = evidence.run.functions[finding.place.function]
    callers = evidence.library.callers[function.id]
    files = [function.file, finding.place.file, *(place.file for place in callers)]
    source = next((file for file in files if file and not is_header(file)), None)
    if not source:
        raise BadInput(
            f"no source file is known to include {finding.place.file}", "ask clang yourself"
        )
    for recorded in evidence.run.sources:
        if recorded.path in (source, finding.place.file) and not is_as_recorded(recorded):
            raise BadInput(f"{recorded.path} is not as it was built", "rebuild, and run it again")
    return os.path.abspath(unescape_path(source))


def _command(evidence: Evidence, finding: Finding, source: str, folder: Path | None) -> Entry:
    """Return the file's entry in the build's database, or else one from the binary's flags."""
    function = evidence.run.functions[finding.place.function]
    binary = Path(evidence.run.objects[function.object or 0].path)
    databases = (place / DATABASE for place in ([folder] if folder else binary.parents))
    database = next(filter(os.path.isfile, databases), None)
    for entry in read_database(database) if database else ():
        if os.path.realpath(os.path.join(entry.directory, entry.file)) == os.path.realpath(source):
            return replace(entry, file=source, arguments=entry.arguments[1:])
    flags = evidence.flags(function)
    if len(flags) != 1:
        raise BadInput(f"the flags of {source} are not known", f"give -p, for a {DATABASE}")
    return Entry(os.path.dirname(source), source, flags[0])


def _compile(entry: Entry) -> str:
    given = Command(entry.arguments).arguments
    words = [word for item in given if _KEPT.match(item.words[0]) for word in item.words]
    words += [*_ASK, entry.file]
    if not os.path.isdir(entry.directory):
        raise BadInput(f"there is no folder {entry.directory}", "configure the build again")
    with scratch_folder() as scratch:
        clang = [*find_toolchain().driver(False), *header_flags(Command(words), marks=False)]
        done = captured([*clang, *words, "-o", str(scratch / "out.ll")], cwd=entry.directory)
    if done.returncode:
        said = next((line for line in done.stderr.splitlines() if "error: " in line), "")
        cause = f"{entry.file} did not compile ({said.partition('error: ')[2]})"
        raise Failed(cause, f"give -p, for a {DATABASE} that has its flags")
    return done.stderr


def _reason(finding: Finding, folder: str, remarks: str) -> tuple[str, str]:
    """Return clang's reason, and what to try."""
    lines = {(os.path.realpath(unescape_path(file)), line) for file, line in finding.loop_lines}
    own = os.path.realpath(unescape_path(finding.place.file)), finding.place.line
    loops = [loop for loop in _loops(folder, remarks) if lines.intersection(loop[0])]
    loops = [loop for loop in loops if loop[0][-1] == own] or loops
    if not loops:
        return _NOT_TRIED
    objections = [text for _, texts in loops for text in texts]
    reasons = [text for text in objections if not _VERDICT.fullmatch(text)]
    if not reasons:
        return _NO_REASON if objections else _SCALAR_COPY
    fixes = (
        (reason, fix) for words, fix in _FIXES.items() for reason in reasons if words in reason
    )
    reason, fix = next(fixes, (reasons[0], _OTHERWISE))
    reason = re.split(r"; |\. ", reason.removeprefix("loop not vectorized: "))[0]
    return f'Clang says "{reason}"', fix


def _loops(folder: str, remarks: str) -> Iterator[tuple[list[tuple[str, int]], list[str]]]:
    """Yield each loop's places and objections. Its verdict comes last, at the loop's own place."""
    places, reasons = [], []
    for file, line, text, sort in _REMARK.findall(remarks):
        places.append((os.path.realpath(os.path.join(folder, file)), int(line)))
        is_verdict = not sort or text.startswith(("loop not vectorized (", "the cost-model"))
        if not text.startswith("vectorized") and "interleaving" not in text:
            reasons.append(text)
        if (is_verdict and sort != "-analysis") or text == "loop not vectorized":
            yield places, [] if text.startswith("vectorized") else reasons
            places, reasons = [], []
