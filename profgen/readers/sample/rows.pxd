from libc.stdint cimport uint64_t

from profgen.base.containers cimport Vector
from profgen.model.node_numbers cimport Key, NodeNumbers

cdef enum:
    MAX_OFFSET = 0xFFFF


cdef struct Record:
    uint64_t exists, total, head, checksum, attributes


cdef struct Body:
    uint64_t node, location, count


cdef struct Target:
    uint64_t node, location, name, count


cdef class ProfileRows(NodeNumbers):
    cdef Vector records, bodies, calls, vtables
    cdef Record* record(self, Py_ssize_t node) except NULL
    cdef int add_sums(self, Py_ssize_t node, uint64_t total, uint64_t head) except -1


cdef inline bint is_location(uint64_t offset, uint64_t discriminator) noexcept:
    return offset <= MAX_OFFSET and discriminator >> 32 == 0
