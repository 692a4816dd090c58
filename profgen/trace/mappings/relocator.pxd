from libc.stdint cimport int64_t, uint64_t

from profgen.base.containers cimport HashMap, Vector
from profgen.trace.sinks.sink cimport Frame, Sample
from profgen.trace.sites cimport Sites

cdef enum Placement:
    PLACED, ELSEWHERE, OTHER_PROCESS, OTHER_PROGRAM


cdef struct Task:
    uint64_t since, until  # the epochs in which `view` holds
    int64_t view
    bint has_bias  # whether `bias`, which the last sample had, is free of rivals
    uint64_t bias


cdef class Relocator:
    cdef object space
    cdef Sites sites
    cdef list files, file_is_binary, candidates
    cdef HashMap task_numbers, pages, guessed
    cdef Vector tasks
    cdef const uint64_t[:, ::1] file_ranges
    cdef int64_t offset_votes
    cdef bint placed, may_run_binary
    cdef uint64_t bias
    cdef readonly uint64_t contested

    cdef Task* task_of(self, const Sample* sample) except NULL
    cdef int place(self, const Sample* sample) except -1
    cdef int choose(self, const Sample* sample, Task* task, list candidates) except -1
    cdef uint64_t from_offset(self, uint64_t offset) noexcept
    cdef int frames_are_offsets(self, const Sample* sample) except -1
    cdef uint64_t offset_frame(self, const Sample* sample, uint64_t index) except? 0
