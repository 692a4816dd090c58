# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Sorts and adds up a table of counts: first by node, by counting, then each node's few rows.

The benchmark `rust-stacks` needs this kernel: with `reduce_by`, it takes 6 to 8% longer.
"""

from libc.stdint cimport uint8_t, uint64_t

import numpy as np

from profgen.model.counts cimport saturating_sum

cdef enum:
    FEW = 12  # rows, which are sorted by insertion


cdef struct Table:
    uint64_t* locations
    uint64_t* names  # NULL for bodies
    uint64_t* counts


def reduce_rows(table, const Py_ssize_t[::1] places, uint8_t[::1] overflowed, *, bint highest):
    cdef const Py_ssize_t[:] nodes = table.nodes
    cdef const uint64_t[:] locations = table.locations, counts = table.counts
    cdef bint has_names = len(table) == 4
    cdef const uint64_t[:] names = table.names.view(np.uint64) if has_names else counts
    cdef Py_ssize_t row, place, size = overflowed.shape[0], length = nodes.shape[0]
    if not length:
        return table
    if not length == locations.shape[0] == names.shape[0] == counts.shape[0]:
        raise ValueError("the columns differ in length")
    for row in range(length):
        place = nodes[row]
        if not (0 <= place < min(places.shape[0], size) and places[place] == place):
            break
        if row and place <= nodes[row - 1]:
            if place < nodes[row - 1] or locations[row] < locations[row - 1]:
                break
            if locations[row] == locations[row - 1] and not (has_names and names[row] > names[row - 1]):
                break
    else:  # no row moves, as with the bodies of most files
        return list(map(np.ascontiguousarray, table))
    cdef Py_ssize_t[::1] stops = np.zeros(size + 1, np.intp)
    for row in range(length):
        if not 0 <= nodes[row] < places.shape[0] or not -1 <= places[nodes[row]] < size:
            raise IndexError("a row has no place")
        stops[places[nodes[row]] + 1] += 1
    columns = [np.empty(length - stops[0] + 1, np.uint64) for _ in table]
    stops[0] = 0
    np.cumsum(stops, out=np.asarray(stops))
    cdef uint64_t* owners = start_of(columns[0])
    cdef Table rows = Table(start_of(columns[1]), NULL, start_of(columns[len(table) - 1]))
    if has_names:
        rows.names = start_of(columns[2])
    for row in range(length):
        place = places[nodes[row]]
        if place >= 0:
            rows.locations[stops[place]], rows.counts[stops[place]] = locations[row], counts[row]
            if has_names:
                rows.names[stops[place]] = names[row]
            stops[place] += 1

    cdef Py_ssize_t start = 0, kept = 0
    cdef uint64_t* count
    for place in range(size):
        sort(rows, start, stops[place])
        for row in range(start, stops[place]):
            if row == start or compare(rows, row, kept - 1):
                swap(rows, row, kept)
                owners[kept] = place
                kept += 1
                continue
            count = rows.counts + kept - 1
            if highest:
                count[0] = max(count[0], rows.counts[row])
            else:
                overflowed[place] |= count[0] + rows.counts[row] < count[0]
                count[0] = saturating_sum(count[0], rows.counts[row])
        start = stops[place]
    return [cut(columns.pop(0), kept).view(old.dtype) for old in table]


cdef uint64_t* start_of(uint64_t[::1] column) noexcept:
    return &column[0]


cdef cut(column, Py_ssize_t size):
    """Its start, as a copy if that frees much."""
    return column[:size].copy() if 2 * size < len(column) else column[:size]


cdef inline int compare(Table rows, Py_ssize_t one, Py_ssize_t other) noexcept:
    cdef uint64_t* keys = rows.locations
    if rows.names and keys[one] == keys[other]:
        keys = rows.names
    return (keys[one] > keys[other]) - (keys[one] < keys[other])


cdef inline void swap(Table rows, Py_ssize_t one, Py_ssize_t other) noexcept:
    rows.locations[one], rows.locations[other] = rows.locations[other], rows.locations[one]
    rows.counts[one], rows.counts[other] = rows.counts[other], rows.counts[one]
    if rows.names:
        rows.names[one], rows.names[other] = rows.names[other], rows.names[one]


cdef void sort(Table rows, Py_ssize_t start, Py_ssize_t stop) noexcept:
    """Quicksort that sets equal rows aside. It recurses on the smaller side, so 64 deep at most."""
    cdef Py_ssize_t row, less, greater
    cdef uint64_t chance = stop
    cdef int order
    while stop - start > FEW:
        chance = chance * 0x9E3779B97F4A7C15ULL + start + 1
        swap(rows, start, start + (chance >> 32) % (stop - start))
        less, row, greater = start, start + 1, stop  # the pivot and its equals are [less, row)
        while row < greater:
            order = compare(rows, row, less)
            if order > 0:
                greater -= 1
                swap(rows, row, greater)
                continue
            if order < 0:
                swap(rows, row, less)
                less += 1
            row += 1
        if less - start < stop - greater:
            sort(rows, start, less)
            start = greater
        else:
            sort(rows, greater, stop)
            stop = less
    for row in range(start + 1, stop):
        less = row
        while less > start and compare(rows, less - 1, less) > 0:
            swap(rows, less - 1, less)
            less -= 1
