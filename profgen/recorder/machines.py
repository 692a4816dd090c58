"""What differs between x86-64 and AArch64: registers and system calls."""

from __future__ import annotations

import platform
import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from profgen.base.errors import ProfgenError
from profgen.recorder import procfs
from profgen.recorder.ptrace import Tracee

WORD = 2**64


class Call(NamedTuple):
    """A system call that is about to return."""

    name: str
    number: int
    arguments: list[int]
    result: int


def signed(word: int) -> int:
    return word - WORD if word >= WORD // 2 else word


class Machine(ABC):
    """Registers are named by their index in the kernel's general register set."""

    REGISTER_COUNT: ClassVar[int]
    REGISTER_SETS: ClassVar[tuple[tuple[tuple[int, ...], int], ...]]
    """What the helper needs of a thread: the first of these sets that exists, and room for it."""
    PC: ClassVar[int]
    CALL_NUMBER: ClassVar[int]
    CALL_ARGUMENTS: ClassVar[tuple[int, ...]]
    CALL_RESULT: ClassVar[int]
    CALL_INSTRUCTION: ClassVar[bytes]
    CALLS: ClassVar[Mapping[str, int]]

    def __init__(self) -> None:
        self._call_names = {number: name for name, number in self.CALLS.items()}

    def is_64_bit(self, registers: list[int]) -> bool:
        return len(registers) == self.REGISTER_COUNT

    @abstractmethod
    def returning_call(self, tracee: Tracee, registers: list[int]) -> Call | None:
        """The system call that the interrupt came upon, if any."""

    def calling(
        self, registers: list[int], address: int, number: int, arguments: Sequence[int]
    ) -> list[int]:
        """Registers that make a system call through the instruction at `address`."""
        changed = registers.copy()
        changed[self.PC], changed[self.CALL_NUMBER] = address, number
        for index, value in zip(self.CALL_ARGUMENTS, arguments, strict=False):
            changed[index] = value
        return changed

    def _call(self, number: int, arguments: list[int], registers: list[int]) -> Call:
        name = self._call_names.get(number, "")
        return Call(name, number, arguments, signed(registers[self.CALL_RESULT]))

    def _follows_call(self, tracee: Tracee, registers: list[int]) -> bool:
        size = len(self.CALL_INSTRUCTION)
        with procfs.Memory(tracee.tid) as memory:
            return memory.read(registers[self.PC] - size, size) == self.CALL_INSTRUCTION


class X86(Machine):
    REGISTER_COUNT, PC = 27, 16
    # NT_X86_XSTATE up to AVX-512, or else NT_PRFPREG; NT_PRSTATUS.
    REGISTER_SETS = (((0x202, 2), 2688), ((1,), 216))
    CALL_NUMBER = CALL_RESULT = 10
    CALL_ARGUMENTS = (14, 13, 12, 7, 9, 8)
    CALL_INSTRUCTION = b"\x0f\x05"
    CALLS: ClassVar = {
        "read": 0, "write": 1, "close": 3, "readv": 19, "writev": 20,
        "sendfile": 40, "sendto": 44, "recvfrom": 45, "sendmsg": 46, "recvmsg": 47,
        "getrandom": 318,
    }  # fmt: skip

    _ENTERED_CALL = 15

    def returning_call(self, tracee: Tracee, registers: list[int]) -> Call | None:
        number = signed(registers[self._ENTERED_CALL])
        if number < 0:
            return None
        if not self._follows_call(tracee, registers):  # `int 0x80`, or a new program's start
            return Call("", number, [], 0)
        return self._call(number, [registers[index] for index in self.CALL_ARGUMENTS], registers)


class AArch64(Machine):
    REGISTER_COUNT, PC = 34, 32
    # NT_PRSTATUS, NT_PRFPREG, NT_ARM_TLS, NT_ARM_SVE.
    REGISTER_SETS = (((1,), 272), ((2,), 528), ((0x401,), 16), ((0x405,), 8768))
    CALL_NUMBER, CALL_RESULT = 8, 0
    CALL_ARGUMENTS = (0, 1, 2, 3, 4, 5)
    CALL_INSTRUCTION = b"\x01\x00\x00\xd4"
    CALLS: ClassVar = {
        "close": 57, "read": 63, "write": 64, "readv": 65, "writev": 66, "sendfile": 71,
        "sendto": 206, "recvfrom": 207, "sendmsg": 211, "recvmsg": 212,
        "getrandom": 278,
    }  # fmt: skip

    _STACK_POINTER, _SIGNAL_FRAME_BYTES = 31, 1 << 14
    # What fails with EINTR though no handler has run, besides CALLS: io_getevents, epoll_pwait,
    # rt_sigtimedwait, semtimedop, semop, accept, connect, accept4, recvmmsg, sendmmsg,
    # io_pgetevents, io_uring_enter, epoll_pwait2.
    _FAIL_AT_A_STOP = frozenset((4, 22, 137, 192, 193, 202, 203, 242, 243, 269, 292, 426, 441))

    def returning_call(self, tracee: Tracee, registers: list[int]) -> Call | None:
        if not self._follows_call(tracee, registers):
            return None
        number = registers[self.CALL_NUMBER]
        may_need_repair = number in self._call_names or number in self._FAIL_AT_A_STOP
        if not may_need_repair or self._is_back_from_handler(tracee, registers):
            return Call("", number, [], 0)
        return self._call(number, tracee.call_arguments(), registers)  # x0 is now the result

    def _is_back_from_handler(self, tracee: Tracee, registers: list[int]) -> bool:
        """The kernel does not tell the end of a call from the end of a handler that interrupted it.

        But the handler's frame, with these very registers, then still lies below the stack pointer.
        """
        saved = struct.pack(f"{self.PC + 1}Q", *registers[: self.PC + 1])
        top = registers[self._STACK_POINTER]
        with procfs.Memory(tracee.tid) as memory:
            # A read that starts below the stack gives nothing.
            sizes = range(self._SIGNAL_FRAME_BYTES, 0, -1024)
            return saved in next(filter(None, (memory.read(top - n, n) for n in sizes)), b"")


def this_machine() -> Machine:
    name = platform.machine()
    if name == "x86_64":
        return X86()
    if name == "aarch64":
        return AArch64()
    raise ProfgenError(
        f"cannot sample in software on {name}; use `perf record -e cpu-clock -g` instead"
    )
