# cython: boundscheck=False, wraparound=False, cdivision=True
"""Disassembles many functions into columns, through capstone's C library.

Most instructions have the bytes of an earlier one, or differ from one only in a last constant. Only
the others are given to capstone.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.stdlib cimport strtoull
from libc.string cimport memcpy, strrchr
from libcpp cimport bool
from libcpp.string cimport npos, string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

include "arrays.pxi"

ctypedef bool (*Step)(size_t, const uint8_t**, size_t*, uint64_t*, void*) noexcept nogil

cdef enum:
    LONGEST_BYTES = 15
    CONSTANT_BYTES = 4
    MOST_REPEATED = 1 << 16  # smaller constants are mostly offsets, which come again
    READ_BYTES = 1 << 16
    # Capstone writes smaller numbers in decimal.
    LEAST_IN_HEX = 10

cdef enum Dependence:
    FIXED  # the text is the same at any address
    RELATIVE  # its last number moves with the address
    OTHERWISE  # such as by pages

cdef uint64_t TRIAL_SHIFT = 0x100001004

cdef struct Known:
    uint64_t low, high  # the bytes, with their number in the last of sixteen
    int32_t form, text
    int64_t distance  # to the target or, in a pattern, to the digits of its constant

cdef struct Form:
    Dependence dependence
    int32_t plain_text  # if it has no constants


cdef class _Disassembler:
    cdef Step step
    cdef size_t handle
    cdef char *instruction
    cdef const char *mnemonic
    cdef const char *operands
    cdef object unknown_size

    cdef vector[int64_t] addresses, targets
    cdef vector[uint8_t] sizes
    cdef vector[int32_t] forms, texts
    cdef string all_texts, all_forms, text, key
    cdef vector[size_t] text_starts
    cdef unordered_map[string, int32_t] form_numbers
    cdef vector[Form] known_forms
    cdef vector[Known] known
    cdef vector[int32_t] slots
    cdef vector[uint16_t] lengths_after  # for two bytes, a bit for each length that they began

    def __cinit__(self, size_t step, size_t handle, size_t instruction, offsets, unknown_size):
        self.step, self.handle, self.instruction = <Step>step, handle, <char*>instruction
        self.mnemonic = self.instruction + <size_t>offsets[0]
        self.operands = self.instruction + <size_t>offsets[1]
        self.unknown_size = unknown_size
        self.slots.resize(1 << 10, -1)
        self.lengths_after.resize(1 << 16)

    cdef void add_function(self, const uint8_t* code, size_t size, uint64_t address):
        cdef size_t done = 0, length
        while done < size:
            length = self.recall(code + done, size - done, address + done)
            if not length:
                length = self.decode(code + done, size - done, address + done)
            if not length:
                return
            done += length

    cdef inline size_t slot_of(self, uint64_t low, uint64_t high) noexcept:
        cdef uint64_t mixed = (low ^ high * 0x9E3779B97F4A7C15ULL) * 0xD6E8FEB86659FD93ULL
        cdef size_t mask = self.slots.size() - 1, slot = mixed >> 32 & mask
        cdef int32_t index = self.slots[slot]
        while index >= 0 and (self.known[index].low != low or self.known[index].high != high):
            slot = slot + 1 & mask
            index = self.slots[slot]
        return slot

    cdef inline Known* find(self, Known key) noexcept:
        cdef int32_t index = self.slots[self.slot_of(key.low, key.high)]
        return &self.known[index] if index >= 0 else NULL

    cdef size_t recall(self, const uint8_t* code, size_t left, uint64_t address):
        """No instruction's bytes are the start of another's, so any match is the right one."""
        cdef unsigned lengths = self.lengths_after[_start_of(code)] if left > 1 else 0
        cdef size_t length = 1
        cdef Known* found
        cdef Known own
        cdef int32_t constant
        while lengths >> length and length <= left:
            if lengths >> length & 1:
                found = self.find(_key(code, length))
                if found and self.known_forms[found.form].dependence == FIXED:
                    return self.add(address, length, found.form, found.text, -1)
                if found:
                    return self.add_relative(address, length, found, found.distance)
                found = self.find(_pattern_key(code, length)) if length > CONSTANT_BYTES else NULL
                if found:
                    constant = _last_constant(code, length)
                    if self.known_forms[found.form].dependence == RELATIVE:
                        return self.add_relative(address, length, found, constant + <int64_t>length)
                    if constant < LEAST_IN_HEX:
                        return 0
                    self.fill(found.text, found.distance, constant)
                    own = _key(code, length)
                    own.form, own.text = found.form, self.keep_text()
                    if constant < MOST_REPEATED:
                        self.remember(code, length, own)
                    return self.add(address, length, own.form, own.text, -1)
            length += 1
        return 0

    cdef size_t add_relative(self, uint64_t address, size_t length, Known* found, int64_t distance):
        cdef int64_t target = address + distance
        cdef const char* text = self.all_texts.c_str() + self.text_starts[found.text]
        if target < LEAST_IN_HEX:
            return 0
        self.fill(found.text, strrchr(text, b"x") + 1 - text, target)
        return self.add(address, length, found.form, self.keep_text(), target)

    cdef void fill(self, int32_t text, size_t at, uint64_t number):
        """Leave in `text` a kept one, with another number for the digits that start at `at`."""
        cdef const char* old = self.all_texts.c_str() + self.text_starts[text]
        self.text.assign(old, at)
        _append_hex(self.text, number)
        while _is_hex(old[at]):
            at += 1
        self.text.append(old + at)

    cdef void learn_pattern(self, const uint8_t* code, size_t length, uint64_t address, Known its):
        """Remember all the bytes but the last four, if capstone shows that those are one number."""
        cdef Known pattern = _pattern_key(code, length)
        cdef uint8_t trial[LONGEST_BYTES]
        cdef bint relative = self.known_forms[its.form].dependence == RELATIVE
        cdef int64_t constant = _last_constant(code, length), shift = relative * (address + length)
        cdef int32_t other
        cdef string wanted = b"0x"
        if constant + shift < LEAST_IN_HEX or self.find(pattern):
            return
        _append_hex(wanted, constant + shift)
        cdef size_t at = self.text.rfind(wanted)
        if at == npos:
            return
        memcpy(trial, code, length)
        for other in (0x12345678, 0x7EDCBA0B):
            memcpy(trial + length - CONSTANT_BYTES, &other, CONSTANT_BYTES)
            self.fill(its.text, at + 2, other + shift)
            wanted = self.text
            if self.ask(trial, length, address) != length or self.text != wanted:
                return
        pattern.form, pattern.text, pattern.distance = its.form, its.text, at + 2
        self.remember(code, length, pattern)

    cdef size_t ask(self, const uint8_t* code, size_t left, uint64_t address) noexcept:
        """Leave the instruction's text in `text`, and return its length, or 0."""
        cdef size_t after = left
        if not self.step(self.handle, &code, &after, &address, self.instruction):
            return 0
        self.text.assign(self.mnemonic)
        if self.operands[0]:
            self.text.push_back(b" ")
            self.text.append(self.operands)
        return left - after

    cdef size_t decode(self, const uint8_t* code, size_t left, uint64_t address):
        cdef size_t length = self.ask(code, left, address)
        cdef Known own
        cdef bint has_operands = length and self.operands[0], has_constants = False
        if length:
            has_constants = _form_key(self.key, self.mnemonic, self.operands)
        else:
            length = self.unknown_size(code[: min(left, <size_t>LONGEST_BYTES)])
            if not length:
                return 0
            self.text.assign(b"(unknown)")
            _form_key(self.key, b"(unknown)", b"")
        cdef int32_t form = self.number_form(code, left, address, has_operands)
        cdef Form* its = &self.known_forms[form]
        cdef int64_t target = -1 if its.dependence == FIXED else _last_number(self.text)
        cdef bint is_plain = not has_constants and its.dependence == FIXED
        if is_plain and its.plain_text < 0:
            its.plain_text = self.keep_text()
        cdef int32_t text = its.plain_text if is_plain else self.keep_text()
        # A prefix may stand alone before some bytes and not before others.
        if has_operands and 1 < length <= LONGEST_BYTES and its.dependence != OTHERWISE:
            if its.dependence == FIXED or target >= LEAST_IN_HEX:
                own = _key(code, length)
                own.form, own.text, own.distance = form, text, target - address
                self.remember(code, length, own)
                if length > CONSTANT_BYTES:
                    self.learn_pattern(code, length, address, own)
        return self.add(address, length, form, text, target)

    cdef int32_t number_form(
        self, const uint8_t* code, size_t left, uint64_t address, bint has_operands
    ):
        cdef string here
        cdef Dependence dependence = FIXED
        if self.form_numbers.count(self.key):
            return self.form_numbers[self.key]
        if has_operands:
            here = self.text
            self.ask(code, left, address + TRIAL_SHIFT)
            if self.text != here:
                moved = _last_number(self.text) - _last_number(here)
                dependence = RELATIVE if moved == TRIAL_SHIFT else OTHERWISE
            self.text = here
        self.form_numbers[self.key] = self.known_forms.size()
        self.known_forms.push_back(Form(dependence, -1))
        self.all_forms.append(self.key).push_back(0)
        return self.known_forms.size() - 1

    cdef void remember(self, const uint8_t* code, size_t length, Known entry):
        cdef size_t index
        self.lengths_after[_start_of(code)] |= 1 << length
        self.slots[self.slot_of(entry.low, entry.high)] = self.known.size()
        self.known.push_back(entry)
        if 2 * self.known.size() > self.slots.size():
            self.slots.assign(4 * self.slots.size(), -1)
            for index in range(self.known.size()):
                self.slots[self.slot_of(self.known[index].low, self.known[index].high)] = index

    cdef int32_t keep_text(self):
        self.text_starts.push_back(self.all_texts.size())
        self.all_texts.append(self.text).push_back(0)
        return self.text_starts.size() - 1

    cdef inline size_t add(
        self, uint64_t address, size_t length, int32_t form, int32_t text, int64_t target
    ):
        self.addresses.push_back(address)
        self.sizes.push_back(length)
        self.forms.push_back(form)
        self.texts.push_back(text)
        self.targets.push_back(target)
        return length


