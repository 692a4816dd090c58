# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""Linear sweeps with capstone, called through its C interface: no Python object per instruction."""

cimport cython
from libc.stdlib cimport strtoull
from libc.string cimport memcpy, memset, strchr, strrchr

import numpy as np

from symbolizer.code cimport x86
from profgen.base.cursor cimport cursor_over, remaining, seek

cdef enum:
    AARCH64_SIZE = 4

cdef uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15


cdef inline void fill_window(uint8_t* window, Cursor* cursor) noexcept nogil:
    memset(window, 0, x86.WINDOW_SIZE)
    if remaining(cursor) > <uint64_t>x86.MAX_SIZE:
        memcpy(window, cursor.data + cursor.position, x86.MAX_SIZE + 1)
    elif remaining(cursor):
        memcpy(window, cursor.data + cursor.position, remaining(cursor))


@cython.final
cdef class Sweeper:
    """`decode_next` is the address of cs_disasm_iter, and `handle` is open, in AT&T syntax.

    `kinds` gives two values for each of capstone's instruction ids: for the plain form, and for
    the variant that shares its id (`jmp *...`, `b.cond`). Threads may share a sweeper.
    """

    def __cinit__(
        self, size_t decode_next, size_t handle, bint is_x86, const uint8_t[:, ::1] kinds not None
    ):
        self.decode_next = <DecodeNext>decode_next
        self.handle = handle
        self.is_x86 = is_x86
        self.kinds = kinds

    cdef Answer ask_capstone(self, const uint8_t* code, size_t size, uint64_t address) noexcept nogil:
        cdef Decoded* last = &self.last
        if not self.decode_next(self.handle, &code, &size, &address, last):
            return Answer(0, 0)
        cdef bint is_variant = last.operands[0] == c"*" if self.is_x86 else last.mnemonic[1] == c"."
        cdef uint8_t kind = self.kinds[last.id, is_variant] if last.id < self.kinds.shape[0] else 0
        return Answer(last.size, kind)

    cdef Answer decode_x86(self, uint8_t* window, uint64_t address) noexcept nogil:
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

    cdef Answer decode(self, uint8_t* window, uint64_t address) noexcept nogil:
        if self.is_x86:
            return self.decode_x86(window, address)
        return Answer(AARCH64_SIZE, self.ask_capstone(window, AARCH64_SIZE, address).kind)

    cdef Answer recall(self, uint8_t* window, uint64_t address) noexcept nogil:
        """Asks capstone once for each shape: a program has a few thousand."""
        cdef uint64_t shape = x86.shape_of(window) if self.is_x86 else (<uint32_t*>window)[0]
        if shape == 0:
            return self.decode(window, address)
        cdef Memo* memo = &self.memos[shape * GOLDEN_RATIO >> (64 - MEMO_BITS)]
        if memo.shape != shape:
            memo[0] = Memo(shape, self.decode(window, address))
        return memo.answer

    cdef uint64_t sweep(self, Cursor code, uint64_t base, uint64_t stop, Answer* found) noexcept nogil:
        """Decodes from the cursor's position until `stop`, and returns the number of answers.

        `base` is the address of position 0. `found` has room for an answer for each byte.
        """
        cdef uint8_t window[<int>x86.WINDOW_SIZE]
        cdef uint64_t count = 0
        with self.lock:
            while code.position < stop:
                fill_window(window, &code)
                found[count] = self.recall(window, base + code.position)
                if found[count].size > remaining(&code):
                    found[count].size = 0
                code.position += found[count].size or 1
                count += 1
        return count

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
            with self.lock:
                if self.decode(window, addresses[index]).kind:
                    targets[index] = self.last_target()
        return found

    cdef uint64_t last_target(self) noexcept nogil:
        cdef const char* operand = self.last.operands
        if self.is_x86:
            # `*...` is indirect, and so is `8(%rax)`.
            return 0 if strchr(operand, c"(") else strtoull(operand, NULL, 0)
        operand = strrchr(operand, c"#")
        return strtoull(operand + 1, NULL, 0) if operand else 0
