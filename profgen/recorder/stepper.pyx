# cython: language_level=3
"""Resumes a tracee up to its next trap. This runs cold, after a context switch, so Python is slow."""

from libc.errno cimport EAGAIN, errno
from libc.stdint cimport uint64_t
from posix.time cimport timespec

import os


cdef extern from "<signal.h>" nogil:
    enum: SIGCHLD, SIGTRAP
    ctypedef struct sigset_t:
        pass
    ctypedef struct siginfo_t:
        int si_signo
        int si_code
        void* si_addr
    int sigemptyset(sigset_t*)
    int sigaddset(sigset_t*, int)
    int sigtimedwait(const sigset_t*, siginfo_t*, const timespec*)


cdef extern from "<sys/ptrace.h>" nogil:
    enum: PTRACE_GETSIGINFO
    long ptrace(int, int, void*, void*)


def advance(int tid, int request, int trap_code, long patience_ns):
    cdef siginfo_t info
    cdef sigset_t child
    cdef timespec patience
    patience.tv_sec, patience.tv_nsec = 0, patience_ns
    sigemptyset(&child)
    sigaddset(&child, SIGCHLD)

    if ptrace(request, tid, NULL, NULL) < 0:
        raise OSError(errno, os.strerror(errno))
    # This fails until the thread has stopped, and unlike waitpid it leaves the stop to be reported.
    while ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) < 0:
        if sigtimedwait(&child, NULL, &patience) < 0 and errno == EAGAIN:
            return None
    if info.si_signo != SIGTRAP or info.si_code != trap_code:
        return None
    return <uint64_t>info.si_addr
