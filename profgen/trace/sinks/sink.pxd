from libc.stdint cimport int32_t, int64_t, uint64_t

cdef enum:
    UNKNOWN = -1  # a task, event or file that the recording does not name


cdef struct Branch:
    uint64_t source
    uint64_t target


cdef struct Frame:
    uint64_t address
    int32_t file  # index into Sink.files


cdef struct Sample:
    int64_t task  # a process or a thread
    bint task_is_process
    uint64_t epoch  # how many mapping and task events precede the sample
    int32_t event  # index into Sink.events
    uint64_t weight
    bint has_ip
    uint64_t ip
    bint frames_may_be_offsets
    uint64_t frame_count
    const Frame* frames  # innermost first
    uint64_t branch_count
    const Branch* branches  # newest first


cdef class Names:
    cdef readonly list names
    cdef dict numbers
    cpdef int32_t number(self, bytes name) except -1


cdef class Sink:
    cdef readonly Names events, files
    cdef int take(self, const Sample* sample) except -1
