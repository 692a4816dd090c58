# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""Gives each distinct scope a number."""

from libc.stdint cimport uint64_t

import numpy as np

from profgen.base.containers cimport append, contents, insert, lookup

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

    def row(self, uint64_t number):
        if number >= self.scopes.size:
            raise IndexError(number)
        cdef Scope* scope = <Scope*>self.scopes.data + number
        return scope.parent, scope.name, scope.call_offset, scope.call_discriminator

    def rows(self):
        """A copy of all scopes."""
        return np.frombuffer(contents(self.scopes), SCOPE)
