# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The records of LLVM's two binary formats: summary, names, contexts, functions and metadata."""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint64_t

from profgen.base.containers cimport Vector, append
from profgen.base.cursor cimport (
    Cursor, cursor_over, read_uint, read_uleb, remaining, seek, skip, skip_string
)
from profgen.model.node_numbers cimport NO_LOCATION, ROOT, Key, NodeNumbers
from profgen.readers.sample.rows cimport Body, ProfileRows, Record, Target, is_location

from profgen.base.errors import DamagedFile


cdef class SectionReader:
    cdef Cursor cursor
    cdef object data

    def __init__(self, const uint8_t[::1] data, uint64_t start=0):
        self.data, self.cursor = data, cursor_over(data)
        seek(&self.cursor, start)

    @property
    def position(self):
        return self.cursor.position

    @property
    def remaining(self):
        return remaining(&self.cursor)

    def number(self):
        return read_uleb(&self.cursor)

    def word(self):
        return read_uint(&self.cursor, 8)

    def take(self, uint64_t size):
        skip(&self.cursor, size)
        return self.cursor.data[self.cursor.position - size : self.cursor.position]

    cpdef str name(self):
        cdef const char* start = <const char*>self.cursor.data + self.cursor.position
        return PyUnicode_DecodeUTF8(start, skip_string(&self.cursor), "surrogateescape")

    def names(self, uint64_t count):
        cdef uint64_t _
        return [self.name() for _ in range(count)]


cdef struct OpenRecord:
    Py_ssize_t node
    uint64_t inlinees_left


