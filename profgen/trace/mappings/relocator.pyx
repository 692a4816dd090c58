# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Finds where the binary lay when a sample was taken: its bias, run-time minus own address."""

from profgen.base.containers cimport add_count, append_zeroed, insert, lookup
from profgen.trace.sinks.sink cimport UNKNOWN
from profgen.trace.sites cimport EXTERNAL, NOT_CODE, is_branch, is_instruction

cdef enum:
    PAGE_BITS = 12
    MAX_CACHED_PAGES = 1 << 18
    DECISIVE_VOTES = 64
    EXCLUDED_VIEW = -1  # as in address_space.py
    EMPTY_VIEW = 0


cdef inline uint64_t address_count(const Sample* sample) noexcept:
    if sample.branch_count:
        return sample.branch_count * 2
    return 1 if sample.has_ip or sample.frame_count else 0


cdef inline uint64_t address_at(const Sample* sample, uint64_t index) noexcept:
    if sample.branch_count:
        return sample.branches[index // 2].target if index % 2 else sample.branches[index // 2].source
    return sample.frames[0].address if sample.frame_count else sample.ip


cdef class Relocator:
    def __init__(self, space, Sites sites not None, list files, file_ranges):
        """`file_ranges` has the file offset, size and address of each executable segment."""
        self.space, self.sites, self.files, self.file_ranges = space, sites, files, file_ranges
        self.file_is_binary, self.candidates = [], []
        self.task_numbers, self.pages, self.guessed = HashMap(), HashMap(), HashMap()
        self.tasks = Vector(sizeof(Task))

    def guessed_frames(self):
        """File offsets that were taken for the binary's without proof, and how often."""
        offsets, _, counts = self.guessed.counts()
        return offsets, counts

    cdef Task* task_of(self, const Sample* sample) except NULL:
        cdef uint64_t number = lookup(self.task_numbers, sample.task, sample.task_is_process)
        if not number:
            append_zeroed(self.tasks)
            number = self.tasks.size
            insert(self.task_numbers, sample.task, sample.task_is_process, number)
        cdef Task* task = <Task*>self.tasks.data + number - 1
        cdef int64_t view
        if not task.since <= sample.epoch < task.until:
            view, task.since, task.until = self.space.view(
                None if sample.task == UNKNOWN else sample.task, sample.task_is_process, sample.epoch
            )
            task.has_bias &= view == task.view
            task.view = view
        return task

    cdef int place(self, const Sample* sample) except -1:
        """Returns a Placement, and sets `bias` if that is PLACED."""
        cdef Task* task = self.task_of(sample)
        cdef uint64_t index, page, number, count = address_count(sample)
        self.placed = False
        self.may_run_binary = task.view > EMPTY_VIEW
        if not self.may_run_binary:
            return OTHER_PROCESS if task.view == EXCLUDED_VIEW else ELSEWHERE
        for index in range(count if task.has_bias else 0):
            if address_at(sample, index) - task.bias - self.sites.low < self.sites.span:
                self.placed, self.bias = True, task.bias
                return PLACED
        if self.pages.size > MAX_CACHED_PAGES:
            self.pages.clear()
            self.candidates.clear()
        for index in range(count):
            page = address_at(sample, index) >> PAGE_BITS
            number = lookup(self.pages, task.view, page)
            if not number:
                self.candidates.append(self.space.biases(task.view, page << PAGE_BITS))
                number = len(self.candidates)
                insert(self.pages, task.view, page, number)
            if self.candidates[number - 1]:
                return self.choose(sample, task, self.candidates[number - 1])
        return ELSEWHERE

    cdef int choose(self, const Sample* sample, Task* task, list candidates) except -1:
        """Where mappings of several processes overlap, the branches tell whose the sample is."""
        cdef uint64_t bias, index
        cdef int64_t fits, misfits, best = 0
        cdef int kind
        cdef bint has_rivals
        for bias, has_rivals in candidates:
            if not has_rivals:
                task.has_bias, task.bias = True, bias
                self.placed, self.bias = True, bias
                return PLACED
            fits = misfits = 0
            for index in range(sample.branch_count):
                kind = self.sites.kind(sample.branches[index].source - bias)
                fits += is_branch(kind)
                misfits += kind != NOT_CODE and not is_branch(kind)
            if not sample.branch_count:
                fits = is_instruction(self.sites.kind(address_at(sample, 0) - bias))
            if fits - 4 * misfits > best:
                best = fits - 4 * misfits
                self.placed, self.bias = True, bias
        self.contested += sample.weight
        return PLACED if self.placed else OTHER_PROGRAM

    cdef uint64_t from_offset(self, uint64_t offset) noexcept:
        cdef int64_t index
        for index in range(self.file_ranges.shape[0]):
            if offset - self.file_ranges[index, 0] < self.file_ranges[index, 1]:
                return offset - self.file_ranges[index, 0] + self.file_ranges[index, 2]
        return EXTERNAL

    cdef int frames_are_offsets(self, const Sample* sample) except -1:
        """Some perf versions print file offsets. The reading that finds more calls wins."""
        cdef uint64_t index, address, own
        if not sample.frames_may_be_offsets or not self.may_run_binary:
            return False
        for index in range(sample.frame_count if abs(self.offset_votes) < DECISIVE_VOTES else 0):
            address = sample.frames[index].address
            own = address - self.bias if self.placed else EXTERNAL
            if index:
                self.offset_votes += self.sites.call_before(self.from_offset(address)) > EXTERNAL
                self.offset_votes -= self.sites.call_before(own) > EXTERNAL
            else:
                self.offset_votes += is_instruction(self.sites.kind(self.from_offset(address)))
                self.offset_votes -= is_instruction(self.sites.kind(own))
        return self.offset_votes > 0

    cdef uint64_t offset_frame(self, const Sample* sample, uint64_t index) except? 0:
        """The binary's own address for a frame that is an offset into some file, or EXTERNAL."""
        cdef Frame frame = sample.frames[index]
        cdef uint64_t address = self.from_offset(frame.address)
        if frame.file != UNKNOWN:
            for path in self.files[len(self.file_is_binary) :]:
                self.file_is_binary.append(self.space.holds_binary(path))
            return address if self.file_is_binary[frame.file] else EXTERNAL
        if not index and sample.branch_count:  # execution went on from the newest target
            if sample.branches[0].target - self.bias - self.sites.low < self.sites.span:
                return address
            return EXTERNAL
        if index and self.sites.call_before(address) <= EXTERNAL or address == EXTERNAL:
            return EXTERNAL
        add_count(self.guessed, frame.address, 0, sample.weight)
        return address
