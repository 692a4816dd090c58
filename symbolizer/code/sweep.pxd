cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from profgen.base.cursor cimport Cursor

cdef extern from *:
    ctypedef bint c_bool "_Bool"

cdef enum:
    MEMO_BITS = 16


cdef struct Decoded:  # cs_insn of capstone 5
    uint32_t id
    uint64_t address
    uint16_t size
    uint8_t encoded[24]
    char mnemonic[32]
    char operands[160]
    void* detail


ctypedef c_bool (*DecodeNext)(size_t, const uint8_t**, size_t*, uint64_t*, Decoded*) noexcept nogil


cdef struct Answer:
    uint8_t size  # 0 for a byte that starts no instruction
    uint8_t kind


cdef struct Memo:
    uint64_t shape
    Answer answer


@cython.final
cdef class Sweeper:
    cdef DecodeNext decode_next
    cdef size_t handle
    cdef bint is_x86
    cdef const uint8_t[:, ::1] kinds
    cdef cython.pymutex lock  # over capstone's handle and the two fields below
    cdef Decoded last
    cdef Memo memos[1 << <int>MEMO_BITS]

    cdef Answer ask_capstone(self, const uint8_t* code, size_t size, uint64_t address) noexcept nogil
    cdef Answer decode_x86(self, uint8_t* window, uint64_t address) noexcept nogil
    cdef Answer decode(self, uint8_t* window, uint64_t address) noexcept nogil
    cdef Answer recall(self, uint8_t* window, uint64_t address) noexcept nogil
    cdef uint64_t sweep(self, Cursor code, uint64_t base, uint64_t stop, Answer* found) noexcept nogil
    cdef uint64_t last_target(self) noexcept nogil
