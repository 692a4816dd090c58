# cython: language_level=3, boundscheck=False, wraparound=False
"""The variables by which -profile-correlate=debug-info describes each function's counters.

Such a variable is named `__profc_...`. Its location is that of the counters, and its children are
annotations, each a name and a value. Bad data raises DamagedFile.
"""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, strlen

from profgen.base.cursor cimport Cursor, read_uint, read_uleb, remaining, seek, skip_string
from symbolizer.dwarf.abbreviations cimport *
from symbolizer.dwarf.forms cimport *
from symbolizer.dwarf.ranges cimport is_tombstone, pooled
from symbolizer.dwarf.subroutines cimport Walk, next_entry
from symbolizer.dwarf.units cimport Unit, UnitReader, find_string, reader_of

cdef enum:
    OP_ADDR = 0x03
    OP_ADDRX = 0xA1
    OP_GNU_ADDR_INDEX = 0xFB


def counter_variables(Unit unit not None):
    """For each, the counters' address, and the function's name, hash, counters and entry's offset.

    Whatever is not stated is None. Counters that the linker has discarded are at address 0.
    """
    cdef UnitReader* reader = reader_of(unit)
    cdef Walk walk = Walk(reader.entries, &reader.table, 0, 0, False)
    cdef Abbreviation* abbreviation
    cdef Entry entry
    cdef uint64_t offset, function = 0
    cdef list found = []
    while next_entry(&walk, IS_ANNOTATED_VARIABLE | IS_SUBPROGRAM, &offset, &abbreviation):
        if abbreviation.traits & IS_SUBPROGRAM:  # clang defines none inside another
            function = offset
            skip_attributes(&walk.cursor, walk.table, abbreviation)
            continue
        read_entry(&walk.cursor, reader, abbreviation, &entry)
        if name_starts_with(unit, &entry, b"__profc_"):
            address = address_at(reader, entry.values[<int>LOCATION])
            found.append((address, *annotations(unit, &walk), function))
    return found


cdef int read_entry(
    Cursor* cursor, UnitReader* reader, Abbreviation* abbreviation, Entry* entry
) except -1:
    entry.values[<int>LOCATION].form = entry.values[<int>CONST_VALUE].form = ABSENT
    return read_attributes(cursor, &reader.table, abbreviation, entry)


cdef bint name_starts_with(Unit unit, Entry* entry, const char* start) except -1:
    cdef Cursor name
    cdef uint64_t size = strlen(start)
    return (
        find_string(&unit.sections.reader, reader_of(unit), entry.values[<int>NAME], &name)
        and remaining(&name) >= size
        and memcmp(name.data + name.position, start, size) == 0
    )


cdef object address_at(UnitReader* reader, Value location):
    """Of an expression that begins with one; else None."""
    cdef Cursor cursor = reader.entries
    cdef uint64_t size, operation, address
    if location.form != FORM_EXPRLOC and location.form != FORM_BLOCK1:
        return None
    seek(&cursor, location.number)
    size = read_uleb(&cursor) if location.form == FORM_EXPRLOC else read_uint(&cursor, 1)
    operation = read_uint(&cursor, 1) if size else 0
    if operation == OP_ADDR:
        address = read_uint(&cursor, ADDRESS_SIZE)
    elif operation == OP_ADDRX or operation == OP_GNU_ADDR_INDEX:
        address = pooled(&reader.addressing, read_uleb(&cursor))
    else:
        return None
    return 0 if is_tombstone(address) else address


cdef tuple annotations(Unit unit, Walk* walk):
    """Reads the children of the variable at which the walk stands."""
    cdef UnitReader* reader = reader_of(unit)
    cdef Abbreviation* abbreviation
    cdef Entry entry
    cdef Value value
    cdef Cursor text
    cdef uint64_t start, size
    cdef int64_t depth = walk.depth
    name = function_hash = count = None
    while walk.depth >= depth and remaining(&walk.cursor):
        abbreviation = read_abbreviation(&walk.cursor, walk.table)
        walk.depth += abbreviation.depth_change
        read_entry(&walk.cursor, reader, abbreviation, &entry)
        value = entry.values[<int>CONST_VALUE]
        if is_number(value.form):
            if name_starts_with(unit, &entry, b"CFG Hash"):
                function_hash = value.number
            elif name_starts_with(unit, &entry, b"Num Counters"):
                count = value.number
        elif name_starts_with(unit, &entry, b"Function Name"):
            if find_string(&unit.sections.reader, reader, value, &text):
                start = text.position
                size = skip_string(&text)
                name = (<const char*>text.data + start)[:size]
    return name, function_hash, count


cdef bint is_number(uint64_t form) noexcept:
    return form in (FORM_UDATA, FORM_DATA1, FORM_DATA2, FORM_DATA4, FORM_DATA8)
