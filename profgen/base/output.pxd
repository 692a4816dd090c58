# Appending to a Vector of bytes, which is how every kernel writes. `written` gives the result.

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from profgen.base.containers cimport Vector, prefer_huge_pages, reserve

cdef enum:
    LONGEST_ULEB = 10


cdef inline uint8_t* room(Vector output, uint64_t size) except NULL:
    """The next `size` bytes, for the caller to fill."""
    cdef uint64_t start = output.size
    return <uint8_t*>reserve(output, start + size) + start


cdef inline int put(Vector output, const void* data, uint64_t size) except -1:
    memcpy(room(output, size), data, size)
    return 0


cdef inline int put_bytes(Vector output, bytes data) except -1:
    return put(output, <const char*>data, len(data))


cdef inline int put_uint(Vector output, uint64_t value, uint64_t size) except -1:
    """A little-endian integer of `size` bytes, at most 8."""
    return put(output, &value, size)


cdef inline int put_uleb(Vector output, uint64_t value) except -1:
    cdef uint8_t* start = room(output, LONGEST_ULEB)
    cdef uint64_t size = 0
    while value > 0x7F:
        start[size] = value & 0x7F | 0x80
        value >>= 7
        size += 1
    start[size] = value
    output.size -= LONGEST_ULEB - 1 - size
    return 0


cdef inline int put_decimal(Vector output, uint64_t value) except -1:
    cdef uint8_t digits[20]
    cdef int start = 20
    if value < 10:
        room(output, 1)[0] = ord("0") + value
        return 0
    while value or start == 20:
        start -= 1
        digits[start] = ord("0") + value % 10
        value //= 10
    return put(output, digits + start, 20 - start)


cdef inline bytes written(Vector output):
    cdef bytes result = PyBytes_FromStringAndSize(NULL, output.size)
    prefer_huge_pages(<char*>result, output.size)
    memcpy(<char*>result, output.data, output.size)
    return result
