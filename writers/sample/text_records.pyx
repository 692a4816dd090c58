# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The lines of LLVM's text format."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

import numpy as np

from profgen.base.containers cimport Vector
from profgen.base.cursor cimport Cursor, cursor_over, skip_string
from profgen.base.output cimport put, put_bytes, put_decimal, room
from writers.sample.records cimport RecordWriter, Span


def encode_records(order, *, bint checksums):
    cdef TextWriter writer = TextWriter(order, order.name_table)
    writer.has_checksums = checksums
    return writer.walk()


cdef class TextWriter(RecordWriter):
    def __init__(self, order, bytes spellings not None):
        """`spellings` has one for each of the order's names, each followed by a NUL."""
        super().__init__(order)
        self.spellings, self.path = spellings, Vector(sizeof(Py_ssize_t))
        self.spelling_starts = np.zeros(order.name_count + 1, np.intp)
        cdef Cursor table = cursor_over(spellings)
        cdef Py_ssize_t name
        for name in range(order.name_count):
            skip_string(&table)
            self.spelling_starts[name + 1] = table.position

    cdef int enter(self, Py_ssize_t node) except -1:
        cdef Py_ssize_t row, depth = self.depths[node]
        if depth:
            self.put_label(depth, self.sites[node])
            self.put_named(self.names[node], self.totals[node])
        else:
            self.put_header(node)
        put(self.output, b"\n", 1)
        for row in range(self.body_starts[node], self.body_starts[node + 1]):
            self.put_label(depth + 1, self.locations[row])
            put_decimal(self.output, self.counts[row])
            self.put_calls(self.calls.at(node, self.locations[row]))
            put(self.output, b"\n", 1)
            self.put_vtables(node, self.locations[row])
        return 0

    cdef int leave(self, Py_ssize_t node, Py_ssize_t following) except -1:
        cdef Py_ssize_t depth = self.depths[node]
        if self.has_checksums:
            self.put_metadata(depth + 1, b"!CFGChecksum: ", self.checksums[node])
        if self.attributes[node]:
            self.put_metadata(depth + 1, b"!Attributes: ", self.attributes[node])
        # As in LLVM, a call site's vtables follow its last inlined record, even if a body record
        # has had them already.
        if self.ends_site(node, following):
            self.put_vtables(self.parents[node], self.sites[node])
        return 0

    cdef bint ends_site(self, Py_ssize_t node, Py_ssize_t following) noexcept:
        """Whether the node is the last that is inlined at its call site."""
        cdef Py_ssize_t depth = self.depths[node]
        return depth and (
            self.depths[following] != depth or self.sites[following] != self.sites[node]
        )

    cdef int put_header(self, Py_ssize_t node) except -1:
        put(self.output, b"[", self.flat_contexts)
        self.put_context(node)
        put(self.output, b"]", self.flat_contexts)
        self.put_count(self.totals[node])
        return self.put_count(self.heads[node])

    cdef int put_context(self, Py_ssize_t node) except -1:
        cdef Py_ssize_t* nodes = self.path_to(node, self.path)
        cdef Py_ssize_t frame
        for frame in reversed(range(1, <Py_ssize_t>self.path.size)):
            self.put_spelling(self.names[nodes[frame]])
            put(self.output, b":", 1)
            self.put_location(self.sites[nodes[frame - 1]])
            put(self.output, b" @ ", 3)
        return self.put_spelling(self.names[node])

    cdef int put_calls(self, Span calls) except -1:
        cdef Py_ssize_t call
        for call in range(calls.start, calls.stop):
            put(self.output, b" ", 1)
            self.put_named(self.calls.names[call], self.calls.counts[call])
        return 0

    cdef int put_vtables(self, Py_ssize_t node, uint64_t location) except -1:
        cdef Span span = self.vtables.at(node, location)
        cdef Py_ssize_t row
        if span.start == span.stop:
            return 0
        self.put_vtables_label(node, location)
        for row in range(span.start, span.stop):
            self.put_named(self.vtables.names[row], self.vtables.counts[row])
            put(self.output, b" ", 1)
        return put(self.output, b"\n", 1)

    cdef int put_vtables_label(self, Py_ssize_t node, uint64_t location) except -1:
        self.put_label(self.depths[node] + 1, location)
        return put(self.output, b"vtables ", 8)

    cdef int put_metadata(self, Py_ssize_t indent, bytes key, uint64_t value) except -1:
        memset(room(self.output, indent), ord(" "), indent)
        put_bytes(self.output, key)
        put_decimal(self.output, value)
        return put(self.output, b"\n", 1)

    cdef int put_label(self, Py_ssize_t indent, uint64_t location) except -1:
        memset(room(self.output, indent), ord(" "), indent)
        self.put_location(location)
        return put(self.output, b": ", 2)

    cdef int put_location(self, uint64_t location) except -1:
        put_decimal(self.output, location >> 32)
        if location & 0xFFFFFFFFU:
            put(self.output, b".", 1)
            put_decimal(self.output, location & 0xFFFFFFFFU)
        return 0

    cdef int put_named(self, Py_ssize_t name, uint64_t count) except -1:
        self.put_spelling(name)
        return self.put_count(count)

    cdef int put_spelling(self, Py_ssize_t name) except -1:
        cdef Py_ssize_t start = self.spelling_starts[name], stop = self.spelling_starts[name + 1] - 1
        return put(self.output, <const char*>self.spellings + start, stop - start)

    cdef int put_count(self, uint64_t count) except -1:
        put(self.output, b":", 1)
        return put_decimal(self.output, count)
