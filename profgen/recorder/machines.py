"""All that differs between x86-64 and AArch64: registers, system calls and instructions."""

from __future__ import annotations

import enum
import platform
import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import ClassVar, NamedTuple

import capstone

from profgen.base.errors import ProfgenError
from profgen.recorder import procfs
from profgen.recorder.ptrace import Tracee

WORD = 2**64


class Flow(enum.Enum):
    PLAIN = enum.auto()
    REPEAT = enum.auto()  # takes many steps at one address
    CONDITIONAL = enum.auto()
    JUMP = enum.auto()  # or call
    RETURN = enum.auto()
    BARRIER = enum.auto()  # the program could tell if it were stepped


class Instruction(NamedTuple):
    flow: Flow
    size: int
    """0 if unknown."""
    displacement: int | None = None
    """From the instruction to its target, for a direct branch."""
    condition: int | None = None
    """Of an x86 jump that tests the flags."""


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

    PC: ClassVar[int]
    STACK_POINTER: ClassVar[int]
    FRAME_POINTER: ClassVar[int]
    CALL_NUMBER: ClassVar[int]
    CALL_ARGUMENTS: ClassVar[tuple[int, ...]]
    CALL_RESULT: ClassVar[int]
    CALL_INSTRUCTION: ClassVar[bytes]
    CALLS: ClassVar[Mapping[str, int]]
    LONGEST_INSTRUCTION: ClassVar[int]
    CODE_ADDRESS_MASK: ClassVar[int]
    SKIMMED = 64  # bytes at a time

    def __init__(self) -> None:
        # Keyed by the bytes, so it stays right when code is generated, unloaded or replaced.
        self.decode = lru_cache(maxsize=1 << 18)(self._decode)
        self.skim = lru_cache(maxsize=1 << 16)(self._skim)
        self._call_names = {number: name for name, number in self.CALLS.items()}

    @abstractmethod
    def _decode(self, code: bytes) -> Instruction: ...

    def _skim(self, code: bytes) -> tuple[int, int, Instruction | None]:
        """Count and bytes of the instructions that just lead on, and the next if in sight."""
        count = offset = 0
        while offset + self.LONGEST_INSTRUCTION <= self.SKIMMED:
            instruction = self.decode(code[offset : offset + self.LONGEST_INSTRUCTION])
            if instruction.flow not in (Flow.PLAIN, Flow.REPEAT) or not instruction.size:
                return count, offset, instruction
            count, offset = count + 1, offset + instruction.size
        return count, offset, None

    @abstractmethod
    def is_steppable(self, registers: list[int]) -> bool:
        """False for 32-bit code, and for a program that steps itself."""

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
    PC, STACK_POINTER, FRAME_POINTER = 16, 19, 4
    CALL_NUMBER = CALL_RESULT = 10
    CALL_ARGUMENTS = (14, 13, 12, 7, 9, 8)
    CALL_INSTRUCTION = b"\x0f\x05"
    CALLS: ClassVar = {
        "read": 0, "write": 1, "close": 3, "rt_sigaction": 13, "readv": 19, "writev": 20,
        "sendfile": 40, "sendto": 44, "recvfrom": 45, "sendmsg": 46, "recvmsg": 47,
        "getrandom": 318,
    }  # fmt: skip
    LONGEST_INSTRUCTION = 15
    CODE_ADDRESS_MASK = WORD - 1

    ENTERED_CALL, _CODE_SEGMENT, FLAGS = 15, 17, 18
    _REGISTER_COUNT, _LONG_MODE, _TRAP_FLAG = 27, 0x33, 0x100
    # These enter the kernel, expose or replace the trap flag, or start a transaction.
    _BARRIERS = ("sys", "int", "iret", "pushf", "popf", "xbegin", "lcall", "ljmp", "retf")
    _CONDITIONS: ClassVar = {
        "jo": 0, "jno": 1, "jb": 2, "jae": 3, "je": 4, "jne": 5, "jbe": 6, "ja": 7,
        "js": 8, "jns": 9, "jp": 10, "jnp": 11, "jl": 12, "jge": 13, "jle": 14, "jg": 15,
    }  # fmt: skip

    def __init__(self) -> None:
        super().__init__()
        self._capstone = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)

    def _decode(self, code: bytes) -> Instruction:
        for _, size, mnemonic, operand in self._capstone.disasm_lite(code, 0, 1):
            flow = self._flow(mnemonic)
            is_direct = flow in (Flow.CONDITIONAL, Flow.JUMP) and operand[0].isdigit()
            displacement = signed(int(operand, 0)) if is_direct else None
            return Instruction(flow, size, displacement, self._CONDITIONS.get(mnemonic))
        # Extensions that capstone lacks hold no branches.
        return Instruction(Flow.PLAIN if code else Flow.BARRIER, 0)

    def _flow(self, mnemonic: str) -> Flow:
        name = mnemonic.split()[-1]
        if name.startswith(self._BARRIERS):
            return Flow.BARRIER
        if name == "ret":
            return Flow.RETURN
        if name in ("jmp", "call"):
            return Flow.JUMP
        if name.startswith(("j", "loop")):
            return Flow.CONDITIONAL
        return Flow.REPEAT if mnemonic.startswith("rep") else Flow.PLAIN

    def is_steppable(self, registers: list[int]) -> bool:
        return (
            len(registers) == self._REGISTER_COUNT
            and registers[self._CODE_SEGMENT] == self._LONG_MODE
            and not registers[self.FLAGS] & self._TRAP_FLAG
        )

    def returning_call(self, tracee: Tracee, registers: list[int]) -> Call | None:
        number = signed(registers[self.ENTERED_CALL])
        if number < 0:
            return None
        if not self._follows_call(tracee, registers):  # `int 0x80`, or a new program's start
            return Call("", number, [], 0)
        return self._call(number, [registers[index] for index in self.CALL_ARGUMENTS], registers)


