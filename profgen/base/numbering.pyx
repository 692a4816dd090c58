# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Numbers the distinct items of a list.

The benchmarks `probes` and `probes-stacks` need this kernel: a dictionary of their 250,000 names
waits for a cache miss on each one.
"""

from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject_Hash
from libc.stdint cimport uint64_t

import numpy as np

from profgen.base.containers cimport prefetch

cdef enum:
    AHEAD = 8  # how many items early memory is fetched


def first_occurrences(list items not None):
    cdef Py_ssize_t index, first, count = len(items)
    cdef int shift = 63 - len(items).bit_length()
    cdef uint64_t place, mask = <uint64_t>-1 >> shift
    result = np.empty(count, np.intp)
    cdef Py_ssize_t[::1] firsts = result
    cdef uint64_t[::1] hashes = np.zeros(count + AHEAD, np.uint64)
    cdef Py_ssize_t[::1] slots = np.zeros(mask + 1, np.intp)  # an index plus 1; 0 if free
    for index in range(count):
        prefetch(PyList_GET_ITEM(items, min(index + AHEAD, count - 1)))
        hashes[index] = <uint64_t>PyObject_Hash(items[index]) * 0x9E3779B97F4A7C15ULL
    for index in range(count):
        prefetch(&slots[hashes[index + AHEAD] >> shift])
        place = hashes[index] >> shift
        while slots[place]:
            first = slots[place] - 1
            if hashes[first] == hashes[index] and (
                items[first] is items[index] or items[first] == items[index]
            ):
                break
            place = (place + 1) & mask
        slots[place] = slots[place] or index + 1
        firsts[index] = slots[place] - 1
    return result


def taken(list items not None, const Py_ssize_t[:] indices):
    cdef Py_ssize_t index
    for index in range(indices.shape[0]):
        if not 0 <= indices[index] < len(items):
            raise IndexError("no such item")
    cdef list found = []
    for index in range(indices.shape[0]):
        if index + AHEAD < indices.shape[0]:
            prefetch(PyList_GET_ITEM(items, indices[index + AHEAD]))
        found.append(items[indices[index]])
    return found
