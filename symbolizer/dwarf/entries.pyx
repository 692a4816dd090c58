# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Units (7.5.1) and the entries in them that describe code. Bad data raises DamagedFile."""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from sys import intern

import numpy as np

from profgen.base.cursor cimport Cursor, cursor_over, read_uint, read_uleb, remaining, seek, skip
from symbolizer.dwarf.abbreviations cimport *
from symbolizer.dwarf.forms cimport *
from symbolizer.dwarf.ranges cimport Addressing, add_range, address_of, read_ranges
from profgen.base.rows cimport append_row, first_row, resize, row_count

cdef enum:
    TAG_INLINED_SUBROUTINE = 0x1D
    TAG_SUBPROGRAM = 0x2E
    UT_COMPILE = 1
    UT_TYPE = 2
    UT_SKELETON = 4
    UT_SPLIT_COMPILE = 5
    UT_SPLIT_TYPE = 6
    # Real chains have at most three links. The limit also ends cycles.
    MAX_REFERENCES = 16
    # List items that one pass over a unit may read, for each byte of the unit and of the lists.
    LIST_ITEMS_PER_BYTE = 8

from profgen.base.errors import DamagedFile


cdef struct Subroutine:
    uint64_t offset
    int32_t parent
    uint32_t call_line
    uint32_t discriminator


RANGE = np.dtype([("start", "u8"), ("end", "u8"), ("owner", "i8")])
SUBROUTINE = np.dtype(
    [("offset", "u8"), ("parent", "i4"), ("call_line", "u4"), ("discriminator", "u4")], align=True
)


@cython.final
cdef class Sections:
    """Cursors over one file's sections, and the buffers behind them."""

    cdef list buffers
    cdef Cursor info, abbrev, strings, line_strings, string_offsets, addresses, ranges, rnglists
    cdef Sections supplement
    cdef bint is_split
    cdef dict tables

    cdef Cursor hold(self, dict buffers, str name):
        cdef const uint8_t[::1] data = buffers.get(name, b"")
        self.buffers.append(data)
        return cursor_over(data)

    cdef Table table_at(self, uint64_t offset, Encoding encoding):
        cdef Cursor cursor = self.abbrev
        key = (offset, <int>encoding.version, <int>encoding.offset_size)
        if key not in self.tables:
            seek(&cursor, offset)
            self.tables[key] = compile_table(cursor, encoding)
        abbreviations, steps = self.tables[key]
        return table_over(abbreviations, steps, encoding)


