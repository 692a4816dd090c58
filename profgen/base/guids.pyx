# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""LLVM's hash of a name: the first half of each one's MD5 digest (RFC 1321).

The benchmarks `merge-indexed` and `overlap-indexed` need this kernel. Each step of MD5 waits for the
one before, so it takes several names at once, each in a lane of a vector.
"""

from libc.math cimport fabs, sin
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from profgen.base.containers cimport prefetch
from profgen.base.name_lists cimport Name, NameList

cdef extern from *:
    """typedef unsigned int md5_lanes __attribute__((vector_size(32)));"""
    ctypedef uint32_t Lanes "md5_lanes"

cdef enum:
    LANES = 8
    BLOCK = 64
    IDLE = -1

cdef uint32_t[4] START = [0x67452301U, 0xEFCDAB89U, 0x98BADCFEU, 0x10325476U]
cdef uint32_t[64] SINES = [<uint32_t>(fabs(sin(step + 1)) * 2.0**32) for step in range(64)]


def guid_of_bytes(bytes name not None):
    cdef Name only = Name(name, len(name))
    cdef uint64_t result
    digest(&only, 1, &result)
    return result


def guids(list names not None, encode=None):
    cdef NameList listed = NameList(names, encode)
    result = np.empty(len(names), np.uint64)
    cdef uint64_t[::1] out = result
    digest(<Name*>listed.names.data, len(names), &out[0])
    return result


cdef void digest(const Name* names, Py_ssize_t count, uint64_t* out) noexcept nogil:
    """A name that many records in a row share is hashed once, however long it is."""
    cdef uint32_t[4][LANES] state
    cdef uint32_t[16][LANES] blocks
    cdef uint32_t[16] block
    cdef Py_ssize_t[LANES] taken  # the name in each lane
    cdef uint64_t[LANES] done  # of its bytes
    cdef Py_ssize_t lane, at, waiting = 0, busy = 0
    memset(state, 0, sizeof(state))
    memset(blocks, 0, sizeof(blocks))
    for lane in range(LANES):
        taken[lane] = IDLE
    while busy or waiting < count:
        for lane in range(LANES):
            if taken[lane] == IDLE and waiting < count:
                taken[lane], done[lane], busy = waiting, 0, busy + 1
                waiting = after_repeats(names, count, waiting)
                prefetch(names[min(waiting + <Py_ssize_t>LANES, count - 1)].data)
                for at in range(4):
                    state[at][lane] = START[at]
            if taken[lane] != IDLE:
                read_block(names[taken[lane]], done[lane], <uint8_t*>block)
                for at in range(16):
                    blocks[at][lane] = block[at]
        mix(&state[0][0], &blocks[0][0])
        for lane in range(LANES):
            if taken[lane] != IDLE:
                done[lane] += BLOCK
                if done[lane] > names[taken[lane]].size + 8:
                    for at in range(taken[lane], after_repeats(names, count, taken[lane])):
                        out[at] = state[0][lane] | <uint64_t>state[1][lane] << 32
                    taken[lane], busy = IDLE, busy - 1


cdef inline Py_ssize_t after_repeats(
    const Name* names, Py_ssize_t count, Py_ssize_t first
) noexcept nogil:
    cdef Py_ssize_t stop = first + 1
    while stop < count and names[stop].data == names[first].data:
        stop += 1
    return stop


cdef inline void read_block(Name name, uint64_t start, uint8_t* block) noexcept nogil:
    """The name is followed by a 1 bit and by zeros, and its last block ends in its size."""
    cdef uint64_t bits = 8 * name.size
    if start + BLOCK <= name.size:
        memcpy(block, name.data + start, BLOCK)
        return
    memset(block, 0, BLOCK)
    if start <= name.size:
        memcpy(block, name.data + start, name.size - start)
        block[name.size - start] = 0x80
    if start + BLOCK > name.size + 8:
        memcpy(block + BLOCK - 8, &bits, 8)


cdef void mix(uint32_t* states, const uint32_t* blocks) noexcept nogil:
    """The four rounds of sixteen steps, in all lanes. `at` is the number of the step."""
    cdef Lanes[4] state
    cdef Lanes[16] words
    memcpy(state, states, sizeof(state))
    memcpy(words, blocks, sizeof(words))
    cdef Lanes a = state[0], b = state[1], c = state[2], d = state[3]
    cdef uint32_t at
    for at in range(0, 16, 4):
        a = b + turn(a + (b & c | ~b & d), words, at, at, 7)
        d = a + turn(d + (a & b | ~a & c), words, at + 1, at + 1, 12)
        c = d + turn(c + (d & a | ~d & b), words, at + 2, at + 2, 17)
        b = c + turn(b + (c & d | ~c & a), words, at + 3, at + 3, 22)
    for at in range(16, 32, 4):
        a = b + turn(a + (b & d | c & ~d), words, 5 * at + 1, at, 5)
        d = a + turn(d + (a & c | b & ~c), words, 5 * at + 6, at + 1, 9)
        c = d + turn(c + (d & b | a & ~b), words, 5 * at + 11, at + 2, 14)
        b = c + turn(b + (c & a | d & ~a), words, 5 * at, at + 3, 20)
    for at in range(32, 48, 4):
        a = b + turn(a + (b ^ c ^ d), words, 3 * at + 5, at, 4)
        d = a + turn(d + (a ^ b ^ c), words, 3 * at + 8, at + 1, 11)
        c = d + turn(c + (d ^ a ^ b), words, 3 * at + 11, at + 2, 16)
        b = c + turn(b + (c ^ d ^ a), words, 3 * at + 14, at + 3, 23)
    for at in range(48, 64, 4):
        a = b + turn(a + (c ^ (b | ~d)), words, 7 * at, at, 6)
        d = a + turn(d + (b ^ (a | ~c)), words, 7 * at + 7, at + 1, 10)
        c = d + turn(c + (a ^ (d | ~b)), words, 7 * at + 14, at + 2, 15)
        b = c + turn(b + (d ^ (c | ~a)), words, 7 * at + 5, at + 3, 21)
    state[0] += a
    state[1] += b
    state[2] += c
    state[3] += d
    memcpy(states, state, sizeof(state))


cdef inline Lanes turn(
    Lanes value, const Lanes* words, uint32_t word, uint32_t step, uint32_t bits
) noexcept nogil:
    value += words[word % 16] + SINES[step]
    return value << bits | value >> (32 - bits)
