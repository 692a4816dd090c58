from libc.stdint cimport UINT64_MAX, uint64_t


cdef inline uint64_t saturating_sum(uint64_t one, uint64_t other) noexcept nogil:
    """Counts stop at the largest that a file can hold, as in LLVM."""
    return UINT64_MAX if other > UINT64_MAX - one else one + other


cdef inline Py_ssize_t first_at_least(
    const uint64_t* values, Py_ssize_t start, Py_ssize_t stop, uint64_t least
) noexcept nogil:
    """A binary search of ascending values. `stop` if all are lower."""
    cdef Py_ssize_t middle
    while start < stop:
        middle = start + (stop - start >> 1)
        if values[middle] < least:
            start = middle + 1
        else:
            stop = middle
    return start
