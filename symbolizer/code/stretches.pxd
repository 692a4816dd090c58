cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from profgen.base.containers cimport Vector
from symbolizer.code.sweep cimport Sweeper


cdef struct Stretch:
    # The instructions from one symbol to the next. All three columns are NULL until it is decoded.
    uint64_t* addresses
    uint8_t* sizes
    uint8_t* kinds
    int64_t count


@cython.final
cdef class Stretches:
    cdef Sweeper sweeper
    cdef list contents
    cdef const uint64_t[::1] starts, ends
    cdef const Py_ssize_t[::1] section_numbers
    cdef object amend
    cdef const uint8_t[::1] is_amended
    cdef bytes mark
    cdef const char* mark_bytes
    cdef int64_t mark_size, count
    cdef Vector sections
    cdef cython.pymutex lock  # over the fields below
    cdef Stretch* table
    cdef Vector answers
    cdef readonly uint64_t undecodable_bytes

    cdef Stretch* get(self, int64_t index) except NULL nogil
    cdef int decode(self, int64_t index) except -1 nogil
    cdef int amend_kinds(self, int64_t index) except -1 with gil
