# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Shortens lists of callers, which are addresses or numbered frames: folds recursion, cuts depth."""

from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, malloc

UNLIMITED = -1


def shorten(tuple callers, max_period, max_depth):
    """`callers` go from the outermost inwards; the innermost are kept.

    Folding turns `a a b c b c d` into `a b c d`. As in llvm-profgen, each period gets one scan.
    """
    cdef int64_t size = len(callers), index, period = 1, first = 0
    cdef int64_t longest = size if max_period < 0 else min(max_period, len(callers))
    cdef uint64_t* frames = <uint64_t*>malloc((size + 1) * sizeof(uint64_t))
    if frames == NULL:
        raise MemoryError
    try:
        for index in range(size):
            frames[index] = callers[index]
        while period <= longest and 2 * period <= size:
            size = fold_period(frames, size, period)
            period += 1
        if 0 <= max_depth < size:
            first = size - max_depth
        if size == len(callers):
            return callers[first:]
        return tuple([frames[index] for index in range(first, size)])
    finally:
        free(frames)


cdef int64_t fold_period(uint64_t* frames, int64_t size, int64_t period) noexcept:
    """Drops, in place, the first copy wherever `period` frames repeat. Returns the new size."""
    cdef int64_t start = 0, unmoved = 0, dropped = 0, index
    while start + 2 * period <= size:
        # Comparing backwards lets a mismatch rule out every window that holds it.
        index = start + period - 1
        while index >= start and frames[index] == frames[index + period]:
            index -= 1
        if index >= start:
            start = index + 1
            continue
        for index in range(unmoved, start):
            frames[index - dropped] = frames[index]
        dropped += period
        start += period
        unmoved = start
    for index in range(unmoved, size if dropped else 0):
        frames[index - dropped] = frames[index]
    return size - dropped
