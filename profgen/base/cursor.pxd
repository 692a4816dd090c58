# The bounds-checked, little-endian cursor through which every kernel reads binary data.
# A read past the end raises DamagedFile with the position. Reading needs no GIL.
# A result that equals the `except?` value takes the GIL, so that is one which data rarely holds.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy


cdef struct Cursor:
    const uint8_t* data
    uint64_t position
    uint64_t end


cdef inline Cursor cursor_over(const uint8_t[::1] data):
    """The caller keeps `data` alive."""
    cdef Cursor cursor
    cursor.data = &data[0] if data.shape[0] else NULL
    cursor.position = 0
    cursor.end = data.shape[0]
    return cursor


cdef inline object damaged(str fault, place=None):
    """The DamagedFile to raise, for code in a .pxd file, which has no imports of its own."""
    from profgen.base.errors import DamagedFile
    return DamagedFile(fault, place)


cdef inline int overrun(Cursor* cursor) except -1 with gil:
    raise damaged("the data ends too early", cursor.position)


cdef inline int too_large(uint64_t position) except -1 with gil:
    raise damaged("a number does not fit 64 bits", position)


cdef inline uint64_t remaining(Cursor* cursor) noexcept nogil:
    return cursor.end - cursor.position


cdef inline int seek(Cursor* cursor, uint64_t position) except -1 nogil:
    if position > cursor.end:
        with gil:
            raise damaged(f"offset {position:#x} lies past the end of the data")
    cursor.position = position
    return 0


cdef inline int skip(Cursor* cursor, uint64_t size) except -1 nogil:
    if size > remaining(cursor):
        return overrun(cursor)
    cursor.position += size
    return 0


cdef inline int skip_array(Cursor* cursor, uint64_t count, uint64_t item_size) except -1 nogil:
    if item_size and count > remaining(cursor) // item_size:
        return overrun(cursor)
    cursor.position += count * item_size
    return 0


cdef inline uint64_t read_uint(Cursor* cursor, uint64_t size) except? 0x5EED5EED5EED nogil:
    """An integer of `size` bytes, at most 8."""
    cdef uint64_t value
    if not (0 < size <= 8 <= remaining(cursor)):
        return read_last_uint(cursor, size)
    memcpy(&value, cursor.data + cursor.position, 8)  # a copy of a fixed size needs no call
    cursor.position += size
    return value & (<uint64_t>-1 >> (64 - 8 * size))


cdef inline uint64_t read_last_uint(Cursor* cursor, uint64_t size) except? 0x5EED5EED5EED nogil:
    cdef uint64_t value = 0
    if size > 8 or size > remaining(cursor):
        overrun(cursor)
    memcpy(&value, cursor.data + cursor.position, size)
    cursor.position += size
    return value


cdef inline uint64_t read_uleb(Cursor* cursor) except? 0x5EED5EED5EED nogil:
    """An unsigned LEB128 number. It may be padded with zeros, but must fit 64 bits."""
    if cursor.position < cursor.end and cursor.data[cursor.position] < 0x80:
        cursor.position += 1
        return cursor.data[cursor.position - 1]
    return read_long_uleb(cursor)


cdef inline uint64_t read_long_uleb(Cursor* cursor) except? 0x5EED5EED5EED nogil:
    cdef uint64_t value = 0, shift = 0, byte = 0x80, start = cursor.position
    while byte & 0x80:
        if cursor.position == cursor.end:
            overrun(cursor)
        byte = cursor.data[cursor.position]
        cursor.position += 1
        if shift >= 63 and byte & 0x7F > (shift == 63):
            too_large(start)
        value |= (byte & 0x7F) << (shift & 63)
        shift += 7
    return value


cdef inline int64_t read_sleb(Cursor* cursor) except? 0x5EED5EED5EED nogil:
    cdef uint64_t value = 0, shift = 0, byte = 0x80
    while byte & 0x80:
        byte = read_uint(cursor, 1)
        if shift < 64:
            value |= (byte & 0x7F) << shift
        shift += 7
    if shift < 64 and byte & 0x40:
        value |= ~(<uint64_t>0) << shift
    return <int64_t>value


cdef inline int64_t skip_string(Cursor* cursor) except -1 nogil:
    """Moves past a NUL-terminated string and returns its length."""
    cdef const uint8_t* start = cursor.data + cursor.position
    cdef const uint8_t* nul = NULL
    if remaining(cursor):
        nul = <const uint8_t*>memchr(start, 0, remaining(cursor))
    if nul == NULL:
        return overrun(cursor)
    cursor.position += nul - start + 1
    return nul - start
