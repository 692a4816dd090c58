# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Line number programs (6.2). Bad data raises DamagedFile."""

from libc.stdint cimport int8_t, uint8_t, uint32_t, uint64_t

import numpy as np

from profgen.base.cursor cimport (
    Cursor, cursor_over, read_sleb, read_uint, read_uleb, remaining, seek, skip, skip_string
)
from symbolizer.dwarf.forms cimport (
    FORM_LINE_STRP, FORM_STRING, FORM_STRP, Encoding, Value, enter_contribution, read_value,
    string_at,
)
from symbolizer.dwarf.ranges cimport is_tombstone
from profgen.base.rows cimport append_row, first_row, row_count

cdef enum:
    LNS_EXTENDED = 0
    LNS_COPY = 1
    LNS_ADVANCE_PC = 2
    LNS_ADVANCE_LINE = 3
    LNS_CONST_ADD_PC = 8
    LNS_FIXED_ADVANCE_PC = 9
    LNE_END_SEQUENCE = 1
    LNE_SET_ADDRESS = 2
    LNE_SET_DISCRIMINATOR = 4
    LNCT_PATH = 1
    LNCT_DIRECTORY_INDEX = 2

from profgen.base.errors import DamagedFile


cdef struct Header:
    Encoding encoding
    uint64_t instruction_size, line_range, opcode_base
    int8_t line_base
    const uint8_t* operand_counts  # of opcodes 1 to opcode_base - 1
    Cursor files
    Cursor program


cdef struct Row:
    uint64_t address
    uint32_t line
    uint32_t discriminator


cdef struct Sequence:
    uint64_t start, end, first_row, end_row


SEQUENCE = np.dtype([("start", "u8"), ("end", "u8"), ("first_row", "u8"), ("end_row", "u8")])


cdef Header read_header(Cursor section, uint64_t offset):
    cdef Header header
    cdef Cursor cursor
    seek(&section, offset)
    header.encoding.offset_size = enter_contribution(&section, &cursor)
    cdef uint64_t version = read_uint(&cursor, 2)
    if not 2 <= version <= 5:
        raise DamagedFile(f"the line table at offset {offset:#x} has version {version}")
    header.encoding.version = version
    skip(&cursor, 2 if version == 5 else 0)  # sizes of addresses and of segment selectors
    cdef uint64_t length = read_uint(&cursor, header.encoding.offset_size)
    header.program = cursor
    skip(&header.program, length)
    header.instruction_size = read_uint(&cursor, 1)
    skip(&cursor, 2 if version >= 4 else 1)  # operations per instruction, default is_stmt
    header.line_base = <int8_t>read_uint(&cursor, 1)
    header.line_range = read_uint(&cursor, 1)
    header.opcode_base = read_uint(&cursor, 1)
    if header.line_range == 0 or header.opcode_base == 0:
        raise DamagedFile(f"the line table at offset {offset:#x} has a malformed header")
    header.operand_counts = cursor.data + cursor.position
    skip(&cursor, header.opcode_base - 1)
    header.files = cursor
    return header


