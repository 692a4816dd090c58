# The words of one line of `perf script` text. The line ends in a newline, at `end`.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memset, strlen

from profgen.trace.parsing.batch cimport UNKNOWN, Branch

ctypedef const uint8_t* Text

cdef extern from "plain_branches.h":
    uint64_t read_plain_branches "profgen_read_plain_branches"(
        Text* text, Text limit, int digits, uint64_t* pairs, uint64_t room
    ) noexcept nogil
    bint read_padded_address "profgen_read_padded_address"(Text at, uint64_t* address) noexcept nogil

cdef enum:
    IP_WIDTH = 16  # perf pads an address to this
    TASK_WIDTH = 9  # and a task to between 5 and this
    MAX_TASKS = 1 << 22  # Linux's PID_MAX_LIMIT


cdef struct Columns:
    # What precedes the branches: comm pid/tid [cpu] time: period event: ip sym (dso)
    int64_t task
    bint task_is_process
    bint has_ip
    uint64_t ip
    Text ip_end
    bint ip_is_first, ip_is_padded  # it is the line's first word; it has perf's width
    Text event
    uint64_t event_size
    bint has_time
    bint is_sample  # as opposed to a message
    bint tabbed  # the line is indented with a tab, as frames are
    uint64_t words
    bint ends_in_number  # whether the last word is a decimal `number` of so many `digits`
    uint64_t number, digits
    Text record  # the word PERF_RECORD_..., if the line is one
    Text branches  # the first branch, if there is one


cdef inline bint is_blank(uint8_t byte) noexcept nogil:
    return byte == b" " or byte == b"\t" or byte == b"\r"


cdef inline bint is_known(const uint8_t* tasks, uint64_t task) noexcept nogil:
    """`tasks` has a bit for each process and thread that the recording has named so far."""
    return task < MAX_TASKS and tasks[task >> 3] >> (task & 7) & 1


cdef inline Text skip_blanks(Text at) noexcept nogil:
    while is_blank(at[0]):
        at += 1
    return at


cdef inline Text find_text(Text at, Text end, const char* wanted) noexcept nogil:
    cdef int64_t size = strlen(wanted)
    while end - at >= size:
        at = <Text>memchr(at, wanted[0], end - at - size + 1)
        if at == NULL or memcmp(at, wanted, size) == 0:
            return at
        at += 1
    return NULL


cdef inline Text read_decimal(Text at, uint64_t* value) noexcept nogil:
    value[0] = 0
    while c"0" <= at[0] <= c"9":
        value[0] = value[0] * 10 + (at[0] - c"0")
        at += 1
    return at


cdef inline Text word_end(Text at) noexcept nogil:
    while at[0] > c" ":
        at += 1
    return at


cdef inline Text read_hex(Text at, uint64_t* value) noexcept nogil:
    """Reads at most 16 digits."""
    cdef uint64_t result = 0
    cdef uint8_t digit, letter
    for _ in range(16):
        digit, letter = at[0] - c"0", (at[0] | 0x20) - c"a"
        if (digit > 9) & (letter > 5):  # one jump: whether a letter comes cannot be predicted
            break
        result = result << 4 | (at[0] & 0xF) + 9 * (at[0] >> 6)
        at += 1
    value[0] = result
    return at


cdef inline Text read_address(Text at, uint64_t* value, int* digits) noexcept nogil:
    """Reads `0xHEX`, or returns NULL."""
    if at[0] != b"0" or at[1] | 0x20 != b"x":
        return NULL
    cdef Text following = read_hex(at + 2, value)
    digits[0] = following - at - 2
    return following if following > at + 2 else NULL


cdef inline bint opens_file(Text at) noexcept nogil:
    """Whether `(dso)` follows an address. perf 6.12 puts a space between them, and 6.1 none."""
    return at[0] == b"(" or at[0] == b" " and at[1] == b"("


cdef inline Text skip_source_file(Text at, Text end) noexcept nogil:
    """Skips `(dso)` up to the slash before the target. A path may hold any character."""
    while True:
        at = <Text>memchr(at, b")", end - at)
        if at == NULL:
            return NULL
        at += 1
        if at[0] == b"/" and at[1] == b"0" and at[2] == b"x":
            return at


cdef inline Text skip_target_file(Text at, Text end) noexcept nogil:
    """Skips `(dso)` up to the slash before the prediction flag."""
    while True:
        at = <Text>memchr(at, b")", end - at)
        if at == NULL:
            return NULL
        at += 1
        if at[0] == b"/" and at[1] in b"MP-" and (at[2] == b"/" or at[2] == b"N" and at[3] == b"/"):
            return at


cdef inline bint starts_branch(Text word, Text end) noexcept nogil:
    cdef uint64_t address
    cdef int digits
    cdef Text at = read_address(word, &address, &digits)
    if at == NULL:
        return False
    return at[0] in b"/(" or opens_file(at) and skip_source_file(at, end) != NULL


cdef inline Text read_branch(
    Text at, Text end, bint whole, Branch* branch, int* digits
) noexcept nogil:
    """Reads `0xFROM[ (dso)]/0xTO[ (dso)][/flags]`, or returns NULL. The line may not be `whole`."""
    at = read_address(at, &branch.source, digits)
    if at != NULL and opens_file(at):
        at = skip_source_file(at, end)
    if at == NULL or at[0] != b"/":
        return NULL
    at = read_address(at + 1, &branch.target, digits)
    if at != NULL and opens_file(at):
        at = skip_target_file(at, end)
    if at == NULL:
        return NULL
    if at[0] == b"/":
        return word_end(at)
    return at if is_blank(at[0]) or at == end and whole else NULL