@cython.final
cdef class Unit:
    """A compilation unit: its header and what its root entry says."""

    cdef readonly uint64_t offset
    cdef readonly object dwo_id, dwo_name, name, directory, line_offset
    cdef Sections sections, skeleton_sections
    cdef Cursor entries
    cdef Table table
    cdef Addressing addressing
    cdef uint64_t string_base, split_lists_base

    cdef bint read_header(self, Cursor* section) except -1:
        """Moves past the unit. False for type units and padding, which describe no code."""
        cdef Cursor* cursor = &self.entries
        cdef Encoding encoding
        cdef uint64_t version, abbreviations, address_size, kind = UT_COMPILE
        self.offset = section.position
        encoding.offset_size = enter_contribution(section, cursor)
        if not remaining(cursor):
            return False
        version = read_uint(cursor, 2)
        if not 2 <= version <= 5:
            raise DamagedFile(f"the unit at offset {self.offset:#x} has DWARF version {version}")
        encoding.version = version
        if version == 5:
            kind = read_uint(cursor, 1)
            address_size = read_uint(cursor, 1)
            abbreviations = read_uint(cursor, encoding.offset_size)
        else:
            abbreviations = read_uint(cursor, encoding.offset_size)
            address_size = read_uint(cursor, 1)
        if kind in (UT_TYPE, UT_SPLIT_TYPE):
            return False
        if address_size != ADDRESS_SIZE:
            raise DamagedFile(f"the unit at offset {self.offset:#x} has no 64-bit addresses")
        if kind in (UT_SKELETON, UT_SPLIT_COMPILE):
            self.dwo_id = read_uint(cursor, 8)
        self.table = self.sections.table_at(abbreviations, encoding)
        return remaining(cursor) and cursor.data[cursor.position] != 0

    cdef int read_at(self, uint64_t offset, Entry* entry) except -1:
        cdef Cursor cursor = self.entries
        seek(&cursor, offset)
        cdef Abbreviation* abbreviation = find_abbreviation(&self.table, read_uleb(&cursor))
        return read_entry(&cursor, &self.table, abbreviation, entry)

    cdef int read_root(self) except -1:
        cdef Entry root
        self.read_at(self.entries.position, &root)
        self.set_bases(&root)
        self.name = self.string(root.values[<int>NAME])
        self.directory = self.string(root.values[<int>COMP_DIR])
        self.dwo_name = self.string(root.values[<int>DWO_NAME])
        if root.values[<int>DWO_ID].form:
            self.dwo_id = root.values[<int>DWO_ID].number
        if root.values[<int>STMT_LIST].form:
            self.line_offset = root.values[<int>STMT_LIST].number
        return 0

    cdef int set_bases(self, Entry* root) except -1:
        cdef Encoding encoding = self.table.encoding
        cdef Addressing* addressing = &self.addressing
        addressing.encoding = encoding
        addressing.pool = self.sections.addresses
        addressing.lists = self.sections.rnglists if encoding.version == 5 else self.sections.ranges
        if self.sections.is_split:
            if encoding.version == 5:  # the bases are implied: just after each header (7.26, 7.28)
                self.string_base = 2 * encoding.offset_size
                addressing.lists_base = 2 * encoding.offset_size + 4
            return 0
        self.string_base = root.values[<int>STR_OFFSETS_BASE].number
        self.split_lists_base = root.values[<int>GNU_RANGES_BASE].number
        addressing.pool_base = root.values[<int>ADDR_BASE].number
        addressing.lists_base = root.values[<int>RNGLISTS_BASE].number
        addressing.base_address = address_of(
            addressing, root.values[<int>(LOW_PC if root.values[<int>LOW_PC].form else ENTRY_PC)]
        )
        return 0

    cdef str string(self, Value value):
        cdef Sections sections = self.sections
        cdef uint64_t form = value.form
        if form == FORM_STRING:
            return string_at(self.entries, value.number)
        if form == FORM_STRP:
            return string_at(sections.strings, value.number)
        if form == FORM_LINE_STRP:
            return string_at(sections.line_strings, value.number)
        if form in (FORM_STRX, FORM_GNU_STR_INDEX) or FORM_STRX1 <= form <= FORM_STRX4:
            return string_at(sections.strings, read_slot(
                sections.string_offsets, self.string_base, value.number,
                self.table.encoding.offset_size,
            ))
        if form in (FORM_STRP_SUP, FORM_GNU_STRP_ALT) and sections.supplement is not None:
            return string_at(sections.supplement.strings, value.number)
        return None

    cdef void renew_budget(self) noexcept:
        self.addressing.budget = LIST_ITEMS_PER_BYTE * (
            remaining(&self.entries) + self.addressing.lists.end
        )

    def attach(self, Unit skeleton not None):
        """Gives a split unit the addresses that its skeleton keeps (3.1.3)."""
        self.skeleton_sections = skeleton.sections
        self.addressing.pool = skeleton.addressing.pool
        self.addressing.pool_base = skeleton.addressing.pool_base
        self.addressing.base_address = skeleton.addressing.base_address
        if self.table.encoding.version < 5:
            self.addressing.lists = skeleton.sections.ranges
            self.addressing.lists_base = skeleton.split_lists_base

    def ranges(self):
        """The ranges of the root entry. Their owner is the unit's offset."""
        cdef Entry root
        cdef bytearray found = bytearray()
        self.renew_budget()
        self.read_at(self.entries.position, &root)
        read_ranges(&self.addressing, &root, found, self.offset)
        return np.frombuffer(found, RANGE)

    def subroutines(self, bint inlined):
        """Subprograms with addresses (and inlined subroutines), and their ranges, in file order."""
        cdef Cursor cursor = self.entries
        cdef bytearray found = bytearray(), ranges = bytearray()
        cdef bytearray enclosing = bytearray(64 * sizeof(int32_t))  # `current` at each open depth
        cdef Abbreviation* abbreviation
        cdef Entry entry
        cdef uint64_t offset, code, depth = 0
        cdef int32_t current = -1, own
        self.renew_budget()
        while remaining(&cursor):
            offset = cursor.position
            code = read_uleb(&cursor)
            if code == 0:
                if depth <= 1:
                    break
                depth -= 1
                current = (<int32_t*>first_row(enclosing))[depth]
                continue
            abbreviation = find_abbreviation(&self.table, code)
            own = current
            if is_wanted(abbreviation, inlined):
                read_entry(&cursor, &self.table, abbreviation, &entry)
                own = add_subroutine(found, offset, current, abbreviation, &entry)
                read_ranges(&self.addressing, &entry, ranges, own)
            else:
                skip_entry(&cursor, &self.table, abbreviation)
            if abbreviation.has_children:
                if depth == row_count(enclosing, sizeof(int32_t)):
                    resize(enclosing, 2 * depth * sizeof(int32_t))
                (<int32_t*>first_row(enclosing))[depth] = current
                current = own
                depth += 1
        return np.frombuffer(found, SUBROUTINE), np.frombuffer(ranges, RANGE)


