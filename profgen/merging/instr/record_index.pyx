# cython: language_level=3
"""Numbers the records of several profiles, so that those of one identity get one row."""

from libc.stdint cimport int64_t, uint64_t

from profgen.base.containers cimport HashMap, home_of, insert, lookup, prefetch

import numpy as np

cdef enum:
    AHEAD = 8  # how many records early memory is fetched


cdef class RecordIndex:
    cdef HashMap rows  # from GUID and hash to the row plus 1
    cdef readonly list names  # by row

    def __init__(self):
        self.rows, self.names = HashMap(), []

    def add(self, list names not None, const uint64_t[:] guids, const uint64_t[:] hashes):
        """The row of each record, and which of the records got a new row."""
        result, is_new = np.empty(len(names), np.int64), np.zeros(len(names), np.uint8)
        cdef int64_t[::1] rows = result
        cdef unsigned char[::1] new = is_new
        cdef uint64_t key, found
        cdef Py_ssize_t record, coming, last = len(names) - 1
        if self.rows.mask < 2 * <uint64_t>len(names):
            self.rows.resize(2 << len(names).bit_length())
        for record, name in enumerate(names):
            coming = min(record + AHEAD, last)
            prefetch(self.rows.slots + home_of(self.rows.mask, guids[coming], hashes[coming]))
            key = guids[record]
            found = lookup(self.rows, key, hashes[record])
            while found and self.names[found - 1] != name:  # another name with the same GUID
                key += 1
                found = lookup(self.rows, key, hashes[record])
            if not found:
                self.names.append(name)
                found, new[record] = len(self.names), True
                insert(self.rows, key, hashes[record], found)
            rows[record] = found - 1
        return result, np.flatnonzero(is_new)
