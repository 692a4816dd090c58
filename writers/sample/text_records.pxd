from libc.stdint cimport uint64_t

from profgen.base.containers cimport Vector
from writers.sample.records cimport RecordWriter, Span


cdef class TextWriter(RecordWriter):
    cdef bytes spellings
    cdef Py_ssize_t[::1] spelling_starts
    cdef bint has_checksums
    cdef Vector path

    cdef bint ends_site(self, Py_ssize_t node, Py_ssize_t following) noexcept
    cdef int put_header(self, Py_ssize_t node) except -1
    cdef int put_context(self, Py_ssize_t node) except -1
    cdef int put_calls(self, Span calls) except -1
    cdef int put_vtables(self, Py_ssize_t node, uint64_t location) except -1
    cdef int put_vtables_label(self, Py_ssize_t node, uint64_t location) except -1
    cdef int put_metadata(self, Py_ssize_t indent, bytes key, uint64_t value) except -1
    cdef int put_label(self, Py_ssize_t indent, uint64_t location) except -1
    cdef int put_location(self, uint64_t location) except -1
    cdef int put_named(self, Py_ssize_t name, uint64_t count) except -1
    cdef int put_spelling(self, Py_ssize_t name) except -1
    cdef int put_count(self, uint64_t count) except -1
