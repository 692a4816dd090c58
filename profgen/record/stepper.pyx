# cython: language_level=3
"""One single step. It runs cold, after a context switch, and in Python it took twice as long."""

from libc.errno cimport EAGAIN, errno
from libc.stdint cimport uint64_t
from posix.time cimport timespec
from posix.unistd cimport pread

import os


cdef extern from "<signal.h>" nogil:
    enum: SIGCHLD, SIGTRAP, TRAP_TRACE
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
    enum: PTRACE_SINGLESTEP, PTRACE_GETSIGINFO
    long ptrace(int, int, void*, void*)


def step(int tid, int memory, long patience_ns):
    cdef siginfo_t info
    cdef sigset_t child
    cdef timespec patience
    cdef char code[15]
    patience.tv_sec, patience.tv_nsec = 0, patience_ns
    sigemptyset(&child)
    sigaddset(&child, SIGCHLD)

    if ptrace(PTRACE_SINGLESTEP, tid, NULL, NULL) < 0:
        raise OSError(errno, os.strerror(errno))
    # This fails until the thread has stopped, and unlike waitpid it leaves the stop to be reported.
    while ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) < 0:
        if sigtimedwait(&child, NULL, &patience) < 0 and errno == EAGAIN:
            return None
    if info.si_signo != SIGTRAP or info.si_code != TRAP_TRACE:
        return None
    cdef ssize_t size = pread(memory, code, sizeof(code), <uint64_t>info.si_addr)
    return <uint64_t>info.si_addr, code[:max(size, 0)]
