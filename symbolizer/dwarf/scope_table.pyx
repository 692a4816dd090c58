# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""Gives each distinct scope a number."""

from libc.stdint cimport uint64_t

from cpython.bytes cimport PyBytes_FromStringAndSize

import numpy as np

from profgen.base.containers cimport append, insert, lookup

SCOPE = np.dtype(
    [("parent", "i4"), ("name", "i4"), ("call_offset", "u4"), ("call_discriminator", "u4")]
)


cdef class ScopeTable:
    def __cinit__(self):
        self.scopes, self.numbers = Vector(sizeof(Scope)), HashMap()

    def __len__(self):
        return self.scopes.size

    cdef int32_t intern(self, Scope scope) except -1 nogil:
        cdef uint64_t first = <uint64_t><uint32_t>scope.parent << 32 | <uint32_t>scope.name
        cdef uint64_t second = <uint64_t>scope.call_offset << 32 | scope.call_discriminator
        cdef uint64_t number = lookup(self.numbers, first, second)
        if not number:
            (<Scope*>append(self.scopes))[0] = scope
            number = self.scopes.size
            insert(self.numbers, first, second, number)
        return number - 1

    def rows(self, uint64_t first=0):
        """A copy of the scopes, from this one on."""
        first = min(first, self.scopes.size)
        cdef uint64_t size = (self.scopes.size - first) * sizeof(Scope)
        data = PyBytes_FromStringAndSize(self.scopes.data + first * sizeof(Scope), size)
        return np.frombuffer(data, SCOPE)
