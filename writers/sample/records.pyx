# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The columns of a FileOrder, and the walk through its records that every format makes."""

from profgen.base.containers cimport append
from profgen.base.search cimport first_at_least
from profgen.model.node_numbers cimport ROOT

from profgen.base.arrays import starts_of


cdef class TargetRows:
    def __init__(self, targets, node_count):
        nodes, self.locations, self.names, self.counts = targets
        self.starts = starts_of(nodes, node_count)

    cdef Span at(self, Py_ssize_t node, uint64_t location) noexcept:
        """The rows of one location."""
        cdef Py_ssize_t start, stop = self.starts[node + 1]
        start = stop = first_at_least(&self.locations[0], self.starts[node], stop, location)
        while stop < self.starts[node + 1] and self.locations[stop] == location:
            stop += 1
        return Span(start, stop)


cdef class RecordWriter:
    def __init__(self, order):
        nodes = order.nodes
        self.records, self.depths, self.keys = order.records, order.depths, order.keys
        self.inlinee_counts, self.body_starts = order.inlinee_counts, order.body_starts
        self.parents, self.sites, self.names = nodes.parents, nodes.sites, nodes.names
        self.totals, self.heads = nodes.totals, nodes.heads
        self.checksums, self.attributes = nodes.checksums, nodes.attributes
        self.locations, self.counts = order.bodies.locations, order.bodies.counts
        self.calls = TargetRows(order.calls, nodes.size)
        self.vtables = TargetRows(order.vtables, nodes.size)
        self.flat_contexts = order.flat_contexts
        self.output, self.stack = Output(1), Vector(sizeof(Py_ssize_t))

    cdef bytes walk(self):
        """Enters each record, and leaves it after those inlined into it. Returns the output."""
        cdef Py_ssize_t index, node
        for index in range(self.records.shape[0] + 1):
            node = self.records[index] if index < self.records.shape[0] else ROOT
            while <Py_ssize_t>self.stack.size > self.depths[node]:
                self.stack.size -= 1
                self.leave((<Py_ssize_t*>self.stack.data)[self.stack.size], node)
            if node != ROOT:
                self.enter(node)
                (<Py_ssize_t*>append(self.stack))[0] = node
        return self.output.take()

    cdef int enter(self, Py_ssize_t node) except -1:
        return 0

    cdef int leave(self, Py_ssize_t node, Py_ssize_t following) except -1:
        """`following` is the record to be entered next, or ROOT."""
        return 0

    cdef Py_ssize_t* path_to(self, Py_ssize_t node, Vector path) except NULL:
        """Fills `path` with the node and its callers, the outermost last."""
        path.size = 0
        while node != ROOT:
            (<Py_ssize_t*>append(path))[0] = node
            node = self.parents[node]
        return <Py_ssize_t*>path.data
