# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The instructions that have been decoded so far. Threads share them, and need no GIL for that."""

cimport cython
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

import numpy as np

from profgen.base.containers cimport append, reserve
from profgen.base.cursor cimport Cursor, cursor_over, seek
from profgen.base.search cimport first_at_least, first_at_least_near
from symbolizer.code.sweep cimport Answer

cdef extern from "<string.h>":
    void* memmem(const void* text, size_t size, const void* wanted, size_t wanted_size) nogil


cdef struct Section:
    Cursor code
    uint64_t address


@cython.final
cdef class Stretches:
    def __cinit__(
        self, Sweeper sweeper not None, sections, bounds, section_numbers, amend, is_amended,
        bytes mark not None,
    ):
        self.sweeper, self.section_numbers = sweeper, section_numbers
        self.starts, self.ends = bounds
        self.amend, self.is_amended, self.mark = amend, is_amended, mark
        self.mark_bytes, self.mark_size = mark, len(mark)
        self.sections, self.answers = Vector(sizeof(Section)), Vector(sizeof(Answer))
        self.contents = [section.data for section in sections]
        for section, data in zip(sections, self.contents):
            (<Section*>append(self.sections))[0] = Section(cursor_over(data), section.address)
        self.count = self.starts.shape[0]
        self.table = <Stretch*>calloc(self.count + 1, sizeof(Stretch))
        if self.table == NULL:
            raise MemoryError

    def __dealloc__(self):
        cdef int64_t index
        for index in range(self.count if self.table else 0):
            free(self.table[index].addresses)
        free(self.table)

    cdef Stretch* get(self, int64_t index) except NULL nogil:
        with self.lock:
            if self.table[index].addresses == NULL:
                self.decode(index)
        return self.table + index

    cdef int decode(self, int64_t index) except -1 nogil:
        cdef Section section = (<Section*>self.sections.data)[self.section_numbers[index]]
        cdef uint64_t address = self.starts[index], size = self.ends[index] - address
        seek(&section.code, self.ends[index] - section.address)
        cdef uint64_t at, stop = section.code.position
        seek(&section.code, address - section.address)
        cdef Answer* answers = <Answer*>reserve(self.answers, size)
        cdef uint64_t count = self.sweeper.sweep(section.code, section.address, stop, answers)

        cdef Stretch* found = self.table + index
        found.addresses = <uint64_t*>malloc(count * (sizeof(uint64_t) + sizeof(Answer)) + 1)
        if found.addresses == NULL:
            raise MemoryError
        found.sizes = <uint8_t*>(found.addresses + count)
        found.kinds = found.sizes + count
        for at in range(count):
            found.addresses[found.count] = address
            found.sizes[found.count], found.kinds[found.count] = answers[at].size, answers[at].kind
            found.count += answers[at].size > 0
            address += answers[at].size or 1
        self.undecodable_bytes += count - found.count
        cdef const uint8_t* code = section.code.data + section.code.position
        if self.is_amended[index] or (
            self.mark_size and memmem(code, size, self.mark_bytes, self.mark_size) != NULL
        ):
            self.amend_kinds(index)
        return 0

    cdef int amend_kinds(self, int64_t index) except -1 with gil:
        cdef Stretch found = self.table[index]
        if found.count:
            addresses = np.asarray(<uint64_t[:found.count]>found.addresses)
            self.amend(index, addresses, np.asarray(<uint8_t[:found.count]>found.kinds))
        return 0

    def within(self, const uint64_t[::1] starts, const uint64_t[::1] ends):
        cdef Vector parts = Vector(sizeof(Stretch))
        cdef int64_t span, first, index = 0, total = 0, count = self.count
        cdef Stretch* whole
        cdef Stretch* part
        with nogil:
            for span in range(min(starts.shape[0], ends.shape[0]) if count else 0):
                index = first_at_least_near(&self.ends[0], count, starts[span] + 1, index)
                while index < count and self.starts[index] < ends[span]:
                    whole, part = self.get(index), <Stretch*>append(parts)
                    first = first_at_least(whole.addresses, 0, whole.count, starts[span])
                    part.addresses = whole.addresses + first
                    part.sizes, part.kinds = whole.sizes + first, whole.kinds + first
                    part.count = first_at_least(part.addresses, 0, whole.count - first, ends[span])
                    total += part.count
                    index += 1
        columns = np.empty(total, np.uint64), np.empty(total, np.uint8), np.empty(total, np.uint8)
        cdef uint64_t[::1] addresses = columns[0]
        cdef uint8_t[::1] sizes = columns[1], kinds = columns[2]
        first = 0
        with nogil:
            for index in range(<int64_t>parts.size):
                part = <Stretch*>parts.data + index
                memcpy(&addresses[first], part.addresses, part.count * sizeof(uint64_t))
                memcpy(&sizes[first], part.sizes, part.count)
                memcpy(&kinds[first], part.kinds, part.count)
                first += part.count
        return columns
