# cython: language_level=3, boundscheck=False, wraparound=False
"""Decodes runs of unsigned LEB128 numbers, which is what most of a binary profile is."""

from libc.stdint cimport uint8_t, uint64_t

from profgen.base.cursor cimport Cursor, cursor_over, read_uint, remaining, seek


def decode_numbers(const uint8_t[::1] data, uint64_t start, uint64_t limit):
    cdef Cursor cursor = cursor_over(data)
    cdef uint64_t value = 0, shift = 0, byte, end = start
    cdef list numbers = []
    seek(&cursor, start)
    while remaining(&cursor) and <uint64_t>len(numbers) < limit:
        byte = read_uint(&cursor, 1)
        if shift == 63 and byte > 1:
            break
        value |= (byte & 0x7F) << shift
        shift += 7
        if not byte & 0x80:
            numbers.append(value)
            value, shift, end = 0, 0, cursor.position
    return numbers, end
