# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""Linear sweeps with capstone, called through its C interface: no Python object per instruction."""

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport strtoull
from libc.string cimport memcpy, memset, strchr, strrchr

import numpy as np

from symbolizer cimport x86
from symbolizer.cursor cimport Cursor, cursor_over, remaining, seek

cdef extern from *:
    ctypedef bint c_bool "_Bool"


cdef struct Instruction:  # cs_insn of capstone 5
    uint32_t id
    uint64_t address
    uint16_t size
    uint8_t encoded[24]
    char mnemonic[32]
    char operands[160]
    void* detail


ctypedef c_bool (*DecodeNext)(size_t, const uint8_t**, size_t*, uint64_t*, Instruction*) noexcept

cdef enum:
    AARCH64_SIZE = 4


@cython.final
cdef class Sweeper:
    """`decode_next` is the address of cs_disasm_iter, and `handle` an open engine in AT&T syntax.

    `kinds` gives two values for each of capstone's instruction ids: for the plain form, and for
    the variant that shares its id (`jmp *...`, `b.cond`). Id 0 stands for what capstone lacks.
    """

    cdef DecodeNext decode_next
    cdef size_t handle
    cdef bint is_x86
    cdef const uint8_t[:, ::1] kinds
    cdef Instruction last

    def __cinit__(
        self, size_t decode_next, size_t handle, bint is_x86, const uint8_t[:, ::1] kinds not None
    ):
        self.decode_next = <DecodeNext>decode_next
        self.handle = handle
        self.is_x86 = is_x86
        self.kinds = kinds

    cdef int ask_capstone(self, const uint8_t* code, size_t size, uint64_t address) noexcept:
        if self.decode_next(self.handle, &code, &size, &address, &self.last):
            return self.last.size
        self.last.id = 0
        return 0

    cdef int decode_x86(self, uint8_t* window, uint64_t address) noexcept:
        if x86.stands_alone(window):
            return 1
        cdef int prefixes = x86.prefix_size(window), size = 0
        if window[prefixes] == x86.REX2:
            x86.demote_rex2(window + prefixes)
        if window[prefixes] != x86.EVEX:  # capstone misjudges the size of some
            size = self.ask_capstone(window, x86.MAX_SIZE, address)
        if size:
            return size
        prefixes = x86.prefix_size(window)
        size = x86.extension_size(window + prefixes)
        return prefixes + size if size and prefixes + size <= x86.MAX_SIZE else 0

    cdef int decode(self, Cursor* cursor, uint64_t address) noexcept:
        """The size of the instruction at the cursor, or 0 if there is none."""
        cdef uint8_t window[<int>x86.WINDOW_SIZE]
        cdef uint64_t size = AARCH64_SIZE
        memset(window, 0, sizeof(window))
        memcpy(window, cursor.data + cursor.position, min(remaining(cursor), x86.MAX_SIZE))
        self.last.id = 0
        if self.is_x86:
            size = self.decode_x86(window, address)
        else:
            self.ask_capstone(window, size, address)
        return size if size <= remaining(cursor) else 0

    cdef uint8_t last_kind(self) noexcept:
        cdef bint is_variant = (
            self.last.operands[0] == c"*" if self.is_x86 else self.last.mnemonic[1] == c"."
        )
        return self.kinds[self.last.id if self.last.id < self.kinds.shape[0] else 0, is_variant]

    def sweep(self, const uint8_t[::1] section not None, uint64_t base, uint64_t start, uint64_t end):
        """Addresses, sizes and kinds of the instructions that begin in [start, end).

        `base` is the section's address. Undecodable bytes are skipped; their number comes last.
        """
        cdef Cursor cursor = cursor_over(section)
        seek(&cursor, end - base)
        cdef uint64_t stop = cursor.position, count = 0, skipped = 0
        seek(&cursor, min(start - base, stop))
        found = np.empty((2, stop - cursor.position), np.uint8)
        addresses = np.empty(stop - cursor.position, np.uint64)
        cdef uint8_t[:, ::1] columns = found
        cdef uint64_t[::1] starts = addresses
        cdef int size
        while cursor.position < stop:
            size = self.decode(&cursor, base + cursor.position)
            if size:
                starts[count] = base + cursor.position
                columns[0, count] = size
                columns[1, count] = self.last_kind()
                count += 1
            else:
                skipped += 1
            cursor.position += max(size, 1)
        return addresses[:count].copy(), found[0, :count].copy(), found[1, :count].copy(), skipped

    def targets(
        self, const uint8_t[::1] section not None, uint64_t base,
        const uint64_t[::1] addresses not None,
    ):
        """The address that each of these branches names, or 0."""
        cdef Cursor cursor = cursor_over(section)
        found = np.zeros(addresses.shape[0], np.uint64)
        cdef uint64_t[::1] targets = found
        cdef Py_ssize_t index
        for index in range(addresses.shape[0]):
            seek(&cursor, addresses[index] - base)
            if self.decode(&cursor, addresses[index]) and self.last.id:
                targets[index] = self.last_target()
        return found

    cdef uint64_t last_target(self) noexcept:
        cdef const char* operand = self.last.operands
        if self.is_x86:
            return 0 if strchr(operand, c"(") else strtoull(operand, NULL, 0)
        operand = strrchr(operand, c"#")
        return strtoull(operand + 1, NULL, 0) if operand else 0
