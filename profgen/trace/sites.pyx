# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""What the trace kernels need to know about an address of the binary, decoded on demand."""

from libc.stdlib cimport calloc, free

from profgen.base.containers cimport insert, lookup


cdef inline int64_t last_at_most(const uint64_t* values, int64_t size, uint64_t wanted) noexcept:
    cdef int64_t low = 0, high = size, middle
    while low < high:
        middle = (low + high) // 2
        if values[middle] <= wanted:
            low = middle + 1
        else:
            high = middle
    return low - 1


cdef class Sites:
    def __cinit__(self, code, function_starts):
        self.code = code
        self.starts, self.ends = code.bounds
        self.function_starts = function_starts
        self.decoded = []
        self.kinds, self.callers, self.frame_edges = HashMap(), HashMap(), HashMap()
        cdef int64_t count = self.starts.shape[0]
        self.stretches = <Stretch*>calloc(count + 1, sizeof(Stretch))
        if self.stretches == NULL:
            raise MemoryError
        if count:
            self.low = self.starts[0]
            self.span = self.ends[count - 1] - self.low

    def __dealloc__(self):
        free(self.stretches)

    cdef Stretch* stretch(self, int64_t index) except NULL:
        cdef const uint64_t[::1] addresses
        cdef const uint8_t[::1] kinds
        if not self.stretches[index].loaded:
            instructions = self.code.stretch(index)
            self.decoded.append(instructions)  # keeps the arrays alive
            addresses, kinds = instructions.addresses, instructions.kinds
            self.stretches[index] = Stretch(&addresses[0], &kinds[0], addresses.shape[0], True)
        return self.stretches + index

    cdef int find(self, uint64_t address, Position* position) except -1:
        """The kind of the address; `position` is set if that is an instruction's."""
        position.stretch = last_at_most(&self.starts[0], self.starts.shape[0], address)
        if position.stretch < 0 or address >= self.ends[position.stretch]:
            return NOT_CODE
        cdef Stretch* stretch = self.stretch(position.stretch)
        position.index = last_at_most(stretch.addresses, stretch.size, address)
        if position.index < 0 or stretch.addresses[position.index] != address:
            return MID_INSTRUCTION
        return stretch.kinds[position.index]

    cdef int step(self, Position* position, int direction) except -1:
        """Moves to the next (1) or previous (-1) instruction, and returns its kind."""
        position.index += direction
        while not 0 <= position.index < self.stretches[position.stretch].size:
            position.stretch += direction
            if not 0 <= position.stretch < self.starts.shape[0]:
                return NOT_CODE
            self.stretch(position.stretch)
            position.index = 0 if direction > 0 else self.stretches[position.stretch].size - 1
        return self.stretches[position.stretch].kinds[position.index]

    cdef bint starts_function(self, uint64_t address) noexcept:
        cdef int64_t size = self.function_starts.shape[0]
        cdef int64_t index = last_at_most(&self.function_starts[0], size, address)
        return index >= 0 and self.function_starts[index] == address

    cdef int kind(self, uint64_t address) except -1:
        cdef Position position
        if address - self.low >= self.span:
            return NOT_CODE
        cdef uint64_t known = lookup(self.kinds, address, 0)
        if not known:
            known = self.find(address, &position) + 1
            insert(self.kinds, address, 0, known)
        return known - 1

    cdef uint64_t call_before(self, uint64_t address) except? 0:
        """The call that returns to `address`: EXTERNAL for no instruction, 0 for no call."""
        cdef Position position
        if address - self.low >= self.span:
            return EXTERNAL
        cdef uint64_t known = lookup(self.callers, address, 0)
        if not known:
            if not is_instruction(self.find(address, &position)):
                known = EXTERNAL + 1
            elif self.step(&position, -1) == CALL:
                known = self.stretches[position.stretch].addresses[position.index] + 1
            else:
                known = 1
            insert(self.callers, address, 0, known)
        return known - 1

    cdef int is_frame_edge(self, uint64_t address) except -1:
        """llvm-profgen distrusts a stack taken within two instructions of an entry or a return."""
        cdef Position position, before
        cdef uint64_t known = lookup(self.frame_edges, address, 0)
        cdef int kind
        cdef bint edge
        if not known:
            kind = self.find(address, &position)
            before = position
            edge = is_instruction(kind) and (
                kind == RETURN
                or self.starts_function(address)
                or self.step(&position, 1) == RETURN
                or self.step(&before, -1) != NOT_CODE
                and self.starts_function(self.stretches[before.stretch].addresses[before.index])
            )
            known = edge + 1
            insert(self.frame_edges, address, 0, known)
        return known - 1

    cdef int is_straight(self, uint64_t start, uint64_t end) except -1:
        """Whether execution can fall from one instruction to another.

        As in llvm-profgen, an indirect jump does not stop it.
        """
        cdef Position position
        cdef int kind = self.find(start, &position)
        if start > end or not is_instruction(kind):
            return False
        while self.stretches[position.stretch].addresses[position.index] < end:
            if kind == CALL or kind == RETURN or kind == JUMP:
                return False
            kind = self.step(&position, 1)
            if kind == NOT_CODE:
                return False
        return True
