# cython: language_level=3
"""Encodes the records of an instrumentation profile as text."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, strlen

from profgen.base.containers cimport Vector
from profgen.base.output cimport put, put_bytes, put_decimal, written
from profgen.model.record_sizes cimport BITMAP, COUNTERS, MEMORY_SIZE, SITES, VALUE_KINDS

from profgen.model.instr import UNKNOWN_TARGET_NAME, ValueKind

KIND_NAMES = b"IPVK_IndirectCallTarget", b"IPVK_MemOPSize", b"IPVK_VTableTarget"


def fits_a_line(bytes name not None):
    """Whether a reader would get the name back, and take it for no comment or header."""
    cdef const char* text = name
    cdef size_t size = len(name)
    if not size or text[0] in b"#: \t" or text[size - 1] in b" \t":
        return False
    return not memchr(text, ord("\n"), size) and not memchr(text, ord("\r"), size)


def encode_records(bytes header not None, profile, const int64_t[::1] order):
    """The header, followed by the records in that order."""
    cdef Vector out = Vector(1)
    cdef list names = profile.records.names
    cdef const uint64_t[::1] hashes = profile.records.hashes, counters = profile.counters
    cdef const int64_t[:, ::1] sizes = profile.records.sizes, starts = profile.records.starts
    cdef const uint8_t[::1] bitmap = profile.bitmap
    target_names = profile.target_names()
    cdef list encoders = [SiteEncoder(profile, each, target_names) for each in ValueKind]
    cdef SiteEncoder encoder
    cdef int64_t row, at, kind, kinds
    put_bytes(out, header)
    for row in order:
        put_bytes(out, names[row])
        put_line(out, b"\n# Func Hash:\n", hashes[row])
        put_line(out, b"# Num Counters:\n", sizes[row, COUNTERS])
        put_bytes(out, b"# Counter Values:\n")
        for at in range(starts[row, COUNTERS], starts[row, COUNTERS] + sizes[row, COUNTERS]):
            put_line(out, b"", counters[at])
        if sizes[row, BITMAP]:
            put_line(out, b"# Num Bitmap Bytes:\n$", sizes[row, BITMAP])
            put_bytes(out, b"# Bitmap Byte Values:\n")
            for at in range(starts[row, BITMAP], starts[row, BITMAP] + sizes[row, BITMAP]):
                put_bytes(out, b"%#x\n" % bitmap[at])
            put_bytes(out, b"\n")
        kinds = 0
        for kind in range(VALUE_KINDS):
            kinds += sizes[row, SITES + kind] > 0
        if kinds:
            put_line(out, b"# Num Value Kinds:\n", kinds)
        for kind in range(VALUE_KINDS):
            if sizes[row, SITES + kind]:
                encoder = encoders[kind]
                encoder.put(out, starts[row, SITES + kind], sizes[row, SITES + kind])
        put_bytes(out, b"\n")
    return written(out)


cdef class SiteEncoder:
    cdef int kind
    cdef bytes heading
    cdef const int64_t[::1] bounds
    cdef const uint64_t[:, :] values
    cdef dict target_names

    def __init__(self, profile, kind, target_names):
        self.kind, self.bounds, self.values = kind, profile.site_bounds(kind), profile.values[kind]
        self.heading = b"# ValueKind = %s:\n%d\n# NumValueSites:\n" % (KIND_NAMES[kind], kind)
        self.target_names = target_names

    cdef int put(self, Vector out, int64_t first, int64_t sites) except -1:
        cdef int64_t site, at
        put_line(out, self.heading, sites)
        for site in range(first, first + sites):
            put_line(out, b"", self.bounds[site + 1] - self.bounds[site])
            for at in range(self.bounds[site], self.bounds[site + 1]):
                if self.kind == MEMORY_SIZE:
                    put_decimal(out, self.values[1, at])
                else:
                    put_bytes(out, self.target_names.get(self.values[1, at], UNKNOWN_TARGET_NAME))
                put_line(out, b":", self.values[2, at])
        return 0


cdef inline int put_line(Vector out, const char* before, uint64_t number) except -1:
    put(out, before, strlen(before))
    put_decimal(out, number)
    return put(out, b"\n", 1)
