# cython: language_level=3
"""Reads the head of a chunk of names: two LEB128 numbers."""

from libc.stdint cimport uint8_t, uint64_t

from profgen.base.cursor cimport Cursor, cursor_over, read_uleb, seek

from profgen.base.errors import DamagedFile


def read_chunk_head(const uint8_t[::1] data, uint64_t chunk, uint64_t end):
    """The size of the names, their compressed size or 0, and the offset at which they start."""
    cdef Cursor cursor = cursor_over(data[:end])
    try:
        seek(&cursor, chunk)
        plain_size = read_uleb(&cursor)
        packed_size = read_uleb(&cursor)
    except DamagedFile:
        raise DamagedFile("a chunk of names has no valid size", chunk) from None
    return plain_size, packed_size, cursor.position
