# Which of a unit's subroutines owns an address that several cover, decided as LLVM decides it:
# each range, in file order, splits the piece that it starts in.
#
# Ranges overlap by design when they nest, and by accident where a linker has discarded code.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from profgen.base.containers cimport Vector, append, reserve
from symbolizer.dwarf.ranges cimport Range


# From `address` up to the next boundary, `owner` is the innermost subroutine, or -1.
cdef struct Boundary:
    uint64_t address
    int32_t owner


# The start (at an even `number`) or the end of a range.
cdef struct Edge:
    uint64_t address
    uint32_t number


# An address at which some range starts or ends. Points are numbered in ascending order.
cdef struct Point:
    int32_t end  # the point where the piece that starts here ends; -1 if none starts here
    int32_t owner
    int32_t latest  # a Fenwick tree's node: the last piece to start among the points below it


cdef inline Edge* sort_edges(Edge* edges, Edge* spare, uint64_t count) noexcept nogil:
    """A radix sort by address, which ends in one of the two arrays."""
    cdef uint64_t places[256]
    cdef uint64_t index, differing = 0, total, shift
    for index in range(count):
        differing |= edges[index].address ^ edges[0].address
    for shift in range(0, 64, 8):
        if not differing >> shift & 0xFF:
            continue
        memset(places, 0, sizeof(places))
        for index in range(count):
            places[edges[index].address >> shift & 0xFF] += 1
        total = 0
        for index in range(256):
            places[index], total = total, total + places[index]
        for index in range(count):
            spare[places[edges[index].address >> shift & 0xFF]] = edges[index]
            places[edges[index].address >> shift & 0xFF] += 1
        edges, spare = spare, edges
    return edges


cdef inline void start_piece(
    Point* points, int32_t count, int32_t start, int32_t end, int32_t owner
) noexcept nogil:
    cdef int32_t node = start
    points[start].end, points[start].owner = end, owner
    while node < count and points[node].latest < start:
        points[node].latest = start
        node |= node + 1


cdef inline int32_t last_piece(Point* points, int32_t point) noexcept nogil:
    """The last point up to this one where a piece starts, or -1."""
    while point >= 0 and points[point].latest < 0:
        point = (point & (point + 1)) - 1
    return points[point].latest if point >= 0 else -1


cdef inline void split_pieces(
    Range* ranges, uint64_t range_count, int32_t* edge_points, Point* points, int32_t count
) noexcept nogil:
    cdef int32_t start, end, around
    cdef uint64_t index
    memset(points, -1, count * sizeof(Point))
    for index in range(range_count):
        start, end = edge_points[2 * index], edge_points[2 * index + 1]
        around = last_piece(points, start)
        if around >= 0 and start < points[around].end:
            if end < points[around].end:
                start_piece(points, count, end, points[around].end, points[around].owner)
            points[around].end = start
        start_piece(points, count, start, end, ranges[index].owner)


cdef inline int nest(Vector ranges, Vector boundaries, Vector scratch) except -1 nogil:
    """Appends ascending boundaries, from address 0. `scratch` has items of one byte."""
    cdef uint64_t index, size = 2 * ranges.size
    cdef Range* listed = <Range*>ranges.data
    cdef Edge* edges = <Edge*>reserve(scratch, size * (2 * sizeof(Edge) + sizeof(int32_t)))
    cdef int32_t* edge_points = <int32_t*>(edges + 2 * size)
    for index in range(ranges.size):
        edges[2 * index] = Edge(listed[index].start, 2 * index)
        edges[2 * index + 1] = Edge(listed[index].end, 2 * index + 1)
    cdef Edge* ordered = sort_edges(edges, edges + size, size)
    cdef Point* points = <Point*>(edges + size if ordered == edges else edges)
    cdef int32_t point, count = 0, end = -1
    for index in range(size):
        if count == 0 or ordered[index].address != ordered[count - 1].address:
            ordered[count].address = ordered[index].address
            count += 1
        edge_points[ordered[index].number] = count - 1
    split_pieces(listed, ranges.size, edge_points, points, count)
    (<Boundary*>append(boundaries))[0] = Boundary(0, -1)
    for point in range(count):
        if points[point].end >= 0:
            end = points[point].end
        elif point != end:
            continue
        (<Boundary*>append(boundaries))[0] = Boundary(ordered[point].address, points[point].owner)
    return 0
