# cython: language_level=3, boundscheck=True, wraparound=False, cdivision=True
"""Spells out call stacks and inline stacks as frames, shortens them, and numbers the contexts.

A frame is `name << 32 | site`, where the site is an index into a table of locations.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

from profgen.base.containers cimport Vector, append, reserve
from profgen.counting.contexts.recursion cimport shorten_in_place
from profgen.model.node_numbers cimport NO_LOCATION, ROOT, Key, NodeNumbers


cdef struct Descent:
    uint64_t frame
    Py_ssize_t context


cdef class ContextNumbers(NodeNumbers):
    cdef const Py_ssize_t[::1] parents, names, sites
    cdef const uint8_t[::1] is_cut
    cdef const uint64_t[::1] locations
    cdef Vector callers  # of the current stack, innermost first
    cdef Vector trail  # the descents to the last context

    def number_contexts(
        self,
        tree,
        calls,
        const Py_ssize_t[:] stacks,
        const Py_ssize_t[:] instances,
        int64_t max_period,
        int64_t max_depth,
    ):
        self.parents, self.names, self.sites, self.is_cut, self.locations = tree
        cdef const Py_ssize_t[:] outer_calls = calls[0], call_instances = calls[1]
        cdef const Py_ssize_t[:] call_sites = calls[2]
        self.callers, self.trail = Vector(8), Vector(sizeof(Descent))
        cdef Vector own = Vector(8), path = Vector(8)
        result = np.empty(stacks.shape[0], np.intp)
        cdef Py_ssize_t[::1] contexts = result
        cdef Py_ssize_t row, call, instance
        cdef bint is_whole
        for row in range(stacks.shape[0]):
            if not row or stacks[row] != stacks[row - 1]:
                self.callers.size, call = 0, stacks[row]
                while call >= 0 and call_instances[call] != ROOT:
                    instance = call_instances[call]
                    push(self.callers, <uint64_t>self.names[instance] << 32 | call_sites[call])
                    call = outer_calls[call] if self.spell(instance, self.callers) else -1
            own.size = path.size = 0
            is_whole = self.spell(instances[row], own)
            if is_whole:
                push_reversed(path, self.callers)
            push_reversed(path, own)
            path.size = shorten_in_place(<uint64_t*>path.data, path.size, max_period, max_depth)
            push(path, <uint64_t>self.names[instances[row]] << 32)
            contexts[row] = self.descend(<uint64_t*>path.data, path.size)
        return result

    cdef int spell(self, Py_ssize_t instance, Vector frames) except -1:
        """Adds the frames around the instance. Returns whether its real callers are known."""
        cdef Py_ssize_t parent = self.parents[instance]
        while parent > ROOT:
            push(frames, <uint64_t>self.names[parent] << 32 | self.sites[instance])
            instance, parent = parent, self.parents[parent]
        return not self.is_cut[instance]

    cdef Py_ssize_t descend(self, const uint64_t* frames, uint64_t size) except -1:
        """Goes on from the frames that this context shares with the last one."""
        cdef Descent* trail = <Descent*>self.trail.data
        cdef uint64_t index, site, shared = 0
        while shared < min(size, self.trail.size) and frames[shared] == trail[shared].frame:
            shared += 1
        cdef Py_ssize_t context = trail[shared - 1].context if shared else ROOT
        trail = <Descent*>reserve(self.trail, size)
        for index in range(shared, size):
            site = self.locations[<uint32_t>frames[index - 1]] if index else NO_LOCATION
            context = self.number(Key(context, site, frames[index] >> 32, False))
            trail[index] = Descent(frames[index], context)
        return context


cdef inline int push(Vector frames, uint64_t frame) except -1:
    (<uint64_t*>append(frames))[0] = frame
    return 0


cdef inline int push_reversed(Vector frames, Vector more) except -1:
    cdef uint64_t index, end = frames.size + more.size
    if more.size:
        reserve(frames, end)
    for index in range(more.size):
        (<uint64_t*>frames.data)[end - 1 - index] = (<uint64_t*>more.data)[index]
    return 0
