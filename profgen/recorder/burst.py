"""Takes one sample of an interrupted thread, and leaves no trace of that."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from profgen.recorder import procfs
from profgen.recorder.breakpoints import DebugRegisters
from profgen.recorder.machines import Machine
from profgen.recorder.ptrace import AT_SYSCALL, SYSCALL, TRAP, Task, Tracee
from profgen.recorder.walk import Branch, Walk

DEEPEST_STACK = 127  # as in perf
ALL_SIGNALS = 2**64 - 1
RED_ZONE, SIGACTION_SIZE = 128, 32


@dataclass
class Sample:
    pid: int
    mappings: list[procfs.Mapping]
    branches: list[Branch]
    """Oldest first."""
    stack: list[int]
    """The address where the burst ended, then any return addresses."""


class CannotStep(Exception):
    """The program would notice. The message says why, for the user."""


class Burst:
    def __init__(self, machine: Machine, tracee: Tracee, memory: procfs.Memory) -> None:
        self._machine, self._tracee, self._memory = machine, tracee, memory
        self._status = procfs.status(tracee.tid)
        self._mappings = procfs.mappings(tracee.tid)

    def take(
        self, address: int, cpu: int, debug: DebugRegisters, call_stack: bool
    ) -> Task[Sample | None]:
        """The thread stands at `address`, and last ran on `cpu`."""
        tracee, status = self._tracee, self._status
        if status.pending & TRAP:
            return None
        # The kernel resets the handler of a step's SIGTRAP if that is blocked or ignored.
        call_instruction = self._find_call_instruction() if status.ignored & TRAP else None
        with ExitStack() as undo:
            blocked = tracee.blocked_signals()
            undo.callback(tracee.block_signals, blocked)
            tracee.block_signals(blocked & ~TRAP)
            if status.threads == 1:  # or a sibling could see the affinity
                undo.enter_context(_sharing_cpu(tracee.tid, cpu))
            with debug.breakpoint(tracee) as breakpoint:
                walk = Walk(self._machine, tracee, self._memory, breakpoint)
                yield from walk.follow(address, end_in_frame=call_stack)
            registers = tracee.registers()
            if call_instruction is not None:
                yield from self._ignore_trap_again(registers, call_instruction)
        branches = walk.branches[: walk.branches_behind] if call_stack else walk.branches
        if len(branches) < 2:
            return None
        callers = self._callers(registers[self._machine.FRAME_POINTER]) if call_stack else []
        return Sample(status.pid, self._mappings, branches, [branches[-1][1], *callers])

    def _callers(self, frame: int) -> list[int]:
        callers: list[int] = []
        while len(callers) < DEEPEST_STACK - 1 and (record := self._memory.words(frame, 2)):
            outer, address = record[0], record[1] & self._machine.CODE_ADDRESS_MASK
            if not any(mapping.start <= address < mapping.end for mapping in self._mappings):
                break
            callers.append(address)
            if outer <= frame:
                break
            frame = outer
        return callers

    def _find_call_instruction(self) -> int:
        """Any system call instruction in the program, through which to restore SIGTRAP."""
        if self._status.threads == 1:
            for mapping in self._mappings:
                if mapping.path == b"[vdso]":
                    code = self._memory.read(mapping.start, mapping.end - mapping.start)
                    if (offset := code.find(self._machine.CALL_INSTRUCTION)) >= 0:
                        return mapping.start + offset
        raise CannotStep("a process with several threads ignores SIGTRAP")

    def _ignore_trap_again(self, registers: list[int], instruction: int) -> Task[None]:
        machine, tracee, memory = self._machine, self._tracee, self._memory
        action = (registers[machine.STACK_POINTER] - RED_ZONE - SIGACTION_SIZE) & -16
        saved = memory.read(action, SIGACTION_SIZE)

        def sigaction(new: int, old: int) -> Task[None]:
            number, arguments = machine.CALLS["rt_sigaction"], (signal.SIGTRAP, new, old, 8)
            tracee.set_registers(machine.calling(registers, instruction, number, arguments))
            stops = 0
            while stops < 2:  # entry and exit
                tracee.resume(SYSCALL)
                yield
                stops += tracee.stop == AT_SYSCALL

        tracee.block_signals(ALL_SIGNALS)  # a signal that ended the burst goes back in its queue
        try:
            yield from sigaction(0, action)
            memory.write(action, int(signal.SIG_IGN).to_bytes(8, "little"))
            yield from sigaction(action, 0)
            memory.write(action, saved)
        finally:
            tracee.set_registers(registers)


@contextmanager
def _sharing_cpu(tid: int, cpu: int) -> Iterator[None]:
    """A step costs a fraction when it need not wake another CPU."""
    own, theirs = os.sched_getaffinity(0), os.sched_getaffinity(tid)
    if cpu in theirs:
        with suppress(OSError):
            os.sched_setaffinity(0, {cpu})
            os.sched_setaffinity(tid, {cpu})
    try:
        yield
    finally:
        with suppress(OSError):
            os.sched_setaffinity(0, own)
            if os.sched_getaffinity(tid) == {cpu}:  # else another process has just changed it
                os.sched_setaffinity(tid, theirs)
