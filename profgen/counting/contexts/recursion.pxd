from libc.stdint cimport int64_t, uint64_t

cdef int64_t shorten_in_place(
    uint64_t* frames, int64_t size, int64_t max_period, int64_t max_depth
) noexcept
