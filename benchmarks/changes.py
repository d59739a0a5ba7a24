"""Changes to programs, each built before and after it, by plain clang and by greencc."""

import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks import programs, sources
from benchmarks.commands import FOLDER, GREENCC, output_of

SIDES = ("base", "work")
PLAIN, COUNTED = "plain", "counted"

_CONTROLS = """\
      static const RegEx controls = RegEx('\\x01', '\\x08') | RegEx('\\x0e', '\\x1f');
      if (controls.Matches(INPUT)) throw ParserException(INPUT.mark(), "control character");
"""
_LETTERS = """\
    for (;;) {
      while (INPUT.column() > 0 && INPUT.peek() >= 'a' && INPUT.peek() <= 'z') {
        scalar += INPUT.get();
        foundNonEmptyLine = pastOpeningBreak = true;
        lastNonWhitespaceChar = scalar.size();
      }
      if (params.end->Matches(INPUT) || Exp::Break().Matches(INPUT)) break;
"""
_SCAN = "    while (!params.end->Matches(INPUT) && !Exp::Break().Matches(INPUT)) {\n"
_ESCAPE = "      // escape this?\n"
# For each commit: the file, a text in it, and what replaces that.
_YAML_COMMITS = {
    "refuse control characters": [("scanscalar.cpp", _ESCAPE, _CONTROLS + _ESCAPE)],
    "scan letters faster": [
        ("scanscalar.cpp", _SCAN, _LETTERS),
        ("scantoken.cpp", "token.value = scalar;", "token.value = std::move(scalar);"),
        ("scantoken.cpp", "m_tokens.push(token);", "m_tokens.push(std::move(token));"),
    ],
    "rename and move": [
        ("scanscalar.cpp", "lastNonWhitespaceChar", "endOfText"),
        ("scantoken.cpp", "namespace YAML {\n", "namespace YAML {\n\n// Tokens, by kind.\n\n"),
        ("memory.cpp", "pNode", "created"),
        ("stream.cpp", "for (int i = 0; i < n; i++)\n    get();", "while (n-- > 0) get();"),
    ],
}


@dataclass(frozen=True)
class Change:
    name: str
    folder: Path
    """It holds a folder for each side, with the sources and both builds."""
    arguments: list[str]
    marks: tuple[str, ...]
    """A rise is named rightly at a line that has one of these."""

    def program(self, side: str, build: str) -> Path:
        return self.folder / side / build


def in_file(path: Path) -> Iterator[Change]:
    """Yield those of a file like benchmarks/workloads/changes.txt."""
    lines, folder = path.read_text().splitlines(keepends=True), FOLDER / "changes" / path.stem
    names = re.findall(r"^long (\w+)\(\)", "".join(lines), re.MULTILINE)
    calls = "".join(f'  if (!strcmp(v[1], "{n}")) printf("%ld", {n}());\n' for n in names)
    for side, own, other in zip(SIDES, "-+", "+-", strict=True):
        text = "".join(line.removeprefix(own) for line in lines if not line.startswith(other))
        (folder / side).mkdir(parents=True, exist_ok=True)
        (folder / side / "app.cpp").write_text(f"{text}int main(int, char **v) {{\n{calls}}}\n")
        for build, compiler in _compilers().items():
            output_of(compiler, "-O2", "-w", "app.cpp", "-o", build, folder=folder / side)
    return (Change(name, folder, [name], (f"// {name}",)) for name in names)


def in_yaml_cpp() -> Iterator[Change]:
    base = FOLDER / "changes" / "yaml-cpp"
    if not (base / COUNTED).exists():
        shutil.copytree(sources.debian("yaml-cpp"), base, dirs_exist_ok=True)
        _build(base, [*base.glob("src/*.cpp"), base / "util" / "parse.cpp"])
    for name, edits in _YAML_COMMITS.items():
        folder = base.with_name(name.replace(" ", "-"))
        shutil.rmtree(folder, ignore_errors=True)
        work = shutil.copytree(base, folder / "work")
        (folder / "base").symlink_to(base)
        for file, old, new in edits:
            if old not in (text := (work / "src" / file).read_text()):
                raise SystemExit(f"this yaml-cpp's {file} has no {old!r}")
            (work / "src" / file).write_text(text.replace(old, new))
        _build(work, list({work / "src" / file for file, _, _ in edits}))
        added = {line for _, old, new in edits for line in new.splitlines() if line not in old}
        yield Change(f"yaml-cpp: {name}", folder, [programs.document(0.1)], tuple(added))


def _build(folder: Path, changed: list[Path]) -> None:
    for build, compiler in _compilers().items():
        for path in changed:
            source, output = path.relative_to(folder), f"{build}-{path.parent.name}-{path.stem}.o"
            output_of(compiler, "-O2", "-w", "-Iinclude", "-c", source, "-o", output, folder=folder)
        output_of(compiler, *sorted(folder.glob(f"{build}-*.o")), "-o", folder / build)


def _compilers() -> Mapping[str, str]:
    return {PLAIN: programs.clang(cxx=True), COUNTED: GREENCC.removesuffix("cc") + "++"}
