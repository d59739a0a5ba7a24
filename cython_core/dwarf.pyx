# cython: boundscheck=False, wraparound=False, cdivision=True
"""Finds the source lines and inlined calls of many addresses, in one pass over DWARF 2 to 5.

The numbers are those of chapter 7 of the DWARF 5 standard. Every read is bounded, and a unit that
is damaged gives what could be read of it.
"""

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport lower_bound
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair
from libcpp.vector cimport vector

import os

include "arrays.pxi"

cdef enum:
    NONE = -1
    UNMADE = -2
    LONGEST_PATH = 4096

cdef enum:
    TAG_INLINED = 0x1D, TAG_SUBPROGRAM = 0x2E
    UNIT_COMPILE = 1, UNIT_SKELETON = 4
    FORM_STRING = 0x08, FORM_STRP = 0x0E, FORM_INDIRECT = 0x16, FORM_LINE_STRP = 0x1F
    FORM_ADDR = 0x01, FORM_IMPLICIT = 0x21, FORM_RNGLISTX = 0x23
    CONTENT_PATH = 1, CONTENT_FOLDER = 2

# The attributes that are kept.
cdef enum:
    LOW_PC, HIGH_PC, RANGES, STMT_LIST, COMP_DIR, CALL_FILE, CALL_LINE
    STRINGS_BASE, ADDRESSES_BASE, RANGES_BASE, DWO_NAME, OTHER

cdef dict SLOTS = {
    0x11: LOW_PC, 0x12: HIGH_PC, 0x55: RANGES, 0x10: STMT_LIST, 0x1B: COMP_DIR, 0x58: CALL_FILE,
    0x59: CALL_LINE, 0x72: STRINGS_BASE, 0x73: ADDRESSES_BASE, 0x74: RANGES_BASE, 0x76: DWO_NAME,
    0x2130: DWO_NAME,
}

cdef struct Reader:
    const uint8_t* start
    size_t at, size

cdef struct Value:
    uint64_t form  # 0 if there is none
    uint64_t number  # for a string that stands in place, where it starts

cdef struct Field:
    int slot
    uint64_t form
    int64_t constant

cdef struct Abbreviation:
    uint64_t tag
    bint has_children
    size_t first, end

cdef struct Scope:
    uint64_t file, line
    int32_t outer, place

ctypedef pair[uint64_t, uint64_t] Range


class SplitDwarf(Exception):
    pass


cdef inline Reader _reader(bytes data, size_t at) noexcept:
    return Reader(<const uint8_t*>data, min(at, <size_t>len(data)), len(data))


cdef inline void _skip(Reader* reader, uint64_t count) noexcept:
    reader.at += min(count, <uint64_t>(reader.size - reader.at))


cdef inline uint64_t _fixed(Reader* reader, size_t width) noexcept:
    cdef uint64_t value = 0
    if width <= 8 and width <= reader.size - reader.at:
        memcpy(&value, reader.start + reader.at, width)
    _skip(reader, width)
    return value


cdef inline uint64_t _leb(Reader* reader, bint is_signed=False) noexcept:
    cdef uint64_t value = 0, shift = 0, byte = 128
    while byte & 128 and reader.at < reader.size:
        byte = reader.start[reader.at]
        reader.at += 1
        value |= (byte & 127) << shift if shift < 64 else 0
        shift += 7
    return value | ~(<uint64_t>0) << shift if is_signed and byte & 64 and shift < 64 else value


cdef inline size_t _skip_string(Reader* reader) noexcept:
    cdef size_t start = reader.at
    while _fixed(reader, 1):
        pass
    return start


cdef bytes _string_in(section, uint64_t offset):
    return section[offset : <object>offset + LONGEST_PATH].partition(b"\0")[0]


cdef tuple _piece(section, offset):
    """Return the body of a unit or a line table, the width of its offsets, and where it ends."""
    head = section[offset : offset + 12]
    width, start, length = 4, offset + 4, int.from_bytes(head[:4], "little")
    if length == 0xFFFFFFFF:
        width, start, length = 8, offset + 12, int.from_bytes(head[4:], "little")
    return section[start : start + length], width, start + length


