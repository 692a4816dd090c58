# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Numbers contexts by parent, call site and name. A frame is `name << 32 | location`."""

from libc.stdint cimport int32_t, uint32_t, uint64_t

import numpy as np

from profgen.counting.contexts.recursion cimport shorten_in_place
from profgen.base.containers cimport HashMap, Vector, append, insert, lookup

cdef enum:
    ROOT = 0
    NO_SITE = 0


cdef struct Key:
    int32_t parent, site, name


cdef struct Step:
    uint64_t frame
    uint32_t context


cdef class PathNumbers:
    cdef HashMap numbers
    cdef Vector keys, frames, trail
    cdef int32_t max_period, max_depth

    def __init__(self, max_period, max_depth):
        self.max_period, self.max_depth = min(max_period, 2**31 - 1), min(max_depth, 2**31 - 1)
        self.numbers, self.keys, self.frames = HashMap(), Vector(sizeof(Key)), Vector(8)
        self.trail = Vector(sizeof(Step))
        (<Key*>append(self.keys))[0] = Key(-1, NO_SITE, 0)

    def child(self, parent, site, name):
        return self.number(parent, site, name)

    cdef int32_t number(self, uint32_t parent, uint32_t site, uint32_t name) except -1:
        cdef uint64_t call = <uint64_t>name << 32 | site
        cdef uint64_t number = lookup(self.numbers, parent, call)
        if not number:
            number = self.keys.size
            (<Key*>append(self.keys))[0] = Key(parent, site, name)
            insert(self.numbers, parent, call, number)
        return number

    def insert(self, tuple frames):
        """The context just as it is."""
        self.frames.size = 0
        self.extend(frames)
        return self.descend()

    def under(self, tuple callers, list paths):
        """The context at the end of each path, with recursion folded and depth limited."""
        cdef list contexts = []
        cdef tuple path
        for path in paths:
            inner, leaf, is_whole = path
            self.frames.size = 0
            self.extend(callers if is_whole else ())
            self.extend(inner)
            self.frames.size = shorten_in_place(
                <uint64_t*>self.frames.data, self.frames.size, self.max_period, self.max_depth
            )
            (<uint64_t*>append(self.frames))[0] = leaf
            contexts.append(self.descend())
        return contexts

    def columns(self):
        """Each context's parent, call site and name."""
        keys = np.frombuffer(self.keys.data[: self.keys.size * sizeof(Key)], np.int32)
        return keys.reshape(-1, 3).T.copy()

    cdef int extend(self, tuple frames) except -1:
        for frame in frames:
            (<uint64_t*>append(self.frames))[0] = frame
        return 0

    cdef int32_t descend(self) except -1:
        """Goes on from the frames that this context shares with the last one, its trail."""
        cdef uint64_t* frames = <uint64_t*>self.frames.data
        cdef Step* trail = <Step*>self.trail.data
        cdef uint64_t index, shared = 0
        while shared < min(self.frames.size, self.trail.size):
            if frames[shared] != trail[shared].frame:
                break
            shared += 1
        cdef uint32_t site, context = trail[shared - 1].context if shared else ROOT
        self.trail.size = shared
        for index in range(shared, self.frames.size):
            site = <uint32_t>frames[index - 1] if index else NO_SITE
            context = self.number(context, site, frames[index] >> 32)
            (<Step*>append(self.trail))[0] = Step(frames[index], context)
        return context
