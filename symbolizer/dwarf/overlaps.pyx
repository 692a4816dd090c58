# cython: language_level=3, boundscheck=False, wraparound=False
"""Who owns an address that several ranges cover, decided as LLVM decides it.

Ranges overlap by design when they nest, and by accident where a linker has folded or discarded
code. Both functions return the starts, ends and owners of pieces, by ascending start.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from heapq import heappop, heappush

import numpy as np


cdef inline void mark(int64_t[::1] tree, int64_t point) noexcept:
    """`tree` is a Fenwick tree of prefix maxima over the points that start a piece."""
    cdef int64_t node = point + 1
    while node < tree.shape[0] and tree[node] < point:
        tree[node] = point
        node += node & -node


cdef inline int64_t last_marked(int64_t[::1] tree, int64_t point) noexcept:
    cdef int64_t node = point + 1
    while node > 0 and tree[node] < 0:
        node -= node & -node
    return tree[node]


def nest_entries(ranges):
    """Each range, in file order, splits the piece that it starts in."""
    points, numbers = np.unique(np.append(ranges["start"], ranges["end"]), return_inverse=True)
    cdef const int64_t[::1] starts = numbers[: len(ranges)], ends = numbers[len(ranges) :]
    cdef const int64_t[:] owners = ranges["owner"]
    cdef int64_t[::1] tree = np.full(len(points) + 1, -1, np.int64)
    pieces = np.full((2, len(points)), -1, np.int64)
    cdef int64_t[::1] piece_ends = pieces[0], piece_owners = pieces[1]
    cdef int64_t index, start, end, around
    for index in range(starts.shape[0]):
        start, end = starts[index], ends[index]
        around = last_marked(tree, start)
        if around >= 0 and start < piece_ends[around]:
            if end < piece_ends[around]:
                piece_ends[end], piece_owners[end] = piece_ends[around], piece_owners[around]
                mark(tree, end)
            piece_ends[around] = start
        piece_ends[start], piece_owners[start] = end, owners[index]
        mark(tree, start)
    used = pieces[0] >= 0
    return points[used], points[pieces[0, used]], pieces[1, used]


def share_among_units(ranges):
    """A unit keeps the addresses for as long as it covers them; then the lowest one takes over."""
    units, numbers = np.unique(ranges["owner"], return_inverse=True)
    edges = np.append(ranges["start"], ranges["end"])
    order = np.argsort(edges, kind="stable")
    points = edges[order]
    cdef const uint64_t[::1] addresses = points
    cdef const int64_t[::1] edge_units = np.tile(numbers, 2)[order]
    cdef const uint8_t[::1] opens = (order < len(ranges)).view(np.uint8)
    cdef int64_t[::1] open_ranges = np.zeros(len(units), np.int64)
    found = np.full(len(points), -1, np.int64)
    cdef int64_t[::1] owners = found
    cdef int64_t index, owner = -1
    cdef list candidates = []
    for index in range(addresses.shape[0] - 1):
        open_ranges[edge_units[index]] += 1 if opens[index] else -1
        if opens[index]:
            heappush(candidates, edge_units[index])
        if addresses[index] == addresses[index + 1]:
            continue
        if owner < 0 or not open_ranges[owner]:
            while candidates and not open_ranges[<int64_t>candidates[0]]:
                heappop(candidates)
            owner = candidates[0] if candidates else -1
        owners[index] = owner
    used = np.flatnonzero(found >= 0)
    return points[used], points[used + 1], units[found[used]]
