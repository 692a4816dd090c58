# cython: language_level=3, boundscheck=True, wraparound=False, cdivision=True
"""A tree of inline stacks read from the inside out, which grows only where it is asked."""

from libc.stdint cimport int64_t, uint64_t

import numpy as np

from profgen.base.containers cimport Vector, append
from profgen.model.node_numbers cimport NO_LOCATION, ROOT, Key, NodeNumbers

cdef enum:
    UNKNOWN = -1
    NO_STACK = -1


cdef struct Suffix:
    int64_t size  # of the stack that is just these frames, or UNKNOWN
    Py_ssize_t waiting  # the first of the longer stacks that have not moved on to a child
    Py_ssize_t first_child  # in sibling order, or ROOT
    uint64_t first_rank


cdef class Suffixes(NodeNumbers):
    cdef const Py_ssize_t[::1] parents, names
    cdef const uint64_t[::1] sites, sizes, ranks
    cdef Py_ssize_t[::1] reached, next_waiting  # for each stack
    cdef Vector suffixes

    def __init__(self, nodes, leaves, sizes, ranks, const uint64_t[::1] leaf_ranks):
        self.parents, self.sites, self.names = nodes.parents, nodes.sites, nodes.names
        self.sizes, self.ranks = sizes, ranks
        self.reached, self.next_waiting = leaves.copy(), np.empty_like(leaves)
        self.suffixes = Vector(sizeof(Suffix))
        (<Suffix*>append(self.suffixes))[0] = Suffix(UNKNOWN, NO_STACK, ROOT, 0)
        cdef Py_ssize_t stack, leaf
        for stack in range(self.reached.shape[0]):
            leaf = self.reached[stack]
            self.move(stack, ROOT, NO_LOCATION, leaf_ranks[leaf])

    def size(self, tuple frames):
        cdef Py_ssize_t longer, suffix = ROOT
        cdef int64_t size = UNKNOWN
        while frames is not None:
            site, name, frames = frames
            self.expand(suffix)
            longer = self.find(Key(suffix, site, name, False))
            if longer == ROOT:
                break
            suffix = longer
            size = size if self.at(suffix).size == UNKNOWN else self.at(suffix).size
        while size == UNKNOWN:
            self.expand(suffix)
            suffix = self.at(suffix).first_child
            size = self.at(suffix).size if suffix != ROOT else 0
        return size

    cdef Suffix* at(self, Py_ssize_t suffix) noexcept:
        return <Suffix*>self.suffixes.data + suffix

    cdef int expand(self, Py_ssize_t suffix) except -1:
        """Moves its waiting stacks on, by their next callers."""
        cdef Py_ssize_t stack, callee
        while self.at(suffix).waiting != NO_STACK:
            stack = self.at(suffix).waiting
            self.at(suffix).waiting, callee = self.next_waiting[stack], self.reached[stack]
            self.reached[stack] = self.parents[callee]
            self.move(stack, suffix, self.sites[callee], self.ranks[callee])
        return 0

    cdef int move(self, Py_ssize_t stack, Py_ssize_t suffix, uint64_t site, uint64_t rank) except -1:
        cdef Py_ssize_t frame = self.reached[stack]
        cdef Py_ssize_t number = self.number(Key(suffix, site, self.names[frame], False))
        if number == <Py_ssize_t>self.suffixes.size:
            (<Suffix*>append(self.suffixes))[0] = Suffix(UNKNOWN, NO_STACK, ROOT, 0)
            if self.at(suffix).first_child == ROOT or rank < self.at(suffix).first_rank:
                self.at(suffix).first_child, self.at(suffix).first_rank = number, rank
        cdef Suffix* longer = self.at(number)
        if self.parents[frame] == ROOT:
            longer.size = max(longer.size, 0) + self.sizes[stack]
        else:
            self.next_waiting[stack], longer.waiting = longer.waiting, stack
        return 0