cdef inline Known _key(const uint8_t* code, size_t length) noexcept:
    cdef Known key
    cdef uint64_t words[2]
    words[0] = words[1] = 0
    memcpy(words, code, length)
    key.low, key.high = words[0], words[1] | <uint64_t>length << 56
    return key


cdef inline Known _pattern_key(const uint8_t* code, size_t length) noexcept:
    cdef Known key = _key(code, length - CONSTANT_BYTES)
    key.high |= 1ULL << 63
    return key


cdef inline int32_t _last_constant(const uint8_t* code, size_t length) noexcept:
    cdef int32_t constant
    memcpy(&constant, code + length - CONSTANT_BYTES, CONSTANT_BYTES)
    return constant


cdef inline size_t _start_of(const uint8_t* code) noexcept:
    return code[0] | code[1] << 8


cdef inline bint _is_hex(char letter) noexcept:
    return b"0" <= letter <= b"9" or b"a" <= letter <= b"f"


cdef bint _form_key(string& key, const char* mnemonic, const char* operands):
    """Write the mnemonic, a tab, and the operands with each hexadecimal constant as 0."""
    cdef bint has_constants = False
    key.assign(mnemonic).push_back(b"\t")
    while operands[0]:
        key.push_back(operands[0])
        if operands[0] == b"0" and operands[1] == b"x" and _is_hex(operands[2]):
            has_constants = True
            operands += 2
            while _is_hex(operands[0]):
                operands += 1
        else:
            operands += 1
    return has_constants


