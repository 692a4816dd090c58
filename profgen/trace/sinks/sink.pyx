# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Where the parsers deliver samples, whatever the format of the recording."""

import os


cdef class Names:
    """Numbers names in order of appearance."""

    def __cinit__(self):
        self.names = []
        self.numbers = {}

    cpdef int32_t number(self, bytes name) except -1:
        found = self.numbers.get(name)
        if found is None:
            found = self.numbers[name] = len(self.names)
            self.names.append(os.fsdecode(name))
        return found


cdef class Sink:
    """Discards samples; subclasses count them."""

    def __cinit__(self):
        self.events = Names()
        self.files = Names()

    cdef int take(self, const Sample* sample) except -1:
        return 0
