from libc.stdint cimport int64_t, uint8_t, uint64_t

from profgen.base.containers cimport HashMap

cdef enum:
    EXTERNAL = 1  # llvm-profgen's name for any address that does not start an instruction

cdef enum:
    # symbolizer.code.Kind, then two for addresses that start no instruction
    OTHER, CALL, RETURN, JUMP, INDIRECT_JUMP, CONDITIONAL, MID_INSTRUCTION, NOT_CODE


cdef struct Stretch:
    const uint64_t* addresses
    const uint8_t* kinds
    int64_t size
    bint loaded


cdef struct Position:
    int64_t stretch
    int64_t index


cdef class Sites:
    cdef object code
    cdef list decoded
    cdef const uint64_t[::1] starts, ends, function_starts
    cdef Stretch* stretches
    cdef HashMap kinds, callers, frame_edges
    cdef uint64_t low, span

    cdef Stretch* stretch(self, int64_t index) except NULL
    cdef int find(self, uint64_t address, Position* position) except -1
    cdef int step(self, Position* position, int direction) except -1
    cdef bint starts_function(self, uint64_t address) noexcept
    cdef int kind(self, uint64_t address) except -1
    cdef uint64_t call_before(self, uint64_t address) except? 0
    cdef int is_frame_edge(self, uint64_t address) except -1
    cdef int is_straight(self, uint64_t start, uint64_t end) except -1


cdef inline bint is_instruction(int kind) noexcept:
    return kind < MID_INSTRUCTION


cdef inline bint is_branch(int kind) noexcept:
    return OTHER < kind < MID_INSTRUCTION
