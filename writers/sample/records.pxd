from libc.stdint cimport uint64_t

from profgen.base.containers cimport Output, Vector


cdef struct Span:
    Py_ssize_t start, stop


cdef class TargetRows:
    cdef const Py_ssize_t[::1] names, starts
    cdef const uint64_t[::1] locations, counts
    cdef Span at(self, Py_ssize_t node, uint64_t location) noexcept


cdef class RecordWriter:
    cdef Output output
    cdef Vector stack
    cdef const Py_ssize_t[::1] records, depths, inlinee_counts, parents, names, keys, body_starts
    cdef const uint64_t[::1] sites, totals, heads, checksums, attributes, locations, counts
    cdef TargetRows calls, vtables
    cdef bint flat_contexts

    cdef bytes walk(self)
    cdef int enter(self, Py_ssize_t node) except -1
    cdef int leave(self, Py_ssize_t node, Py_ssize_t following) except -1
    cdef Py_ssize_t* path_to(self, Py_ssize_t node, Vector path) except NULL
