# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The rows that a decoder appends. A record that comes twice adds up, as in LLVM."""

import numpy as np

from profgen.base.containers cimport append_zeroed
from profgen.model.counts cimport saturating_sum

from profgen.model.sample import Bodies, Nodes, SampleProfile, Targets


cdef class ProfileRows(NodeNumbers):
    def __cinit__(self):
        self.records, self.bodies = Vector(sizeof(Record)), Vector(sizeof(Body))
        self.calls, self.vtables = Vector(sizeof(Target)), Vector(sizeof(Target))

    cdef Record* record(self, Py_ssize_t node) except NULL:
        """Valid until the next call."""
        while self.records.size < self.keys.size:
            append_zeroed(self.records)
        return <Record*>self.records.data + node

    cdef int add_sums(self, Py_ssize_t node, uint64_t total, uint64_t head) except -1:
        cdef Record* record = self.record(node)
        record.exists = True
        record.total = saturating_sum(record.total, total)
        record.head = saturating_sum(record.head, head)
        return 0

    def draft(self, names, **traits):
        """Ends the reading."""
        self.record(0)
        self.numbers = self.families = None
        exists, totals, heads, checksums, attributes = self.records.columns()
        nodes = Nodes(*self.columns(), exists.astype(bool), totals, heads, checksums, attributes)
        owners, locations, counts = self.bodies.columns()
        bodies = Bodies(owners.view(np.intp), locations, counts)
        return SampleProfile(
            names, nodes, bodies, targets_in(self.calls), targets_in(self.vtables), **traits
        )


cdef targets_in(Vector rows):
    nodes, locations, names, counts = rows.columns()
    return Targets(nodes.view(np.intp), locations, names.view(np.intp), counts)
