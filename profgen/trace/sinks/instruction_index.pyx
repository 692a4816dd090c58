# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""What the trace kernels ask about an address of the binary. Code is decoded on demand.

A running kernel is *patched*: at boot, Linux rewrites calls, jumps and padding in place, so its
instructions are not all vmlinux's. Each rewrite stays within the bytes of what it replaces.
"""

cimport cython
from libc.stdlib cimport calloc, free

import threading

from profgen.base.containers cimport insert, lookup
from profgen.base.search cimport last_at_most

_listing = threading.Lock()  # every thread has an index, but they share the list of functions

cdef enum:
    ADDRESS_SIZE = 8


@cython.final
cdef class InstructionIndex:
    def __cinit__(self, code, function_starts, bint is_patched):
        self.code, self.stretches, self.is_patched = code, code.stretches, is_patched
        self.starts, self.ends = code.bounds
        self.thunk_starts, self.thunk_ends = code.thunks[:2]
        self.list_function_starts = function_starts
        self.kinds, self.callers = HashMap(), HashMap()
        self.frame_edges, self.targets = HashMap(), HashMap()
        cdef int64_t count = self.starts.shape[0]
        self.symbols = <Stretch*>calloc(count + 1, sizeof(Stretch))
        if self.symbols == NULL:
            raise MemoryError
        if count:
            self.low = self.starts[0]
            self.span = self.ends[count - 1] - self.low

    def __dealloc__(self):
        free(self.symbols)

    cdef Stretch* code_of(self, int64_t symbol) except NULL nogil:
        if self.symbols[symbol].addresses == NULL:
            self.symbols[symbol] = self.stretches.get(symbol)[0]
        return self.symbols + symbol

    cdef int find(self, uint64_t address, Position* position) except -1 nogil:
        """The kind of the address. In code, `position` is the last instruction up to it, or -1."""
        cdef int64_t count = self.starts.shape[0]
        position.symbol = self.latest
        if not (count and self.starts[self.latest] <= address < self.ends[self.latest]):
            position.symbol = last_at_most(&self.starts[0], ADDRESS_SIZE, 0, count, address)
            if position.symbol < 0 or address >= self.ends[position.symbol]:
                return NOT_CODE
            self.latest = position.symbol
        cdef Stretch* code = self.code_of(position.symbol)
        position.index = last_at_most(code.addresses, ADDRESS_SIZE, 0, code.count, address)
        if position.index < 0 or code.addresses[position.index] != address:
            return MID_INSTRUCTION
        return code.kinds[position.index]

    cdef int move(self, Position* position, int direction) except -1 nogil:
        """Moves to the next (1) or previous (-1) instruction, and returns its kind."""
        position.index += direction
        while not 0 <= position.index < self.symbols[position.symbol].count:
            position.symbol += direction
            if not 0 <= position.symbol < self.starts.shape[0]:
                return NOT_CODE
            self.code_of(position.symbol)
            position.index = 0 if direction > 0 else self.symbols[position.symbol].count - 1
        return self.symbols[position.symbol].kinds[position.index]

    cdef uint64_t address_at(self, Position position) noexcept nogil:
        return self.symbols[position.symbol].addresses[position.index]

    cdef int load_function_starts(self) except -1 with gil:
        with _listing:
            self.function_starts = self.list_function_starts()
        self.list_function_starts = None
        return 0

    cdef bint starts_function(self, uint64_t address) noexcept nogil:
        cdef int64_t size = self.function_starts.shape[0]
        cdef int64_t index = last_at_most(&self.function_starts[0], ADDRESS_SIZE, 0, size, address)
        return index >= 0 and self.function_starts[index] == address

    cdef int kind(self, uint64_t address) except -1 nogil:
        cdef Position position
        if address - self.low >= self.span:
            return NOT_CODE
        cdef uint64_t known = lookup(self.kinds, address, 0)
        if not known:
            known = self.find(address, &position) + 1
            insert(self.kinds, address, 0, known)
        return known - 1

    cdef int find_holder(self, uint64_t address, Holder* holder) except -1 nogil:
        """Only patched code can run an address in the middle of one of the binary's instructions."""
        cdef Position position
        cdef int kind = NOT_CODE if address == EXTERNAL else self.find(address, &position)
        holder[0] = Holder(address if is_instruction(kind) else EXTERNAL, EXTERNAL, kind)
        if kind == MID_INSTRUCTION and self.is_patched and position.index >= 0:
            holder.address = self.address_at(position)
            holder.kind = self.symbols[position.symbol].kinds[position.index]
            if self.move(&position, 1) != NOT_CODE:
                holder.following = self.address_at(position)
        return kind

    cdef uint64_t call_before(self, uint64_t address) except 0xFFFFFFFFFFFFFFFF nogil:
        """The call that returns to `address`: EXTERNAL for no instruction, 0 for no call."""
        cdef Position position
        cdef Holder holder
        if address - self.low >= self.span:
            return EXTERNAL
        cdef uint64_t call = 0, known = lookup(self.callers, address, 0)
        if known:
            return known - 1
        if not is_instruction(self.find(address, &position)):
            self.find_holder(address, &holder)
            call = holder.address if holder.kind == CALL or holder.address == EXTERNAL else 0
        elif self.move(&position, -1) == CALL:
            call = self.address_at(position)
        insert(self.callers, address, 0, call + 1)
        return call

    cdef uint64_t direct_target(self, uint64_t address) except? 0 nogil:
        """Where the branch there leads in the binary; 0 if it is indirect, or none."""
        cdef uint64_t known = lookup(self.targets, address, 0)
        if not known:
            with gil:
                known = <uint64_t>int(self.code.direct_targets([address])[0]) + 1
            insert(self.targets, address, 0, known)
        return known - 1

    cdef int is_way_in(self, uint64_t address) except -1 nogil:
        """Whether other code can call this address, or return to it."""
        if self.list_function_starts is not None:
            self.load_function_starts()
        return self.starts_function(address) or self.call_before(address) > EXTERNAL

    cdef bint is_in_thunk(self, uint64_t address) noexcept nogil:
        cdef int64_t count = self.thunk_starts.shape[0]
        cdef int64_t thunk = last_at_most(&self.thunk_starts[0], ADDRESS_SIZE, 0, count, address)
        return thunk >= 0 and address < self.thunk_ends[thunk]

    cdef int is_frame_edge(self, uint64_t address) except -1 nogil:
        """llvm-profgen distrusts a stack taken within two instructions of an entry or a return.

        A thunk has no frame either.
        """
        cdef Position position, before
        cdef uint64_t known = lookup(self.frame_edges, address, 0)
        cdef int kind
        cdef bint edge
        if not known:
            if self.list_function_starts is not None:
                self.load_function_starts()
            kind = self.find(address, &position)
            before = position
            edge = is_instruction(kind) and (
                kind == RETURN
                or self.starts_function(address)
                or self.move(&position, 1) == RETURN
                or self.move(&before, -1) != NOT_CODE
                and self.starts_function(self.address_at(before))
                or self.is_in_thunk(address)
            )
            known = edge + 1
            insert(self.frame_edges, address, 0, known)
        return known - 1

    cdef int is_straight(self, uint64_t start, uint64_t end) except -1 nogil:
        """Whether execution can fall from one instruction to another.

        As in llvm-profgen, an indirect jump does not stop it. In patched code, neither does a call
        or a jump within one symbol: tracing hooks, static calls and jump labels become no-ops.
        """
        cdef Position position
        cdef int kind = self.find(start, &position)
        if start > end or not is_instruction(kind):
            return False
        cdef bint may_be_no_op = self.is_patched and end < self.ends[position.symbol]
        while self.address_at(position) < end:
            if kind == RETURN or (kind in (CALL, JUMP, IN_THUNK) and not may_be_no_op):
                return False
            kind = self.move(&position, 1)
            if kind == NOT_CODE:
                return False
        return True
