# The columns of an instrumentation profile's Records.sizes, and its value kinds, as in instr.py.

cdef enum:
    COUNTERS = 0
    BITMAP = 1
    SITES = 2
    SIZE_COLUMNS = 5

cdef enum:
    INDIRECT_CALL = 0
    MEMORY_SIZE = 1
    VTABLE = 2
    VALUE_KINDS = 3
