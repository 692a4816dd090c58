# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Counts the ranges and branches of samples, unwinding their call stacks along the way."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

import numpy as np

from profgen.base.containers cimport (
    HashMap, Vector, add_count, append, append_zeroed, insert, lookup, reserve,
)
from profgen.trace.mappings.relocator cimport ELSEWHERE, OTHER_PROCESS, OTHER_PROGRAM, Relocator
from profgen.trace.sinks.sink cimport Sample, Sink
from profgen.trace.sites cimport CALL, EXTERNAL, NOT_CODE, RETURN, Sites, is_branch, is_instruction

cdef enum:
    NO_STACK, EMPTY_CONTEXT  # the first two contexts, as in counters.py

cdef enum:
    IS_INSIDE = 1  # an end of the edge is an instruction
    IS_KNOWN = 2  # keeps an entry from being 0

cdef enum:  # in the order of tally.Outcome
    FLAT, STACKED, TIMER, OUTSIDE, NOT_THE_PID, NOT_THE_PROGRAM, NOT_THE_EVENT, FRAME_EDGE, NO_ADDRESS


cdef struct Edge:
    # One distinct branch. An end that is not an instruction is EXTERNAL.
    uint64_t source, target
    uint64_t seen
    uint64_t return_call  # the call before the target, or 0
    int kind
    bint is_checked, has_return_call


cdef struct Run:
    # One distinct range: from a branch's target to the next one's source.
    uint64_t start, end, seen
    bint is_valid


cdef struct Caller:
    uint64_t address
    uint64_t context  # of the code that it called


