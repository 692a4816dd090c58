# cython: language_level=3, boundscheck=True, wraparound=False, cdivision=True
"""Numbers the nodes of a tree by their keys: the one place where equal contexts become one."""

from libc.stdint cimport uint8_t

import numpy as np

from profgen.base.containers cimport append, append_zeroed, insert, lookup

from profgen.base.errors import ProfgenError

cdef enum:
    LIMIT = 0x7FFFFFFF  # of nodes and of names, so that both fit one word of a hash key
    FEW = 6  # so many siblings are searched faster than a hash table, which misses the cache


cdef inline uint64_t packed(Key key) noexcept:
    return <uint64_t>key.parent << 32 | <uint64_t>key.name << 1 | key.inlined


cdef class NodeNumbers:
    def __cinit__(self):
        self.keys, self.families = Vector(sizeof(Key)), Vector(sizeof(Family))
        self.numbers = HashMap()
        (<Key*>append(self.keys))[0] = Key(NO_NODE, NO_LOCATION, 0, False)
        append_zeroed(self.families)

    cdef Py_ssize_t find(self, Key key) noexcept:
        """ROOT if there is no such node. The parent must be a node."""
        cdef Family* families = <Family*>self.families.data
        cdef Key* keys = <Key*>self.keys.data
        if families[key.parent].children > FEW:
            return lookup(self.numbers, packed(key), key.site)
        cdef Py_ssize_t node = families[key.parent].youngest
        while node != ROOT and (keys[node].site != key.site or packed(keys[node]) != packed(key)):
            node = families[node].elder
        return node

    cdef Py_ssize_t number(self, Key key) except -1:
        return self.find(key) or self.add(key)

    cdef Py_ssize_t add(self, Key key) except -1:
        cdef Py_ssize_t child, node = self.keys.size
        if node == LIMIT or key.name >= LIMIT:
            raise ProfgenError("a profile holds at most 2^31 contexts; use fewer inputs")
        (<Key*>append(self.keys))[0] = key
        append_zeroed(self.families)
        cdef Key* keys = <Key*>self.keys.data
        cdef Family* families = <Family*>self.families.data
        cdef Family* parent = families + key.parent
        families[node].elder, parent.youngest = parent.youngest, node
        parent.children += 1
        child = node if parent.children > FEW else ROOT
        while child != ROOT:
            insert(self.numbers, packed(keys[child]), keys[child].site, child)
            child = families[child].elder if parent.children == FEW + 1 else ROOT
        return node

    def children(
        self,
        const Py_ssize_t[:] parents,
        const uint64_t[:] sites,
        const Py_ssize_t[:] names,
    ):
        result = np.empty(parents.shape[0], np.intp)
        cdef Py_ssize_t[::1] nodes = result
        cdef Py_ssize_t row
        for row in range(parents.shape[0]):
            if not 0 <= parents[row] < <Py_ssize_t>self.keys.size:
                raise IndexError("no such parent")
            nodes[row] = self.number(Key(parents[row], sites[row], names[row], False))
        return result

    def graft(
        self,
        const Py_ssize_t[:] parents,
        const uint64_t[:] sites,
        const Py_ssize_t[:] names,
        const uint8_t[:] inlined,
    ):
        result = np.full(parents.shape[0], NO_NODE, np.intp)
        cdef Py_ssize_t[::1] nodes = result
        cdef Py_ssize_t row, parent
        nodes[ROOT] = ROOT
        for row in range(ROOT + 1, parents.shape[0]):
            parent = NO_NODE if parents[row] == NO_NODE else nodes[parents[row]]
            if parent != NO_NODE:
                nodes[row] = self.number(Key(parent, sites[row], names[row], inlined[row]))
        return result

    def columns(self):
        parents, sites, names, inlined = self.keys.columns()
        return parents.view(np.intp), sites, names.view(np.intp), inlined.astype(bool)