cdef inline bint is_squashed(Text word, Text stop) noexcept nogil:
    """Whether the branch was only speculated, and never ran. AMD's LbrExtV2 reports those too."""
    return stop - word > 16 and memcmp(stop - 16, b"/SPEC_WRONG_PATH", 16) == 0


cdef inline bint is_not_taken(Text branch, Text end) noexcept nogil:
    """Whether the line's branch has the flag of one that fell through. Only SPE reports those."""
    return find_text(branch, end, b"/PN/") != NULL or find_text(branch, end, b"/MN/") != NULL


cdef inline bint are_branch_flags(Text at) noexcept nogil:
    """Whether the slash at `at` starts the likes of `/P/-/-/`."""
    if at[1] not in b"MP-":
        return False
    at += 3 if at[2] == b"N" else 2
    return at[0] == b"/" and at[1] in b"X-" and at[2] == b"/" and at[3] in b"A-" and at[4] == b"/"


cdef inline bint is_bare_address(Text word, Text* stop) noexcept nogil:
    cdef uint64_t ignored
    stop[0] = read_hex(word, &ignored)
    return stop[0] - word >= 4


cdef inline bint resembles_branch(Text word, Text end, const Columns* columns) noexcept nogil:
    """Whether a line without readable branches has a branch in some other spelling.

    The signs are perf's flags, two addresses with `0x`, and an arrow or a slash between addresses.
    """
    cdef Text stop, at
    cdef bint after_address = False, after_pair = False, after_label = False
    while word < end:
        stop = word_end(word + 1)
        at = word
        while at < stop:
            if at[0] == b"/" and are_branch_flags(at):
                return True
            if at[0] == b"0" and at[1] == b"x" and not after_label:
                if after_address and (at == word or (at - 1)[0] in b"/>,;|"):
                    return True
                after_address |= at == word
            at += 1
        if is_bare_address(word, &at) and at[0] == b"/" and is_bare_address(at + 1, &at):
            if after_pair or columns.has_ip and word > columns.ip_end or at - word > 15:
                return True
            after_pair = True  # it may be pid/tid
        if stop - word == 2 and word[0] in b"-=" and word[1] == b">":
            if is_bare_address(skip_blanks(stop), &at) and at[0] <= c" ":
                return True
        after_label = (stop - 1)[0] == b":" and word != columns.event  # as in a tracepoint's fields
        word = skip_blanks(stop)
    return False


cdef inline bint is_time(Text word, Text end) noexcept nogil:
    cdef uint64_t ignored
    cdef Text dot = read_decimal(word, &ignored)
    return dot > word and dot[0] == b"." and read_decimal(dot + 1, &ignored) == end - 1


cdef inline bint is_cpu(Text word, Text end) noexcept nogil:
    cdef uint64_t ignored
    return word[0] == b"[" and end - word > 2 and read_decimal(word + 1, &ignored) == end - 1


cdef inline void read_columns(
    Text start, Text end, const uint8_t* tasks, Columns* out
) noexcept nogil:
    """Tells the columns by their shapes and widths, since any of them may be absent."""
    cdef Text previous = start, word = skip_blanks(start), stop, digits_end
    cdef uint64_t value, number
    # The line is `anchored` once a processor or a time has shown where the task's column ends.
    cdef bint anchored = False, after_event = False, narrow_task = False, padded
    memset(out, 0, sizeof(Columns))
    out.task = UNKNOWN
    out.tabbed = memchr(start, b"\t", word - start) != NULL
    stop = start + 1 + IP_WIDTH
    if stop < end and start[0] == stop[0] == b" " and read_padded_address(start + 1, &value):
        if starts_branch(skip_blanks(stop), end):  # `-F ip,brstack`, which needs no guessing
            out.ip, out.ip_end, out.words, out.branches = value, stop, 1, skip_blanks(stop)
            out.has_ip = out.ip_is_first = out.ip_is_padded = out.is_sample = True
            return
    while word < end:
        if starts_branch(word, end):
            out.branches = word
            break
        if word[0] == b"P" and end - word > 12 and memcmp(word, b"PERF_RECORD_", 12) == 0:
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
            out.event = NULL  # or like `tmux: server`
        elif digits_end > word and digits_end[0] == b"/":
            if not anchored and read_decimal(digits_end + 1, &value) == stop:
                out.task = number
                out.task_is_process = True
                out.event = NULL
        elif digits_end == stop:
            # A number may also be part of a command's name, which is narrower, or a period.
            if not anchored and not out.task_is_process and stop - previous <= TASK_WIDTH:
                if is_known(tasks, number):
                    out.event = NULL
                    if stop - previous >= 5 or out.task == UNKNOWN:
                        out.task = number
                elif stop - previous >= 5 and (narrow_task or out.task == UNKNOWN):
                    out.task = number
                narrow_task = out.task == <int64_t>number and stop - previous < 5
        elif (stop - 1)[0] == b":" and not out.has_ip and (out.event == NULL or not anchored):
            out.event = word
            out.event_size = stop - word - 1
        after_event = out.event == word
        out.ends_in_number = digits_end == stop
        out.number = number
        out.digits = stop - word
        out.words += 1
        previous = stop
        word = skip_blanks(stop)
    out.is_sample = anchored or out.has_ip or out.task_is_process or is_known(tasks, out.task)
