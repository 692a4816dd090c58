# The words of one line of `perf script` text. The line ends in a newline, at `end`.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memset, strlen

from profgen.base.containers cimport HashMap, lookup
from profgen.trace.sinks.sink cimport UNKNOWN, Branch

ctypedef const uint8_t* Text

cdef extern from "plain_branches.h":
    uint64_t read_plain_branches "profgen_read_plain_branches"(
        Text* text, Text limit, int digits, uint64_t* pairs, uint64_t room
    ) noexcept

cdef enum:
    IP_WIDTH = 16  # perf pads an address to this
    TASK_WIDTH = 9  # and a task to between 5 and this


cdef struct Columns:
    # What precedes the branches: comm pid/tid [cpu] time: period event: ip sym (dso)
    int64_t task
    bint task_is_process
    bint has_ip
    uint64_t ip
    Text ip_end
    bint ip_is_first, ip_is_padded
    Text event
    uint64_t event_size
    bint has_time
    bint is_sample  # as opposed to a message
    bint tabbed
    uint64_t words
    bint ends_in_number
    uint64_t number, digits
    Text record  # the word PERF_RECORD_..., if the line is one
    Text branches  # the first branch, if there is one


cdef inline bint is_blank(uint8_t byte) noexcept:
    return byte == b" " or byte == b"\t" or byte == b"\r"


cdef inline Text skip_blanks(Text at) noexcept:
    while is_blank(at[0]):
        at += 1
    return at


cdef inline Text find_text(Text at, Text end, const char* wanted) noexcept:
    cdef int64_t size = strlen(wanted)
    while end - at >= size:
        at = <Text>memchr(at, wanted[0], end - at - size + 1)
        if at == NULL or memcmp(at, wanted, size) == 0:
            return at
        at += 1
    return NULL


cdef inline Text read_decimal(Text at, uint64_t* value) noexcept:
    value[0] = 0
    while c"0" <= at[0] <= c"9":
        value[0] = value[0] * 10 + (at[0] - c"0")
        at += 1
    return at


cdef inline Text word_end(Text at) noexcept:
    while at[0] > c" ":
        at += 1
    return at


cdef inline Text read_hex(Text at, uint64_t* value) noexcept:
    """Reads at most 16 digits."""
    cdef uint64_t result = 0
    cdef uint8_t digit, letter
    for _ in range(16):
        digit, letter = at[0] - c"0", (at[0] | 0x20) - c"a"
        if digit > 9 and letter > 5:
            break
        result = result << 4 | (digit if digit <= 9 else letter + 10)
        at += 1
    value[0] = result
    return at


cdef inline Text read_address(Text at, uint64_t* value, int* digits) noexcept:
    """Reads `0xHEX`, or returns NULL."""
    if at[0] != b"0" or at[1] | 0x20 != b"x":
        return NULL
    cdef Text following = read_hex(at + 2, value)
    digits[0] = following - at - 2
    return following if following > at + 2 else NULL


cdef inline Text skip_target_file(Text at, Text end) noexcept:
    """Skips `(dso)` up to the prediction flag. A path may hold blanks, slashes and brackets."""
    while True:
        at = find_text(at, end, b")/")
        if at == NULL:
            return NULL
        at += 1
        if at[1] in b"MP-" and (at[2] == b"/" or at[2] == b"N" and at[3] == b"/"):
            return at


cdef inline Text read_branch(Text at, Text end, bint whole, Branch* branch, int* digits) noexcept:
    """Reads `0xFROM[(dso)]/0xTO[(dso)][/flags]`, or returns NULL. The line may not be `whole`."""
    at = read_address(at, &branch.source, digits)
    if at != NULL and at[0] == b"(":
        at = find_text(at, end, b")/0x")
        at = at + 1 if at != NULL else NULL
    if at == NULL or at[0] != b"/":
        return NULL
    at = read_address(at + 1, &branch.target, digits)
    if at != NULL and at[0] == b"(":
        at = skip_target_file(at, end)
    if at == NULL:
        return NULL
    if at[0] == b"/":
        return word_end(at)
    return at if is_blank(at[0]) or at == end and whole else NULL


cdef inline bint is_time(Text word, Text end) noexcept:
    cdef uint64_t ignored
    cdef Text dot = read_decimal(word, &ignored)
    return dot > word and dot[0] == b"." and read_decimal(dot + 1, &ignored) == end - 1


cdef inline bint is_cpu(Text word, Text end) noexcept:
    cdef uint64_t ignored
    return word[0] == b"[" and end - word > 2 and read_decimal(word + 1, &ignored) == end - 1


cdef inline void read_columns(Text start, Text end, HashMap tasks, Columns* out) noexcept:
    cdef Text previous = start, word = skip_blanks(start), stop, digits_end
    cdef uint64_t value, number
    cdef int digits
    cdef bint anchored = False, after_event = False, narrow_task = False, padded
    memset(out, 0, sizeof(Columns))
    out.task = UNKNOWN
    out.tabbed = memchr(start, b"\t", word - start) != NULL
    while word < end:
        stop = read_address(word, &value, &digits)
        if stop != NULL and (stop[0] == b"/" or stop[0] == b"("):
            out.branches = word
            break
        if end - word > 12 and memcmp(word, b"PERF_RECORD_", 12) == 0:
            out.record = word
            break
        stop = word_end(word + 1)
        digits_end = read_decimal(word, &number)
        padded = stop - previous >= IP_WIDTH

        if out.ip_is_first and out.tabbed:
            pass  # a frame's symbol and file
        elif read_hex(word, &value) == stop and (
            padded and (word - previous > 1 or stop - word >= IP_WIDTH)
            or after_event and out.has_time
            or not out.words and (out.tabbed or skip_blanks(stop) == end)
        ):
            out.has_ip = True
            out.ip = value
            out.ip_end = stop
            out.ip_is_first = not out.words
            out.ip_is_padded = padded
        elif is_cpu(word, stop) or (stop - 1)[0] == b":" and is_time(word, stop):
            if not anchored and out.ends_in_number and not out.task_is_process:
                out.task = out.number
            anchored = True
            out.has_time |= (stop - 1)[0] == b":"
            out.has_ip = out.ip_is_first = False  # that was a command with a name like `dd`
        elif digits_end > word and digits_end[0] == b"/":
            if not anchored and read_decimal(digits_end + 1, &value) == stop:
                out.task = number
                out.task_is_process = True
        elif digits_end == stop:
            # A number may also be part of a command's name, which is narrower, or a period.
            if not anchored and not out.task_is_process and stop - previous <= TASK_WIDTH:
                if lookup(tasks, number, 0):
                    if stop - previous >= 5 or out.task == UNKNOWN:
                        out.task = number
                elif stop - previous >= 5 and (narrow_task or out.task == UNKNOWN):
                    out.task = number
                narrow_task = out.task == <int64_t>number and stop - previous < 5
        elif (stop - 1)[0] == b":" and out.event == NULL and not out.has_ip:
            out.event = word
            out.event_size = stop - word - 1
        after_event = out.event == word
        out.ends_in_number = digits_end == stop
        out.number = number
        out.digits = stop - word
        out.words += 1
        previous = stop
        word = skip_blanks(stop)
    out.is_sample = anchored or out.has_ip or out.task_is_process or lookup(tasks, out.task, 0)
