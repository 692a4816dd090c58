"""A thread under ptrace(2), from the moment it is interrupted until it is let go."""

from __future__ import annotations

import ctypes
import os
import signal
from collections.abc import Generator
from contextlib import suppress
from typing import TypeVar

Result = TypeVar("Result")
Task = Generator[None, None, Result]
"""Work on a tracee. It yields after resuming the thread, and goes on at the thread's next stop."""

DETACH, SYSCALL = 17, 24
GETSIGINFO, SETSIGINFO, GET_SYSCALL_INFO = 0x4202, 0x4203, 0x420E
GETREGSET, SETREGSET, SEIZE, INTERRUPT = 0x4204, 0x4205, 0x4206, 0x4207
OPTION_MARK_SYSCALLS, OPTION_REPORT_EXEC = 0x1, 0x10
EVENT_EXEC, EVENT_SECCOMP, EVENT_STOP = 4, 7, 128
GENERAL_REGISTERS = 1
WAIT_FOR_THREADS = 0x40000000  # __WALL

# What a stop is, as the wait status without its low byte.
INTERRUPTED = EVENT_STOP << 8 | signal.SIGTRAP
EXECUTED = EVENT_EXEC << 8 | signal.SIGTRAP
AT_SYSCALL = 0x80 | signal.SIGTRAP

libc = ctypes.CDLL(None, use_errno=True)
_ptrace = libc.ptrace
_ptrace.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_ptrace.restype = ctypes.c_long
_Vector = ctypes.c_size_t * 2  # struct iovec
_SignalInfo = ctypes.c_int * 32  # siginfo_t: the number, errno, the code, and the rest


def signal_bit(number: int) -> int:
    return 1 << (number - 1)


class Tracee:
    """Methods raise ProcessLookupError once the thread has been killed."""

    def __init__(self, tid: int) -> None:
        self.tid = tid
        self.stop = 0
        self.signal = 0
        """The program's own signal that the thread has stopped for, and must still get."""
        self.in_call = False
        """Whether it runs a system call of the program's, which may take for ever."""
        self.must_leave = False

    def seize(self) -> None:
        self._request(SEIZE, 0, OPTION_MARK_SYSCALLS | OPTION_REPORT_EXEC)

    def interrupt(self) -> None:
        self._request(INTERRUPT)

    def stopped(self, status: int) -> None:
        self.stop = status >> 8
        self.signal = self.stop if self.stop < AT_SYSCALL else 0

    def resume(self, request: int) -> None:
        self._request(request, 0, self.signal)

    def detach(self) -> None:
        with suppress(ProcessLookupError):
            self.resume(DETACH)

    def registers(self) -> list[int]:
        words = (ctypes.c_uint64 * 64)()
        size = self.read_register_set(GENERAL_REGISTERS, ctypes.addressof(words), 8 * len(words))
        return words[: size // 8]

    def read_register_set(self, kind: int, address: int, room: int) -> int:
        """Puts the set at this address of profgen's, and gives its size."""
        vector = _Vector(address, room)
        self._request(GETREGSET, kind, vector)
        return int(vector[1])

    def set_registers(self, values: list[int]) -> None:
        words = (ctypes.c_uint64 * len(values))(*values)
        self._request(
            SETREGSET, GENERAL_REGISTERS, _Vector(ctypes.addressof(words), 8 * len(words))
        )

    def call_arguments(self) -> list[int]:
        """The arguments of the thread's latest system call, as the kernel has saved them.

        It shows them only at some kinds of stop, and tells the kind by the stop's siginfo. So that
        says "seccomp" for a moment.
        """
        actual, answer = _SignalInfo(), (ctypes.c_uint64 * 11)()  # struct ptrace_syscall_info
        self._request(GETSIGINFO, 0, actual)
        pretended = _SignalInfo(signal.SIGTRAP, 0, EVENT_SECCOMP << 8 | signal.SIGTRAP)
        self._request(SETSIGINFO, 0, pretended)
        try:
            self._request(GET_SYSCALL_INFO, ctypes.sizeof(answer), answer)
        finally:
            self._request(SETSIGINFO, 0, actual)
        return answer[4:10]

    def _request(self, request: int, address: int = 0, data: object = 0) -> None:
        if _ptrace(request, self.tid, address, data) < 0:
            number = ctypes.get_errno()
            raise OSError(number, os.strerror(number))