class AArch64(Machine):
    PC, STACK_POINTER, FRAME_POINTER = 32, 31, 29
    CALL_NUMBER, CALL_RESULT = 8, 0
    CALL_ARGUMENTS = (0, 1, 2, 3, 4, 5)
    CALL_INSTRUCTION = b"\x01\x00\x00\xd4"
    CALLS: ClassVar = {
        "close": 57, "read": 63, "write": 64, "readv": 65, "writev": 66, "sendfile": 71,
        "rt_sigaction": 134, "sendto": 206, "recvfrom": 207, "sendmsg": 211, "recvmsg": 212,
        "getrandom": 278,
    }  # fmt: skip
    LONGEST_INSTRUCTION = 4
    CODE_ADDRESS_MASK = 2**48 - 1  # saved return addresses may be signed

    _REGISTER_COUNT, _CALL_NUMBER_SET = 34, 0x404
    # Mask, value, flow, and the position and width of the displacement.
    _ENCODINGS = (
        (0x7C000000, 0x14000000, Flow.JUMP, (0, 26)),  # b, bl
        (0xFF000000, 0x54000000, Flow.CONDITIONAL, (5, 19)),  # b.cond
        (0x7E000000, 0x34000000, Flow.CONDITIONAL, (5, 19)),  # cbz, cbnz
        (0x7E000000, 0x36000000, Flow.CONDITIONAL, (5, 14)),  # tbz, tbnz
        (0xFFE00000, 0xD6400000, Flow.RETURN, None),
        (0xFE000000, 0xD6000000, Flow.JUMP, None),  # br, blr and their signed forms
        (0xFF000000, 0xD4000000, Flow.BARRIER, None),  # svc, brk
        # A step clears the exclusive monitor, so a stepped ldxr/stxr loop would never end.
        (0x3FA00000, 0x08000000, Flow.BARRIER, None),  # ldxr, stxr
        (0xBFA00000, 0x88200000, Flow.BARRIER, None),  # ldxp, stxp
    )

    def _decode(self, code: bytes) -> Instruction:
        if len(code) < 4:
            return Instruction(Flow.BARRIER, 0)
        word = int.from_bytes(code[:4], "little")
        for mask, value, flow, field in self._ENCODINGS:
            if word & mask == value:
                return Instruction(flow, 4, field and 4 * _signed_field(word, *field))
        return Instruction(Flow.PLAIN, 4)

    def is_steppable(self, registers: list[int]) -> bool:
        return len(registers) == self._REGISTER_COUNT

    def returning_call(self, tracee: Tracee, registers: list[int]) -> Call | None:
        if not self._follows_call(tracee, registers):
            return None
        # The result has replaced the first argument. The kernel still has it, but shows it only
        # while the thread counts as being in a call.
        number = registers[self.CALL_NUMBER]
        tracee.set_register_set(self._CALL_NUMBER_SET, struct.pack("I", number & 0x7FFFFFFF))
        try:
            shown = procfs.read(tracee.tid, "syscall").split()
        finally:
            tracee.set_register_set(self._CALL_NUMBER_SET, struct.pack("i", -1))
        return self._call(number, [int(word, 16) for word in shown[1:7]], registers)


def _signed_field(word: int, position: int, width: int) -> int:
    value = word >> position & (1 << width) - 1
    return value - (value >> width - 1 << width)


def this_machine() -> Machine:
    name = platform.machine()
    if name == "x86_64":
        return X86()
    if name == "aarch64":
        return AArch64()
    raise ProfgenError(
        f"cannot sample in software on {name}; use `perf record -e cpu-clock -g` instead"
    )
