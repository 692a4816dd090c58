# cython: language_level=3
"""Encodes the buckets of an indexed profile's hash table.

    bucket:  u16 number of names, then an entry for each
    entry:   key, size of the name, size of its records, the name, its records
    record:  hash, number of counters, counters, [size of the bitmap, its bytes], value block

Numbers are little-endian words of 8 bytes, unless noted.
"""

from libc.stdint cimport UINT16_MAX, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from profgen.base.containers cimport Vector
from profgen.base.output cimport put, put_bytes, put_uint, written
from profgen.model.record_sizes cimport BITMAP, COUNTERS, SITES, VALUE_KINDS

from profgen.base.errors import ProfgenError
from profgen.model.instr import ValueKind

cdef enum:
    BYTES_AT_ONCE = 1 << 20  # that are copied to the file, which is so never held twice


def append_buckets(bytearray file not None, profile, const int64_t[::1] order, bint has_bitmaps,
                   uint64_t[::1] offsets):
    """`order` has the rows by bucket, then name. `offsets` gets the position of each bucket."""
    cdef Vector out = Vector(1)
    cdef RecordEncoder encoder = RecordEncoder(out, profile, has_bitmaps)
    cdef list names = profile.records.names
    cdef const uint64_t[::1] keys = profile.records.guids
    cdef uint64_t bucket, bucket_at = 0, size_at = 0, records_at = 0, size
    cdef uint16_t in_bucket = 0
    cdef int64_t row
    cdef bytes name = None
    for row in order:
        if names[row] != name:
            name, bucket = names[row], keys[row] % offsets.shape[0]
            if not offsets[bucket]:
                if out.size > BYTES_AT_ONCE:
                    file += written(out)
                    out.size = 0
                offsets[bucket], bucket_at, in_bucket = len(file) + out.size, out.size, 0
                put_uint(out, 0, 2)
            if in_bucket == UINT16_MAX:
                raise ProfgenError("too many names share a hash for an indexed profile; write text")
            in_bucket += 1
            memcpy(out.data + bucket_at, &in_bucket, 2)
            put_word(out, keys[row])
            put_word(out, len(name))
            size_at = out.size
            put_word(out, 0)
            put_bytes(out, name)
            records_at = out.size
        encoder.append_record(row)
        size = out.size - records_at
        memcpy(out.data + size_at, &size, 8)
    file += written(out)


cdef class RecordEncoder:
    cdef Vector out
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
        put_word(self.out, self.hashes[row])
        put_word(self.out, counters)
        put(self.out, &self.counters[self.starts[row, COUNTERS]], 8 * counters)
        if self.has_bitmaps:
            put_word(self.out, self.sizes[row, BITMAP])
            for at in range(start, start + self.sizes[row, BITMAP]):
                put_word(self.out, self.bitmap[at])
        return self.append_value_block(row)

    cdef int append_value_block(self, int64_t row) except -1:
        """u32 size of the block, u32 number of kinds, then the sites of each kind that has any."""
        cdef uint32_t[2] head = [0, 0]
        cdef int64_t kind, sites, start = self.out.size
        put(self.out, head, 8)
        for kind in range(VALUE_KINDS):
            sites = self.sizes[row, SITES + kind]
            if sites:
                head[1] += 1
                (<SiteEncoder>self.sites[kind]).append(self.out, self.starts[row, SITES + kind], sites)
        head[0] = self.out.size - start
        memcpy(self.out.data + start, head, 8)
        return 0


cdef class SiteEncoder:
    cdef uint32_t kind
    cdef const int64_t[::1] bounds
    cdef const uint64_t[:, :] values

    def __init__(self, profile, kind):
        self.kind, self.bounds, self.values = kind, profile.site_bounds(kind), profile.values[kind]

    cdef int append(self, Vector out, int64_t first, int64_t sites) except -1:
        """u32 kind, u32 number of sites, u8 number of values of each, padding, values and counts."""
        cdef uint32_t[2] head = [self.kind, sites]
        cdef int64_t site, at
        put(out, head, 8)
        for site in range(first, first + sites):
            put_uint(out, self.bounds[site + 1] - self.bounds[site], 1)
        put_uint(out, 0, -sites % 8)
        for at in range(self.bounds[first], self.bounds[first + sites]):
            put_word(out, self.values[1, at])
            put_word(out, self.values[2, at])
        return 0


cdef inline int put_word(Vector out, uint64_t word) except -1:
    return put_uint(out, word, 8)
