# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Walks the records of a perf.data file. See `perf_event_open(2)` for the layout of a sample."""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy

from profgen.base.containers cimport HashMap, Vector, append, insert, lookup, reserve
from profgen.trace.sinks.sink cimport UNKNOWN, Branch, Frame, Sample, Sink
from profgen.base.cursor cimport Cursor, cursor_over, read_uint, remaining, seek, skip, skip_array

cdef enum:
    RECORD_SAMPLE = 9
    HEADER_SIZE = 8
    BRANCH_ENTRY_SIZE = 24
    # Bits of perf_event_attr.sample_type
    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    ADDR = 1 << 3
    READ = 1 << 4
    CALLCHAIN = 1 << 5
    ID = 1 << 6
    CPU = 1 << 7
    PERIOD = 1 << 8
    STREAM_ID = 1 << 9
    RAW = 1 << 10
    BRANCH_STACK = 1 << 11
    IDENTIFIER = 1 << 16
    # Bits of perf_event_attr.read_format
    READ_TIMES = 1 | 2
    READ_ID_AND_LOST = 4 | 16
    READ_GROUP = 8

cdef uint64_t FIRST_CONTEXT_MARKER = <uint64_t>-4095


cdef struct Layout:
    uint64_t fields, read_format
    int32_t event
    bint has_branch_index, use_stack, use_branches


cdef inline uint64_t bytes_of(uint64_t bits) noexcept:
    """The size of the 8-byte fields that these bits stand for."""
    cdef uint64_t size = 0
    while bits:
        bits &= bits - 1
        size += 8
    return size


