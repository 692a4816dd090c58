# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""Linear sweeps with capstone, called through its C interface: no Python object per instruction."""

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport strtoull
from libc.string cimport memcpy, memset, strchr, strrchr

import numpy as np

from symbolizer.code cimport x86
from profgen.base.cursor cimport Cursor, cursor_over, remaining, seek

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
    MEMO_BITS = 16

cdef uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15


cdef struct Answer:
    uint8_t size  # 0 for bytes that are no instruction
    uint8_t kind


cdef struct Memo:
    uint64_t shape
    Answer answer


cdef inline void fill_window(uint8_t* window, Cursor* cursor) noexcept:
    memset(window, 0, x86.WINDOW_SIZE)
    if remaining(cursor) > <uint64_t>x86.MAX_SIZE:
        memcpy(window, cursor.data + cursor.position, x86.MAX_SIZE + 1)
    elif remaining(cursor):
        memcpy(window, cursor.data + cursor.position, remaining(cursor))


@cython.final
cdef class Sweeper:
    """`decode_next` is the address of cs_disasm_iter, and `handle` is open, in AT&T syntax.

    `kinds` gives two values for each of capstone's instruction ids: for the plain form, and for
    the variant that shares its id (`jmp *...`, `b.cond`).
    """

    cdef DecodeNext decode_next
    cdef size_t handle
    cdef bint is_x86
    cdef const uint8_t[:, ::1] kinds
    cdef Instruction last
    cdef Memo memos[1 << <int>MEMO_BITS]

    def __cinit__(
        self, size_t decode_next, size_t handle, bint is_x86, const uint8_t[:, ::1] kinds not None
    ):
        self.decode_next = <DecodeNext>decode_next
        self.handle = handle
        self.is_x86 = is_x86
        self.kinds = kinds

    cdef Answer ask_capstone(self, const uint8_t* code, size_t size, uint64_t address) noexcept:
        cdef Instruction* last = &self.last
        if not self.decode_next(self.handle, &code, &size, &address, last):
            return Answer(0, 0)
        cdef bint is_variant = last.operands[0] == c"*" if self.is_x86 else last.mnemonic[1] == c"."
        cdef uint8_t kind = self.kinds[last.id, is_variant] if last.id < len(self.kinds) else 0
        return Answer(last.size, kind)

    cdef Answer decode_x86(self, uint8_t* window, uint64_t address) noexcept:
        if x86.stands_alone(window):
            return Answer(1, 0)
        cdef Answer answer = Answer(0, 0)
        cdef int prefixes = x86.prefix_size(window), size
        if window[prefixes] == x86.REX2:
            x86.demote_rex2(window + prefixes)
            prefixes = x86.prefix_size(window)
        if not x86.misleads_capstone(window + prefixes):
            answer = self.ask_capstone(window, x86.MAX_SIZE, address)
        if answer.size:
            return answer
        size = x86.extension_size(window + prefixes)
        if size and prefixes + size <= x86.MAX_SIZE:
            return Answer(prefixes + size, 0)
        x86.mute_prefixes(window, prefixes)
        return self.ask_capstone(window, x86.MAX_SIZE, address)

    cdef Answer decode(self, uint8_t* window, uint64_t address) noexcept:
        if self.is_x86:
            return self.decode_x86(window, address)
        return Answer(AARCH64_SIZE, self.ask_capstone(window, AARCH64_SIZE, address).kind)

    cdef Answer recall(self, uint8_t* window, uint64_t address) noexcept:
        """Asks capstone once for each shape: a program has a few thousand."""
        cdef uint64_t shape = x86.shape_of(window) if self.is_x86 else (<uint32_t*>window)[0]
        if shape == 0:
            return self.decode(window, address)
        cdef Memo* memo = &self.memos[shape * GOLDEN_RATIO >> (64 - MEMO_BITS)]
        if memo.shape != shape:
            memo[0] = Memo(shape, self.decode(window, address))
        return memo.answer

    def sweep(
        self, const uint8_t[::1] section not None, uint64_t base, uint64_t start, uint64_t end
    ):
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
        cdef uint8_t window[<int>x86.WINDOW_SIZE]
        cdef Answer answer
        while cursor.position < stop:
            fill_window(window, &cursor)
            answer = self.recall(window, base + cursor.position)
            if 0 < answer.size <= remaining(&cursor):
                starts[count] = base + cursor.position
                columns[0, count], columns[1, count] = answer.size, answer.kind
                cursor.position += answer.size
                count += 1
            else:
                cursor.position += 1
                skipped += 1
        return addresses[:count].copy(), found[0, :count].copy(), found[1, :count].copy(), skipped

    def targets(
        self, const uint8_t[::1] section not None, uint64_t base,
        const uint64_t[::1] addresses not None,
    ):
        """The address that each of these branches names, or 0."""
        cdef Cursor cursor = cursor_over(section)
        found = np.zeros(addresses.shape[0], np.uint64)
        cdef uint64_t[::1] targets = found
        cdef uint8_t window[<int>x86.WINDOW_SIZE]
        cdef Py_ssize_t index
        for index in range(addresses.shape[0]):
            seek(&cursor, addresses[index] - base)
            fill_window(window, &cursor)
            if self.decode(window, addresses[index]).kind:
                targets[index] = self.last_target()
        return found

    cdef uint64_t last_target(self) noexcept:
        cdef const char* operand = self.last.operands
        if self.is_x86:
            # `*...` is indirect, and so is `8(%rax)`.
            return 0 if strchr(operand, c"(") else strtoull(operand, NULL, 0)
        operand = strrchr(operand, c"#")
        return strtoull(operand + 1, NULL, 0) if operand else 0
