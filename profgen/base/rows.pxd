# A bytearray as a growing array of C structs, which numpy then views without a copy.

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_GET_SIZE
from libc.string cimport memcpy


cdef extern from "Python.h":
    int resize "PyByteArray_Resize"(object rows, Py_ssize_t size) except -1


cdef inline int append_row(bytearray rows, const void* row, size_t size) except -1:
    cdef Py_ssize_t used = PyByteArray_GET_SIZE(rows)
    resize(rows, used + size)
    memcpy(PyByteArray_AS_STRING(rows) + used, row, size)
    return 0


cdef inline void* first_row(bytearray rows) noexcept:
    """Valid until the next append."""
    return PyByteArray_AS_STRING(rows)


cdef inline size_t row_count(bytearray rows, size_t size) noexcept:
    return <size_t>PyByteArray_GET_SIZE(rows) // size
