"""The right values for input on which fuzzing, or reading for it, showed a fault."""

import json
import shutil
import sqlite3
import struct
import sys
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from greencc.base.errors import GreenccError, Unavailable
from greencc.binary.elf import Elf
from greencc.compdb import shell
from greencc.driver import response
from greencc.meters.battery import open_battery
from greencc.meters.sysfs import cpu_list
from greencc.profile.store import read_profile
from greencc.record.topology import read_topology
from greencc.tracers.pt.mappings import Mapping, Mappings
from tests.fuzz.harness import greencc, saved
from tests.fuzz.trace_targets import TEXT
from tests.support.commands import build, sh
from tests.support.sysfs import write_battery, write_sockets


def test_words():
    assert response.split("-DA\0B -c") == ["-DA", "-c"]
    assert shell.split('cc \\\n -D"a\\\nb" c\\\nd "&&" \'\'') == ["cc", "-Dab", "cd", "&&", ""]
    assert shell.split_list("a ';' && b ; c 'd") == [["a", ";"], ["b"], ["c"]]


def test_an_empty_word_is_no_source():
    entry = {"directory": ".", "file": "a.c", "arguments": ["cc", "-c", "-x", "c", "", "a.c"]}
    greencc("rewrite", saved(json.dumps([entry]).encode(), "database"), "-o", "chains")
    assert [chain["file"] for chain in json.loads(Path("chains").read_text())["chains"]] == ["a.c"]


def test_the_newest_mapping_of_an_address_counts():
    random, mappings, pages = Random(0), Mappings(), {}
    for number in range(300):
        start = random.randrange(200)
        new = Mapping(start, start + random.randint(1, 20), random.randrange(50), str(number))
        addresses = range(new.start, new.end)
        assert mappings.add(new) == any(at in pages for at in addresses)
        pages |= {at: (new.path, at - start + new.offset) for at in addresses}
        for at in range(220):
            found = mappings.at(at)
            assert (found and (found.path, at - found.start + found.offset)) == pages.get(at)


def test_trace_text_may_have_padded_lines():
    documents = []
    for text in (TEXT, TEXT.replace("\n", "   \n")):
        greencc("import", saved(text.encode(), "trace"), "-o", "p")
        documents.append(json.loads(greencc("report", "p", "--format", "json"))["functions"])
    assert documents[0] == documents[1]


def test_sysfs_values_that_mean_unknown(tmp_path):
    write_sockets(tmp_path, [-1, 2**32 - 1, 1])
    assert [place.socket for place in read_topology(str(tmp_path)).values()] == [0, 0, 1]
    assert cpu_list("0-2,5") == [0, 1, 2, 5]
    assert cpu_list("0-99999999999") == cpu_list("(null)") == []
    write_battery(tmp_path, power_now=2**32 - 1)
    with pytest.raises(Unavailable):
        open_battery(str(tmp_path))


def test_a_ring_whose_tail_wraps_is_drained():
    words = 1 << 19
    ring = bytearray(64 + 8 * words)
    struct.pack_into("<QQ", ring, 0, 2**64 - 1, 2**64 - 1 - words)
    struct.pack_into("<IHH", ring, 64 + 8 * (words - 2), 0, 0, 64000)
    script = (
        "from greencc.core.events import Decoder; ring = bytearray(open('ring', 'rb').read());"
        "Decoder().drain_ring(ring, True); print(any(ring[64:]))"
    )
    saved(ring, "ring")
    assert sh(sys.executable, "-c", script, timeout=60).stdout == "False\n"


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE runs SET program_joules = 0",
        "UPDATE runs SET wall_seconds = 'long'",
        "DELETE FROM objects",
        "UPDATE header SET value = '7' WHERE key = 'trace'",
    ],
)
def test_a_profile_that_is_edited_into_nonsense_is_refused(edit):
    greencc("import", saved(TEXT.encode(), "trace"), "-o", "p")
    with closing(sqlite3.connect("p", isolation_level=None)) as database:
        database.execute(edit)
    with pytest.raises(GreenccError, match="damaged"):
        greencc("report", "p")


def test_an_edited_profile_loads_only_the_tables_asked_for():
    greencc("import", saved(TEXT.encode(), "trace"), "-o", "p")
    with closing(sqlite3.connect("p")) as database:
        database.execute("VACUUM")
    (run,) = read_profile(Path("p"), ["functions"]).runs
    assert run.functions and not run.objects


def test_a_profile_with_a_changed_letter_is_refused_but_an_edited_one_is_read():
    greencc("import", saved(TEXT.encode(), "trace"), "-o", "p")
    shutil.copy("p", "edited")
    with closing(sqlite3.connect("edited", isolation_level=None)) as database:
        database.execute("CREATE INDEX by_path ON objects (path)")
        database.execute("UPDATE objects SET path = '/edited'")
    functions = json.loads(greencc("report", "edited", "--format", "json"))["functions"]
    assert "edited" in [row["object"] for row in functions]
    saved(Path("p").read_bytes().replace(b"written_by", b"written_at"), "p")
    with pytest.raises(GreenccError, match="checksum"):
        greencc("report", "p")


def test_a_binary_that_claims_terabytes_of_counters_is_refused():
    program = build("branchy.c")
    span, whole = Elf(str(program)).sections["greencc_counters_v2"], program.read_bytes()
    program.write_bytes(
        whole.replace(struct.pack("<3Q", *span), struct.pack("<3Q", *span[:2], 2**45))
    )
    assert "damaged table" in sh("greencc", "estimate", program, status=2).stderr
