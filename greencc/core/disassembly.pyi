from collections.abc import Callable

import numpy as np

def disassemble(
    capstone: tuple[int, int, int, tuple[int, int], Callable[[bytes], int]],
    read: Callable[[int, int], bytes],
    addresses: np.ndarray,
    offsets: np.ndarray,
    sizes: np.ndarray,
) -> tuple[
    np.ndarray,
    np.ndarray,
    np.ndarray,
    np.ndarray,
    np.ndarray,
    np.ndarray,
    list[tuple[str, str]],
    bytes,
]:
    """Disassemble functions, given by their addresses, file offsets and sizes.

    `capstone` has the address of cs_disasm_iter, a handle, the address of a cs_insn, the offsets
    of the mnemonic and the operands in that, and a function that gives the size of an unknown
    instruction. `read` takes a file offset and a size.

    Returns each function's first instruction, and one more for the end; each instruction's address,
    size, form, text and the address that it refers to, or -1; the forms, as a mnemonic and operands
    in which hexadecimal constants are 0; and the texts, each with a null byte after it.
    """
