# cython: language_level=3, boundscheck=True, wraparound=False, cdivision=True
"""The loops over a trie node's members, which are many more than the nodes."""

from libc.stdint cimport UINT64_MAX, uint8_t, uint64_t

import numpy as np

UNPLACED = -1


cdef class Members:
    cdef const Py_ssize_t[::1] children, starts, steps
    cdef const uint8_t[::1] has_record
    cdef const uint64_t[::1] first_locations, first_counts, heads, totals, calls
    cdef Py_ssize_t[::1] node_of
    cdef uint8_t[::1] may_own_view
    cdef readonly object nodes, may_own

    def __init__(self, contexts, children, steps, firsts, calls):
        self.children, self.starts = children
        self.first_locations, self.first_counts = firsts
        self.has_record, self.heads = contexts.has_record, contexts.heads
        self.totals, self.steps, self.calls = contexts.totals, steps, calls
        self.node_of = self.nodes = np.full(len(steps), UNPLACED)
        self.may_own_view = self.may_own = contexts.has_record.copy()

    def breadth_first(self):
        result = np.zeros(self.steps.shape[0], np.intp)
        cdef Py_ssize_t[::1] order = result
        cdef Py_ssize_t done, index, size = 1
        for done in range(order.shape[0]):
            for index in range(self.starts[order[done]], self.starts[order[done] + 1]):
                order[size] = self.children[index]
                size += 1
        return result

    def children_by_step(self, list members):
        cdef dict groups = {}
        cdef Py_ssize_t member, index
        for member in members:
            for index in range(self.starts[member], self.starts[member + 1]):
                step = self.steps[self.children[index]]
                group = groups.get(step)
                if group is None:
                    group = groups[step] = []
                (<list>group).append(self.children[index])
        # One member's children are in order already.
        return dict(sorted(groups.items())) if len(members) > 1 and len(groups) > 1 else groups

    def place(self, list members, Py_ssize_t node):
        cdef Py_ssize_t member, owner = -1
        for member in members:
            self.node_of[member] = node
            if owner >= 0:
                self.may_own_view[member] = False
            elif self.has_record[member]:
                owner = member
        return None if owner < 0 else owner

    def entry_count(self, list members):
        cdef uint64_t head = 0, total = 0, calls = 0, first_count = 0, lowest = UINT64_MAX
        cdef Py_ssize_t member
        for member in members:
            head += self.heads[member]
            total += self.totals[member]
            calls += self.calls[member]
            if self.first_locations[member] < lowest:
                lowest, first_count = self.first_locations[member], 0
            if self.first_locations[member] == lowest:
                first_count += self.first_counts[member]
        return max(head or first_count or <uint64_t>(total > 0), calls)
