# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Splits `perf script` text into samples, whichever columns it was printed with.

One parser is fed the whole text in order. Others *look ahead*: each parses the middle of a later
chunk on the assumption that it starts between two samples, and that no change precedes it. If the
first parser finds that true when it gets there, it skips their part.

Every line that is parsed ends in a newline, which no scanning loop steps over.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy

from profgen.base.containers cimport Vector, append, append_zeroed, reserve
from profgen.trace.parsing.batch cimport (
    UNKNOWN, Batch, Branch, Frame, NameCache, Sample, mark_not_taken,
)
from profgen.trace.parsing.perf_script.build_ids cimport (
    MAX_BUILD_IDS, MAX_GROWTH, bias_of_id, needs_rewriting, read_marked_address, skip_build_id,
    write_hex,
)
from profgen.trace.parsing.perf_script.words cimport (
    IP_WIDTH, MAX_TASKS, Columns, Text, find_text, is_blank, is_not_taken, is_squashed, read_address,
    read_branch, read_columns, read_hex, read_padded_address, read_plain_branches, resembles_branch,
    skip_blanks,
)

from profgen.base.errors import DamagedFile

cdef enum:
    MAX_FRAMES = 1_000_000
    MAX_COUNT_DIGITS = 14
    LINE_LIMIT = 1 << 22
    MIN_BRANCH_WORD = 7  # 0x1/0x2
    MAX_SEARCH = 1 << 17  # for the end of a sample, by a parser that looks ahead

MAX_LINE = LINE_LIMIT


