# The bounds-checked, little-endian cursor through which every kernel reads binary data.
# A read past the end raises ValueError with the position; the caller adds the file's name.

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


cdef inline int overrun(Cursor* cursor) except -1:
    raise ValueError(f"data ends too early at offset {cursor.position:#x}")


cdef inline uint64_t remaining(Cursor* cursor) noexcept:
    return cursor.end - cursor.position


cdef inline int seek(Cursor* cursor, uint64_t position) except -1:
    if position > cursor.end:
        raise ValueError(f"offset {position:#x} lies past the end of the data")
    cursor.position = position
    return 0


cdef inline int skip(Cursor* cursor, uint64_t size) except -1:
    if size > remaining(cursor):
        return overrun(cursor)
    cursor.position += size
    return 0


cdef inline int skip_array(Cursor* cursor, uint64_t count, uint64_t item_size) except -1:
    if item_size and count > remaining(cursor) // item_size:
        return overrun(cursor)
    cursor.position += count * item_size
    return 0


cdef inline uint64_t read_uint(Cursor* cursor, uint64_t size) except? 0xFFFFFFFFFFFFFFFF:
    """An integer of `size` bytes, at most 8."""
    cdef uint64_t value = 0
    if size > 8 or size > remaining(cursor):
        overrun(cursor)
    memcpy(&value, cursor.data + cursor.position, size)
    cursor.position += size
    return value


cdef inline uint64_t read_uleb(Cursor* cursor) except? 0xFFFFFFFFFFFFFFFF:
    cdef uint64_t value = 0, shift = 0, byte = 0x80
    while byte & 0x80:
        byte = read_uint(cursor, 1)
        if shift < 64:
            value |= (byte & 0x7F) << shift
        shift += 7
    return value


cdef inline int64_t read_sleb(Cursor* cursor) except? -1:
    cdef uint64_t value = 0, shift = 0, byte = 0x80
    while byte & 0x80:
        byte = read_uint(cursor, 1)
        if shift < 64:
            value |= (byte & 0x7F) << shift
        shift += 7
    if shift < 64 and byte & 0x40:
        value |= ~(<uint64_t>0) << shift
    return <int64_t>value


cdef inline int64_t skip_string(Cursor* cursor) except -1:
    """Moves past a NUL-terminated string and returns its length."""
    cdef const uint8_t* start = cursor.data + cursor.position
    cdef const uint8_t* nul = NULL
    if remaining(cursor):
        nul = <const uint8_t*>memchr(start, 0, remaining(cursor))
    if nul == NULL:
        return overrun(cursor)
    cursor.position += nul - start + 1
    return nul - start
