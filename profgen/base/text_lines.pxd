# Reads a text profile line by line, as editors save it: with any line ends, with byte order
# marks where files were joined, and with blanks at the ends of lines.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from profgen.base.cursor cimport Cursor, remaining


cdef struct TextLines:
    Cursor rest
    uint64_t newline, carriage_return  # the next of each, once it has been looked for
    uint64_t number  # of the line that was read last


cdef inline TextLines lines_of(Cursor text) noexcept nogil:
    return TextLines(text, 0, 0, 0)


cdef inline uint64_t find_byte(Cursor text, uint8_t byte) noexcept nogil:
    """Its first position, or else the end."""
    cdef const void* found = NULL
    if remaining(&text):
        found = memchr(text.data + text.position, byte, remaining(&text))
    return <const uint8_t*>found - text.data if found else text.end


cdef inline bint starts_with(Cursor text, const char* start, uint64_t size) noexcept nogil:
    return remaining(&text) >= size and memcmp(text.data + text.position, start, size) == 0


cdef inline bint next_line(TextLines* lines, Cursor* line) noexcept nogil:
    """Sets `line` to the next one, without its end. False if there is none."""
    cdef Cursor* rest = &lines.rest
    if not remaining(rest):
        return False
    if lines.newline <= rest.position:
        lines.newline = find_byte(rest[0], ord("\n"))
    if lines.carriage_return <= rest.position:
        lines.carriage_return = find_byte(rest[0], ord("\r"))
    line[0] = Cursor(rest.data, rest.position, min(lines.newline, lines.carriage_return))
    rest.position = line.end
    rest.position += 2 if starts_with(rest[0], b"\r\n", 2) else min(remaining(rest), 1)
    lines.number += 1
    while remaining(line) and line.data[line.end - 1] in b" \t":
        line.end -= 1
    if starts_with(line[0], b"\xef\xbb\xbf", 3):
        line.position += 3
    return True