cdef class _Search:
    cdef object sections
    cdef vector[uint64_t] addresses
    cdef vector[int32_t] found
    """For each address its place. While its unit is read, its row of `rows`."""
    cdef vector[int32_t] files, lines, outers
    cdef dict paths
    cdef bytes abbreviation_data, address_data, range_data, old_range_data

    # Of the unit that is being read.
    cdef bytes unit
    cdef int version, width
    cdef unordered_map[uint64_t, Abbreviation] abbreviations
    cdef vector[Field] fields
    cdef Value[OTHER + 1] values, root
    cdef vector[Range] ranges
    cdef vector[Scope] rows, scopes
    cdef vector[size_t] claimed
    cdef vector[int32_t] scope_of
    cdef list folders, names
    cdef vector[int32_t] file_numbers

    def __cinit__(self, sections, const int64_t[::1] addresses):
        self.sections, self.paths = sections, {}
        if addresses.shape[0]:
            self.addresses.assign(&addresses[0], &addresses[0] + addresses.shape[0])
        self.found.resize(addresses.shape[0], NONE)
        self.scope_of.resize(addresses.shape[0], NONE)
        self.abbreviation_data, self.address_data = sections["abbrev"][:], sections["addr"][:]
        self.range_data, self.old_range_data = sections["rnglists"][:], sections["ranges"][:]

    cdef inline size_t first_from(self, uint64_t address) noexcept:
        return (
            lower_bound(self.addresses.begin(), self.addresses.end(), address)
            - self.addresses.begin()
        )

    cdef void read_unit(self, bytes unit, int width):
        cdef Reader reader = _reader(unit, 0)
        cdef uint64_t table, kind = UNIT_COMPILE, address_width
        self.unit, self.width, self.version = unit, width, _fixed(&reader, 2)
        if self.version >= 5:
            kind, address_width = _fixed(&reader, 1), _fixed(&reader, 1)
            table = _fixed(&reader, width)
            _skip(&reader, 8 * (kind == UNIT_SKELETON))
        else:
            table = _fixed(&reader, width)
            address_width = _fixed(&reader, 1)
        if not 2 <= self.version <= 5 or address_width != 8:
            return
        if kind != UNIT_COMPILE and kind != UNIT_SKELETON:
            return
        cdef uint64_t code = _leb(&reader)
        self.read_abbreviations(table, code)
        if not self.read_entry(&reader, code):
            return
        self.root = self.values
        if not self.root[STMT_LIST].form or (self.read_ranges() and not self.holds_any()):
            return
        if self.root[DWO_NAME].form:
            raise SplitDwarf
        self.read_lines()
        if not self.claimed.empty():
            self.read_abbreviations(table, 0)
            self.read_scopes(&reader)
            self.make_places()

    cdef void read_abbreviations(self, uint64_t offset, uint64_t last):
        cdef Reader reader = _reader(self.abbreviation_data, offset)
        cdef Abbreviation entry
        cdef uint64_t code = _leb(&reader), name, form
        self.abbreviations.clear()
        self.fields.clear()
        while code:
            entry.tag = _leb(&reader)
            entry.has_children, entry.first = _fixed(&reader, 1), self.fields.size()
            while True:
                name = _leb(&reader)
                form = _leb(&reader)
                if not name and not form:
                    break
                self.fields.push_back(
                    Field(
                        SLOTS.get(name, OTHER) if code == last or not last else OTHER,
                        form,
                        _leb(&reader, True) if form == FORM_IMPLICIT else 0,
                    )
                )
            entry.end = self.fields.size()
            self.abbreviations[code] = entry
            code = 0 if code == last else _leb(&reader)

    cdef Abbreviation* read_entry(self, Reader* reader, uint64_t code) noexcept:
        """Leave its attributes in `values`. Return NULL if it cannot be read."""
        cdef size_t index
        cdef Field* field
        if not self.abbreviations.count(code):
            return NULL
        cdef Abbreviation* entry = &self.abbreviations[code]
        for index in range(<size_t>OTHER):
            self.values[index] = Value(0, 0)
        for index in range(entry.first, entry.end):
            field = &self.fields[index]
            self.values[field.slot] = self.read_value(reader, field.form, field.constant)
            if not self.values[field.slot].form:
                return NULL
        return entry

    cdef inline Value read_value(self, Reader* reader, uint64_t form, int64_t constant) noexcept:
        cdef uint64_t number = 0
        if form == FORM_INDIRECT:
            form = _leb(reader)
        if form in (0x0B, 0x0C, 0x11, 0x25, 0x29):
            number = _fixed(reader, 1)
        elif form in (0x05, 0x12, 0x26, 0x2A):
            number = _fixed(reader, 2)
        elif form in (0x27, 0x2B):
            number = _fixed(reader, 3)
        elif form in (0x06, 0x13, 0x1C, 0x28, 0x2C):
            number = _fixed(reader, 4)
        elif form in (FORM_ADDR, 0x07, 0x14, 0x20, 0x24):
            number = _fixed(reader, 8)
        elif form in (FORM_STRP, 0x17, 0x1D, FORM_LINE_STRP, 0x1F20, 0x1F21):
            number = _fixed(reader, self.width)
        elif form == 0x10:  # ref_addr
            number = _fixed(reader, 8 if self.version == 2 else self.width)
        elif form in (0x0D, 0x0F, 0x15, 0x1A, 0x1B, 0x22, FORM_RNGLISTX, 0x1F01, 0x1F02):
            number = _leb(reader)
        elif form == FORM_STRING:
            number = _skip_string(reader)
        elif form in (0x09, 0x18):  # the blocks
            _skip(reader, _leb(reader))
        elif form in (0x0A, 0x03, 0x04):
            _skip(reader, _fixed(reader, 1 if form == 0x0A else 2 if form == 0x03 else 4))
        elif form == 0x1E:
            _skip(reader, 16)
        elif form in (0x19, FORM_IMPLICIT):
            number = constant
        elif form == 0x2001:  # LLVM's address by index and offset
            number = self.indexed_address(_leb(reader))
            return Value(FORM_ADDR, number + _fixed(reader, 4))
        else:
            form = 0
        return Value(form, number)

    cdef uint64_t indexed_address(self, uint64_t index) noexcept:
        cdef Reader reader = _reader(self.address_data, self.root[ADDRESSES_BASE].number + 8 * index)
        return _fixed(&reader, 8)

    cdef uint64_t address(self, Value value, uint64_t base) noexcept:
        """A plain number counts from `base`."""
        if value.form in (0x1B, 0x29, 0x2A, 0x2B, 0x2C, 0x1F01):
            return self.indexed_address(value.number)
        return value.number if value.form == FORM_ADDR else base + value.number

    cdef bytes text(self, Value value, bytes holder):
        cdef uint64_t offset = value.number
        if value.form == FORM_STRING:
            return _string_in(holder, offset)
        if value.form == FORM_LINE_STRP:
            return _string_in(self.sections["line_str"], offset)
        if value.form in (0x1A, 0x25, 0x26, 0x27, 0x28):
            at = self.root[STRINGS_BASE].number + self.width * offset
            offset = int.from_bytes(self.sections["str_offsets"][at : at + self.width], "little")
        elif value.form != FORM_STRP:
            return b""
        return _string_in(self.sections["str"], offset)

    cdef inline void add_range(self, uint64_t low, uint64_t high):
        if 0 < low < high:  # linkers put the code that they dropped at 0
            self.ranges.push_back(Range(low, high))

    cdef bint read_ranges(self):
        """Leave the addresses of the last entry in `ranges`, and return whether it gives any."""
        cdef uint64_t base = self.address(self.root[LOW_PC], 0), low, high, kind
        cdef uint64_t offset = self.values[RANGES].number, start = self.root[RANGES_BASE].number
        cdef Reader reader
        cdef bint dropped = False
        self.ranges.clear()
        if not self.values[RANGES].form:
            low = self.address(self.values[LOW_PC], 0)
            self.add_range(low, self.address(self.values[HIGH_PC], low))
            return self.values[HIGH_PC].form != 0
        if self.version < 5:
            reader = _reader(self.old_range_data, offset)
            while True:
                low = _fixed(&reader, 8)
                high = _fixed(&reader, 8)
                if not low and not high:
                    return True
                if low == ~(<uint64_t>0):
                    base, dropped = high, not high
                elif not dropped:
                    self.add_range(base + low, base + high)
        if self.values[RANGES].form == FORM_RNGLISTX:
            reader = _reader(self.range_data, start + self.width * offset)
            offset = start + _fixed(&reader, self.width)
        reader = _reader(self.range_data, offset)
        while True:
            kind = _fixed(&reader, 1)
            if not 1 <= kind <= 7:
                return True
            low = _fixed(&reader, 8) if kind >= 5 else _leb(&reader)
            low = self.indexed_address(low) if kind <= 3 else low
            if kind == 1 or kind == 5:
                base, dropped = low, not low
                continue
            high = _fixed(&reader, 8) if kind == 6 else _leb(&reader)
            if kind == 2:
                self.add_range(low, self.indexed_address(high))
            elif kind != 4:
                self.add_range(low, high if kind == 6 else low + high)
            elif not dropped:
                self.add_range(base + low, base + high)

    cdef bint holds_any(self) noexcept:
        cdef Range span
        cdef size_t first
        for span in self.ranges:
            first = self.first_from(span.first)
            if first < self.addresses.size() and self.addresses[first] < span.second:
                return True
        return False

    cdef void read_lines(self):
        """Run the unit's line program, and claim the addresses that no earlier unit has."""
        cdef bytes table
        table, width, _ = _piece(self.sections["line"], self.root[STMT_LIST].number)
        cdef Reader reader = _reader(table, 0)
        cdef int version = _fixed(&reader, 2)
        self.rows.clear()
        self.claimed.clear()
        _skip(&reader, 2 * (version >= 5))
        cdef uint64_t header_size = _fixed(&reader, width)
        cdef Reader program = reader
        _skip(&program, header_size)
        reader.size = program.at
        cdef uint64_t unit_bytes = _fixed(&reader, 1)
        _skip(&reader, 2 if version >= 4 else 1)
        cdef int line_base = <int8_t>_fixed(&reader, 1)
        cdef int line_range = _fixed(&reader, 1)
        cdef int first_special = _fixed(&reader, 1)
        cdef Reader operands = reader, counted
        if not (2 <= version <= 5 and line_range and first_special):
            return
        _skip(&reader, first_special - 1)
        if version >= 5:
            self.folders = self.read_entries(&reader, table)
            self.names = self.read_entries(&reader, table)
        else:
            self.read_old_entries(&reader, table)
        self.file_numbers.assign(len(self.names), UNMADE)

        cdef uint64_t address = 0, file = 1, line = 1, length
        cdef size_t at = 0, count = self.addresses.size()
        cdef Scope row = Scope(0, 0, NONE, NONE)
        cdef bint has_row = False, dropped = False, ends, kept
        cdef int operation
        while program.at < program.size:
            operation, ends = _fixed(&program, 1), False
            if operation >= first_special:
                address += unit_bytes * ((operation - first_special) // line_range)
                line += line_base + (operation - first_special) % line_range
            elif operation == 0:
                length = _leb(&program)
                counted = program
                _skip(&program, length)
                operation = _fixed(&counted, 1)
                if operation == 2:
                    address = _fixed(&counted, 8)
                ends = operation == 1
                if not ends:
                    continue
            elif operation != 1:
                if operation == 2:
                    address += unit_bytes * _leb(&program)
                elif operation == 3:
                    line += _leb(&program, True)
                elif operation == 4:
                    file = _leb(&program)
                elif operation == 8:
                    address += unit_bytes * ((255 - first_special) // line_range)
                elif operation == 9:
                    address += _fixed(&program, 2)
                else:
                    counted = operands
                    _skip(&counted, operation - 1)
                    for length in range(_fixed(&counted, 1)):
                        _leb(&program)
                continue

            # A row holds up to the next one's address.
            if not has_row:
                at, dropped = self.first_from(address), not address or address >> 63
            kept = False
            while has_row and not dropped and at < count and self.addresses[at] < address:
                if self.found[at] == NONE:
                    if not kept:
                        self.rows.push_back(row)
                        kept = True
                    self.found[at] = self.rows.size() - 1
                    self.claimed.push_back(at)
                at += 1
            row.file, row.line, has_row = file, line, not ends
            if ends:
                address, file, line = 0, 1, 1

    cdef list read_entries(self, Reader* reader, bytes table):
        """Return folders or files, each as the form and number of its path, and its folder."""
        cdef vector[Range] layout
        cdef Range part
        cdef Value value, path
        cdef uint64_t folder, count
        cdef size_t before
        for count in range(_fixed(reader, 1)):
            part.first = _leb(reader)
            part.second = _leb(reader)
            layout.push_back(part)
        entries, count = [], _leb(reader)
        while <uint64_t>len(entries) < count:
            before, path, folder = reader.at, Value(0, 0), 0
            for part in layout:
                value = self.read_value(reader, part.second, 0)
                if part.first == CONTENT_PATH:
                    path = value
                elif part.first == CONTENT_FOLDER:
                    folder = value.number
            if reader.at == before:
                break
            if path.form == FORM_STRING:
                entries.append((_string_in(table, path.number), folder))
            else:
                entries.append(((path.form, path.number), folder))
        return entries

    cdef void read_old_entries(self, Reader* reader, bytes table):
        """Before version 5, both lists count from 1."""
        self.folders, self.names = [(None, 0)], [(None, 0)]
        while name := _string_in(table, _skip_string(reader)) if reader.at < reader.size else b"":
            self.folders.append((name, 0))
        while name := _string_in(table, _skip_string(reader)) if reader.at < reader.size else b"":
            self.names.append((name, _leb(reader)))
            _leb(reader)
            _leb(reader)

    cdef bytes entry_text(self, entry):
        return self.text(Value(entry[0], entry[1]), b"") if type(entry) is tuple else entry or b""

    cdef int32_t file_number(self, uint64_t index) except -3:
        if index >= self.file_numbers.size():
            return NONE
        if self.file_numbers[index] == UNMADE:
            entry, folder = self.names[index]
            parts = [self.entry_text(entry)]
            if folder < len(self.folders):
                parts.insert(0, self.entry_text(self.folders[folder][0]))
            if folder or (self.folders and self.folders[0][0] is None):
                parts.insert(0, self.text(self.root[COMP_DIR], self.unit))
            path = os.path.join(*parts)
            number = self.paths.setdefault(path, len(self.paths)) if parts[len(parts) - 1] else NONE
            self.file_numbers[index] = number
        return self.file_numbers[index]

    cdef void read_scopes(self, Reader* reader):
        """Find the innermost inlined call at each address."""
        cdef vector[int32_t] around
        cdef int32_t scope
        cdef Abbreviation* entry
        cdef Range span
        cdef size_t at
        cdef uint64_t code
        self.scopes.clear()
        for at in self.claimed:
            self.scope_of[at] = NONE
        around.push_back(NONE)
        while not around.empty() and reader.at < reader.size:
            code = _leb(reader)
            if not code:
                around.pop_back()
                continue
            entry = self.read_entry(reader, code)
            if not entry:
                return
            scope = NONE if entry.tag == TAG_SUBPROGRAM else around.back()
            if entry.tag == TAG_INLINED:
                self.scopes.push_back(
                    Scope(self.values[CALL_FILE].number, self.values[CALL_LINE].number, scope, UNMADE)
                )
                scope = self.scopes.size() - 1
                self.read_ranges()
                for span in self.ranges:
                    for at in range(self.first_from(span.first), self.first_from(span.second)):
                        self.scope_of[at] = scope
            if entry.has_children:
                around.push_back(scope)

    cdef int32_t add_place(self, Scope where, int32_t outer) except -3:
        cdef int32_t file = self.file_number(where.file)
        if file == NONE:
            return outer
        self.files.push_back(file)
        self.lines.push_back(where.line if 0 < where.line < 1 << 30 else NONE)
        self.outers.push_back(outer)
        return self.files.size() - 1

    cdef int32_t place_of(self, int32_t scope) except -3:
        cdef vector[int32_t] unmade
        while scope != NONE and self.scopes[scope].place == UNMADE:
            unmade.push_back(scope)
            scope = self.scopes[scope].outer
        cdef int32_t place = NONE if scope == NONE else self.scopes[scope].place
        while not unmade.empty():
            place = self.add_place(self.scopes[unmade.back()], place)
            self.scopes[unmade.back()].place = place
            unmade.pop_back()
        return place

    cdef void make_places(self):
        cdef Scope row, last = Scope(0, 0, UNMADE, NONE)
        cdef size_t at
        for at in self.claimed:
            row = self.rows[self.found[at]]
            row.outer = self.scope_of[at]
            if row.file != last.file or row.line != last.line or row.outer != last.outer:
                last = row
                last.place = self.add_place(row, self.place_of(row.outer))
            self.found[at] = last.place


def find_places(sections, const int64_t[::1] addresses):
    cdef _Search search = _Search(sections, addresses)
    units, offset = sections["info"], 0
    while addresses.shape[0]:
        unit, width, offset = _piece(units, offset)
        if not unit:
            break
        search.read_unit(unit, width)
    return (
        taken_int32(search.found),
        taken_int32(search.files),
        taken_int32(search.lines),
        taken_int32(search.outers),
        list(search.paths),
    )
