# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The records of a sample profile, as text and as JSON."""

from libc.stdint cimport uint64_t
from libc.string cimport memset, strlen

from profgen.base.output cimport put, put_bytes, put_decimal, room
from writers.sample.records cimport Span
from writers.sample.text_records cimport TextWriter

NO_BODY = b"No samples collected in the function's body\n"
NO_INLINEES = b"No inlined callsites in this function\n"
NO_RECORD = b"Function: : 0, 0, 0 sampled lines\n" + NO_BODY + NO_INLINEES


def records_as_text(order):
    return Outline(order, order.name_table).walk()


def records_as_json(order, quoted_names):
    records = Json(order, quoted_names).walk()
    return b"[%s\n]\n" % records if records else b"[]\n"


cdef class Outline(TextWriter):
    cdef int enter(self, Py_ssize_t node) except -1:
        cdef Py_ssize_t row, indent = 4 * self.depths[node]
        cdef Py_ssize_t first = self.body_starts[node], end = self.body_starts[node + 1]
        cdef Span calls
        if indent:
            self.put_label(indent - 2, self.sites[node])
            put_bytes(self.output, b"inlined callee: ")
            self.put_spelling(self.names[node])
        else:
            put_bytes(self.output, b"Function: ")
            self.put_context(node)
        put_bytes(self.output, b": ")
        if self.checksums[node]:
            put_bytes(self.output, b"CFG checksum ")
            self.put_figure(self.checksums[node], b"\n")
        self.put_figure(self.totals[node], b", ")
        self.put_figure(self.heads[node], b", ")
        self.put_figure(end - first, b" sampled lines\n")

        if first == end:
            self.put_line(indent, NO_BODY)
        else:
            self.put_line(indent, b"Samples collected in the function's body {\n")
            for row in range(first, end):
                calls = self.calls.at(node, self.locations[row])
                self.put_label(indent + 2, self.locations[row])
                self.put_figure(self.counts[row], b", calls:" if calls.start < calls.stop else b"")
                self.put_calls(calls)
                put_bytes(self.output, b"\n")
                self.put_vtables(node, self.locations[row])
            self.put_line(indent, b"}\n")
        if self.inlinee_counts[node]:
            return self.put_line(indent, b"Samples collected in inlined callsites {\n")
        return self.put_line(indent, NO_INLINEES)

    cdef int leave(self, Py_ssize_t node, Py_ssize_t following) except -1:
        if self.inlinee_counts[node]:
            self.put_line(4 * self.depths[node], b"}\n")
        if self.ends_site(node, following):
            self.put_vtables(self.parents[node], self.sites[node])
        return 0

    cdef int put_vtables_label(self, Py_ssize_t node, uint64_t location) except -1:
        self.put_label(4 * self.depths[node] + 2, location)
        return put_bytes(self.output, b"vtables: ")

    cdef int put_figure(self, uint64_t figure, bytes after) except -1:
        put_decimal(self.output, figure)
        return put_bytes(self.output, after)

    cdef int put_line(self, Py_ssize_t indent, bytes line) except -1:
        memset(room(self.output, indent), ord(" "), indent)
        return put_bytes(self.output, line)


cdef class Json(TextWriter):
    """Writes the members of the outermost array, each on a new line."""

    cdef Py_ssize_t open_brackets
    cdef bint needs_comma

    cdef int enter(self, Py_ssize_t node) except -1:
        cdef Py_ssize_t row
        if self.depths[node]:
            self.begin_place(self.sites[node])
            self.begin(b'"samples": [')
        self.begin(b"{")
        self.put_name(b'"name": ', self.names[node])
        self.put_number(b'"total": ', self.totals[node])
        if not self.depths[node]:
            self.put_number(b'"head": ', self.heads[node])
        if self.body_starts[node] < self.body_starts[node + 1]:
            self.begin(b'"body": [')
            for row in range(self.body_starts[node], self.body_starts[node + 1]):
                self.put_body_row(row, self.calls.at(node, self.locations[row]))
            self.end(b"]")
        if self.inlinee_counts[node]:
            self.begin(b'"callsites": [')
        return 0

    cdef int leave(self, Py_ssize_t node, Py_ssize_t following) except -1:
        if self.inlinee_counts[node]:
            self.end(b"]")
        self.end(b"}")
        if self.depths[node]:
            self.end(b"]")
            self.end(b"}")
        return 0

    cdef int put_body_row(self, Py_ssize_t row, Span calls) except -1:
        cdef Py_ssize_t call
        self.begin_place(self.locations[row])
        self.put_number(b'"samples": ', self.counts[row])
        if calls.start < calls.stop:
            self.begin(b'"calls": [')
            for call in range(calls.start, calls.stop):
                self.begin(b"{")
                self.put_name(b'"function": ', self.calls.names[call])
                self.put_number(b'"samples": ', self.calls.counts[call])
                self.end(b"}")
            self.end(b"]")
        return self.end(b"}")

    cdef int begin_place(self, uint64_t location) except -1:
        self.begin(b"{")
        self.put_number(b'"line": ', location >> 32)
        if location & 0xFFFFFFFFU:
            self.put_number(b'"discriminator": ', location & 0xFFFFFFFFU)
        return 0

    cdef int put_name(self, const char* key, Py_ssize_t name) except -1:
        self.put_member(key)
        return self.put_spelling(name)

    cdef int put_number(self, const char* key, uint64_t number) except -1:
        self.put_member(key)
        return put_decimal(self.output, number)

    cdef int begin(self, const char* opening) except -1:
        self.put_member(opening)
        self.open_brackets += 1
        self.needs_comma = False
        return 0

    cdef int end(self, const char* closing) except -1:
        self.open_brackets -= 1
        self.needs_comma = False
        return self.put_member(closing)

    cdef int put_member(self, const char* text) except -1:
        cdef Py_ssize_t indent = 2 * (self.open_brackets + 1)
        put(self.output, b",", self.needs_comma)
        put(self.output, b"\n", 1)
        memset(room(self.output, indent), ord(" "), indent)
        self.needs_comma = True
        return put(self.output, text, strlen(text))
