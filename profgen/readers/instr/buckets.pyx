# cython: language_level=3
"""Walks the buckets of an indexed profile's hash table.

A fault raises DamagedFile.
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from profgen.base.cursor cimport Cursor, cursor_over, read_uint, remaining, seek, skip, skip_array

import numpy as np

from profgen.base.errors import DamagedFile

cdef enum:
    SMALLEST_RECORD = 32  # hash, number of counters, one counter, an empty value block
    EMPTY_BLOCK = 8  # its size, and then no kinds of values

cdef enum:
    KEY, HASH, COUNTERS, BITMAP_BYTES, ENTRY_AT, BLOCK_AT, FIELDS


def read_buckets(const uint8_t[::1] data, uint64_t start, uint64_t end, uint64_t names,
                 bint has_bitmaps):
    """The records' names, a row for each of their other fields, their counters and bitmap bytes.

    The fields: key, hash, number of counters, number of bitmap bytes, offset of the name's entry,
    offset of the value block or 0 if that is empty.
    """
    cdef Cursor cursor = cursor_over(data[:end])
    cdef Walker walker = Walker(max(end, start) - start, has_bitmaps)
    cdef uint64_t in_bucket = 0, entry = start
    try:
        seek(&cursor, start)
        while names:
            entry = cursor.position
            in_bucket = in_bucket or read_uint(&cursor, 2)
            if not in_bucket:
                raise DamagedFile("impossible size")
            walker.read_entry(&cursor)
            in_bucket -= 1
            names -= 1
    except DamagedFile:
        raise DamagedFile("an entry of the hash table has an impossible size", entry) from None
    if in_bucket or remaining(&cursor) >= 8:
        raise DamagedFile("the hash table holds more than it states", cursor.position)
    return (
        walker.names,
        np.asarray(walker.fields)[:, : walker.records],
        np.asarray(walker.counters)[: walker.counters_used],
        np.asarray(walker.bitmap)[: walker.bitmap_used],
    )


cdef class Walker:
    cdef uint64_t[:, ::1] fields
    cdef uint64_t[::1] counters
    cdef uint8_t[::1] bitmap
    cdef list names
    cdef Py_ssize_t records, counters_used, bitmap_used
    cdef bint has_bitmaps

    def __init__(self, uint64_t size, bint has_bitmaps):
        """Makes room for the most that `size` bytes can hold. Unused pages are never touched."""
        self.fields = np.empty((FIELDS, size // SMALLEST_RECORD + 1), np.uint64)
        self.counters = np.empty(size // 8 + 1, np.uint64)
        self.bitmap = np.empty(size // 8, np.uint8)
        self.names = []
        self.has_bitmaps = has_bitmaps

    cdef int read_entry(self, Cursor* cursor) except -1:
        """One name, with a record for each of its hashes."""
        cdef uint64_t start = cursor.position
        cdef uint64_t key = read_uint(cursor, 8)
        cdef uint64_t name_size = read_uint(cursor, 8)
        cdef uint64_t data_size = read_uint(cursor, 8)
        if not (name_size and data_size):
            raise DamagedFile("impossible size")
        skip(cursor, name_size)
        cdef bytes name = cursor.data[cursor.position - name_size : cursor.position]
        cdef Cursor records = cursor[0]
        skip(cursor, data_size)
        records.end = cursor.position
        while remaining(&records):
            self.fields[KEY, self.records] = key
            self.names.append(name)
            self.fields[ENTRY_AT, self.records] = start
            self.read_record(&records)
            self.records += 1
        return 0

    cdef int read_record(self, Cursor* cursor) except -1:
        cdef uint64_t counters, bitmap = 0, block_size, word
        self.fields[HASH, self.records] = read_uint(cursor, 8)
        self.fields[COUNTERS, self.records] = counters = read_uint(cursor, 8)
        cdef const uint8_t* stored = cursor.data + cursor.position
        skip_array(cursor, counters, 8)
        memcpy(&self.counters[self.counters_used], stored, 8 * counters)
        self.counters_used += counters
        if self.has_bitmaps:
            bitmap = read_uint(cursor, 8)
        self.fields[BITMAP_BYTES, self.records] = bitmap
        for _ in range(bitmap):
            word = read_uint(cursor, 8)  # each byte is widened to a word
            self.bitmap[self.bitmap_used] = <uint8_t>word
            self.bitmap_used += 1
        word = read_uint(cursor, 8)
        self.fields[BLOCK_AT, self.records] = 0 if word == EMPTY_BLOCK else cursor.position - 8
        block_size = <uint32_t>word
        if not counters or block_size < EMPTY_BLOCK:
            raise DamagedFile("impossible size")
        return skip(cursor, block_size - 8)
