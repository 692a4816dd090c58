from libc.stdint cimport uint32_t, uint64_t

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


cdef struct Family:
    uint32_t children, youngest, elder  # how many it has, its last child, the sibling before it


cdef class NodeNumbers:
    cdef Vector keys, families
    cdef HashMap numbers  # of the children in large families
    cdef Py_ssize_t find(self, Key key) noexcept
    cdef Py_ssize_t number(self, Key key) except -1
    cdef Py_ssize_t add(self, Key key) except -1
