# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Splits `perf script` text into samples, whichever columns it was printed with.

Every line that is parsed ends in a newline, which no scanning loop steps over.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from profgen.base.containers cimport HashMap, Vector, append, insert, lookup
from profgen.trace.perf_script.words cimport (
    Columns, Text, find_text, is_blank, read_branch, read_columns, read_plain_branches,
    skip_blanks,
)
from profgen.trace.sinks.sink cimport UNKNOWN, Branch, Frame, Sample, Sink

cdef enum:
    MAX_FRAMES = 1_000_000
    MAX_COUNT_DIGITS = 14


@cython.final
cdef class ScriptParser:
    """A sample is an optional count line, a header, frames and a line of branches.

    Its end is only known from the next line, so these parts wait in the fields below.
    """

    cdef Sink sink
    cdef object on_event
    cdef HashMap tasks
    cdef Vector frames, branches
    cdef Columns header
    cdef int32_t header_event
    cdef int address_digits  # of the latest branch
    cdef Text limit  # the end of the lines being fed
    cdef bint has_header, frames_tabbed, has_task_column
    cdef int64_t lone_number  # the only waiting frame, read as the task that it may be
    cdef uint64_t weight, epoch, header_line
    cdef readonly uint64_t line, unreadable_lines, first_unreadable_line, cut_samples
    cdef readonly bint is_cut

    def __init__(self, Sink sink not None, on_event):
        self.sink = sink
        self.on_event = on_event
        self.tasks = HashMap()
        self.frames = Vector(sizeof(Frame))
        self.branches = Vector(sizeof(Branch))
        self.weight = 1

    def add_task(self, int64_t task):
        """Makes a process or thread known, to tell its number from a period in a header."""
        if not lookup(self.tasks, task, 0):
            insert(self.tasks, task, 0, 1)

    def feed(self, const uint8_t[::1] lines):
        """Parses whole lines."""
        if not lines.shape[0] or lines[lines.shape[0] - 1] != b"\n":
            raise ValueError("the text must end in a newline")
        cdef Text at = &lines[0]
        cdef Text end = at + lines.shape[0]
        cdef Text newline
        self.limit = end
        while at < end:
            newline = <Text>memchr(at, b"\n", end - at)
            self.parse_line(at, newline, True)
            at = newline + 1

    def finish(self, bytes rest):
        """Parses what follows the last newline."""
        cdef bytes line = rest + b"\n"
        if rest.strip():
            self.parse_line(line, <Text>line + len(rest), False)
        if self.frames_tabbed:  # perf ends every stack with branches or a blank line
            self.is_cut = True
            self.cut_samples += self.weight
        else:
            self.flush()

    cdef int parse_line(self, Text start, Text end, bint whole) except -1:
        cdef Columns columns
        self.line += 1
        if end - start >= 3 and memcmp(start, b"\xef\xbb\xbf", 3) == 0:
            start += 3
        cdef Text first = skip_blanks(start)
        if first == end:
            return self.flush()
        if first[0] == b"#" and (first + 1 == end or is_blank(first[1])):
            return 0
        read_columns(start, end, self.tasks, &columns)
        if columns.record != NULL:
            self.flush()
            self.has_task_column = columns.ends_in_number
            if whole and self.on_event(columns.record[: end - columns.record]):
                self.epoch += 1
            return 0
        if columns.branches != NULL:
            return self.parse_branches(&columns, end, whole)
        if not whole and first[0] != 0 and not columns.ip_is_padded:
            self.is_cut = True
            return 0
        if columns.words == 1 and columns.ends_in_number and first == start:
            return self.parse_number(&columns, end)
        if columns.ip_is_first:
            return self.add_frame(&columns, end)
        if self.frames_tabbed:  # one of perf's messages, in the middle of a stack
            return self.unreadable(self.line)
        self.flush()
        return self.set_header(&columns)

    cdef int parse_number(self, Columns* columns, Text end) except -1:
        """A number at the left margin is a count, unless it is perf's `%5d ` of a task."""
        cdef bint as_perf_prints = columns.digits >= 5 and (end - 1)[0] == b" " and not self.epoch
        self.flush()
        if self.has_task_column or as_perf_prints:
            columns.task = columns.number
            columns.has_ip = False
            return self.set_header(columns)
        if columns.digits > MAX_COUNT_DIGITS:
            raise ValueError(f"a sample count has more than {MAX_COUNT_DIGITS} digits")
        self.weight = columns.number
        return 0

    cdef int set_header(self, Columns* columns) except -1:
        self.header = columns[0]
        self.header_event = UNKNOWN
        if columns.event != NULL:
            self.header_event = self.sink.events.number(columns.event[: columns.event_size])
        self.has_header, self.header_line = True, self.line
        return 0

    cdef int add_frame(self, Columns* columns, Text end) except -1:
        if columns.tabbed and not self.frames_tabbed:
            if self.frames.size == 1 and not self.has_header:  # it was a header of one word
                self.frames.size = 0
                self.set_header(columns)
                self.header.task = self.lone_number
            self.frames_tabbed = True
        elif self.has_header and self.header.has_ip and not self.frames_tabbed:
            self.flush()
        self.lone_number = UNKNOWN
        if columns.ends_in_number and not columns.ip_is_padded:
            self.lone_number = columns.number
        if self.frames.size == MAX_FRAMES:
            if self.frames_tabbed:
                raise ValueError(f"a call stack has more than {MAX_FRAMES:,} frames")
            self.flush()

        cdef int32_t file = UNKNOWN
        cdef Text opening, suffix
        while is_blank((end - 1)[0]):
            end -= 1
        if (end - 1)[0] == b")":
            if end - columns.ip_end >= 10 and memcmp(end - 10, b" (inlined)", 10) == 0:
                return 0  # the same address follows, with the function that holds it
            opening = find_text(columns.ip_end, end, b" (/")
            if opening == NULL:
                opening = find_text(columns.ip_end, end, b" ([")
            if opening != NULL:
                suffix = find_text(opening, end, b"+0x")  # as `dsoff` prints it
                end = end - 1 if suffix == NULL else suffix
                file = self.sink.files.number(opening[2 : end - opening])
        (<Frame*>append(self.frames))[0] = Frame(columns.ip, file)
        return 0

    cdef int parse_branches(self, Columns* columns, Text end, bint whole) except -1:
        cdef Text at = columns.branches
        cdef Text following
        cdef Branch branch
        cdef int digits = self.address_digits
        # With `srcline`, the branches are on a second line, which starts with the source line.
        cdef bint goes_on = self.has_header and self.header.is_sample and not columns.is_sample
        if columns.words and not self.frames_tabbed and not goes_on:
            self.flush()
            self.set_header(columns)
        elif self.has_header and not self.frames.size and not self.header.is_sample:
            self.flush()
        self.branches.size = 0
        while at < end:
            if whole and digits:
                self.branches.size += read_plain_branches(
                    &at,
                    self.limit,
                    digits,
                    <uint64_t*>(<Branch*>self.branches.data + self.branches.size),
                    self.branches.capacity - self.branches.size,
                )
                at = skip_blanks(at)
                if at == end:
                    break
            following = read_branch(at, end, whole, &branch, &digits)
            if following == NULL:
                if not whole:
                    self.is_cut |= at[0] == b"0"
                elif at[0] == b"0" and at[1] == b"x" or find_text(at, end, b"/0x") != NULL:
                    self.unreadable(self.line)  # other words are further columns
                break
            (<Branch*>append(self.branches))[0] = branch
            at = skip_blanks(following)
        self.address_digits = digits
        if self.branches.size:
            self.deliver(<Frame*>self.frames.data, self.frames.size, self.branches.size)
        else:
            self.cut_samples += self.weight
        self.reset()
        return 0

    cdef int flush(self) except -1:
        """Ends what is waiting: no branches follow it."""
        cdef Frame* frames = <Frame*>self.frames.data
        cdef uint64_t index
        if not self.has_header and not self.frames.size:
            return 0
        if self.has_header and not self.header.is_sample and not self.frames_tabbed:
            self.has_header = False
            self.unreadable(self.header_line)
            if not self.frames.size:
                return 0
        if self.has_header or self.frames_tabbed:
            self.deliver(frames, self.frames.size, 0)
        else:  # without a tab these were not frames, but the address of a sample each
            self.header.task = self.header_event = UNKNOWN
            self.header.task_is_process = False
            self.has_header = self.header.has_ip = True
            for index in range(self.frames.size):
                self.header.ip = frames[index].address
                self.deliver(frames, 0, 0)
        self.reset()
        return 0

    cdef int deliver(self, Frame* frames, uint64_t frame_count, uint64_t branch_count) except -1:
        cdef Sample sample
        sample.task = self.header.task if self.has_header else UNKNOWN
        sample.task_is_process = self.has_header and self.header.task_is_process
        sample.event = self.header_event if self.has_header else UNKNOWN
        sample.has_ip = self.has_header and self.header.has_ip and not frame_count
        sample.ip = self.header.ip
        sample.epoch = self.epoch
        sample.weight = self.weight
        sample.frames_may_be_offsets = True
        sample.frames = frames
        sample.frame_count = frame_count
        sample.branches = <Branch*>self.branches.data
        sample.branch_count = branch_count
        self.weight = 1
        return self.sink.take(&sample)

    cdef void reset(self) noexcept:
        self.frames.size = 0
        self.has_header = self.frames_tabbed = False
        self.weight = 1

    cdef int unreadable(self, uint64_t line) except -1:
        self.first_unreadable_line = self.first_unreadable_line or line
        self.unreadable_lines += 1
        return 0
