# cython: language_level=3, boundscheck=False, wraparound=False
"""The .pseudo_probe and .pseudo_probe_desc sections. Bad data raises DamagedFile."""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

import numpy as np

from profgen.base.cursor cimport (
    Cursor, cursor_over, read_sleb, read_uint, read_uleb, remaining, skip
)
from profgen.base.rows cimport append_row, first_row, resize, row_count

cdef enum:
    TYPE_MASK = 0x0F
    IS_SENTINEL = 0x20
    HAS_DISCRIMINATOR = 0x40
    IS_DELTA = 0x80
    SKIPPED = -2  # in place of a record's number


cdef struct Descriptor:
    uint64_t guid, checksum, name_start, name_end


cdef struct Record:
    uint64_t guid
    int32_t parent
    uint32_t callsite


cdef struct Probe:
    uint64_t address
    uint32_t index, discriminator, type
    int32_t record


cdef struct Level:
    uint64_t children_left
    int32_t record


DESCRIPTOR = np.dtype(
    [("guid", "u8"), ("checksum", "u8"), ("name_start", "u8"), ("name_end", "u8")]
)
RECORD = np.dtype([("guid", "u8"), ("parent", "i4"), ("callsite", "u4")])
PROBE = np.dtype(
    [("address", "u8"), ("index", "u4"), ("discriminator", "u4"), ("type", "u4"), ("record", "i4")]
)


def read_descriptors(const uint8_t[::1] data not None):
    cdef Cursor cursor = cursor_over(data)
    cdef bytearray found = bytearray()
    cdef Descriptor descriptor
    cdef uint64_t length
    while remaining(&cursor):
        descriptor.guid = read_uint(&cursor, 8)
        descriptor.checksum = read_uint(&cursor, 8)
        length = read_uleb(&cursor)
        descriptor.name_start = cursor.position
        skip(&cursor, length)
        descriptor.name_end = cursor.position
        append_row(found, &descriptor, sizeof(Descriptor))
    return np.frombuffer(found, DESCRIPTOR)


cdef class Reader:
    cdef Cursor cursor
    cdef object wanted
    cdef dict anchors
    cdef bytearray records, probes
    cdef uint64_t address
    cdef bint is_absolute  # old compilers write addresses, where newer ones count from a symbol

    cdef Level read_record(self, int32_t parent, uint32_t callsite):
        cdef Record record = Record(read_uint(&self.cursor, 8), parent, callsite)
        cdef uint64_t probe_count = read_uleb(&self.cursor)
        cdef Level level = Level(read_uleb(&self.cursor), SKIPPED)
        if parent >= 0 or (parent == -1 and (self.wanted is None or record.guid in self.wanted)):
            level.record = row_count(self.records, sizeof(Record))
            append_row(self.records, &record, sizeof(Record))
            if parent == -1 and not self.is_absolute:
                self.address = self.anchors.get(record.guid, self.address)
        for _ in range(probe_count):
            self.read_probe(level.record)
        return level

    cdef int read_probe(self, int32_t record) except -1:
        cdef Cursor* cursor = &self.cursor
        cdef uint32_t index = <uint32_t>read_uleb(cursor), flags = read_uint(cursor, 1)
        if flags & IS_DELTA:
            self.address += <uint64_t>read_sleb(cursor)
        else:
            self.address = read_uint(cursor, 8)
            if flags & IS_SENTINEL:
                self.address = self.anchors.get(self.address, self.address)
            else:
                self.is_absolute = True
        cdef Probe probe = Probe(self.address, index, 0, flags & TYPE_MASK, record)
        if flags & HAS_DISCRIMINATOR:
            probe.discriminator = <uint32_t>read_uleb(cursor)
        if record != SKIPPED and not flags & IS_SENTINEL:
            append_row(self.probes, &probe, sizeof(Probe))
        return 0

    cdef int read_tree(self, bytearray levels) except -1:
        cdef Level level = self.read_record(-1, 0)
        cdef size_t depth = 0
        while level.children_left or depth:
            if level.children_left:
                level.children_left -= 1
                if depth == row_count(levels, sizeof(Level)):
                    resize(levels, (2 * depth + 16) * sizeof(Level))
                (<Level*>first_row(levels))[depth] = level
                depth += 1
                level = self.read_record(level.record, <uint32_t>read_uleb(&self.cursor))
            else:
                depth -= 1
                level = (<Level*>first_row(levels))[depth]
        return 0


def read_records(const uint8_t[::1] data not None, wanted, dict anchors not None):
    """Records and probes, in file order, of the top-level GUIDs in `wanted` (None: of all).

    `anchors` gives the address of each symbol, by its GUID, from which probes may count.
    """
    cdef Reader reader = Reader()
    cdef bytearray levels = bytearray()
    reader.cursor = cursor_over(data)
    reader.wanted, reader.anchors = wanted, anchors
    reader.records, reader.probes = bytearray(), bytearray()
    while remaining(&reader.cursor):
        reader.read_tree(levels)
    return np.frombuffer(reader.records, RECORD), np.frombuffer(reader.probes, PROBE)
