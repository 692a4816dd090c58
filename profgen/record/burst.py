"""Takes one sample of an interrupted thread by single-stepping it, and leaves no trace of that."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from profgen.record import procfs, stepper
from profgen.record.machines import Flow, Machine
from profgen.record.ptrace import AT_SYSCALL, SINGLESTEP, SYSCALL, Task, Tracee, signal_bit

# A sample has every range that starts within this many instructions. A fixed number of branches
# would favour code with long blocks, since bursts start at random times, not at random branches.
WINDOW = 200
LONGEST_BURST = 1000
# A `rep` instruction that takes more steps than this ends the burst.
LONGEST_REPEAT = 32
# A step may wait for a page that another thread must supply, so the wait is bounded.
STEP_PATIENCE_NS = 50_000_000
DEEPEST_STACK = 127  # as in perf

TRAP = signal_bit(signal.SIGTRAP)
ALL_SIGNALS = 2**64 - 1
RED_ZONE, SIGACTION_SIZE = 128, 32

Branch = tuple[int, int]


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

    def take(self, address: int, cpu: int, call_stack: bool) -> Task[Sample | None]:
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
            branches = yield from self._step(address, call_stack)
            registers = tracee.registers()
            if call_instruction is not None:
                yield from self._ignore_trap_again(registers, call_instruction)
        if len(branches) < 2:
            return None
        callers = self._callers(registers[self._machine.FRAME_POINTER]) if call_stack else []
        return Sample(status.pid, self._mappings, branches, [branches[-1][1], *callers])

    def _step(self, address: int, call_stack: bool) -> Task[list[Branch]]:
        tid, memory, decode = self._tracee.tid, self._memory, self._machine.decode
        longest = self._machine.LONGEST_INSTRUCTION
        code = memory.read(address, longest)
        branches: list[Branch] = []
        executed = repeats = 0
        while executed < LONGEST_BURST and repeats < LONGEST_REPEAT:
            flow, size, displacement = decode(code[:longest])
            if flow is Flow.BARRIER:
                break
            stepped = stepper.step(tid, memory.fd, STEP_PATIENCE_NS)
            if stepped is None:
                yield from self._finish_step()
                break
            reached, code = stepped
            if flow is Flow.REPEAT and reached == address:
                repeats += 1
                continue
            executed, repeats = executed + 1, 0
            if flow is Flow.PLAIN or flow is Flow.REPEAT:
                if reached != address + size and (size or not 0 < reached - address <= longest):
                    break  # the kernel has aborted a restartable sequence
            elif reached != address + size or flow is not Flow.CONDITIONAL:
                if displacement is not None and reached != address + displacement:
                    break
                branches.append((address, reached))
                # After a call or a tail call, the frame pointer is still the caller's.
                if executed > WINDOW and not (call_stack and flow is Flow.JUMP):
                    break
            address = reached
        return branches

    def _finish_step(self) -> Task[None]:
        """Waits for a step that was slow, or that a signal came before."""
        tracee = self._tracee
        yield
        tracee.swallow_step_trap()
        # A job-control stop may overtake the step's SIGTRAP, which would then kill the program.
        while tracee.stop > AT_SYSCALL and procfs.status(tracee.tid).pending_for_thread & TRAP:
            tracee.resume(SINGLESTEP)
            yield
            tracee.swallow_step_trap()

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
