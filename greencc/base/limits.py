"""How large and how deep the user's files may be.

docs/reference/limits.md sets each beside real use.
"""

MIB = 1 << 20
GIB = 1 << 30

RESPONSE_BYTES = 64 * MIB
"""Of all the response files of one command. So is the next."""
RESPONSE_FILES = 10_000
RESPONSE_NESTING = 100

DATABASE_BYTES = 2 * GIB
CHAIN_FILE_BYTES = 4 * GIB
"""It repeats each command of its database, and adds three steps."""

SETTINGS_BYTES = 16 * MIB
"""Inline plans, gate policies, calibrations, and tables of costs or GPUs."""
PLAN_LINE_LETTERS = 100_000
MODEL_BYTES = 256 * MIB
DOCUMENT_NESTING = 100
"""In JSON and TOML."""

TABLE_BYTES = 256 * MIB
TABLE_LINES = 5_000_000
TABLE_COLUMNS = 1000
TABLE_CELLS = 50_000_000
TRAINING_ROWS = 10_000
TRAINING_COLUMNS = 200

PTX_BYTES = 256 * MIB
PTX_STATEMENT_BYTES = MIB
"""An instruction or a function's heading. Initialised data may be of any length."""
PTX_BRANCH_TARGETS = 1_000_000
"""Of all indexed branches."""
PTX_BRACE_NESTING = 64
PTX_LOOP_NESTING = 32
PTX_CALL_NESTING = 64
PTX_EXECUTED = 10**30
"""Instructions that one thread runs."""

TRACE_LINE_BYTES = MIB
JIT_MAP_BYTES = GIB
MINI_DEBUG_INFO_BYTES = 256 * MIB
"""Once unpacked."""

SECONDS = 4e9
"""The latest time in a trace or a log. Two of them add up within 64 bits of nanoseconds."""
JOULES = 1e12
"""In one log. As microjoules, a few times this fits in 64 bits."""
NUMBER = 1e30
"""In a model or a table. A product of several is still finite."""


def size(limit_bytes: int) -> str:
    return f"{limit_bytes // GIB} GiB" if limit_bytes >= GIB else f"{limit_bytes // MIB} MiB"