cdef inline bint is_wanted(Abbreviation* abbreviation, bint inlined) noexcept:
    if abbreviation.tag == TAG_SUBPROGRAM:
        # One without addresses can still enclose inlined code.
        return abbreviation.has_addresses or (inlined and abbreviation.has_children)
    return inlined and abbreviation.tag == TAG_INLINED_SUBROUTINE


cdef int32_t add_subroutine(
    bytearray found, uint64_t offset, int32_t parent, Abbreviation* abbreviation, Entry* entry
) except -1:
    cdef Subroutine row = Subroutine(offset, -1, 0, 0)
    if abbreviation.tag == TAG_INLINED_SUBROUTINE and parent >= 0:
        row.parent = parent
        row.call_line = <uint32_t>entry.values[<int>CALL_LINE].number
        row.discriminator = <uint32_t>entry.values[<int>DISCRIMINATOR].number
    append_row(found, &row, sizeof(Subroutine))
    return row_count(found, sizeof(Subroutine)) - 1


@cython.final
cdef class Description:
    """What a subroutine's entry, or one that it refers to, declares."""

    cdef readonly str name
    cdef readonly uint32_t line
    cdef readonly uint64_t file
    cdef readonly Unit file_unit
    cdef bint has_line, has_linkage_name
    cdef int references

    cdef int absorb(self, Unit unit, Entry* entry) except -1:
        """Takes from the entry whatever is still unknown."""
        if not self.has_line and entry.values[<int>DECL_LINE].form:
            self.has_line = True
            self.line = <uint32_t>entry.values[<int>DECL_LINE].number
        if self.file_unit is None and entry.values[<int>DECL_FILE].form:
            self.file_unit = unit
            self.file = entry.values[<int>DECL_FILE].number
        if not self.has_linkage_name:
            linkage_name = unit.string(entry.values[<int>LINKAGE_NAME])
            if linkage_name is not None:
                self.has_linkage_name = True
                self.name = linkage_name
        if self.name is None:
            self.name = unit.string(entry.values[<int>NAME])
        return 0


