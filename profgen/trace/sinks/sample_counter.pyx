# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Counts the ranges and branches of samples, unwinding their call stacks along the way.

The unit of counting is the *leg*: a branch, and the range from its target to the next branch.
A recording has few distinct legs, so each is examined once, and then costs one look-up.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from profgen.base.containers cimport (
    HashMap, Vector, add_count, append, append_zeroed, home_of, insert, lookup, prefetch, reserve,
)
from profgen.trace.parsing.batch cimport (
    FLAT, FRAME_EDGE, NO_ADDRESS, OUTSIDE, SINGLE, STACKED, TIMER, Batch, Branch, Frame, Sample,
    branches_of, frames_of, sample_at,
)
from profgen.trace.sinks.instruction_index cimport (
    CALL, EXTERNAL, IN_THUNK, JUMP, MID_INSTRUCTION, NOT_CODE, RETURN, Holder, InstructionIndex,
    is_branch,
)

cdef enum:
    NO_STACK, EMPTY_CONTEXT  # the first two contexts, as in counters.py

cdef enum:
    NOT_TAKEN = 0  # as in counters.py
    FIRST_SLOT_BITS = 8
    SLOTS_PER_LEG = 4  # at least; a collision costs a mispredicted jump
    IS_INSIDE = 1  # the low bit of a slot: an end of the branch is an instruction

cdef uint64_t NOT_LOOKED_UP = 0xFFFFFFFFFFFFFFFF


cdef struct Leg:
    # The addresses as they were sampled, less the bias; EXTERNAL if far from the binary's code.
    uint64_t source, target, next_source
    uint64_t counts[4]  # how often each quarter of the samples has it


cdef struct Facts:
    # What the binary says of a leg. An address that is not an instruction is EXTERNAL.
    uint64_t source, target, end
    uint64_t repeats  # how often its branch was the processor's second copy of the newest one
    uint64_t return_call  # the call before the target
    uint8_t kind  # of the source
    uint8_t is_checked  # it runs from the binary's code to its code, unlike an interrupt
    uint8_t is_misfit  # its source is no branch
    uint8_t is_stray  # its target is in the middle of an instruction
    uint8_t is_straight  # execution can fall from `target` to `end`


cdef struct Caller:
    uint64_t context  # in `contexts`, the parent; in `callers`, that of the code that it called
    uint64_t address


cdef inline uint64_t hash_of(Branch branch, uint64_t next_source) noexcept nogil:
    return (
        branch.source * 0x9E3779B97F4A7C15ULL
        + branch.target * 0xD6E8FEB86659FD93ULL
        + next_source * 0xC2B2AE3D27D4EB4FULL
    )


cdef inline bint is_leg(const Leg* leg, Branch branch, uint64_t next_source) noexcept nogil:
    return not (
        leg.source ^ branch.source | leg.target ^ branch.target | leg.next_source ^ next_source
    )


cdef inline bint is_single(const Sample* sample, const Branch* branches) noexcept nogil:
    """Whether it may be from SPE. The target of the branch before may follow, with the source 0."""
    if sample.frame_count:
        return False
    return sample.branch_count == 1 or sample.branch_count == 2 and not branches[1].source


