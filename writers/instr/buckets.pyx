# cython: language_level=3
"""Encodes the buckets of an indexed profile's hash table.

    bucket:  u16 number of names, then an entry for each
    entry:   key, size of the name, size of its records, the name, its records
    record:  hash, number of counters, counters, [size of the bitmap, its bytes], value block

Numbers are little-endian words of 8 bytes, unless noted.
"""

from libc.stdint cimport UINT16_MAX, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from profgen.base.rows cimport append_row, first_row
from profgen.model.record_sizes cimport BITMAP, COUNTERS, SITES, VALUE_KINDS

from profgen.base.errors import ProfgenError
from profgen.model.instr import ValueKind


def append_buckets(bytearray out not None, profile, const int64_t[::1] order, bint has_bitmaps,
                   uint64_t[::1] offsets):
    """`order` has the rows by bucket, then name. `offsets` gets the position of each bucket."""
    cdef RecordEncoder encoder = RecordEncoder(out, profile, has_bitmaps)
    cdef list names = profile.records.names
    cdef const uint64_t[::1] keys = profile.records.guids
    cdef uint64_t bucket, size_at = 0, records_at = 0, size
    cdef uint16_t in_bucket = 0
    cdef int64_t row
    cdef bytes name = None
    for row in order:
        if names[row] != name:
            name, bucket = names[row], keys[row] % offsets.shape[0]
            if not offsets[bucket]:
                offsets[bucket], in_bucket = len(out), 0
                append_row(out, &in_bucket, 2)
            if in_bucket == UINT16_MAX:
                raise ProfgenError("too many names share a hash for an indexed profile; write text")
            in_bucket += 1
            overwrite(out, offsets[bucket], &in_bucket, 2)
            append_word(out, keys[row])
            append_word(out, len(name))
            size_at = len(out)
            append_word(out, 0)
            out += name
            records_at = len(out)
        encoder.append_record(row)
        size = len(out) - records_at
        overwrite(out, size_at, &size, 8)


cdef class RecordEncoder:
    cdef bytearray out
    cdef bint has_bitmaps
    cdef const uint64_t[::1] hashes, counters
    cdef const int64_t[:, ::1] sizes, starts
    cdef const uint8_t[::1] bitmap
    cdef list sites  # a SiteEncoder for each kind

    def __init__(self, out, profile, has_bitmaps):
        records = profile.records
        self.out, self.has_bitmaps = out, has_bitmaps
        self.hashes, self.sizes, self.starts = records.hashes, records.sizes, records.starts
        self.counters, self.bitmap = profile.counters, profile.bitmap
        self.sites = [SiteEncoder(profile, kind) for kind in ValueKind]

    cdef int append_record(self, int64_t row) except -1:
        cdef int64_t at, start = self.starts[row, BITMAP], counters = self.sizes[row, COUNTERS]
        append_word(self.out, self.hashes[row])
        append_word(self.out, counters)
        append_row(self.out, &self.counters[self.starts[row, COUNTERS]], 8 * counters)
        if self.has_bitmaps:
            append_word(self.out, self.sizes[row, BITMAP])
            for at in range(start, start + self.sizes[row, BITMAP]):
                append_word(self.out, self.bitmap[at])
        return self.append_value_block(row)

    cdef int append_value_block(self, int64_t row) except -1:
        """u32 size of the block, u32 number of kinds, then the sites of each kind that has any."""
        cdef uint32_t[2] head = [0, 0]
        cdef int64_t kind, sites, start = len(self.out)
        append_row(self.out, head, 8)
        for kind in range(VALUE_KINDS):
            sites = self.sizes[row, SITES + kind]
            if sites:
                head[1] += 1
                (<SiteEncoder>self.sites[kind]).append(self.out, self.starts[row, SITES + kind], sites)
        head[0] = len(self.out) - start
        overwrite(self.out, start, head, 8)
        return 0


cdef class SiteEncoder:
    cdef uint32_t kind
    cdef const int64_t[::1] bounds
    cdef const uint64_t[:, :] values

    def __init__(self, profile, kind):
        self.kind, self.bounds, self.values = kind, profile.site_bounds(kind), profile.values[kind]

    cdef int append(self, bytearray out, int64_t first, int64_t sites) except -1:
        """u32 kind, u32 number of sites, u8 number of values of each, padding, values and counts."""
        cdef uint32_t[2] head = [self.kind, sites]
        cdef int64_t site, at
        append_row(out, head, 8)
        for site in range(first, first + sites):
            out.append(self.bounds[site + 1] - self.bounds[site])
        out += bytes(-sites % 8)
        for at in range(self.bounds[first], self.bounds[first + sites]):
            append_word(out, self.values[1, at])
            append_word(out, self.values[2, at])
        return 0


cdef inline int append_word(bytearray out, uint64_t word) except -1:
    return append_row(out, &word, 8)


cdef inline void overwrite(bytearray out, uint64_t position, const void* data, size_t size) noexcept:
    memcpy(<char*>first_row(out) + position, data, size)