@cython.final
cdef class Entries:
    """One .debug_info section. `buffers` holds sections by name, without `.debug_`."""

    cdef readonly list units
    cdef Sections sections
    cdef Entries supplement

    def __cinit__(self, dict buffers not None, bint is_split=False, Entries supplement=None):
        cdef Sections sections = open_sections(buffers)
        cdef Cursor cursor = sections.info
        cdef Unit unit
        sections.is_split = is_split
        if supplement is not None:
            sections.supplement = supplement.sections
        self.sections = sections
        self.supplement = supplement
        self.units = []
        while remaining(&cursor):
            unit = Unit()
            unit.sections = sections
            if unit.read_header(&cursor):
                unit.read_root()
                self.units.append(unit)

    cdef Unit unit_holding(self, uint64_t offset):
        cdef Py_ssize_t low = 0, high = len(self.units), middle
        while low < high:
            middle = (low + high) // 2
            if (<Unit>self.units[middle]).entries.end <= offset:
                low = middle + 1
            else:
                high = middle
        return self.units[low] if low < len(self.units) else None

    cdef int gather(self, Unit unit, uint64_t offset, Description found) except -1:
        cdef Entry entry
        if unit is None or offset < unit.entries.position or found.references == MAX_REFERENCES:
            return 0
        found.references += 1
        try:
            unit.read_at(offset, &entry)
            found.absorb(unit, &entry)
        except DamagedFile:
            return 0  # a dangling reference costs one function its name, and no more
        self.follow(unit, entry.values[<int>SPECIFICATION], found)
        self.follow(unit, entry.values[<int>ABSTRACT_ORIGIN], found)
        return 0

    cdef int follow(self, Unit unit, Value reference, Description found) except -1:
        cdef uint64_t form = reference.form, offset = reference.number
        if FORM_REF1 <= form <= FORM_REF_UDATA:
            self.gather(unit, unit.offset + offset, found)
        elif form == FORM_REF_ADDR:
            self.gather(self.unit_holding(offset), offset, found)
        elif form in (FORM_GNU_REF_ALT, FORM_REF_SUP4, FORM_REF_SUP8):
            if self.supplement is not None:
                self.supplement.gather(self.supplement.unit_holding(offset), offset, found)
        return 0

    cpdef Description describe(self, uint64_t offset):
        """Follows the entry at `offset` through specifications and abstract origins."""
        cdef Description found = Description.__new__(Description)
        self.gather(self.unit_holding(offset), offset, found)
        return found

    def names_and_lines(self, const uint64_t[:] offsets not None):
        """The name (interned, or None) and the declaration line of each of these entries."""
        cdef list names = []
        cdef Description found
        cdef Py_ssize_t index
        lines = np.empty(offsets.shape[0], np.uint32)
        cdef uint32_t[::1] column = lines
        for index in range(offsets.shape[0]):
            found = self.describe(offsets[index])
            names.append(None if found.name is None else intern(found.name))
            column[index] = found.line
        return names, lines


cdef Sections open_sections(dict buffers):
    cdef Sections sections = Sections()
    sections.buffers = []
    sections.tables = {}
    sections.info = sections.hold(buffers, "info")
    sections.abbrev = sections.hold(buffers, "abbrev")
    sections.strings = sections.hold(buffers, "str")
    sections.line_strings = sections.hold(buffers, "line_str")
    sections.string_offsets = sections.hold(buffers, "str_offsets")
    sections.addresses = sections.hold(buffers, "addr")
    sections.ranges = sections.hold(buffers, "ranges")
    sections.rnglists = sections.hold(buffers, "rnglists")
    return sections


def read_aranges(const uint8_t[::1] data not None):
    """The ranges in .debug_aranges (6.1.2). Their owner is a unit's offset."""
    cdef Cursor section = cursor_over(data), cursor
    cdef bytearray found = bytearray()
    cdef uint64_t origin, unit, start, pair_size = 2 * ADDRESS_SIZE
    cdef int offset_size
    while remaining(&section):
        origin = section.position
        offset_size = enter_contribution(&section, &cursor)
        if not remaining(&cursor):
            continue
        skip(&cursor, 2)
        unit = read_uint(&cursor, offset_size)
        skip(&cursor, 2)
        skip(&cursor, (origin - cursor.position) % pair_size)
        while remaining(&cursor) >= pair_size:
            start = read_uint(&cursor, ADDRESS_SIZE)
            add_range(found, start, start + read_uint(&cursor, ADDRESS_SIZE), unit)
    return np.frombuffer(found, RANGE)
