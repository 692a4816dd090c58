from libc.stdint cimport uint64_t

from profgen.base.containers cimport HashMap, Vector

cdef enum:
    ROOT = 0
    NO_NODE = -1
    NO_LOCATION = 0


cdef struct Key:
    Py_ssize_t parent
    uint64_t site
    Py_ssize_t name
    uint64_t inlined


cdef class NodeNumbers:
    cdef HashMap numbers
    cdef Vector keys
    cdef Py_ssize_t find(self, Key key) noexcept
    cdef Py_ssize_t number(self, Key key) except -1
