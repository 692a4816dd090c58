# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Sorts and joins many names by their bytes. An ASCII name is read where it lies.

The benchmark `probes` needs this kernel: its 250,000 names share long beginnings, which `sorted`
compares again and again.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.list cimport PyList_GET_ITEM
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH
from libc.string cimport memchr, memcpy

import numpy as np

from profgen.base.containers cimport Vector, append, prefer_huge_pages, prefetch, reserve

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t word) noexcept nogil

cdef enum:
    AHEAD = 8  # how many names early memory is fetched
    KEY_BYTES = 7


cdef struct Keyed:
    uint64_t key
    Py_ssize_t name


cdef struct Run:
    Py_ssize_t start, stop
    uint64_t depth  # the names agree in so many bytes, and their keys are of the next ones


@cython.final
cdef class NameList:
    def __init__(self, list names not None, encode=None):
        self.names, self.holders = Vector(sizeof(Name)), [names]
        cdef Py_ssize_t index, count = len(names)
        cdef Name* found = <Name*>reserve(self.names, count)
        for index in range(count):
            prefetch(PyList_GET_ITEM(names, min(index + AHEAD, count - 1)))
            name = names[index]
            if isinstance(name, str):
                if PyUnicode_IS_ASCII(name):
                    found[index] = Name(<uint8_t*>PyUnicode_DATA(name), PyUnicode_GET_LENGTH(name))
                    continue
                name = encode(name)
                self.holders.append(name)
            found[index] = Name(<bytes?>name, len(<bytes>name))

    def order(self):
        """Quicksort by a few bytes at a time: names that tie in those go on to the next."""
        cdef Py_ssize_t less, at, greater, count = self.names.size
        table = np.empty((count, 2), np.intp)
        table[:, 1] = np.arange(count)
        cdef Py_ssize_t[:, ::1] rows = table
        cdef Keyed* items = <Keyed*>&rows[0, 0]
        cdef Vector waiting = Vector(sizeof(Run))
        cdef const Name* names = <Name*>self.names.data
        cdef Run run
        cdef uint64_t pivot, chance = 1
        add_run(waiting, names, items, Run(0, count, 0))
        while waiting.size:
            waiting.size -= 1
            run = (<Run*>waiting.data)[waiting.size]
            chance = chance * 0x9E3779B97F4A7C15ULL + 1
            pivot = items[run.start + (chance >> 32) % (run.stop - run.start)].key
            less, at, greater = run.start, run.start, run.stop
            while at < greater:
                if items[at].key > pivot:
                    greater -= 1
                    items[at], items[greater] = items[greater], items[at]
                    continue
                if items[at].key < pivot:
                    items[at], items[less] = items[less], items[at]
                    less += 1
                at += 1
            if less - run.start > 1:
                (<Run*>append(waiting))[0] = Run(run.start, less, run.depth)
            if run.stop - greater > 1:
                (<Run*>append(waiting))[0] = Run(greater, run.stop, run.depth)
            if pivot & 0xFF > KEY_BYTES:
                add_run(waiting, names, items, Run(less, greater, run.depth + KEY_BYTES))
        return table[:, 1].copy()

    def terminated(self, const Py_ssize_t[::1] order):
        cdef Name* names = <Name*>self.names.data
        cdef Py_ssize_t at, size = 0, count = order.shape[0]
        for at in range(count):
            if not 0 <= order[at] < <Py_ssize_t>self.names.size:
                raise IndexError("no such name")
            size += names[order[at]].size + 1
        cdef bytes table = PyBytes_FromStringAndSize(NULL, size)
        cdef char* out = table
        cdef Name name
        prefer_huge_pages(out, size)
        for at in range(count):
            prefetch(names[order[min(at + AHEAD, count - 1)]].data)
            name = names[order[at]]
            if not name.size or memchr(name.data, 0, name.size) != NULL:
                return None
            memcpy(out, name.data, name.size + 1)  # str and bytes both end in a NUL
            out += name.size + 1
        return table


cdef int add_run(Vector waiting, const Name* names, Keyed* items, Run run) except -1:
    """Gives its names their keys, from the first depth at which they may differ."""
    cdef Py_ssize_t at
    cdef uint64_t differences
    while run.stop - run.start > 1:
        differences = 0
        for at in range(run.start, run.stop):
            if at + 2 * AHEAD < run.stop:
                prefetch(names + items[at + 2 * AHEAD].name)
                prefetch(names[items[at + AHEAD].name].data + run.depth)
            items[at].key = key_of(names[items[at].name], run.depth)
            differences |= items[at].key ^ items[run.start].key
        if differences or items[run.start].key & 0xFF <= KEY_BYTES:
            (<Run*>append(waiting))[0] = run
            break
        run.depth += KEY_BYTES
    return 0


cdef inline uint64_t key_of(Name name, uint64_t depth) noexcept:
    """The next bytes, big-endian. The low byte tells how many there are, or that more follow."""
    cdef uint64_t word = 0, left = name.size - depth
    if left > KEY_BYTES:
        memcpy(&word, name.data + depth, 8)
        return swap_bytes(word) | 0xFF
    memcpy(&word, name.data + depth, left)
    return swap_bytes(word) | left
