# cython: language_level=3, boundscheck=True, wraparound=False, cdivision=True
"""The loops over the rows of a ContextTable, which are many more than the nodes of the trie."""

from libc.stdint cimport int32_t, uint8_t, uint64_t

import numpy as np

UNPLACED = -1


cdef class RowTree:
    cdef const Py_ssize_t[::1] children, first, steps
    cdef const uint8_t[::1] has_samples
    cdef const int32_t[::1] first_ranks
    cdef const uint64_t[::1] first_counts, heads, totals, calls
    cdef int32_t[::1] node_of
    cdef readonly object nodes

    def __init__(self, table, steps, children, first_ranks, first_counts):
        self.children, self.steps = children, steps
        self.first = np.searchsorted(table.parents[children], np.arange(len(steps) + 1))
        self.has_samples = table.has_samples.view(np.uint8)
        self.first_ranks, self.first_counts = first_ranks, first_counts
        self.heads, self.totals, self.calls = table.heads, table.totals, table.calls
        self.node_of = self.nodes = np.full(len(steps), UNPLACED, np.int32)

    def breadth_first(self):
        result = np.zeros(self.steps.shape[0], np.intp)
        cdef Py_ssize_t[::1] order = result
        cdef Py_ssize_t done, index, size = 1
        for done in range(order.shape[0]):
            for index in range(self.first[order[done]], self.first[order[done] + 1]):
                order[size] = self.children[index]
                size += 1
        return result

    def children_by_step(self, list rows):
        cdef dict groups = {}
        cdef Py_ssize_t row, index
        for row in rows:
            for index in range(self.first[row], self.first[row + 1]):
                step = self.steps[self.children[index]]
                group = groups.get(step)
                if group is None:
                    group = groups[step] = []
                (<list>group).append(self.children[index])
        return groups

    def place(self, list rows, int32_t node):
        cdef Py_ssize_t row, owner = -1
        for row in rows:
            self.node_of[row] = node
            if owner < 0 and self.has_samples[row]:
                owner = row
        return None if owner < 0 else owner

    def sums(self, list rows):
        cdef uint64_t head = 0, total = 0, calls = 0, first_count = 0
        cdef int32_t lowest = 2**31 - 1
        cdef Py_ssize_t row
        for row in rows:
            head += self.heads[row]
            total += self.totals[row]
            calls += self.calls[row]
            if self.first_ranks[row] < lowest:
                lowest, first_count = self.first_ranks[row], 0
            if self.first_ranks[row] == lowest:
                first_count += self.first_counts[row]
        return head, first_count, total, calls
