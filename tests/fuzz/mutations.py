"""Ways to damage a good input. Each takes the input and a source of randomness."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

_NUMBERS = [0, 1, -1, 2, 255, 65536, 2**31 - 1, 2**31, 2**32, 2**62, 2**63 - 1, -(2**63)]
_CELLS = [*_NUMBERS, None, "", "x", 0.5, -0.5, 1e308, 1e-320, float("inf")]
_VALUES = [
    *_CELLS,
    10**400,
    float("nan"),
    True,
    "\0",
    "\ud800",
    "\udcff",
    "a\nb",
    [],
    {},
    [[]],
    {"x": 1},
]
_TOKEN = re.compile(rb"\w+|.", re.DOTALL)
_PIECES = [
    *(str(number).encode() for number in (*_NUMBERS, 2**64, 10**30, "9" * 5000)),
    *b"1e308 1e-320 1e999 nan inf 0x 0xffffffffffffffffff 010 1.5 1,5 \0 \xff \x1a".split(),
    *(bytes([byte]) for byte in b" \t\r\n\\'\"@#%,;:.-=()[]{}"),
    *(letter.encode() for letter in "²٣é\xa0\u2028\ufeff"),
]


def text(data, random):
    """Changes words, numbers and lines."""
    parts = data.splitlines(keepends=True) if random.random() < 0.2 else _TOKEN.findall(data)
    parts = parts or [b""]
    numbers = [at for at, part in enumerate(parts) if part[:1].isdigit()]
    at = random.choice(numbers if numbers and random.random() < 0.4 else range(len(parts)))
    match random.randrange(10):
        case 0:
            del parts[at : at + random.randint(1, 5)]
        case 1:
            del parts[at:]
        case 2:
            parts[at] *= random.choice([2, 100])
        case 3 | 4:
            parts[at] = random.choice(parts)
        case 5:
            parts.insert(at, random.choice(_PIECES))
        case _:
            parts[at] = random.choice(_PIECES)
    return b"".join(parts)


def binary(data, random):
    """Changes bits and little-endian fields, mostly where the input is not padding."""
    if len(data) < 8 or random.random() < 0.03:
        return data[: random.randint(0, len(data))]
    at = random.choice([data.find(bytes([random.randrange(256)]), random.randrange(len(data))), -1])
    for _ in range(20 if at < 0 else 0):
        if any(data[(at := random.randrange(len(data))) :][:8]):
            break
    size = random.choice([1, 1, 2, 4, 8])
    at -= at % size
    old = int.from_bytes(data[at : at + size], "little")
    flipped, near = old ^ 1 << random.randrange(8 * size), old + random.randint(-9, 9)
    new = random.choice([flipped, near, random.choice(_NUMBERS), random.getrandbits(64)])
    return data[:at] + (new % 256**size).to_bytes(size, "little") + data[at + size :]


def document(data, random):
    """Replaces or removes one value of a JSON document."""
    try:
        root = [json.loads(data)]
    except (ValueError, RecursionError):
        return text(data, random)
    if random.random() < 0.3:
        return text(data, random)
    parent, key = root, 0
    while isinstance(node := parent[key], dict | list) and node and random.random() < 0.9:
        parent, key = (
            node,
            random.choice(list(node) if isinstance(node, dict) else range(len(node))),
        )
    if parent is not root and random.random() < 0.2:
        del parent[key]
    else:
        parent[key] = random.choice(_VALUES)
    return json.dumps(root[0]).encode()


def database(data, random):
    """Changes cells or rows of an SQLite file, or now and then its bytes."""
    path = Path("mutated.sqlite")
    path.write_bytes(data)
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            if random.random() < 0.75 and _edit(connection, random):
                return path.read_bytes()
    except (sqlite3.Error, ValueError, MemoryError, AttributeError):
        pass  # it is too damaged already
    return binary(data, random)


def _edit(connection, random):
    listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    names = [name for (name,) in listed]
    table = random.choice([*names, *["header"] * 3])
    cursor = connection.execute(f"SELECT rowid, * FROM {table}")
    if not (rows := cursor.fetchall()):
        return False
    row, column = random.choice(rows), random.choice(cursor.description[1:])[0]
    value = random.choice([*_CELLS, b"\xff"])
    if table == "header":
        column, value = "value", document(row[2].encode(), random).decode(errors="replace")
    where = "" if table != "header" and random.random() < 0.3 else f"WHERE rowid = {row[0]}"
    if random.random() < 0.15:
        connection.execute(f"DELETE FROM {table} {where}")
    else:
        connection.execute(f"UPDATE {table} SET {column} = ? {where}", [value])
    return True
