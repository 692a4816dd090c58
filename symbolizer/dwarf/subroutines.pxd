# Walks over a unit's entries, which stop only at subprograms (3.3) and inlined subroutines (3.3.8).

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from profgen.base.containers cimport Vector, append, prefetch
from profgen.base.cursor cimport Cursor, remaining
from symbolizer.dwarf.abbreviations cimport *
from symbolizer.dwarf.forms cimport FORM_REF1, FORM_REF_ADDR, FORM_REF_UDATA, Value
from symbolizer.dwarf.ranges cimport Addressing, read_ranges
from symbolizer.dwarf.units cimport UnitReader, addressing_for_one_pass

cdef enum:
    PREFETCH_DISTANCE = 1024


cdef struct Subroutine:
    uint64_t origin  # the offset of the entry that names it, which its other instances share
    int32_t parent  # the subroutine that it is inlined in, or -1
    uint32_t call_line
    uint32_t discriminator
    uint32_t call_column
    int32_t enclosing  # as `parent`, but also of a subprogram that is declared within another
    int32_t depth


# A walk over one entry and all below it.
cdef struct Walk:
    Cursor cursor
    AbbreviationTable* table
    int64_t depth  # of the next entry
    int64_t least_depth  # that `depth` has been since the caller set this
    bint has_begun


cdef inline void pass_plain_entries(Walk* walk, uint8_t stops) noexcept nogil:
    """Passes entries of a fixed size that have none of the traits `stops`.

    Listing a binary's functions spends its time here, so the loop keeps its state in registers,
    and has no branch on the length of a code.
    """
    cdef const uint8_t* data = walk.cursor.data
    cdef const Abbreviation* abbreviations = walk.table.abbreviations
    cdef uint64_t position = walk.cursor.position, end = walk.cursor.end
    cdef uint64_t count = walk.table.direct_count, code, is_long, following
    cdef int64_t depth = walk.depth, least_depth = walk.least_depth
    stops |= VARIES_IN_SIZE
    while position + 2 <= end and depth > 0:
        prefetch(data + position + PREFETCH_DISTANCE)
        is_long = data[position] >> 7
        code = data[position] & 0x7F | (data[position + 1] & -is_long) << 7
        if code >= count or abbreviations[code].traits & stops:
            break
        following = position + 1 + is_long + abbreviations[code].size
        if following > end:
            break
        position = following
        depth += abbreviations[code].depth_change
        least_depth = min(least_depth, depth)
    walk.cursor.position, walk.depth, walk.least_depth = position, depth, least_depth


cdef inline int next_entry(
    Walk* walk, uint8_t traits, uint64_t* offset, Abbreviation** found
) except -1 nogil:
    """Moves to the attributes of the next entry with any of the traits. False at the end."""
    cdef Abbreviation* abbreviation
    while True:
        pass_plain_entries(walk, traits)
        if not remaining(&walk.cursor) or (walk.has_begun and walk.depth <= 0):
            return False
        walk.has_begun = True
        offset[0] = walk.cursor.position
        abbreviation = read_abbreviation(&walk.cursor, walk.table)
        walk.depth += abbreviation.depth_change
        if abbreviation.traits & traits:
            found[0] = abbreviation
            return True
        walk.least_depth = min(walk.least_depth, walk.depth)
        skip_attributes(&walk.cursor, walk.table, abbreviation)


cdef inline int list_functions(UnitReader* unit, Vector ranges) except -1 nogil:
    """Appends the ranges of all subprograms. Their owner is the entry's offset."""
    cdef Walk walk = Walk(unit.entries, &unit.table, 0, 0, False)
    cdef Addressing addressing = addressing_for_one_pass(unit)
    cdef Abbreviation* abbreviation
    cdef Entry entry
    cdef uint64_t offset
    while next_entry(&walk, IS_FUNCTION, &offset, &abbreviation):
        read_attributes(&walk.cursor, walk.table, abbreviation, &entry)
        read_ranges(&addressing, &entry, ranges, offset)
    return 0


cdef inline int list_entries(UnitReader* unit, uint8_t traits, Vector offsets) except -1 nogil:
    cdef Walk walk = Walk(unit.entries, &unit.table, 0, 0, False)
    cdef Abbreviation* abbreviation
    cdef uint64_t offset
    while next_entry(&walk, traits, &offset, &abbreviation):
        skip_attributes(&walk.cursor, walk.table, abbreviation)
        (<uint64_t*>append(offsets))[0] = offset
    return 0


cdef inline uint64_t origin_of(UnitReader* unit, uint64_t offset, Entry* entry) noexcept nogil:
    """The abstract origin, if an entry says nothing about its name and line; else `offset`."""
    cdef Value link = entry.values[<int>ABSTRACT_ORIGIN]
    if (
        entry.values[<int>NAME].form or entry.values[<int>LINKAGE_NAME].form
        or entry.values[<int>DECL_LINE].form or entry.values[<int>SPECIFICATION].form
    ):
        return offset
    if FORM_REF1 <= link.form <= FORM_REF_UDATA and link.number < unit.entries.end - unit.offset:
        return unit.offset + link.number
    return link.number if link.form == FORM_REF_ADDR else offset


cdef inline Subroutine* subroutine(Vector subroutines, int64_t index) noexcept nogil:
    return <Subroutine*>subroutines.data + index


cdef inline int read_subroutines(
    UnitReader* unit, Addressing* addressing, Cursor* cursor, Vector subroutines, Vector ranges
) except -1 nogil:
    """Appends the subroutines in and below the entry at the cursor, and moves past them.

    The owner of a range is an index into `subroutines`.
    """
    cdef Walk walk = Walk(cursor[0], &unit.table, 0, 0, False)
    cdef Abbreviation* abbreviation
    cdef Subroutine found
    cdef Entry entry
    cdef uint64_t offset
    cdef int32_t enclosing = -1
    while next_entry(&walk, IS_SUBPROGRAM | IS_INLINED, &offset, &abbreviation):
        while enclosing >= 0 and subroutine(subroutines, enclosing).depth >= walk.least_depth:
            enclosing = subroutine(subroutines, enclosing).enclosing
        read_attributes(&walk.cursor, walk.table, abbreviation, &entry)
        found = Subroutine(
            origin_of(unit, offset, &entry), -1, 0, 0, 0, enclosing,
            walk.depth - abbreviation.depth_change,
        )
        if abbreviation.traits & IS_INLINED and enclosing >= 0:
            found.parent = enclosing
            found.call_line = <uint32_t>entry.values[<int>CALL_LINE].number
            found.call_column = <uint32_t>entry.values[<int>CALL_COLUMN].number
            found.discriminator = <uint32_t>entry.values[<int>DISCRIMINATOR].number
        enclosing, walk.least_depth = subroutines.size, walk.depth
        (<Subroutine*>append(subroutines))[0] = found
        read_ranges(addressing, &entry, ranges, enclosing)
    cursor[0] = walk.cursor
    return 0
