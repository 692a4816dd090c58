# cython: language_level=3, boundscheck=True, wraparound=False, cdivision=True
"""Shortens lists of callers (addresses or numbered frames): folds recursion and limits depth."""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memmove

from profgen.base.containers cimport Vector, append

UNLIMITED = -1


def shortened_stacks(
    const Py_ssize_t[:] parents, const uint64_t[:] calls, contexts, max_period, max_depth
):
    cdef Vector frames = Vector(8)
    cdef int64_t period = min(max_period, len(calls)), depth = min(max_depth, len(calls))
    cdef int64_t index, context, size
    cdef uint64_t* kept
    for context in contexts:
        frames.size = 0
        while parents[context] != context:
            (<uint64_t*>append(frames))[0], context = calls[context], parents[context]
        kept, size = <uint64_t*>frames.data, frames.size
        for index in range(size // 2):
            kept[index], kept[size - 1 - index] = kept[size - 1 - index], kept[index]
        yield as_tuple(kept, shorten_in_place(kept, size, period, depth))


cdef tuple as_tuple(const uint64_t* frames, int64_t size):
    return tuple([frames[index] for index in range(size)])


cdef int64_t shorten_in_place(
    uint64_t* frames, int64_t size, int64_t max_period, int64_t max_depth
) noexcept:
    """The frames go from the outermost inwards; the innermost are kept. Returns the new size.

    Folding turns `a a b c b c d` into `a b c d`. As in llvm-profgen, each period gets one scan.
    """
    cdef int64_t period = 1
    while 2 * period <= size and not 0 <= max_period < period:
        size = fold_period(frames, size, period)
        period += 1
    if not 0 <= max_depth < size:
        return size
    memmove(frames, frames + size - max_depth, max_depth * sizeof(uint64_t))
    return max_depth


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