@cython.final
cdef class SampleCounter(Sink):
    cdef Sites sites
    cdef Relocator relocator
    cdef object is_wanted
    cdef bint ignore_stacks
    cdef public bint for_layout  # see Target
    cdef Vector edges, runs, contexts, path, calls, callers, wanted_events
    cdef HashMap edge_numbers, run_numbers, context_numbers
    cdef HashMap successions, edge_counts, run_counts, hits, outcomes
    cdef uint64_t leaf, stray_hits, callerless

    def __init__(self, Sites sites not None, is_wanted, bint ignore_stacks):
        self.sites, self.is_wanted, self.ignore_stacks = sites, is_wanted, ignore_stacks
        self.edges, self.runs = Vector(sizeof(Edge)), Vector(sizeof(Run))
        self.contexts, self.callers = Vector(sizeof(Caller)), Vector(sizeof(Caller))
        self.path, self.calls, self.wanted_events = Vector(8), Vector(8), Vector(1)
        self.edge_numbers, self.run_numbers, self.context_numbers = HashMap(), HashMap(), HashMap()
        self.successions, self.edge_counts, self.run_counts = HashMap(), HashMap(), HashMap()
        self.hits, self.outcomes = HashMap(), HashMap()
        append_zeroed(self.contexts)
        append_zeroed(self.contexts)

    def relocate_with(self, Relocator relocator not None):
        self.relocator = relocator

    cdef int take(self, const Sample* sample) except -1:
        return add_count(self.outcomes, sample.event + 1, self.count(sample), sample.weight)

    cdef int count(self, const Sample* sample) except -1:
        cdef uint64_t event = sample.event + 1
        while self.wanted_events.size <= event:
            name = self.events.names[self.wanted_events.size - 1] if self.wanted_events.size else None
            (<char*>append(self.wanted_events))[0] = self.is_wanted(name)
        if not self.wanted_events.data[event]:
            return NOT_THE_EVENT
        cdef int placement = self.relocator.place(sample)
        if placement == OTHER_PROCESS:
            return NOT_THE_PID
        if placement == OTHER_PROGRAM:
            return NOT_THE_PROGRAM
        if not sample.branch_count:
            return self.count_hit(sample)
        if placement == ELSEWHERE or not self.read_branches(sample):
            return OUTSIDE
        if sample.frame_count and not self.for_layout:
            self.read_stack(sample)
            if self.leaf != EXTERNAL and self.sites.is_frame_edge(self.leaf):
                return FRAME_EDGE
            if not self.ignore_stacks:
                self.callerless += 0 if self.calls.size else sample.weight
                self.unwind(sample.weight)
                return STACKED
        self.count_flat(sample.weight)
        return FLAT

    cdef int count_hit(self, const Sample* sample) except -1:
        """A sample without branches says only where the program was."""
        cdef uint64_t context = NO_STACK
        if sample.frame_count:
            self.read_stack(sample)
        elif sample.has_ip:
            self.leaf = sample.ip - self.relocator.bias if self.relocator.placed else EXTERNAL
        else:
            return NO_ADDRESS
        if not is_instruction(self.sites.kind(self.leaf)):
            self.stray_hits += sample.weight * (self.sites.kind(self.leaf) != NOT_CODE)
            return OUTSIDE
        if sample.frame_count and not self.ignore_stacks:
            context = self.enter_stack()
        add_count(self.hits, <uint64_t>(sample.event + 1) << 40 | context, self.leaf, sample.weight)
        return TIMER

    cdef int read_branches(self, const Sample* sample) except -1:
        """Fills `path` with the edges that touch the binary, and returns whether there are any."""
        cdef uint64_t bias = self.relocator.bias, low = self.sites.low, span = self.sites.span
        cdef uint64_t index, source, target, entry, size = 0
        cdef HashMap numbers = self.edge_numbers
        cdef uint64_t* path = <uint64_t*>reserve(self.path, sample.branch_count)
        for index in range(sample.branch_count):
            source = sample.branches[index].source - bias
            target = sample.branches[index].target - bias
            if source - low >= span:
                if target - low >= span:
                    continue
                source = EXTERNAL
            elif target - low >= span:
                target = EXTERNAL
            entry = lookup(numbers, source, target) or self.add_edge(source, target)
            if entry & IS_INSIDE:
                path[size] = entry >> 2
                size += 1
            else:
                (<Edge*>self.edges.data)[entry >> 2].seen += sample.weight
        self.path.size = size
        return size > 0

    cdef uint64_t add_edge(self, uint64_t source, uint64_t target) except 0:
        """Returns the edge's entry in `edge_numbers`: its number, then two flags."""
        cdef int kind = self.sites.kind(source), target_kind = self.sites.kind(target)
        cdef Edge* edge = <Edge*>append_zeroed(self.edges)
        edge.source = source if is_instruction(kind) else EXTERNAL
        edge.target = target if is_instruction(target_kind) else EXTERNAL
        edge.kind = kind
        # An interrupt leaves the binary from any instruction, so only branches within it count.
        edge.is_checked = kind != NOT_CODE and target != EXTERNAL
        cdef bint is_inside = edge.source != EXTERNAL or edge.target != EXTERNAL
        cdef uint64_t entry = (self.edges.size - 1) << 2 | IS_KNOWN | is_inside
        insert(self.edge_numbers, source, target, entry)
        return entry

    cdef int count_run(
        self, uint64_t context, uint64_t start, uint64_t end, uint64_t weight
    ) except -1:
        """Returns whether execution can have run from `start` to `end`."""
        cdef uint64_t number = lookup(self.run_numbers, start, end)
        if not number:
            (<Run*>append(self.runs))[0] = Run(start, end, 0, self.sites.is_straight(start, end))
            number = self.runs.size
            insert(self.run_numbers, start, end, number)
        cdef Run* run = <Run*>self.runs.data + number - 1
        run.seen += weight
        if run.is_valid:
            add_count(self.run_counts, context, number - 1, weight)
        return run.is_valid

    cdef int count_flat(self, uint64_t weight) except -1:
        """Only counts each edge with the one after it. `resolve_flat` does the rest, once."""
        cdef uint64_t index, following = 0
        cdef uint64_t* path = <uint64_t*>self.path.data
        cdef HashMap successions = self.successions
        for index in range(self.path.size):
            add_count(successions, path[index], following, weight)
            following = path[index] + 1
        return 0

    cdef int resolve_flat(self) except -1:
        cdef uint64_t[:, ::1] successions = self.successions.counts()
        cdef Edge* edges = <Edge*>self.edges.data
        cdef uint64_t number, following, count, context = NO_STACK
        cdef Py_ssize_t index
        for index in range(successions.shape[1]):
            number, following = successions[0, index], successions[1, index]
            count = successions[2, index]
            edges[number].seen += count
            if edges[number].target != EXTERNAL or self.for_layout:
                add_count(self.edge_counts, NO_STACK, number, count)
            if edges[number].target == EXTERNAL:
                continue
            if self.for_layout:
                self.callers.size = 0
                self.push(edges[number].source)
                context = self.context()
            if following and edges[following - 1].source != EXTERNAL:
                self.count_run(context, edges[number].target, edges[following - 1].source, count)
        return self.successions.clear()

    cdef int read_stack(self, const Sample* sample) except -1:
        """Sets `leaf`, and fills `calls` with the calls that led to it, innermost first."""
        cdef bint offsets = self.relocator.frames_are_offsets(sample)
        cdef uint64_t index, address, previous = 0
        self.calls.size = 0
        for index in range(sample.frame_count):
            if offsets:
                address = self.relocator.offset_frame(sample, index)
            elif self.relocator.placed:
                address = sample.frames[index].address - self.relocator.bias
            else:
                address = EXTERNAL
            if not index:
                self.leaf = address
                previous = address if is_instruction(self.sites.kind(address)) else EXTERNAL
                continue
            address = self.sites.call_before(address)
            if not address:
                break
            if address != EXTERNAL or previous != EXTERNAL:
                (<uint64_t*>append(self.calls))[0] = address
            previous = address
        if self.calls.size and previous == EXTERNAL:
            self.calls.size -= 1
        return 0

    cdef inline uint64_t context(self) noexcept:
        if not self.callers.size:
            return EMPTY_CONTEXT
        return (<Caller*>self.callers.data)[self.callers.size - 1].context

    cdef int push(self, uint64_t call) except -1:
        """Callers outside an external frame are hidden. A call at 0 is unknown, and left out."""
        cdef uint64_t parent = self.context(), context = parent
        if call == EXTERNAL:
            context = EMPTY_CONTEXT
        elif call:
            context = lookup(self.context_numbers, parent, call)
            if not context:
                context = self.contexts.size
                (<Caller*>append(self.contexts))[0] = Caller(call, parent)
                insert(self.context_numbers, parent, call, context)
        (<Caller*>append(self.callers))[0] = Caller(call, context)
        return 0

    cdef uint64_t enter_stack(self) except 0:
        cdef int64_t index
        self.callers.size = 0
        for index in range(<int64_t>self.calls.size - 1, -1, -1):
            self.push((<uint64_t*>self.calls.data)[index])
        return self.context()

    cdef int unwind(self, uint64_t weight) except -1:
        """Undoes the branches from newest to oldest, so that each is counted in its context."""
        cdef uint64_t index, number, end = EXTERNAL
        cdef Edge* edge
        cdef bint broken = False
        self.enter_stack()
        for index in range(self.path.size):
            number = (<uint64_t*>self.path.data)[index]
            edge = <Edge*>self.edges.data + number
            edge.seen += weight
            if end != EXTERNAL and edge.target != EXTERNAL:
                broken |= not self.count_run(self.context(), edge.target, end, weight)
            elif index and end != edge.target:
                broken = True
            if broken:
                self.callers.size = 0
            elif edge.kind == CALL or edge.kind == RETURN or edge.source == EXTERNAL:
                self.undo(edge)
            if edge.source == EXTERNAL:
                add_count(self.edge_counts, EMPTY_CONTEXT, number, weight)
            elif edge.target != EXTERNAL:
                add_count(self.edge_counts, self.context(), number, weight)
            end = edge.source
        return 0

    cdef int undo(self, Edge* edge) except -1:
        if edge.kind != CALL and not edge.has_return_call:
            edge.return_call = self.sites.call_before(edge.target)
            edge.has_return_call = True
        if edge.kind == RETURN or edge.kind != CALL and edge.return_call:
            return self.push(edge.return_call)
        if self.callers.size:
            if (<Caller*>self.callers.data)[self.callers.size - 1].address == edge.source:
                self.callers.size -= 1
        return 0

    def results(self):
        """See Results in the stub."""
        self.resolve_flat()
        cdef uint64_t index, sources = 0, ranges = 0
        cdef Edge* edge
        cdef Run* run
        cdef uint64_t[:, ::1] edges = np.empty((3, self.edges.size), np.uint64)
        cdef uint64_t[:, ::1] runs = np.empty((3, self.runs.size), np.uint64)
        cdef uint64_t[:, ::1] contexts = np.empty((2, self.contexts.size), np.uint64)
        for index in range(self.edges.size):
            edge = <Edge*>self.edges.data + index
            edges[0, index], edges[1, index] = edge.source, edge.target
            edges[2, index] = edge.seen if edge.is_checked and not is_branch(edge.kind) else 0
            sources += edge.seen if edge.is_checked else 0
        for index in range(self.runs.size):
            run = <Run*>self.runs.data + index
            runs[0, index], runs[1, index] = run.start, run.end
            runs[2, index] = 0 if run.is_valid else run.seen
            ranges += run.seen
        for index in range(self.contexts.size):
            contexts[0, index] = (<Caller*>self.contexts.data)[index].context
            contexts[1, index] = (<Caller*>self.contexts.data)[index].address
        return {
            "contexts": contexts.base,
            "edges": edges.base,
            "runs": runs.base,
            "edge_counts": self.edge_counts.counts(),
            "run_counts": self.run_counts.counts(),
            "hits": self.hits.counts(),
            "outcomes": self.outcomes.counts(),
            "checked_sources": sources,
            "checked_ranges": ranges,
            "stray_hits": self.stray_hits,
            "callerless": self.callerless,
        }
