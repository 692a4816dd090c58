# cython: language_level=3, boundscheck=False, wraparound=False
"""Which unit owns an address that several cover, decided as LLVM decides it.

Units overlap where a linker has folded or discarded code.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from heapq import heappop, heappush

import numpy as np


def share_among_units(ranges):
    """A unit keeps the addresses for as long as it covers them; then the lowest one takes over.

    Returns the starts, ends and owners of pieces, by ascending start.
    """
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
