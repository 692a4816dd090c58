# cython: language_level=3, boundscheck=False, wraparound=False
"""Searches for many values, each from where the last was found: addresses mostly come in order.

The benchmarks `lines` and `probes` need this kernel: np.searchsorted starts afresh for each value.
"""

from libc.stdint cimport UINT64_MAX, int64_t, uint64_t

import numpy as np

from profgen.base.search cimport first_at_least_near


def counts_below(const uint64_t[::1] values, const uint64_t[:] limits, bint or_equal=False):
    result = np.empty(limits.shape[0], np.intp)
    cdef Py_ssize_t[::1] counts = result
    cdef int64_t row, found = 0, size = values.shape[0]
    with nogil:
        for row in range(limits.shape[0]):
            if or_equal and limits[row] == UINT64_MAX:
                found = size
            else:
                found = first_at_least_near(&values[0], size, limits[row] + or_equal, found)
            counts[row] = found
    return result
