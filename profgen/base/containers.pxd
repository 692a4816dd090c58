from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t
from libc.string cimport memset


cdef extern from *:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #define advise_huge_pages(start, size) madvise(start, size, MADV_HUGEPAGE)
    #else
    #define advise_huge_pages(start, size) ((void)0)
    #endif
    """
    void advise_huge_pages(void* start, uint64_t size) noexcept nogil
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil


cdef enum:
    PAGE = 4096
    LARGE = 4 << 20


cdef inline void prefer_huge_pages(void* data, uint64_t size) noexcept nogil:
    """As numpy does for its arrays: faults and misses of small pages cost more than the work."""
    cdef uint64_t before = <uint64_t>data % PAGE
    if size >= LARGE:
        advise_huge_pages(<char*>data - before, before + size)


cdef struct Slot:
    uint64_t first
    uint64_t second
    uint64_t value  # 0 in a free slot


cdef class HashMap:
    cdef Slot* slots
    cdef uint64_t mask, size
    cdef int resize(self, uint64_t capacity) except -1 nogil
    cdef int clear(self) except -1 nogil
    cdef object counts(self)


cdef class Vector:
    cdef char* data
    cdef uint64_t item_size, size, capacity
    cdef int grow(self) except -1 nogil
    cdef list columns(self)


cdef class Output(Vector):
    cdef PyObject* holder
    cdef int resize(self, uint64_t capacity) except -1
    cdef bytes take(self)


cdef inline uint64_t home_of(uint64_t mask, uint64_t first, uint64_t second) noexcept nogil:
    """The slot at which the search for a key starts."""
    return ((first * 0x9E3779B97F4A7C15ULL + second) * 0xD6E8FEB86659FD93ULL >> 32) & mask


cdef inline Slot* probe(Slot* slots, uint64_t mask, uint64_t first, uint64_t second) noexcept nogil:
    """The slot that holds the key, or else the free one where it belongs."""
    cdef uint64_t index = home_of(mask, first, second)
    while slots[index].value and (slots[index].first != first or slots[index].second != second):
        index = (index + 1) & mask
    return slots + index


cdef inline uint64_t lookup(HashMap table, uint64_t first, uint64_t second) noexcept nogil:
    """The key's value, or 0."""
    return probe(table.slots, table.mask, first, second).value


cdef inline int insert(HashMap table, uint64_t first, uint64_t second, uint64_t value) except -1 nogil:
    """Adds a key that is not there yet. `value` is not 0."""
    if table.size * 2 > table.mask:
        table.resize((table.mask + 1) * 2)
    probe(table.slots, table.mask, first, second)[0] = Slot(first, second, value)
    table.size += 1
    return 0


cdef inline int add_count(HashMap table, uint64_t first, uint64_t second, uint64_t count) except -1 nogil:
    """Counts are stored one too high, so that a count of 0 still occupies its slot."""
    cdef Slot* slot = probe(table.slots, table.mask, first, second)
    if slot.value:
        slot.value += count
        return 0
    return insert(table, first, second, count + 1)


cdef inline void* append(Vector vector) except NULL nogil:
    """Room for a new item. Pointers to earlier items do not survive the call."""
    if vector.size == vector.capacity:
        vector.grow()
    vector.size += 1
    return vector.data + (vector.size - 1) * vector.item_size


cdef inline void* reserve(Vector vector, uint64_t size) except NULL nogil:
    """Sets the size, and returns the items."""
    while vector.capacity < size:
        vector.grow()
    vector.size = size
    return vector.data


cdef inline void* append_zeroed(Vector vector) except NULL nogil:
    return memset(append(vector), 0, vector.item_size)


cdef inline bytearray contents(Vector vector):
    """A copy of the items, for np.frombuffer."""
    return PyByteArray_FromStringAndSize(vector.data, vector.size * vector.item_size)
