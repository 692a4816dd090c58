# cython: language_level=3, boundscheck=True, wraparound=False, cdivision=True
"""Loops up and down a forest that is a column of parents, which numpy cannot do in one step."""

from libc.stdint cimport uint8_t, uint64_t

import numpy as np

from profgen.model.counts cimport saturating_sum


def subtree_sums(const Py_ssize_t[:] parents, values):
    result = np.array(values, np.uint64)
    cdef uint64_t[::1] sums = result
    cdef Py_ssize_t node
    for node in reversed(range(parents.shape[0])):
        if parents[node] >= 0:
            sums[parents[node]] = saturating_sum(sums[parents[node]], sums[node])
    return result


def path_sums(const Py_ssize_t[:] parents, values):
    result = np.array(values, np.intp)
    cdef Py_ssize_t[::1] sums = result
    cdef Py_ssize_t node
    for node in range(parents.shape[0]):
        if parents[node] >= 0:
            sums[node] += sums[parents[node]]
    return result


def elder_sums(const Py_ssize_t[:] parents, const Py_ssize_t[:] values, const Py_ssize_t[:] by_age):
    result = np.zeros(parents.shape[0], np.intp)
    cdef Py_ssize_t[::1] sums = result, of_children = np.zeros_like(result)
    cdef Py_ssize_t index, node
    for index in range(by_age.shape[0]):
        node = by_age[index]
        if parents[node] >= 0:
            sums[node] = of_children[parents[node]]
            of_children[parents[node]] += values[node]
    return result


def nearest_marked(const Py_ssize_t[:] parents, const uint8_t[:] marks):
    result = np.arange(parents.shape[0])
    cdef Py_ssize_t[::1] found = result
    cdef Py_ssize_t node
    for node in range(parents.shape[0]):
        if not marks[node]:
            found[node] = found[parents[node]] if parents[node] >= 0 else -1
    return result


def outermost(const Py_ssize_t[:] order, const Py_ssize_t[:] sizes, keys):
    cdef const Py_ssize_t[:] key_of = keys
    cdef Py_ssize_t[::1] covered_until = np.zeros(keys.max(initial=0) + 1, np.intp)
    result = np.zeros(order.shape[0], bool)
    cdef uint8_t[::1] is_outermost = result
    cdef Py_ssize_t position, node
    for position in range(order.shape[0]):
        node = order[position]
        if position >= covered_until[key_of[node]]:
            is_outermost[node] = True
            covered_until[key_of[node]] = position + sizes[node]
    return result


def stale_records(
    const Py_ssize_t[:] parents, const Py_ssize_t[:] places, const uint64_t[:] checksums
):
    cdef uint64_t[::1] kept = np.zeros(np.max(places) + 1, np.uint64)
    result = np.zeros(places.shape[0], bool)
    cdef uint8_t[::1] is_stale = result
    cdef Py_ssize_t node, place
    for node in range(places.shape[0]):
        place = places[node]
        if parents[node] >= 0 and is_stale[parents[node]]:
            is_stale[node] = True
        elif place >= 0:
            kept[place] = kept[place] or checksums[node]
            is_stale[node] = kept[place] != checksums[node]
    return result
