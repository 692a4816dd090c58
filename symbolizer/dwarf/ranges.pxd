# The addresses of an entry: low and high PC (2.17.2), or a range list (2.17.3).

from libc.stdint cimport UINT64_MAX, uint64_t

from profgen.base.containers cimport Vector, append
from profgen.base.cursor cimport Cursor, damaged, read_uint, read_uleb, seek
from symbolizer.dwarf.abbreviations cimport HIGH_PC, LOW_PC, RANGES, Entry
from symbolizer.dwarf.forms cimport (
    ADDRESS_SIZE, FORM_ADDR, FORM_ADDRX, FORM_ADDRX1, FORM_ADDRX4, FORM_GNU_ADDR_INDEX,
    FORM_LLVM_ADDRX_OFFSET, FORM_RNGLISTX, Encoding, Value, read_slot,
)


cdef enum:
    RLE_END_OF_LIST
    RLE_BASE_ADDRESSX
    RLE_STARTX_ENDX
    RLE_STARTX_LENGTH
    RLE_OFFSET_PAIR
    RLE_BASE_ADDRESS
    RLE_START_END
    RLE_START_LENGTH


cdef struct Range:
    uint64_t start
    uint64_t end
    uint64_t owner


# What it takes to turn the attributes of a unit's entries into addresses.
cdef struct Addressing:
    Encoding encoding
    Cursor pool  # .debug_addr
    uint64_t pool_base
    Cursor lists  # .debug_rnglists, or .debug_ranges before version 5
    uint64_t lists_base
    uint64_t base_address
    uint64_t budget  # list items left to read: shared lists could otherwise take quadratic time


cdef inline bint is_tombstone(uint64_t address) noexcept nogil:
    """Linkers may mark discarded code with -1, or with -2 where -1 has a meaning."""
    return address >= UINT64_MAX - 1


cdef inline bint is_address(uint64_t form) noexcept nogil:
    return FORM_ADDRX1 <= form <= FORM_ADDRX4 or form in (
        FORM_ADDR, FORM_ADDRX, FORM_GNU_ADDR_INDEX, FORM_LLVM_ADDRX_OFFSET
    )


cdef inline uint64_t pooled(Addressing* unit, uint64_t index) except? 0x5EED5EED5EED nogil:
    return read_slot(unit.pool, unit.pool_base, index, ADDRESS_SIZE)


cdef inline uint64_t address_of(Addressing* unit, Value value) except? 0x5EED5EED5EED nogil:
    cdef uint64_t base
    if value.form == FORM_LLVM_ADDRX_OFFSET:
        base = pooled(unit, value.number >> 32)
        return base if is_tombstone(base) else base + (value.number & 0xFFFFFFFFU)
    if value.form != FORM_ADDR and is_address(value.form):
        return pooled(unit, value.number)
    return value.number


cdef inline int add_range(
    Vector found, uint64_t start, uint64_t end, uint64_t owner
) except -1 nogil:
    if start < end and not is_tombstone(start):
        (<Range*>append(found))[0] = Range(start, end, owner)
    return 0


cdef inline int count_list_item(Addressing* unit) except -1 nogil:
    if unit.budget == 0:
        with gil:
            raise damaged("range lists are shared by implausibly many entries")
    unit.budget -= 1
    return 0


cdef inline int read_pairs(
    Addressing* unit, Cursor cursor, Vector found, uint64_t owner
) except -1 nogil:
    """A list in .debug_ranges."""
    cdef uint64_t base = unit.base_address, start, end
    while True:
        count_list_item(unit)
        start = read_uint(&cursor, ADDRESS_SIZE)
        end = read_uint(&cursor, ADDRESS_SIZE)
        if start == 0 and end == 0:
            return 0
        if start == UINT64_MAX:
            base = end
        elif not is_tombstone(start) and not is_tombstone(base):
            add_range(found, base + start, base + end, owner)


cdef inline int read_list(
    Addressing* unit, Cursor cursor, Vector found, uint64_t owner
) except -1 nogil:
    """A list in .debug_rnglists."""
    cdef uint64_t base = unit.base_address, kind, start, end
    while True:
        count_list_item(unit)
        kind = read_uint(&cursor, 1)
        start = end = 0
        if kind == RLE_END_OF_LIST:
            return 0
        elif kind == RLE_OFFSET_PAIR:
            start = base + read_uleb(&cursor)
            end = base + read_uleb(&cursor)
            if is_tombstone(base):
                continue
        elif kind == RLE_BASE_ADDRESSX:
            base = pooled(unit, read_uleb(&cursor))
        elif kind == RLE_BASE_ADDRESS:
            base = read_uint(&cursor, ADDRESS_SIZE)
        elif kind == RLE_STARTX_ENDX:
            start = pooled(unit, read_uleb(&cursor))
            end = pooled(unit, read_uleb(&cursor))
        elif kind == RLE_STARTX_LENGTH:
            start = pooled(unit, read_uleb(&cursor))
            end = start + read_uleb(&cursor)
        elif kind == RLE_START_END:
            start = read_uint(&cursor, ADDRESS_SIZE)
            end = read_uint(&cursor, ADDRESS_SIZE)
        elif kind == RLE_START_LENGTH:
            start = read_uint(&cursor, ADDRESS_SIZE)
            end = start + read_uleb(&cursor)
        else:
            with gil:
                raise damaged(f"unknown range list item {kind} at offset {cursor.position:#x}")
        add_range(found, start, end, owner)


cdef inline int read_ranges(
    Addressing* unit, Entry* entry, Vector found, uint64_t owner
) except -1 nogil:
    """Appends the entry's non-empty ranges to `found`."""
    cdef Value low = entry.values[<int>LOW_PC], high = entry.values[<int>HIGH_PC]
    cdef Value listed = entry.values[<int>RANGES]
    cdef Cursor cursor = unit.lists
    cdef uint64_t start, end
    if low.form and high.form:
        start = address_of(unit, low)
        end = address_of(unit, high) if is_address(high.form) else start + high.number
        return add_range(found, start, end, owner)
    if not listed.form:
        return 0
    if unit.encoding.version < 5:
        seek(&cursor, unit.lists_base + listed.number)
        return read_pairs(unit, cursor, found, owner)
    if listed.form == FORM_RNGLISTX:
        listed.number = unit.lists_base + read_slot(
            cursor, unit.lists_base, listed.number, unit.encoding.offset_size
        )
    seek(&cursor, listed.number)
    return read_list(unit, cursor, found, owner)