@cython.final
cdef class SampleCounter:
    """One thread's counts of one channel."""

    cdef InstructionIndex index
    cdef bint ignore_stacks, for_layout
    cdef bint has_met_thunk
    cdef Vector legs, facts  # in parallel; the first of each is unused
    cdef Vector slots  # a hash table of legs: the number of each, shifted, and IS_INSIDE
    cdef int slot_bits
    cdef Vector contexts
    cdef HashMap context_numbers, stacked_counts, hits, singles, single_ranges
    cdef uint64_t outcomes[NO_ADDRESS + 1]
    cdef uint64_t stray_hits, callerless, counted
    # The current sample.
    cdef Vector selected, path  # its branches and its legs, newest first
    cdef Vector calls, callers  # its calls, innermost first; the stack while it is unwound
    cdef Vector leg_contexts  # for each leg, that of its range and that of its branch

    def __init__(self, InstructionIndex index not None, bint ignore_stacks, bint for_layout):
        self.index, self.ignore_stacks, self.for_layout = index, ignore_stacks, for_layout
        self.legs, self.facts, self.slots = Vector(sizeof(Leg)), Vector(sizeof(Facts)), Vector(4)
        self.contexts, self.callers = Vector(sizeof(Caller)), Vector(sizeof(Caller))
        self.selected, self.path, self.calls = Vector(sizeof(Branch)), Vector(4), Vector(8)
        self.context_numbers, self.stacked_counts, self.hits = HashMap(), HashMap(), HashMap()
        self.singles, self.single_ranges, self.leg_contexts = HashMap(), HashMap(), Vector(8)
        for table in (self.legs, self.facts, self.contexts, self.contexts):
            append_zeroed(table)
        self.resize_slots(FIRST_SLOT_BITS)

    def count(self, Batch batch not None, int channel):
        """Counts the batch's samples of that channel."""
        cdef uint64_t number
        cdef Sample* sample
        cdef int outcome
        with nogil:
            for number in range(batch.placed):
                sample = sample_at(batch, number)
                if sample.channel != channel:
                    continue
                if is_single(sample, branches_of(batch, sample)):
                    outcome = self.count_single(sample, branches_of(batch, sample))
                elif sample.branch_count:
                    outcome = self.count_branches(
                        sample, branches_of(batch, sample), frames_of(batch, sample)
                    )
                else:
                    outcome = self.count_hit(sample, frames_of(batch, sample))
                self.outcomes[outcome] += sample.repeats
                sample.outcome = outcome

    cdef int count_branches(
        self, const Sample* sample, const Branch* branches, const Frame* frames
    ) except -1 nogil:
        cdef uint64_t index, leaf, weight = sample.weight
        if not self.read_path(sample, branches):
            return OUTSIDE
        cdef bint has_stack = sample.frame_count and not self.for_layout
        if has_stack:
            leaf = frames[0].address - sample.bias
            if leaf != EXTERNAL and self.index.is_frame_edge(leaf):
                return FRAME_EDGE
        cdef const uint32_t* path = <uint32_t*>self.path.data
        if self.path.size > 1 and branches[0].source == branches[1].source:
            if branches[0].target == branches[1].target and self.is_code(sample, branches.source):
                (<Facts*>self.facts.data)[path[1]].repeats += weight
        cdef Leg* legs = <Leg*>self.legs.data
        cdef uint64_t quarter = sample.quarter
        for index in range(self.path.size):
            legs[path[index]].counts[quarter] += weight
        self.counted += 1
        if has_stack and not self.ignore_stacks:
            self.enter_stack(sample, frames)
            self.callerless += 0 if self.calls.size else sample.repeats
            self.unwind(weight)
            return STACKED
        return FLAT

    cdef int count_single(self, const Sample* sample, const Branch* branches) except -1 nogil:
        """A branch stack can be this short too, so a taken branch is also counted like any other."""
        cdef uint64_t source = self.own_address(sample, branches[0].source), weight = sample.weight
        if sample.is_not_taken:
            if source == EXTERNAL:
                return OUTSIDE
            add_count(self.singles, source, NOT_TAKEN, weight)
            return SINGLE
        if self.count_branches(sample, branches, NULL) == OUTSIDE:
            return OUTSIDE
        add_count(self.singles, source, self.own_address(sample, branches[0].target), weight)
        if sample.branch_count == 2 and source != EXTERNAL:
            add_count(self.single_ranges, self.own_address(sample, branches[1].target), source, weight)
        return SINGLE

    cdef inline uint64_t own_address(self, const Sample* sample, uint64_t address) noexcept nogil:
        return address - sample.bias if self.is_code(sample, address) else EXTERNAL

    cdef inline bint is_code(self, const Sample* sample, uint64_t address) noexcept nogil:
        return address - sample.bias - self.index.low < self.index.span

    cdef int count_hit(self, const Sample* sample, const Frame* frames) except -1 nogil:
        """A sample without branches says only where the program was."""
        cdef uint64_t context = NO_STACK
        cdef uint64_t leaf = (frames[0].address if sample.frame_count else sample.ip) - sample.bias
        cdef int kind = self.index.kind(leaf)
        cdef Holder holder
        if kind == NOT_CODE:
            return OUTSIDE
        if kind == MID_INSTRUCTION:
            self.index.find_holder(leaf, &holder)
            if not is_branch(holder.kind):
                self.stray_hits += sample.repeats
                return OUTSIDE
            leaf = holder.address
        if sample.frame_count and not self.ignore_stacks:
            self.enter_stack(sample, frames)
            context = self.context()
        add_count(self.hits, context << 2 | sample.quarter, leaf, sample.weight)
        self.counted += 1
        return TIMER

    cdef int read_path(self, const Sample* sample, const Branch* branches) except -1 nogil:
        """Fills `path` with the legs that touch the binary, and returns whether there are any."""
        cdef uint64_t index, size = 0, next_source = EXTERNAL
        cdef uint64_t count = self.select_branches(sample, branches)
        cdef bint skips_thunks = self.has_met_thunk
        if skips_thunks:
            count = self.skip_thunks(count)
        cdef const Branch* selected = <Branch*>self.selected.data
        cdef uint32_t* path = <uint32_t*>reserve(self.path, count)
        cdef const uint32_t* slots = <uint32_t*>self.slots.data
        cdef Leg* legs = <Leg*>self.legs.data
        cdef const Leg* leg
        cdef int shift = 64 - self.slot_bits
        cdef uint32_t slot
        # The first probes have a loop of their own, so that their cache misses overlap.
        for index in range(count):
            path[index] = slots[hash_of(selected[index], next_source) >> shift]
            prefetch(legs + (path[index] >> 1))
            next_source = selected[index].source
        next_source = EXTERNAL
        for index in range(count):
            slot = path[index]
            leg = legs + (slot >> 1)
            if not (slot & IS_INSIDE and is_leg(leg, selected[index], next_source)):
                slot = self.find_leg(selected[index], next_source)
                legs = <Leg*>self.legs.data
                if not slot & IS_INSIDE:
                    legs[slot >> 1].counts[sample.quarter] += sample.weight
                    continue
            path[size] = slot >> 1
            size += 1
            next_source = selected[index].source
        if self.has_met_thunk and not skips_thunks:
            return self.read_path(sample, branches)
        self.path.size = size
        return size > 0

    cdef int64_t skip_thunks(self, uint64_t count) except -1 nogil:
        """Makes one branch in `selected` of each way into, through and out of thunks."""
        cdef Branch* selected = <Branch*>self.selected.data
        cdef uint64_t index, kept = 0
        cdef bint is_passed_on = False
        for index in range(count):
            if is_passed_on and selected[index].target != EXTERNAL:
                selected[kept - 1].source = selected[index].source
            else:
                selected[kept] = selected[index]
                kept += 1
            is_passed_on = self.index.kind(selected[index].source) == IN_THUNK
        return kept

    cdef inline int64_t select_branches(
        self, const Sample* sample, const Branch* branches
    ) except -1 nogil:
        """Fills `selected` with the branches that have an end near the binary's code."""
        cdef uint64_t bias = sample.bias, low = self.index.low, span = self.index.span
        cdef uint64_t index, source, target, count = 0
        cdef Branch* selected = <Branch*>reserve(self.selected, sample.branch_count)
        cdef uint64_t has_source, has_target
        # Without jumps, which could not be predicted.
        for index in range(sample.far_newest, sample.branch_count - sample.far_oldest):
            source, target = branches[index].source - bias, branches[index].target - bias
            has_source, has_target = source - low < span, target - low < span
            selected[count].source = EXTERNAL + (source - EXTERNAL & -has_source)
            selected[count].target = EXTERNAL + (target - EXTERNAL & -has_target)
            count += has_source | has_target
        return count

    cdef uint32_t find_leg(self, Branch branch, uint64_t next_source) except 0 nogil:
        """The leg's slot. A new leg is added."""
        cdef const uint32_t* slots = <uint32_t*>self.slots.data
        cdef uint64_t place = hash_of(branch, next_source) >> (64 - self.slot_bits)
        while slots[place]:
            if is_leg(<Leg*>self.legs.data + (slots[place] >> 1), branch, next_source):
                return slots[place]
            place = (place + 1) & (self.slots.size - 1)
        return self.add_leg(branch.source, branch.target, next_source)

    cdef uint32_t add_leg(
        self, uint64_t source, uint64_t target, uint64_t next_source
    ) except 0 nogil:
        """Returns the new leg's slot."""
        if self.legs.size * SLOTS_PER_LEG > self.slots.size:
            self.resize_slots(self.slot_bits + 1)
        cdef Leg* leg = <Leg*>append_zeroed(self.legs)
        leg.source, leg.target, leg.next_source = source, target, next_source
        self.examine(source, target, next_source, <Facts*>append_zeroed(self.facts))
        return self.fill_slot(self.legs.size - 1)

    cdef uint32_t fill_slot(self, uint64_t number) noexcept nogil:
        cdef const Leg* leg = <Leg*>self.legs.data + number
        cdef const Facts* facts = <Facts*>self.facts.data + number
        cdef uint32_t* slots = <uint32_t*>self.slots.data
        cdef uint64_t place = hash_of(Branch(leg.source, leg.target), leg.next_source)
        place >>= 64 - self.slot_bits
        while slots[place]:
            place = (place + 1) & (self.slots.size - 1)
        slots[place] = number << 1 | (facts.source != EXTERNAL or facts.target != EXTERNAL)
        return slots[place]

    cdef int resize_slots(self, int bits) except -1 nogil:
        cdef uint64_t number, size = <uint64_t>1 << bits
        memset(reserve(self.slots, size), 0, 4 * size)
        self.slot_bits = bits
        for number in range(1, self.legs.size):
            self.fill_slot(number)
        return 0

    cdef int examine(
        self, uint64_t source, uint64_t target, uint64_t next_source, Facts* facts
    ) except -1 nogil:
        cdef Holder holder
        cdef int kind = self.index.find_holder(source, &holder)
        facts.source, facts.kind = holder.address, holder.kind
        self.has_met_thunk |= kind == IN_THUNK
        facts.is_checked = kind != NOT_CODE and target != EXTERNAL
        facts.is_misfit = facts.is_checked and not is_branch(holder.kind)
        # A patched call may be shorter than the binary's. No-ops then lead to the next instruction.
        kind = self.index.find_holder(target, &holder)
        facts.target = holder.following if kind == MID_INSTRUCTION else holder.address
        facts.is_stray = kind == MID_INSTRUCTION and not is_branch(holder.kind)
        self.index.find_holder(next_source, &holder)
        facts.end = holder.address
        if facts.target != EXTERNAL and facts.end != EXTERNAL:
            facts.is_straight = self.index.is_straight(facts.target, facts.end)
        facts.return_call = NOT_LOOKED_UP
        return 0

    cdef int enter_stack(self, const Sample* sample, const Frame* frames) except -1 nogil:
        """Fills `calls` and `callers` with the calls that led to the innermost frame."""
        cdef uint64_t index, call, previous = frames[0].address - sample.bias
        if self.index.kind(previous) >= MID_INSTRUCTION:
            previous = EXTERNAL
        self.calls.size = self.callers.size = 0
        for index in range(1, sample.frame_count):
            call = self.index.call_before(frames[index].address - sample.bias)
            if not call:
                break
            if call != EXTERNAL or previous != EXTERNAL:
                (<uint64_t*>append(self.calls))[0] = call
            previous = call
        if self.calls.size and previous == EXTERNAL:
            self.calls.size -= 1
        for index in range(self.calls.size):
            self.push((<uint64_t*>self.calls.data)[self.calls.size - 1 - index])
        return 0

    cdef inline uint64_t context(self) noexcept nogil:
        if not self.callers.size:
            return EMPTY_CONTEXT
        return (<Caller*>self.callers.data)[self.callers.size - 1].context

    cdef inline int push(self, uint64_t call) except -1 nogil:
        """Callers outside an external frame are hidden. A call at 0 is unknown, and left out."""
        cdef uint64_t parent = self.context(), context = parent
        if call == EXTERNAL:
            context = EMPTY_CONTEXT
        elif call:
            context = lookup(self.context_numbers, parent, call)
            if not context:
                context = self.contexts.size
                (<Caller*>append(self.contexts))[0] = Caller(parent, call)
                insert(self.context_numbers, parent, call, context)
        (<Caller*>append(self.callers))[0] = Caller(context, call)
        return 0

    cdef int unwind(self, uint64_t weight) except -1 nogil:
        """Undoes the legs from newest to oldest, so that each is counted in its context."""
        cdef uint64_t index, number, of_range, of_branch = self.context()
        cdef Facts* facts
        cdef bint broken = False
        cdef uint64_t* keys = <uint64_t*>reserve(self.leg_contexts, self.path.size)
        for index in range(self.path.size):
            number = (<uint32_t*>self.path.data)[index]
            facts = <Facts*>self.facts.data + number
            if not facts.is_straight and index:
                broken |= facts.end != EXTERNAL or facts.target != EXTERNAL
            if broken:
                self.callers.size = 0
            else:
                self.undo(number, facts)
            of_range, of_branch = of_branch, self.context()
            keys[index] = of_range << 32 | of_branch
            prefetch(
                self.stacked_counts.slots + home_of(self.stacked_counts.mask, keys[index], number)
            )
        # The counts have a loop of their own, so that their cache misses overlap.
        for index in range(self.path.size):
            add_count(self.stacked_counts, keys[index], (<uint32_t*>self.path.data)[index], weight)
        return 0

    cdef inline int undo(self, uint64_t number, Facts* facts) except -1 nogil:
        """A return puts its caller back on the stack, and a call takes it off."""
        if facts.return_call == NOT_LOOKED_UP:
            self.examine_return((<Leg*>self.legs.data)[number].target, facts)
        if facts.kind == RETURN:
            return self.push(facts.return_call)
        if facts.kind == CALL and self.callers.size:
            if (<Caller*>self.callers.data)[self.callers.size - 1].address == facts.source:
                self.callers.size -= 1
        return 0

    cdef int examine_return(self, uint64_t target, Facts* facts) except -1 nogil:
        """Finds the calls and returns that are not the binary's own call and return instructions."""
        facts.return_call = self.index.call_before(target)
        if facts.source == EXTERNAL:
            facts.kind = RETURN if facts.return_call else CALL
        elif facts.kind == JUMP and self.index.is_patched and facts.return_call > EXTERNAL:
            if self.index.direct_target(facts.source) != target:  # a return thunk, now `ret`
                facts.kind = RETURN
        return 0

    def results(self):
        """See Results in the stub."""
        source, target, end, repeats, _, last_bytes = self.facts.columns()
        flags = last_bytes.view("u1").reshape(-1, 8).T > 0
        _, sampled_target, _, *quarters = self.legs.columns()
        return {
            "source": source,
            "target": target,
            "end": end,
            "sampled_target": sampled_target,
            "is_checked": flags[1],
            "is_misfit": flags[2],
            "is_stray": flags[3],
            "is_straight": flags[4],
            "repeats": repeats,
            "quarters": quarters,
            "stacked_counts": self.stacked_counts.counts(),
            "contexts": self.contexts.columns(),
            "hits": self.hits.counts(),
            "singles": self.singles.counts(),
            "single_ranges": self.single_ranges.counts(),
            "outcomes": self.outcomes,
            "stray_hits": self.stray_hits,
            "callerless": self.callerless,
            "counted": self.counted,
        }
