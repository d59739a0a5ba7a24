"""The two kinds of field that a pprof profile has, in the wire format of Protocol Buffers."""

from collections.abc import Mapping

_VARINT, _LENGTH_DELIMITED = 0, 2


def varint(value: int) -> bytes:
    """Return a number that is not negative, seven bits to a byte and the lowest first."""
    found = bytearray()
    while value > 0x7F:
        found.append(value & 0x7F | 0x80)
        value >>= 7
    found.append(value)
    return bytes(found)


def field(number: int, value: int | bytes) -> bytes:
    """Bytes are a string, an inner message, or the varints of a packed list."""
    if isinstance(value, bytes):
        return varint(number << 3 | _LENGTH_DELIMITED) + varint(len(value)) + value
    return varint(number << 3 | _VARINT) + varint(value)


def message(fields: Mapping[int, int | bytes]) -> bytes:
    """Return a message from its fields by number. Zero is the default, and is left out."""
    return b"".join(field(number, value) for number, value in fields.items() if value)