cdef class LineTable:
    """The rows of the program at `offset`, kept for look-ups."""

    cdef bytearray rows, sequences
    cdef uint64_t sequence_start  # the row where the open sequence begins

    def __cinit__(self, const uint8_t[::1] data not None, uint64_t offset):
        cdef Header header = read_header(cursor_over(data), offset)
        self.rows = bytearray()
        self.sequences = bytearray()
        self.run(&header)
        sequences = np.frombuffer(self.sequences, SEQUENCE)
        sequences[:] = sequences[np.argsort(sequences["end"], kind="stable")]

    cdef int run(self, Header* header) except -1:
        cdef Cursor cursor = header.program
        cdef Row row = Row(0, 1, 0)
        cdef uint32_t opcode, special, line_range = header.line_range
        while remaining(&cursor):
            opcode = read_uint(&cursor, 1)
            if opcode >= header.opcode_base:
                special = opcode - header.opcode_base
                row.address += special // line_range * header.instruction_size
                row.line += header.line_base + special % line_range
                self.emit(&row)
            elif opcode == LNS_COPY:
                self.emit(&row)
            elif opcode == LNS_EXTENDED:
                self.run_extended(&cursor, &row)
            elif opcode == LNS_ADVANCE_PC:
                row.address += read_uleb(&cursor) * header.instruction_size
            elif opcode == LNS_ADVANCE_LINE:
                row.line += <uint32_t>read_sleb(&cursor)
            elif opcode == LNS_CONST_ADD_PC:
                row.address += (255 - header.opcode_base) // line_range * header.instruction_size
            elif opcode == LNS_FIXED_ADVANCE_PC:
                row.address += read_uint(&cursor, 2)
            else:
                for _ in range(header.operand_counts[opcode - 1]):
                    read_uleb(&cursor)
        return 0

    cdef int run_extended(self, Cursor* cursor, Row* row) except -1:
        cdef uint64_t length = read_uleb(cursor)
        cdef Cursor operands = cursor[0]
        skip(cursor, length)
        operands.end = cursor.position
        cdef uint64_t opcode = read_uint(&operands, 1) if length else 0
        if opcode == LNE_SET_DISCRIMINATOR:
            row.discriminator = <uint32_t>read_uleb(&operands)
        elif opcode == LNE_SET_ADDRESS:
            row.address = read_uint(&operands, remaining(&operands))
        elif opcode == LNE_END_SEQUENCE:
            self.end_sequence(row.address)
            row[0] = Row(0, 1, 0)
        return 0

    cdef inline int emit(self, Row* row) except -1:
        cdef uint64_t count = row_count(self.rows, sizeof(Row))
        cdef Row* rows = <Row*>first_row(self.rows)
        if count > self.sequence_start and rows[count - 1].address == row.address:
            rows[count - 1] = row[0]  # only the last row of an address is ever found
        else:
            append_row(self.rows, row, sizeof(Row))
        row.discriminator = 0
        return 0

    cdef int end_sequence(self, uint64_t end) except -1:
        cdef Sequence sequence = Sequence(
            0, end, self.sequence_start, row_count(self.rows, sizeof(Row))
        )
        self.sequence_start = sequence.end_row
        if sequence.first_row < sequence.end_row:
            sequence.start = (<Row*>first_row(self.rows))[sequence.first_row].address
            if sequence.start < end and not is_tombstone(sequence.start):
                append_row(self.sequences, &sequence, sizeof(Sequence))
        return 0

    cdef Row* row_at(self, uint64_t address) noexcept:
        cdef Sequence* sequences = <Sequence*>first_row(self.sequences)
        cdef Row* rows = <Row*>first_row(self.rows)
        cdef uint64_t count = row_count(self.sequences, sizeof(Sequence))
        cdef uint64_t low = 0, high = count, middle
        while low < high:
            middle = (low + high) // 2
            if sequences[middle].end <= address:
                low = middle + 1
            else:
                high = middle
        if low == count or sequences[low].start > address:
            return NULL
        low, high = sequences[low].first_row + 1, sequences[low].end_row
        while low < high:
            middle = (low + high) // 2
            if rows[middle].address <= address:
                low = middle + 1
            else:
                high = middle
        return &rows[low - 1]

    def look_up(self, const uint64_t[::1] addresses not None):
        """Line and discriminator of the last row at or before each address; 0 without one.

        Where sequences overlap, the one that ends first after the address answers.
        """
        found = np.zeros((2, addresses.shape[0]), np.uint32)
        cdef uint32_t[:, ::1] columns = found
        cdef Py_ssize_t index
        cdef Row* row
        for index in range(addresses.shape[0]):
            row = self.row_at(addresses[index])
            if row != NULL:
                columns[0, index] = row.line
                columns[1, index] = row.discriminator
        return found[0], found[1]


cdef list read_old_paths(Cursor* cursor, bint are_files):
    cdef list paths = [("", 0)]  # number 0 stands for the unit's own directory or file
    cdef uint64_t start = cursor.position, directory = 0
    while skip_string(cursor):
        if are_files:
            directory = read_uleb(cursor)
            read_uleb(cursor)  # time
            read_uleb(cursor)  # size
        paths.append((string_at(cursor[0], start), directory))
        start = cursor.position
    return paths


cdef list read_paths(Cursor* cursor, Encoding encoding, Cursor strings, Cursor line_strings):
    cdef list paths = []
    cdef Value value
    cdef uint64_t start
    fields = [(read_uleb(cursor), read_uleb(cursor)) for _ in range(read_uint(cursor, 1))]
    for _ in range(read_uleb(cursor)):
        path, directory, start = "", 0, cursor.position
        for content, form in fields:
            read_value(cursor, form, encoding, &value)
            if content == LNCT_DIRECTORY_INDEX:
                directory = value.number
            elif content == LNCT_PATH and value.form == FORM_STRING:
                path = string_at(cursor[0], value.number)
            elif content == LNCT_PATH and value.form in (FORM_STRP, FORM_LINE_STRP):
                path = string_at(strings if value.form == FORM_STRP else line_strings, value.number)
        if cursor.position == start:
            raise DamagedFile(f"a line table has an empty path entry at offset {start:#x}")
        paths.append((path, directory))
    return paths


def read_files(
    const uint8_t[::1] data not None, uint64_t offset, const uint8_t[::1] strings not None,
    const uint8_t[::1] line_strings not None,
):
    """The (directory, name) of each file of the program at `offset`, by its number."""
    cdef Header header = read_header(cursor_over(data), offset)
    cdef Cursor plain = cursor_over(strings), shared = cursor_over(line_strings)
    if header.encoding.version == 5:
        directories = read_paths(&header.files, header.encoding, plain, shared)
        files = read_paths(&header.files, header.encoding, plain, shared)
    else:
        directories = read_old_paths(&header.files, False)
        files = read_old_paths(&header.files, True)
    # Directory 0 is the unit's own, which the caller knows.
    return [
        (directories[number][0] if 0 < number < len(directories) else "", name)
        for name, number in files
    ]
