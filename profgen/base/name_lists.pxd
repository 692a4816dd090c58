cimport cython
from libc.stdint cimport uint8_t, uint64_t

from profgen.base.containers cimport Vector


cdef struct Name:
    const uint8_t* data
    uint64_t size


@cython.final
cdef class NameList:
    cdef Vector names
    cdef list holders  # of the bytes
