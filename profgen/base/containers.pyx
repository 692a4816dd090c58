# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The hash table and the growing array that kernels share. Neither needs the GIL."""

from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.ref cimport Py_XDECREF
from libc.stdlib cimport calloc, free, realloc

import numpy as np

cdef extern from "Python.h":
    PyObject* new_bytes "PyBytes_FromStringAndSize"(const char* data, Py_ssize_t size) except NULL
    int resize_bytes "_PyBytes_Resize"(PyObject** holder, Py_ssize_t size) except -1

cdef enum:
    ITEMS_AT_ONCE = 1 << 12  # which stay in the cache while each of their fields is copied


cdef class HashMap:
    """Open addressing, from two 64-bit keys to a non-zero value."""

    def __cinit__(self):
        self.resize(256)

    def __dealloc__(self):
        free(self.slots)

    cdef int resize(self, uint64_t capacity) except -1 nogil:
        cdef Slot* slots = <Slot*>calloc(capacity, sizeof(Slot))
        cdef Slot* old
        cdef uint64_t index
        if slots == NULL:
            raise MemoryError
        prefer_huge_pages(slots, capacity * sizeof(Slot))
        for index in range(self.mask + 1 if self.size else 0):
            old = self.slots + index
            if old.value:
                probe(slots, capacity - 1, old.first, old.second)[0] = old[0]
        free(self.slots)
        self.slots = slots
        self.mask = capacity - 1
        return 0

    cdef int clear(self) except -1 nogil:
        self.size = 0
        return self.resize(256)

    cdef object counts(self):
        """Three rows: the first keys, the second keys, and what add_count has added up."""
        result = np.empty((3, self.size), np.uint64)
        cdef uint64_t[:, ::1] rows = result
        cdef uint64_t index, column = 0
        for index in range(self.mask + 1):
            if self.slots[index].value:
                rows[0, column] = self.slots[index].first
                rows[1, column] = self.slots[index].second
                rows[2, column] = self.slots[index].value - 1
                column += 1
        return result


cdef class Vector:
    def __cinit__(self, uint64_t item_size):
        self.item_size = item_size
        self.grow()

    def __dealloc__(self):
        free(self.data)

    cdef int grow(self) except -1 nogil:
        cdef uint64_t capacity = self.capacity * 2 or 64
        cdef char* data = <char*>realloc(self.data, capacity * self.item_size)
        if data == NULL:
            raise MemoryError
        prefer_huge_pages(data, capacity * self.item_size)
        self.data = data
        self.capacity = capacity
        return 0

    cdef list columns(self):
        """An array for each field of the items, whose fields are all 64-bit numbers."""
        items = PyMemoryView_FromMemory(self.data, self.size * self.item_size, PyBUF_READ)
        table = np.frombuffer(items, np.uint64).reshape(self.size, self.item_size // 8)
        columns = [np.empty(self.size, np.uint64) for _ in table.T]
        for start in range(0, self.size, ITEMS_AT_ONCE):
            for column, values in zip(columns, table[start : start + ITEMS_AT_ONCE].T):
                column[start : start + ITEMS_AT_ONCE] = values
        return columns


cdef class Output(Vector):
    """A Vector of bytes that grows inside a bytes object, so that a large result needs no copy."""

    def __cinit__(self, item_size):
        free(self.data)
        self.data, self.capacity = NULL, 0
        self.grow()

    def __dealloc__(self):
        Py_XDECREF(self.holder)
        self.data = NULL

    cdef int grow(self) except -1 nogil:
        with gil:
            return self.resize(self.capacity * 2 or 64)

    cdef int resize(self, uint64_t capacity) except -1:
        if self.holder == NULL:
            self.holder = new_bytes(NULL, capacity)
        resize_bytes(&self.holder, capacity)
        self.data, self.capacity = <bytes>self.holder, capacity
        prefer_huge_pages(self.data, capacity)
        return 0

    cdef bytes take(self):
        """Ends the writing."""
        self.resize(self.size)
        return <bytes>self.holder