cdef class RecordReader(ProfileRows):
    cdef const Py_ssize_t[::1] names
    cdef bint has_contexts, has_vtables
    cdef Vector stack
    # The table of contexts is a tree of its own, so that nodes are numbered in the records' order.
    cdef NodeNumbers table
    cdef Vector contexts, places, path  # each entry's node in `table`; each such node's own, or ROOT

    def __init__(self, names, *, flat_contexts=False, vtables=False):
        self.names, self.has_contexts, self.has_vtables = names, flat_contexts, vtables
        self.contexts, self.stack = Vector(sizeof(Py_ssize_t)), Vector(sizeof(OpenRecord))
        self.table, self.places, self.path = NodeNumbers(), Vector(8), Vector(8)

    def read_contexts(self, SectionReader section):
        cdef Cursor* cursor = &section.cursor
        cdef uint64_t _, start, frames, site
        cdef Py_ssize_t node
        for _ in range(read_uleb(cursor)):
            start, node, site = cursor.position, ROOT, NO_LOCATION
            frames = read_uleb(cursor)
            if not frames:
                raise DamagedFile("a context has no frames", start)
            while frames:
                node = self.table.number(Key(node, site, self.read_name(cursor), False))
                site, frames = read_location(cursor), frames - 1
            (<Py_ssize_t*>append(self.contexts))[0] = node
        while self.places.size < self.table.keys.size:
            (<Py_ssize_t*>append(self.places))[0] = ROOT

    def read_functions(self, SectionReader section):
        cdef Cursor* cursor = &section.cursor
        cdef uint64_t _, head, site
        cdef Py_ssize_t node
        cdef OpenRecord* caller
        while self.stack.size or remaining(cursor):
            if not self.stack.size:
                head = read_uleb(cursor)
                node = self.read_top(cursor, True)
                self.read_record(cursor, node, head)
                continue
            caller = <OpenRecord*>self.stack.data + self.stack.size - 1
            if caller.inlinees_left:
                caller.inlinees_left -= 1
                site = read_location(cursor)
                node = self.number(Key(caller.node, site, self.read_name(cursor), True))
                self.read_record(cursor, node, 0)
            else:
                self.stack.size -= 1
                for _ in range(read_uleb(cursor) if self.has_vtables else 0):
                    self.read_targets(cursor, self.vtables, caller.node, read_location(cursor))

    def read_metadata(self, SectionReader section, *, bint checksums, bint attributes):
        cdef Cursor* cursor = &section.cursor
        cdef uint64_t site
        cdef Py_ssize_t node
        cdef OpenRecord* caller
        cdef Record* record
        cdef Record unused
        while self.stack.size or remaining(cursor):
            if self.stack.size:
                caller = <OpenRecord*>self.stack.data + self.stack.size - 1
                if not caller.inlinees_left:
                    self.stack.size -= 1
                    continue
                caller.inlinees_left -= 1
                site = read_location(cursor)
                node = self.find(Key(caller.node, site, self.read_name(cursor), True))
            else:
                node = self.read_top(cursor, False)
            record = self.record(node) if node != ROOT else &unused
            if checksums:
                record.checksum = read_uleb(cursor)
            if attributes:
                record.attributes = read_uleb(cursor)
            if not self.has_contexts:
                (<OpenRecord*>append(self.stack))[0] = OpenRecord(node, read_uleb(cursor))

    cdef Py_ssize_t read_top(self, Cursor* cursor, bint may_be_new) except -1:
        """The node of a top-level record. ROOT stands for one that is not there."""
        cdef Key key
        cdef Py_ssize_t entry
        if self.has_contexts:
            entry = (<Py_ssize_t*>self.contexts.data)[read_index(cursor, self.contexts.size)]
            return self.place(entry) if may_be_new else (<Py_ssize_t*>self.places.data)[entry]
        key = Key(ROOT, NO_LOCATION, self.read_name(cursor), False)
        return self.number(key) if may_be_new else self.find(key)

    cdef Py_ssize_t place(self, Py_ssize_t entry) except -1:
        """The node for one of the table's, created with its callers if need be."""
        cdef Py_ssize_t* places = <Py_ssize_t*>self.places.data
        cdef Key* keys = <Key*>self.table.keys.data
        while entry != ROOT and places[entry] == ROOT:
            (<Py_ssize_t*>append(self.path))[0], entry = entry, keys[entry].parent
        cdef Py_ssize_t node = places[entry]
        while self.path.size:
            self.path.size -= 1
            entry = (<Py_ssize_t*>self.path.data)[self.path.size]
            node = places[entry] = self.number(Key(node, keys[entry].site, keys[entry].name, False))
        return node

    cdef int read_record(self, Cursor* cursor, Py_ssize_t node, uint64_t head) except -1:
        """Up to its inlined records, for which it stays on the stack."""
        cdef uint64_t _, location
        self.add_sums(node, read_uleb(cursor), head)
        for _ in range(read_uleb(cursor)):
            location = read_location(cursor)
            (<Body*>append(self.bodies))[0] = Body(node, location, read_uleb(cursor))
            self.read_targets(cursor, self.calls, node, location)
        (<OpenRecord*>append(self.stack))[0] = OpenRecord(node, read_uleb(cursor))
        return 0

    cdef int read_targets(
        self, Cursor* cursor, Vector rows, Py_ssize_t node, uint64_t location
    ) except -1:
        cdef Py_ssize_t name
        cdef uint64_t _
        for _ in range(read_uleb(cursor)):
            name = self.read_name(cursor)
            (<Target*>append(rows))[0] = Target(node, location, name, read_uleb(cursor))
        return 0

    cdef Py_ssize_t read_name(self, Cursor* cursor) except -1:
        return self.names[read_index(cursor, self.names.shape[0])]


cdef Py_ssize_t read_index(Cursor* cursor, uint64_t size) except -1:
    cdef uint64_t start = cursor.position
    cdef uint64_t index = read_uleb(cursor)
    if index >= size:
        raise DamagedFile("an index lies outside its table", start)
    return index


cdef uint64_t read_location(Cursor* cursor) except 0xFFFFFFFFFFFFFFFF:
    cdef uint64_t start = cursor.position
    cdef uint64_t offset = read_uleb(cursor)
    cdef uint64_t discriminator = read_uleb(cursor)
    if not is_location(offset, discriminator):
        raise DamagedFile(f"the location {offset}.{discriminator} is out of range", start)
    return offset << 32 | discriminator
