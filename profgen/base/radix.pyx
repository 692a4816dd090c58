# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""A stable sort by some of the bits, which for narrow keys beats a comparison of whole numbers."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

import numpy as np

cdef enum:
    MOST_BITS = 11  # in one pass, so that the buckets stay in the cache


def sorted_by_bits(numbers, int low):
    cdef int bits = int(numbers.max(initial=0)).bit_length() - low
    cdef int passes = (bits + MOST_BITS - 1) // MOST_BITS, turn
    if bits <= 0:
        return numbers
    cdef int width = (bits + passes - 1) // passes
    spare = np.empty_like(numbers)
    for turn in range(passes):
        distribute(numbers, spare, low + turn * width, (1 << width) - 1)
        numbers, spare = spare, numbers
    return numbers


cdef void distribute(uint64_t[::1] source, uint64_t[::1] target, int shift, uint64_t mask) noexcept:
    cdef Py_ssize_t[1 << MOST_BITS] starts
    cdef Py_ssize_t row, before = 0
    cdef uint64_t digit
    with nogil:
        memset(starts, 0, sizeof(starts))
        for row in range(source.shape[0]):
            starts[source[row] >> shift & mask] += 1
        for digit in range(mask + 1):
            starts[digit], before = before, before + starts[digit]
        for row in range(source.shape[0]):
            digit = source[row] >> shift & mask
            target[starts[digit]] = source[row]
            starts[digit] += 1
