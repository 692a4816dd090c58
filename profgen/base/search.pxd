# The binary search of all kernels. Python has `intervals.interval_at`.

from libc.stdint cimport int64_t, uint64_t


cdef inline int64_t last_at_most(
    const uint64_t* key, size_t stride, int64_t start, int64_t stop, uint64_t wanted
) noexcept nogil:
    """The last item in [start, stop) whose key is at most `wanted`, or else start - 1.

    `key` points at the key of item 0. The keys ascend, and lie `stride` bytes apart.
    """
    cdef int64_t middle
    while start < stop:
        middle = start + (stop - start >> 1)
        if (<const uint64_t*>(<const char*>key + middle * stride))[0] <= wanted:
            start = middle + 1
        else:
            stop = middle
    return start - 1


cdef inline int64_t first_at_least(
    const uint64_t* values, int64_t start, int64_t stop, uint64_t least
) noexcept nogil:
    """Of ascending values; `stop` if all are lower."""
    return last_at_most(values, sizeof(uint64_t), start, stop, least - 1) + 1 if least else start


cdef inline int64_t first_at_least_near(
    const uint64_t* values, int64_t size, uint64_t least, int64_t guess
) noexcept nogil:
    """As `first_at_least`, but quick if the result is at or just after `guess`, in [0, size]."""
    if guess and values[guess - 1] >= least:
        if guess == 1 or values[guess - 2] < least:
            return guess - 1
        return first_at_least(values, 0, size, least)
    cdef int64_t step = 1
    while guess + step <= size and values[guess + step - 1] < least:
        guess, step = guess + step, 4 * step
    return first_at_least(values, guess, min(guess + step - 1, size), least)
