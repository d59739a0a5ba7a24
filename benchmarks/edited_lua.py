"""Lua with one edit at a time, and a recorded run of each. Builds and profiles are kept."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from benchmarks import programs, sources
from benchmarks.commands import FOLDER, GREENCC, output_of
from greencc.driver.plugin import plugin_path
from greencc.driver.toolchain import find_toolchain
from greencc.profile.folder import FOLDER as PROFILES


class Edit(NamedTuple):
    name: str
    file: str
    before: str
    """The start of the line that `text` goes before."""
    text: str
    heading: str = ""
    """What goes at the top of the file."""


_SINK = "static volatile lua_Integer sink; "
_FOR_LOOP = "chgivalue(s2v(ra), idx);  /* update internal index */"
_COMMENT = "/*\n A comment\n that moves every line.\n*/\n"
NO_EDIT = Edit("None", "lvm.c", _FOR_LOOP, "")
EDITS = [
    Edit("Work in the `for` opcode", "lvm.c", _FOR_LOOP, f"{{ {_SINK}sink = sink * 37 + idx; }}\n"),
    Edit(
        "A branch in it, and all lines moved",
        *("lvm.c", _FOR_LOOP, f"if (idx % 3 == 0) {{\n{_SINK}\nsink = sink * 37 + idx;\n}}\n"),
        _COMMENT,
    ),
    Edit("A call in it", "lvm.c", _FOR_LOOP, "luaO_ceillog2((unsigned)idx);\n"),
    Edit(
        "Work in the loop that rehashes",
        *("ltable.c", "totaluse++;", f"{{ {_SINK}sink = sink * 37 + i; }}\n"),
    ),
    Edit(
        "Work in an unrolled loop",
        *("ltable.c", "setempty(&t->array[i]);", "t->array[i].value_.i = i * 7u ^ i >> 3,\n"),
    ),
    Edit(
        "A new loop",
        *(
            "lapi.c",
            "t = index2value(L, idx);\n  if (luaV_fastgeti(L, t, n, slot)) {\n    setobj2s",
        ),
        f"for (lua_Integer k = n; k > 0; k >>= 4) {{ {_SINK}sink = k; }}\n",
    ),
    Edit("Lines moved, and nothing else", "ltable.c", "totaluse++;", "\n", _COMMENT),
    Edit(
        "Work in a cold function",
        *("ltable.c", "unsigned int i = findindex(", f"{{ {_SINK}sink = sink * 37 + asize; }}\n"),
    ),
]


class EditedLua:
    def __init__(self) -> None:
        self._program = programs.lua()
        plugin = hashlib.sha256(plugin_path(find_toolchain()).encode()).hexdigest()[:10]
        self.folder = FOLDER / f"edited-lua-{plugin}"
        self.binary = self.folder / "lua"
        self._files = [path.name for path in sources.lua_files()]
        (self.folder / PROFILES).mkdir(parents=True, exist_ok=True)
        for header in sources.lua().glob("*.h"):
            shutil.copy(header, self.folder)

    def apply(self, edit: Edit) -> list[str]:
        """Put the sources in this state, and return the command that links them."""
        objects = []
        for name in self._files:
            text = (sources.lua() / name).read_text()
            if name == edit.file:
                at = text.index(edit.before)
                text = edit.heading + text[:at] + edit.text + text[at:]
            (self.folder / name).write_text(text)
            made = self.folder / f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:10]}.o"
            if not made.exists():
                flags = [*self._program.flags, "-Dl_randomizePivot()=0"]
                output_of(GREENCC, "-O2", *flags, "-c", name, "-o", made, folder=self.folder)
            objects.append(str(made))
        return [GREENCC, *objects, "-lm", "-o", str(self.binary)]

    def link(self, edit: Edit) -> None:
        output_of(*self.apply(edit), environment={"GREENCC_REPORT": "0"})

    def profile(self, edit: Edit) -> Path:
        path = self.folder / f"{hashlib.sha256(repr(edit[1:]).encode()).hexdigest()[:10]}.profile"
        if not path.exists():
            self.link(edit)
            draft = self.folder / "draft"
            output_of(GREENCC, "run", "-o", draft, self.binary, *self._program.arguments(0.3))
            draft.rename(path)
        return path

    def make_last_run(self, edit: Edit | None) -> None:
        """Leave the profile of this edit where a link finds it, or leave none."""
        last = self.folder / PROFILES / "last.greencc"
        last.unlink(missing_ok=True)
        if edit:
            os.link(self.profile(edit), last)