@cython.final
cdef class DataParser:
    """Without a sink it only counts the samples."""

    cdef Sink sink
    cdef Vector layouts, frames, branches
    cdef HashMap layout_of_id
    cdef const uint64_t[::1] change_times, change_ranks
    cdef bint timed
    cdef uint64_t epoch
    cdef uint8_t[128] wanted
    cdef readonly uint64_t samples, orphans

    def __init__(self, wanted_types):
        for record_type in wanted_types:
            self.wanted[record_type & 127] = True
        self.layouts = Vector(sizeof(Layout))
        self.frames = Vector(sizeof(Frame))
        self.branches = Vector(sizeof(Branch))
        self.layout_of_id = HashMap()

    def deliver_to(self, Sink sink not None, events, change_times, change_ranks, bint timed):
        """The changes to address spaces are sorted by time, then by the samples before them."""
        cdef Layout* layout
        if not events or len(change_times) != len(change_ranks):
            raise ValueError("no event is described")
        self.sink = sink
        self.change_times, self.change_ranks, self.timed = change_times, change_ranks, timed
        for event in events:
            layout = <Layout*>append(self.layouts)
            layout.fields, layout.read_format = event.fields, event.read_format
            layout.event = sink.events.number(event.name.encode("utf-8", "surrogateescape"))
            layout.has_branch_index = event.has_branch_index
            layout.use_stack, layout.use_branches = event.has_user_stack, event.has_branches
            for identifier in event.identifiers:
                if not lookup(self.layout_of_id, identifier, 0):
                    insert(self.layout_of_id, identifier, 0, self.layouts.size)

    def walk(self, const uint8_t[::1] data, uint64_t position):
        """Returns the position of the next record that is wanted, invalid or not all there."""
        cdef Cursor cursor = cursor_over(data), record
        cdef uint64_t record_type, size
        seek(&cursor, position)
        while remaining(&cursor) >= HEADER_SIZE:
            record = cursor
            record_type = read_uint(&record, 4)
            size = read_uint(&record, 4) >> 16
            if size < HEADER_SIZE or size > remaining(&cursor):
                break
            if record_type < 128 and self.wanted[record_type]:
                break
            if record_type == RECORD_SAMPLE:
                if self.sink is not None:
                    record.end = cursor.position + size
                    self.read_sample(&record)
                self.samples += 1
            cursor.position += size
        return cursor.position

    cdef Layout* layout_of(self, Cursor record) except? NULL:
        """All events put their ID in the same place, so the first one's layout finds it."""
        cdef Layout* layouts = <Layout*>self.layouts.data
        if self.layouts.size == 1 or not layouts.fields & (IDENTIFIER | ID):
            return layouts
        if not layouts.fields & IDENTIFIER:
            skip(&record, bytes_of(layouts.fields & (IP | TID | TIME | ADDR)))
        cdef uint64_t identifier = read_uint(&record, 8)
        cdef uint64_t number = lookup(self.layout_of_id, identifier, 0)
        if identifier and not number:
            return NULL
        return layouts + (number - 1 if number else 0)

    cdef int read_sample(self, Cursor* record) except -1:
        cdef Layout* layout = self.layout_of(record[0])
        if layout == NULL:
            self.orphans += 1
            return 0
        cdef uint64_t fields = layout.fields, time = 0
        cdef Sample sample
        skip(record, bytes_of(fields & IDENTIFIER))
        sample.has_ip = fields & IP != 0
        sample.ip = read_uint(record, 8) if fields & IP else 0
        sample.task = <int32_t>read_uint(record, 8) if fields & TID else UNKNOWN
        if fields & TIME:
            time = read_uint(record, 8)
        skip(record, bytes_of(fields & (ADDR | ID | STREAM_ID | CPU | PERIOD)))
        if fields & READ:
            self.skip_counter_values(record, layout.read_format)
        self.frames.size = self.branches.size = 0
        if fields & CALLCHAIN:
            self.read_frames(record)
        if fields & RAW:
            skip(record, read_uint(record, 4))
        if fields & BRANCH_STACK and layout.use_branches:
            self.read_branches(record, layout.has_branch_index)

        sample.task_is_process = True
        sample.epoch = self.epoch_at(time if self.timed else 0)
        sample.event = layout.event
        sample.weight = 1
        sample.frames_may_be_offsets = False
        sample.frames = <Frame*>self.frames.data
        sample.frame_count = self.frames.size if layout.use_stack else 0
        sample.branches = <Branch*>self.branches.data
        sample.branch_count = self.branches.size
        return self.sink.take(&sample)

    cdef int skip_counter_values(self, Cursor* record, uint64_t read_format) except -1:
        cdef uint64_t count = read_uint(record, 8) if read_format & READ_GROUP else 1
        skip(record, bytes_of(read_format & READ_TIMES))
        return skip_array(record, count, 8 + bytes_of(read_format & READ_ID_AND_LOST))

    cdef int read_frames(self, Cursor* record) except -1:
        cdef uint64_t count = read_uint(record, 8), address, _
        for _ in range(count):
            address = read_uint(record, 8)
            if address < FIRST_CONTEXT_MARKER:
                (<Frame*>append(self.frames))[0] = Frame(address, UNKNOWN)
        return 0

    cdef int read_branches(self, Cursor* record, bint has_index) except -1:
        cdef uint64_t count = read_uint(record, 8), index
        skip(record, 8 if has_index else 0)
        cdef const uint8_t* entries = record.data + record.position
        skip_array(record, count, BRANCH_ENTRY_SIZE)
        cdef Branch* branches = <Branch*>reserve(self.branches, count)
        for index in range(count):  # an entry starts with its source and target
            memcpy(branches + index, entries + index * BRANCH_ENTRY_SIZE, sizeof(Branch))
        return 0

    cdef inline bint precedes(self, uint64_t change, uint64_t time) noexcept:
        if self.change_times[change] != time:
            return self.change_times[change] < time
        return self.change_ranks[change] <= self.samples

    cdef uint64_t epoch_at(self, uint64_t time) noexcept:
        """How many changes precede the current sample: usually as many as the last one."""
        cdef uint64_t low = 0, high = self.change_times.shape[0], middle
        if self.epoch and self.precedes(self.epoch - 1, time):
            low = self.epoch
        if self.epoch < high and not self.precedes(self.epoch, time):
            high = self.epoch
        while low < high:
            middle = (low + high) // 2
            if self.precedes(middle, time):
                low = middle + 1
            else:
                high = middle
        self.epoch = low
        return low
