"""An x86 debug register as a breakpoint. Unlike `int3`, it changes no memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from profgen.recorder import procfs
from profgen.recorder.machines import X86, Flow, Instruction, Machine
from profgen.recorder.ptrace import SYSEMU, Task, Tracee

ADDRESS_REGISTER, CONTROL_REGISTER = 106, 113  # DR0 and DR7, as words of `struct user`
ENABLED = 1
TRIALS = 5


class DebugRegisters:
    """Some hypervisors refuse them, and some accept them to no effect."""

    def __init__(self, machine: Machine) -> None:
        self._trials_left = TRIALS if isinstance(machine, X86) else 0
        self.work = False

    @contextmanager
    def breakpoint(self, tracee: Tracee) -> Iterator[Breakpoint | None]:
        """None if there is none to be had."""
        if not (self.work or self._trials_left):
            yield None
            return
        self._trials_left = max(self._trials_left - 1, 0)
        try:
            tracee.poke_user(ADDRESS_REGISTER, 0)
            tracee.poke_user(CONTROL_REGISTER, ENABLED)
        except OSError:
            yield None
            return
        try:
            yield Breakpoint(self, tracee)
        finally:
            tracee.poke_user(CONTROL_REGISTER, 0)


class Breakpoint:
    def __init__(self, registers: DebugRegisters, tracee: Tracee) -> None:
        self._registers, self._tracee, self._address = registers, tracee, 0

    def move_to(self, address: int) -> None:
        if address != self._address:
            self._tracee.poke_user(ADDRESS_REGISTER, address)
            self._address = address

    def was_hit(self) -> None:
        self._registers.work = True

    def successor(self, instruction: Instruction, memory: procfs.Memory) -> int | None:
        """Where the instruction at the breakpoint will lead, if that is plain without a step."""
        if instruction.condition is not None and instruction.displacement is not None:
            is_taken = holds(instruction.condition, self._tracee.peek_user(X86.FLAGS))
            return self._address + (instruction.displacement if is_taken else instruction.size)
        if instruction.flow is Flow.RETURN:
            return next(iter(memory.words(self._tracee.peek_user(X86.STACK_POINTER), 1)), None)
        return None

    def put_back_call(self) -> Task[None]:
        """The thread has missed the breakpoint, and was stopped before making a system call."""
        registers = self._tracee.registers()
        registers[X86.PC] -= len(X86.CALL_INSTRUCTION)
        registers[X86.CALL_NUMBER] = registers[X86.ENTERED_CALL]
        registers[X86.ENTERED_CALL] = 2**64 - 1
        self._tracee.set_registers(registers)
        self._tracee.interrupt()  # to stop again once it is out of the call
        self._tracee.resume(SYSEMU)
        yield


def holds(condition: int, flags: int) -> bool:
    """`condition` is the low four bits of a conditional jump's opcode."""
    carry, parity, zero, sign, overflow = flags, flags >> 2, flags >> 6, flags >> 7, flags >> 11
    less = sign ^ overflow
    tests = (overflow, carry, zero, carry | zero, sign, parity, less, less | zero)
    return bool((tests[condition >> 1] ^ condition) & 1)
