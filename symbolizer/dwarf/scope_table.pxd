from libc.stdint cimport int32_t, uint32_t

from profgen.base.containers cimport HashMap, Vector


cdef struct Scope:
    int32_t parent, name
    uint32_t call_offset, call_discriminator


cdef class ScopeTable:
    cdef Vector scopes
    cdef HashMap numbers

    cdef int32_t intern(self, Scope scope) except -1 nogil
