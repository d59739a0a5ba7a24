"""What each kind of system call costs, as a multiple of a small read or write.

The multiples are round figures from timing such calls. docs/how-it-works/models.md lists them.
"""

import re

# For each multiple, the numbers of its calls on x86-64 and on AArch64.
_KINDS = {
    # Looks up a path: the families of stat, access, readlink, chdir and getxattr.
    2: ((4, 6, 21, 80, 89, 191, 192, 262, 267, 269, 332, 439), (8, 9, 48, 49, 78, 79, 291, 439)),
    # Opens a file, or changes a mapping.
    3: ((2, 257, 437, 9, 10, 11, 25, 28), (56, 437, 215, 216, 222, 226, 233)),
    # Lists a folder, or changes one.
    10: (
        (217, 77, 82, 83, 84, 85, 86, 87, 88, 258, 263, 264, 265, 266, 316),
        (61, 34, 35, 36, 37, 38, 46, 276),
    ),
    # Starts a thread, a process or a program.
    50: ((56, 57, 58, 59, 435), (220, 221, 435)),
}
_MULTIPLES = {
    (isa, number): multiple
    for multiple, by_isa in _KINDS.items()
    for isa, numbers in zip(("x86-64", "aarch64"), by_isa, strict=True)
    for number in numbers
}
_SETS_NUMBER = re.compile(r"(?:mov|xor) (?:eax|rax|w8|x8), #?(\w+)")


def multiple_after(isa: str, text: str, before: int) -> int:
    """Return the multiple of a system call that follows this instruction in its function."""
    if found := _SETS_NUMBER.fullmatch(text):
        return _MULTIPLES.get((isa, int(found[1], 0)), 1) if found[1][0].isdigit() else 1
    return before