cdef uint64_t _last_number(string& text) noexcept:
    return strtoull(text.c_str() + (text.find_last_of(<const char*>b" #") + 1), NULL, 0)


cdef void _append_hex(string& text, uint64_t number):
    cdef const char* digits = b"0123456789abcdef"
    cdef int shift = 60
    while shift and not number >> shift:
        shift -= 4
    while shift >= 0:
        text.push_back(digits[number >> shift & 15])
        shift -= 4


cdef list _split(string& texts):
    found = texts.data()[: texts.size()].decode("ascii", "replace").split("\0")
    found.pop()
    return found


def disassemble(
    tuple capstone,
    read,
    const int64_t[:] addresses,
    const int64_t[:] offsets,
    const int64_t[:] sizes,
):
    cdef _Disassembler own = _Disassembler(*capstone)
    cdef vector[int64_t] firsts
    cdef bytes window = b""
    cdef int64_t start = 0, size, offset
    cdef Py_ssize_t index
    if not addresses.shape[0] == offsets.shape[0] == sizes.shape[0]:
        raise ValueError("the arrays differ in length")
    for index in range(addresses.shape[0]):
        firsts.push_back(own.sizes.size())
        offset, size = offsets[index], sizes[index]
        if size > 0:
            if not 0 <= offset - start <= len(window) - size:
                start, window = offset, read(offset, max(size, <int64_t>READ_BYTES))
            size = min(size, len(window) - (offset - start))
            own.add_function(<const uint8_t*>window + (offset - start), size, addresses[index])
    firsts.push_back(own.sizes.size())
    own.known = vector[Known]()
    return (
        taken_int64(firsts),
        taken_int64(own.addresses),
        taken_uint8(own.sizes),
        taken_int32(own.forms),
        taken_int32(own.texts),
        taken_int64(own.targets),
        [tuple(form.split("\t")) for form in _split(own.all_forms)],
        own.all_texts,
    )
