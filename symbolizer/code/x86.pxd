# What it takes to keep capstone in step with LLVM on x86-64. Sizes are in bytes.
# Each function reads a window: a zero-padded copy of the bytes at an instruction's start.

from libc.stdint cimport uint8_t, uint64_t


cdef enum:
    MAX_SIZE = 15
    WINDOW_SIZE = 32  # the most prefixes, and the longest instruction after them
    ESCAPE = 0x0F
    EVEX = 0x62
    VEX3 = 0xC4
    VEX2 = 0xC5
    REX2 = 0xD5
    XOP = 0x8F
    IDLE_PREFIX = 0x3E  # the data segment, which 64-bit code ignores


cdef inline bint stands_alone(const uint8_t* code) noexcept nogil:
    """LLVM reads `lock`, `wait`, `xacquire` and `xrelease` as instructions of their own."""
    if code[0] in (0xF0, 0x9B):
        return True
    if code[0] not in (0xF2, 0xF3) or (code[0] == 0xF3 and code[1] == 0x90):  # pause
        return False
    if code[1] in (0xF0, 0x86, 0x87) or 0x90 <= code[1] <= 0x97:  # lock, xchg
        return True
    return code[0] == 0xF3 and code[1] in (0x88, 0x89, 0xC6, 0xC7)  # mov to memory


cdef inline int prefix_size(const uint8_t* code) noexcept nogil:
    cdef int size = 0
    while size < MAX_SIZE and (
        0x40 <= code[size] <= 0x4F
        or code[size] in (0x26, 0x2E, 0x36, 0x3E, 0x64, 0x65, 0x66, 0x67, 0xF0, 0xF2, 0xF3)
    ):
        size += 1
    return size


cdef inline int operand_size(const uint8_t* code) noexcept nogil:
    """Of a ModRM byte with its SIB byte and displacement."""
    cdef int mode = code[0] >> 6, base = code[0] & 7, size = 1
    if mode == 3:
        return size
    if base == 4:
        base = code[1] & 7
        size += 1
    if mode == 1:
        return size + 1
    return size + 4 if mode == 2 or base == 5 else size


cdef inline int immediate_size(int table, const uint8_t* opcode, bint is_16_bit) noexcept nogil:
    """In the opcode maps that VEX and EVEX select."""
    cdef bint is_test = (opcode[1] >> 3 & 7) < 2
    if table == 1:
        return 0x70 <= opcode[0] <= 0x73 or opcode[0] in (0xC2, 0xC4, 0xC5, 0xC6)
    if table == 4:  # APX: integer instructions, with their old immediates
        if opcode[0] in (0x69, 0x81) or (opcode[0] == 0xF7 and is_test):
            return 2 if is_16_bit else 4
        return opcode[0] in (0x24, 0x2C, 0x6B, 0x80, 0x83, 0xC0, 0xC1) or (
            opcode[0] == 0xF6 and is_test
        )
    return 4 if table == 7 else table == 3


cdef inline int extension_size(const uint8_t* code) noexcept nogil:
    """Of an instruction (after its prefixes) in a space that extensions are added to, or 0.

    Within those spaces the size follows from the encoding, and nothing branches.
    """
    cdef int table, size
    cdef bint is_16_bit = False
    if code[0] == VEX2:
        table, size = 1, 2
    elif code[0] == VEX3:
        table, size = code[1] & 0x1F, 3
    elif code[0] == EVEX:
        table, size = code[1] & 7, 4
        is_16_bit = code[2] & 0x83 == 1
    elif code[0] == ESCAPE and code[1] in (0x38, 0x3A):
        table, size = 2 if code[1] == 0x38 else 3, 2
    elif code[0] == ESCAPE and (
        0x18 <= code[1] <= 0x1F or code[1] in (0x00, 0x01, 0x0D, 0xA6, 0xA7, 0xAE, 0xB9, 0xC7, 0xFF)
    ):
        table, size = 1, 1
    else:
        return 0
    if not 1 <= table <= 7:
        return 0
    return size + 1 + operand_size(code + size + 1) + immediate_size(table, code + size, is_16_bit)


cdef inline uint64_t shape_of(const uint8_t* code) noexcept nogil:
    """All that decides an instruction's size and kind, or 0 if that does not fit a number.

    That is its prefixes, its opcode, the next byte (which may be ModRM), and whether a SIB byte
    after that would ask for a displacement. Other operand bytes only hold values.
    """
    cdef int size = prefix_size(code), index
    cdef uint8_t first = code[size], second = code[size + 1]
    if first in (EVEX, XOP, REX2) or (first == ESCAPE and second == ESCAPE):  # the last is 3DNow!
        return 0
    if first == ESCAPE:
        size += 3 if second in (0x38, 0x3A) else 2
    else:
        size += 4 if first == VEX3 else 3 if first == VEX2 else 1
    if size > 6:
        return 0
    cdef uint64_t shape = 2 | (code[size] & 0xC7 == 4 and code[size + 1] & 7 == 5)
    for index in range(size + 1):
        shape = shape << 8 | code[index]
    return shape


cdef inline bint misleads_capstone(const uint8_t* code) noexcept nogil:
    """It gets the size wrong for some EVEX instructions, and for `ud1`, which sanitizers emit."""
    return code[0] == EVEX or (code[0] == ESCAPE and code[1] == 0xB9)


cdef inline void mute_prefixes(uint8_t* code, int prefixes) noexcept nogil:
    """Makes idle the prefixes that capstone refuses where LLVM ignores them. The size stays."""
    cdef int index
    for index in range(prefixes):
        if code[index] in (0x67, 0xF0, 0xF2, 0xF3) or (
            code[index] == 0x66 and code[prefixes] == ESCAPE
        ):
            code[index] = IDLE_PREFIX


cdef inline void demote_rex2(uint8_t* code) noexcept nogil:
    """Rewrites APX's REX2 prefix in place, as a REX prefix of the same size and meaning.

    Only register numbers change.
    """
    cdef uint8_t payload = code[1], rex = 0x40 | payload & 0x0F
    if payload & 0x80:
        code[0], code[1] = rex, ESCAPE
    else:
        code[0], code[1] = IDLE_PREFIX, rex