@cython.final
cdef class ScriptParser:
    """A sample is an optional count line, a header, frames and a line of branches.

    Its end is only known from the next line, so these parts wait in the fields below.
    """

    cdef NameCache events, files, build_ids
    cdef object on_record, on_build_id  # None in a parser that looks ahead
    cdef Batch batch
    cdef Text limit  # the end of the lines being parsed
    cdef Vector stump  # the start of a line whose end is still to come
    cdef Vector rewritten  # a line that had build IDs
    cdef int address_digits  # of the latest branch
    cdef bint gives_up  # looking ahead, it has met something that only the first parser may judge
    # What the changes so far have shown.
    cdef uint8_t[::1] tasks
    cdef uint64_t epoch
    cdef bint has_task_column
    cdef uint64_t known_ids  # how many build IDs have been reported, each as a change
    # The waiting sample.
    cdef Vector frames
    cdef Columns header
    cdef int32_t header_event
    cdef bint has_header, frames_tabbed, has_count
    cdef bint ends_inlined  # whether the last frame is of an inlined function
    cdef int64_t lone_number  # the only waiting frame, read as the task that it may be
    cdef uint64_t weight, repeats, header_line

    cdef readonly uint64_t line, unreadable_lines, first_unreadable_line, damaged_samples
    cdef readonly uint64_t misspelled_lines, first_misspelled_line, samples, branch_samples
    cdef readonly bint is_cut

    def __init__(self, events, files, build_ids, on_record=None, on_build_id=None):
        self.build_ids, self.on_build_id = NameCache(build_ids), on_build_id
        self.events, self.files, self.on_record = NameCache(events), NameCache(files), on_record
        if on_record is not None:
            self.tasks = bytearray(MAX_TASKS // 8)
        self.stump, self.rewritten, self.frames = Vector(1), Vector(1), Vector(sizeof(Frame))
        self.weight = self.repeats = 1

    def add_task(self, int64_t task):
        """Makes a process or thread known, to tell its number from a period in a header."""
        if 0 <= task < MAX_TASKS:
            self.tasks[task >> 3] |= 1 << (task & 7)

    def feed(self, const uint8_t[::1] text, Batch batch not None):
        """Adds the samples that end in this part of the text to the batch."""
        if not text.shape[0]:
            return
        cdef Text at = &text[0]
        cdef Text end = at + text.shape[0]
        cdef Text stop
        self.batch = batch
        with nogil:
            if self.stump.size:
                stop = <Text>memchr(at, b"\n", end - at)
                self.hold(at, end if stop == NULL else stop + 1)
                at = end if stop == NULL else stop + 1
                if stop != NULL:
                    self.parse_lines(<Text>self.stump.data, <Text>self.stump.data + self.stump.size)
                    self.stump.size = 0
            stop = after_last_line(at, end)
            self.parse_lines(at, stop)
            self.hold(stop, end)

    def finish(self, Batch batch not None):
        """Parses what follows the last newline."""
        rest = self.stump.data[: self.stump.size]
        cdef bytes line = rest + b"\n"
        self.batch = batch
        if rest.strip():
            self.parse_line(line, <Text>line + len(rest), False)
        if self.frames_tabbed:  # perf ends every stack with branches or a blank line
            self.is_cut = True
            self.damaged_samples += self.repeats
        else:
            self.flush()

    def close(self):
        """Lets go of the callbacks, which refer to this parser and to all that has been counted."""
        self.on_record = self.on_build_id = self.batch = None

    def look_ahead(self, ScriptParser first not None, const uint8_t[::1] text, Batch batch not None):
        """Parses whole, ordinary samples into an empty batch, and returns where they start and stop.

        `first` may be running meanwhile. If it adds a task, its epoch changes too.
        """
        if not text.shape[0]:
            return 0, 0
        self.tasks, self.epoch, self.has_task_column = first.tasks, first.epoch, first.has_task_column
        self.known_ids = first.known_ids
        self.batch, self.gives_up, self.line, self.branch_samples = batch, False, 0, 0
        self.reset()
        cdef Text base = &text[0]
        cdef Text start, stop
        with nogil:
            self.limit = after_last_line(base, base + text.shape[0])
            start = after_first_sample(base, self.limit)
            stop = self.parse_ordinary(start) if start != base else base
        return start - base, stop - base

    def skip(self, ScriptParser ahead not None):
        """Goes on after the part that `ahead` has parsed, if its assumptions hold at this point."""
        if self.stump.size or not self.is_between_samples():
            return False
        if self.epoch != ahead.epoch or self.has_task_column != ahead.has_task_column:
            return False
        self.line += ahead.line
        self.samples += ahead.batch.samples.size
        self.branch_samples += ahead.branch_samples
        return True

    cdef inline bint is_between_samples(self) noexcept nogil:
        return not (self.has_count or self.has_header or self.frames.size or self.frames_tabbed)

    cdef Text parse_ordinary(self, Text at) except NULL nogil:
        """Returns the last place between two samples that it reaches, and keeps nothing later."""
        cdef Text newline, stop = at
        cdef uint64_t samples = 0, line = 0, branch_samples = 0
        while at < self.limit:
            newline = <Text>memchr(at, b"\n", self.limit - at)
            self.parse_line(at, newline, True)
            if self.gives_up:
                break
            at = newline + 1
            if self.is_between_samples():
                stop, samples = at, self.batch.samples.size
                line, branch_samples = self.line, self.branch_samples
        self.batch.samples.size, self.line, self.branch_samples = samples, line, branch_samples
        return stop

    cdef int hold(self, Text at, Text end) except -1 nogil:
        cdef uint64_t size = self.stump.size
        cdef char* stump = <char*>reserve(self.stump, size + (end - at))
        memcpy(stump + size, at, end - at)
        size = self.stump.size
        if size <= LINE_LIMIT:
            return 0
        while size > 1 and not stump[size - 1] and not stump[size - 2]:
            size -= 1  # a crash can leave a tail of zeros
        self.stump.size = size
        if size > LINE_LIMIT:
            self.line += 1
            self.refuse("the line is longer than 4 MiB")
        return 0

    cdef int parse_lines(self, Text at, Text end) except -1 nogil:
        cdef Text newline
        self.limit = end
        while at < end:
            newline = <Text>memchr(at, b"\n", end - at)
            self.parse_line(at, newline, True)
            at = newline + 1
        return 0

    cdef int parse_line(self, Text start, Text end, bint whole) except -1 nogil:
        cdef uint64_t address
        self.line += 1
        if self.frames_tabbed and end - start == 1 + IP_WIDTH and start[0] == b"\t" and whole:
            if read_padded_address(start + 1, &address):  # the commonest line of all
                return self.push_frame(Frame(address, UNKNOWN), False)
        if end - start >= 3 and memcmp(start, b"\xef\xbb\xbf", 3) == 0:
            start += 3
        # perf prints no build IDs, so only text without mappings or with counts is searched.
        if not ((self.epoch == self.known_ids or self.has_count) and needs_rewriting(start, end)):
            return self.parse_words(start, end, whole)
        cdef Text limit = self.limit
        end = self.rewrite(start, end, whole)
        self.limit = end + 1
        self.parse_words(<Text>self.rewritten.data, end, whole)
        self.limit = limit
        return 0

    cdef Text rewrite(self, Text at, Text end, bint whole) except NULL nogil:
        """Copies a line to `rewritten` as perf would print it, and returns its newline there."""
        cdef uint8_t* out = <uint8_t*>reserve(self.rewritten, MAX_GROWTH * (end - at) + 2 * IP_WIDTH)
        cdef uint64_t address
        cdef int digits
        cdef bint starts_word = True
        cdef Text word = skip_blanks(at)
        cdef Text stop = read_marked_address(word, end, &address)
        if stop != NULL and (whole or stop < end):
            out[0] = c"\t" if memchr(at, b"\t", word - at) != NULL else c" "
            out, at = write_hex(out + 1, address + self.bias_before(word)), stop
        while at < end:
            word = skip_build_id(at) if starts_word else at
            stop = read_address(word, &address, &digits) if word > at else NULL
            if stop == NULL:
                out[0], starts_word = at[0], is_blank(at[0]) or at[0] == b"/"
                out, at = out + 1, at + 1
            else:
                memcpy(out, b"0x", 2)
                out, at, starts_word = write_hex(out + 2, address + self.bias_before(at)), stop, False
        out[0] = b"\n"
        return out

    cdef uint64_t bias_before(self, Text word) except 1 nogil:
        """That of the build ID with which the word starts, or 0."""
        cdef Text stop = skip_build_id(word)
        if stop == word:
            return 0
        cdef uint64_t number = self.build_ids.number(word, stop - 1 - word)
        if number >= self.known_ids:
            self.report_ids(number)
        return bias_of_id(number)

    cdef int report_ids(self, uint64_t last) except -1 with gil:
        """Parsers that look ahead give out numbers too, so there may be several new ones."""
        self.gives_up = True
        if last >= MAX_BUILD_IDS:
            return self.refuse("there are more than 61,440 build IDs")
        while self.on_build_id is not None and self.known_ids <= last:
            build_id = self.build_ids.shared.names[self.known_ids]
            self.on_build_id(build_id, bias_of_id(self.known_ids), self.batch)
            self.epoch += 1
            self.known_ids += 1
        return 0

    cdef int parse_words(self, Text start, Text end, bint whole) except -1 nogil:
        cdef Columns columns
        cdef uint64_t address
        cdef Text first = skip_blanks(start)
        if first == end:
            return self.flush()
        if self.frames_tabbed and start[0] == b"\t" and whole and read_hex(first, &address) == end:
            return self.push_frame(Frame(address, UNKNOWN), False)
        if first[0] == b"#" and (first + 1 == end or is_blank(first[1])):
            return 0
        read_columns(start, end, &self.tasks[0], &columns)
        if columns.record != NULL:
            return self.parse_record(&columns, end, whole)
        if columns.branches != NULL:
            return self.parse_branches(&columns, end, whole)
        if not whole and first[0] != 0:
            if not columns.ip_is_padded or find_text(columns.ip_end, end, b" 0") != NULL:
                self.is_cut = True
                return 0
        if columns.words == 1 and columns.ends_in_number and first == start:
            return self.parse_number(&columns, start, end)
        if columns.ip_is_first and columns.tabbed:
            if columns.ip_end[0] == b"\t" and first[0] == b"0" and columns.ip_end - first == IP_WIDTH:
                if skip_blanks(columns.ip_end) != end:
                    return self.misspelled()  # an instruction, as `brstackinsn` lists them
            return self.add_frame(&columns, end)
        if resembles_branch(first, end, &columns):
            return self.drop_misspelled(&columns)
        if columns.ip_is_first:
            return self.add_frame(&columns, end)
        if self.frames_tabbed and first == start + 2:  # the source line of the last frame
            self.ends_inlined |= find_text(first, end, b" (inlined)") != NULL
            return 0
        if self.frames_tabbed:  # one of perf's messages, in the middle of a stack
            return self.unreadable(self.line)
        if not columns.has_ip and find_text(first, end, b"DEFERRED CALLCHAIN [") != NULL:
            return self.refuse(
                "a call stack is apart from its sample", "print without --no-merge-callchains"
            )
        self.flush()
        return self.set_header(&columns)

    cdef int parse_record(self, Columns* columns, Text end, bint whole) except -1 nogil:
        if self.on_record is None:
            self.gives_up = True
            return 0
        self.flush()
        self.has_task_column = columns.ends_in_number
        return self.report_record(columns.record, end) if whole else 0

    cdef int report_record(self, Text start, Text end) except -1 with gil:
        if self.on_record(start[: end - start], self.batch):
            self.epoch += 1
        return 0

    cdef int parse_number(self, Columns* columns, Text start, Text end) except -1 nogil:
        """A number at the left margin is a count, unless it is perf's `%5d ` of a task."""
        cdef bint as_perf_prints = columns.digits >= 5 and (end - 1)[0] == b" " and not self.epoch
        self.flush()
        if self.has_task_column or as_perf_prints:
            columns.task = columns.number
            columns.has_ip = False
            return self.set_header(columns)
        if columns.digits > MAX_COUNT_DIGITS:
            return self.refuse("a sample count has more than 14 digits")
        self.weight, self.has_count = columns.number, True
        # `profgen record` writes the weight of one sample with a leading zero.
        self.repeats = 1 if start[0] == b"0" and columns.number else columns.number
        return 0

    cdef int set_header(self, Columns* columns) except -1 nogil:
        self.header = columns[0]
        self.header_event = UNKNOWN
        if columns.event != NULL:
            self.header_event = self.events.number(columns.event, columns.event_size)
        self.has_header, self.header_line = True, self.line
        return 0

    cdef int add_frame(self, Columns* columns, Text end) except -1 nogil:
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
        cdef int32_t file = UNKNOWN
        cdef Text opening, suffix
        while is_blank((end - 1)[0]):
            end -= 1
        cdef bint is_inlined = end - columns.ip_end >= 10 and memcmp(end - 10, b" (inlined)", 10) == 0
        if (end - 1)[0] == b")":
            opening = find_text(columns.ip_end, end, b" (/")
            if opening == NULL:
                opening = find_text(columns.ip_end, end, b" ([")
            if opening != NULL:
                suffix = find_text(opening, end, b"+0x")  # as `dsoff` prints it
                end = end - 1 if suffix == NULL else suffix
                file = self.files.number(opening + 2, end - opening - 2)
        return self.push_frame(Frame(columns.ip, file), is_inlined)

    cdef inline int push_frame(self, Frame frame, bint is_inlined) except -1 nogil:
        if self.frames.size == MAX_FRAMES:
            if self.frames_tabbed:
                return self.refuse("a call stack has more than 1,000,000 frames")
            self.flush()
        # perf prints an address once for each function that is inlined there. If the symbol of the
        # outermost has a suffix, it calls that one inlined too.
        cdef const Frame* frames = <Frame*>self.frames.data
        if self.frames.size and self.ends_inlined:
            self.frames.size -= frames[self.frames.size - 1].address == frame.address
        self.ends_inlined = is_inlined
        (<Frame*>append(self.frames))[0] = frame
        return 0

    cdef int start_branches(self, Columns* columns) except -1 nogil:
        """Decides whether a line of branches ends the waiting sample, or is a new one."""
        # With `srcline`, the branches are on a second line, which starts with the source line.
        cdef bint goes_on = self.has_header and self.header.is_sample and not columns.is_sample
        if columns.words and not self.frames_tabbed and not goes_on:
            self.flush()
            self.set_header(columns)
        elif self.has_header and not self.frames.size and not self.header.is_sample:
            self.flush()
        return 0

    cdef int parse_branches(self, Columns* columns, Text end, bint whole) except -1 nogil:
        cdef Text at = columns.branches
        cdef Text following
        cdef int digits = self.address_digits
        self.start_branches(columns)
        cdef uint64_t first = self.batch.branches.size, count = 0, squashed = 0
        cdef uint64_t room = (end - at) // MIN_BRANCH_WORD + 1
        cdef Branch* branches = <Branch*>reserve(self.batch.branches, first + room) + first
        while at < end:
            if whole and digits:
                count += read_plain_branches(
                    &at, self.limit, digits, <uint64_t*>(branches + count), room - count
                )
                at = skip_blanks(at)
                if at == end:
                    break
            following = read_branch(at, end, whole, branches + count, &digits)
            if following == NULL:
                if not whole:
                    self.is_cut |= at[0] == b"0"
                elif not count + squashed:
                    self.misspelled()
                elif at[0] == b"0" and at[1] == b"x" or find_text(at, end, b"/0x") != NULL:
                    self.unreadable(self.line)  # other words are further columns
                break
            if is_squashed(at, following):
                squashed += 1
            else:
                count += 1
            at = skip_blanks(following)
        self.address_digits = digits
        self.batch.branches.size = first + count
        if count + squashed:
            self.branch_samples += 1
            self.deliver(self.frames.size, count)
            if 0 < count <= 2 and is_not_taken(columns.branches, end):
                mark_not_taken(self.batch)
        else:
            self.damaged_samples += self.repeats
        self.reset()
        return 0

    cdef int drop_misspelled(self, Columns* columns) except -1 nogil:
        """Drops the sample whose branches are on this line, so that it is not taken for a hit."""
        self.start_branches(columns)
        self.damaged_samples += self.repeats
        self.reset()
        return self.misspelled()

    cdef int flush(self) except -1 nogil:
        """Ends what is waiting: no branches follow it."""
        cdef uint64_t index
        if not self.has_header and not self.frames.size:
            return 0
        if self.has_header and not self.header.is_sample and not self.frames_tabbed:
            self.has_header = False
            self.unreadable(self.header_line)
            if not self.frames.size:
                return 0
        if self.has_header or self.frames_tabbed:
            self.deliver(self.frames.size, 0)
        else:  # without a tab these were not frames, but the address of a sample each
            self.header.task = self.header_event = UNKNOWN
            self.header.task_is_process = False
            self.has_header = self.header.has_ip = True
            for index in range(self.frames.size):
                self.header.ip = (<Frame*>self.frames.data)[index].address
                self.deliver(0, 0)
        self.reset()
        return 0

    cdef int deliver(self, uint64_t frame_count, uint64_t branch_count) except -1 nogil:
        """Adds the waiting sample to the batch, which has its branches already."""
        cdef Sample* sample = <Sample*>append_zeroed(self.batch.samples)
        sample.task = self.header.task if self.has_header else UNKNOWN
        sample.task_is_process = self.has_header and self.header.task_is_process
        sample.event = self.header_event if self.has_header else UNKNOWN
        sample.has_ip = self.has_header and self.header.has_ip and not frame_count
        sample.ip = self.header.ip
        sample.epoch = self.epoch
        sample.weight, sample.repeats = self.weight, self.repeats
        sample.frames_may_be_offsets = not self.known_ids
        sample.first_frame, sample.frame_count = self.batch.frames.size, frame_count
        sample.first_branch = self.batch.branches.size - branch_count
        sample.branch_count = branch_count
        cdef Frame* frames = <Frame*>reserve(self.batch.frames, sample.first_frame + frame_count)
        if frame_count:
            memcpy(frames + sample.first_frame, self.frames.data, frame_count * sizeof(Frame))
        self.samples += 1
        self.weight, self.repeats, self.has_count = 1, 1, False
        return 0

    cdef void reset(self) noexcept nogil:
        self.frames.size = 0
        self.has_header = self.frames_tabbed = self.has_count = False
        self.weight = self.repeats = 1

    cdef int unreadable(self, uint64_t line) noexcept nogil:
        self.first_unreadable_line = self.first_unreadable_line or line
        self.unreadable_lines += 1
        self.gives_up = True
        return 0

    cdef int misspelled(self) noexcept nogil:
        """Notes a line with branches in a form that cannot be read."""
        self.first_misspelled_line = self.first_misspelled_line or self.line
        self.misspelled_lines += 1
        return self.unreadable(self.line)

    cdef int refuse(self, const char* fault, const char* remedy="") except -1 with gil:
        self.gives_up = True
        if self.on_record is not None:
            raise DamagedFile(fault.decode(), remedy=remedy.decode())
        return 0


cdef inline Text after_last_line(Text start, Text end) noexcept nogil:
    while end > start and (end - 1)[0] != b"\n":
        end -= 1
    return end


cdef Text after_first_sample(Text start, Text end) noexcept nogil:
    """The place after the first line that is blank or has branches, or else `start`."""
    cdef Text at = start, newline
    while at < end and at - start < MAX_SEARCH:
        newline = <Text>memchr(at, b"\n", end - at)
        if at > start and skip_blanks(at) == newline or find_text(at, newline, b"/0x") != NULL:
            return newline + 1
        at = newline + 1
    return start
