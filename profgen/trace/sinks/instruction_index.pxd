from libc.stdint cimport int64_t, uint8_t, uint64_t

from profgen.base.containers cimport HashMap
from symbolizer.code.stretches cimport Stretch, Stretches

cdef enum:
    EXTERNAL = 1  # llvm-profgen's name for any address that does not start an instruction

cdef enum:
    # symbolizer.code.Kind, then two for addresses that start no instruction
    OTHER, CALL, RETURN, JUMP, INDIRECT_JUMP, CONDITIONAL, IN_THUNK, MID_INSTRUCTION, NOT_CODE


cdef struct Position:
    # One instruction: its symbol's number, and its own among that symbol's.
    int64_t symbol
    int64_t index


cdef struct Holder:
    # The instruction that holds an address, and the one after it. Either may be EXTERNAL.
    uint64_t address, following
    int kind


cdef class InstructionIndex:
    cdef object code, list_function_starts  # the second is None once it has been called
    cdef Stretches stretches
    cdef const uint64_t[::1] starts, ends, function_starts, thunk_starts, thunk_ends
    cdef Stretch* symbols  # copies, which this thread reads without a lock
    cdef HashMap kinds, callers, frame_edges, targets
    cdef uint64_t low, span  # where the binary's code begins, and how far it reaches
    cdef int64_t latest  # the symbol that was last found; the next address is often in it too
    cdef bint is_patched

    cdef Stretch* code_of(self, int64_t symbol) except NULL nogil
    cdef int find(self, uint64_t address, Position* position) except -1 nogil
    cdef int move(self, Position* position, int direction) except -1 nogil
    cdef uint64_t address_at(self, Position position) noexcept nogil
    cdef int load_function_starts(self) except -1 with gil
    cdef bint starts_function(self, uint64_t address) noexcept nogil
    cdef int kind(self, uint64_t address) except -1 nogil
    cdef int find_holder(self, uint64_t address, Holder* holder) except -1 nogil
    cdef uint64_t call_before(self, uint64_t address) except 0xFFFFFFFFFFFFFFFF nogil
    cdef uint64_t direct_target(self, uint64_t address) except? 0 nogil
    cdef int is_way_in(self, uint64_t address) except -1 nogil
    cdef bint is_in_thunk(self, uint64_t address) noexcept nogil
    cdef int is_frame_edge(self, uint64_t address) except -1 nogil
    cdef int is_straight(self, uint64_t start, uint64_t end) except -1 nogil


cdef inline bint is_instruction(int kind) noexcept nogil:
    return kind < MID_INSTRUCTION


cdef inline bint is_branch(int kind) noexcept nogil:
    return OTHER < kind < MID_INSTRUCTION
