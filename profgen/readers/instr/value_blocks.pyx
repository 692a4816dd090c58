# cython: language_level=3
"""Decodes the value blocks of raw and indexed profiles.

A fault raises DamagedFile.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from profgen.base.cursor cimport Cursor, cursor_over, read_uint, remaining, seek, skip
from profgen.model.record_sizes cimport VALUE_KINDS

import numpy as np

from profgen.base.errors import DamagedFile

cdef enum:
    HEAD_SIZE = 8  # of a block, and of each kind in it
    ENTRY_SIZE = 16


def find_blocks(const uint8_t[::1] data, uint64_t position, Py_ssize_t count, bint big_endian):
    """Where each of `count` consecutive blocks starts, and then where the last one ends."""
    cdef Cursor cursor = cursor_over(data)
    starts = np.empty(count + 1, np.int64)
    cdef int64_t[::1] out = starts
    cdef Py_ssize_t number
    for number in range(count):
        out[number] = position
        position = enter_block(&cursor, position, big_endian)
    out[count] = position
    return starts


def read_blocks(const uint8_t[::1] data, const int64_t[::1] starts, bint big_endian):
    """Each block's number of sites by kind; and for each kind, three rows: site, value, count.

    The sites of a kind are numbered through all blocks. The blocks must not overlap.
    """
    cdef Cursor cursor = cursor_over(data), block
    cdef uint64_t size = 0, end
    cdef Py_ssize_t number
    for number in range(starts.shape[0]):
        size += enter_block(&cursor, starts[number], big_endian) - starts[number]
    site_counts = np.zeros((starts.shape[0], VALUE_KINDS), np.int64)
    entries = np.empty((VALUE_KINDS, 3, size // ENTRY_SIZE), np.uint64)
    cdef Decoder decoder = Decoder(site_counts, entries, big_endian)
    for number in range(starts.shape[0]):
        end = enter_block(&cursor, starts[number], big_endian)
        block = cursor
        block.end = end
        try:
            decoder.read_block(&block, number)
        except DamagedFile:
            raise DamagedFile("a value block disagrees with its own size", starts[number]) from None
    return site_counts, [entries[kind, :, : decoder.used[kind]] for kind in range(VALUE_KINDS)]


cdef class Decoder:
    cdef int64_t[:, ::1] site_counts
    cdef uint64_t[:, :, ::1] entries
    cdef uint64_t[VALUE_KINDS] sites_before
    cdef Py_ssize_t[VALUE_KINDS] used
    cdef bint big_endian

    def __init__(self, site_counts, entries, big_endian):
        self.site_counts, self.entries, self.big_endian = site_counts, entries, big_endian

    cdef int read_block(self, Cursor* block, Py_ssize_t number) except -1:
        cdef uint64_t kind, sites
        for _ in range(read_number(block, 4, self.big_endian)):
            kind = read_number(block, 4, self.big_endian)
            sites = read_number(block, 4, self.big_endian)
            if kind >= VALUE_KINDS or self.site_counts[number, kind]:
                raise DamagedFile("impossible size")
            self.site_counts[number, kind] = sites
            self.read_sites(block, kind, sites)
        if remaining(block):
            raise DamagedFile("impossible size")
        return 0

    cdef int read_sites(self, Cursor* block, uint64_t kind, uint64_t sites) except -1:
        cdef Cursor lengths = block[0]
        cdef uint64_t site, value, count
        skip(block, (sites + 7) // 8 * 8)
        for site in range(sites):
            for _ in range(read_uint(&lengths, 1)):
                value = read_number(block, 8, self.big_endian)
                count = read_number(block, 8, self.big_endian)
                self.entries[kind, 0, self.used[kind]] = self.sites_before[kind] + site
                self.entries[kind, 1, self.used[kind]] = value
                self.entries[kind, 2, self.used[kind]] = count
                self.used[kind] += 1
        self.sites_before[kind] += sites
        return 0


cdef int64_t enter_block(Cursor* cursor, uint64_t start, bint big_endian) except -1:
    """Moves past the size of the block at `start`, and returns where the block ends."""
    cdef uint64_t size = HEAD_SIZE
    seek(cursor, start)
    if remaining(cursor) >= HEAD_SIZE:
        size = read_number(cursor, 4, big_endian)
    if size < HEAD_SIZE or size % 8:
        raise DamagedFile(f"a value block has the impossible size {size}", start)
    if start + size > cursor.end:
        expected = f"at least {start + size} bytes expected, {cursor.end} found"
        raise DamagedFile(f"truncated in the values: {expected}", start)
    return start + size


cdef inline uint64_t read_number(
    Cursor* cursor, uint64_t size, bint big_endian
) except? 0xFFFFFFFFFFFFFFFF:
    cdef uint64_t value = 0
    if not big_endian:
        return read_uint(cursor, size)
    for _ in range(size):
        value = value << 8 | read_uint(cursor, 1)
    return value
