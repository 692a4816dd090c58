# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The records of LLVM's two binary formats: contexts, functions and metadata."""

from libc.stdint cimport uint64_t

import numpy as np

from profgen.base.containers cimport Vector
from profgen.base.output cimport put_uleb, written
from writers.sample.records cimport RecordWriter, Span, TargetRows


def ulebs(numbers):
    cdef Vector output = Vector(1)
    for number in numbers:
        put_uleb(output, number)
    return written(output)


def encode_contexts(order):
    cdef RecordWriter columns = RecordWriter(order)
    cdef const Py_ssize_t[::1] contexts = order.contexts
    cdef Vector output = columns.output, path = Vector(sizeof(Py_ssize_t))
    cdef Py_ssize_t* nodes
    cdef Py_ssize_t index, frame
    put_uleb(output, contexts.shape[0])
    for index in range(contexts.shape[0]):
        nodes = columns.path_to(contexts[index], path)
        put_uleb(output, path.size)
        for frame in reversed(range(<Py_ssize_t>path.size)):
            put_uleb(output, columns.names[nodes[frame]])
            put_location(output, columns.sites[nodes[frame - 1]] if frame else 0)
    return written(output)


def encode_functions(order, *, bint vtables):
    cdef FunctionWriter writer = FunctionWriter(order)
    offsets = np.zeros(order.nodes.size, np.intp)
    writer.has_vtables, writer.offsets = vtables, offsets
    return writer.walk(), offsets


def encode_metadata(order, *, bint checksums, bint attributes):
    cdef MetadataWriter writer = MetadataWriter(order)
    writer.has_checksums, writer.has_attributes = checksums, attributes
    return writer.walk()


cdef class FunctionWriter(RecordWriter):
    cdef bint has_vtables
    cdef Py_ssize_t[::1] offsets

    cdef int enter(self, Py_ssize_t node) except -1:
        cdef Vector output = self.output
        cdef Py_ssize_t row
        self.offsets[node] = output.size
        if self.depths[node]:
            put_location(output, self.sites[node])
        else:
            put_uleb(output, self.heads[node])
        put_uleb(output, self.keys[node])
        put_uleb(output, self.totals[node])
        put_uleb(output, self.body_starts[node + 1] - self.body_starts[node])
        for row in range(self.body_starts[node], self.body_starts[node + 1]):
            put_location(output, self.locations[row])
            put_uleb(output, self.counts[row])
            put_targets(output, self.calls, self.calls.at(node, self.locations[row]))
        return put_uleb(output, self.inlinee_counts[node])

    cdef int leave(self, Py_ssize_t node, Py_ssize_t following) except -1:
        if not self.has_vtables:
            return 0
        cdef TargetRows rows = self.vtables
        cdef Py_ssize_t row, start = rows.starts[node], stop = rows.starts[node + 1], places = 0
        cdef Span span
        for row in range(start, stop):
            places += row == start or rows.locations[row] != rows.locations[row - 1]
        put_uleb(self.output, places)
        while start < stop:
            span = rows.at(node, rows.locations[start])
            put_location(self.output, rows.locations[start])
            put_targets(self.output, rows, span)
            start = span.stop
        return 0


cdef class MetadataWriter(RecordWriter):
    cdef bint has_checksums, has_attributes

    cdef int enter(self, Py_ssize_t node) except -1:
        if self.depths[node]:
            if self.flat_contexts:
                return 0  # the format has no room for them
            put_location(self.output, self.sites[node])
        put_uleb(self.output, self.keys[node])
        if self.has_checksums:
            put_uleb(self.output, self.checksums[node])
        if self.has_attributes:
            put_uleb(self.output, self.attributes[node])
        if not self.flat_contexts:
            put_uleb(self.output, self.inlinee_counts[node])
        return 0


cdef int put_location(Vector output, uint64_t location) except -1:
    put_uleb(output, location >> 32)
    return put_uleb(output, location & 0xFFFFFFFFU)


cdef int put_targets(Vector output, TargetRows rows, Span span) except -1:
    cdef Py_ssize_t row
    put_uleb(output, span.stop - span.start)
    for row in range(span.start, span.stop):
        put_uleb(output, rows.names[row])
        put_uleb(output, rows.counts[row])
    return 0
