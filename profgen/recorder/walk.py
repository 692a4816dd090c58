"""Follows a stopped thread for a few hundred instructions, and notes the branches that it takes."""

from __future__ import annotations

from profgen.recorder import procfs, stepper
from profgen.recorder.breakpoints import Breakpoint
from profgen.recorder.machines import Flow, Instruction, Machine
from profgen.recorder.ptrace import (
    AT_SYSCALL,
    SINGLESTEP,
    SYSEMU,
    TRAP,
    TRAP_BREAKPOINT,
    TRAP_STEP,
    Task,
    Tracee,
)

# A sample has every range that starts within this many instructions. A fixed number of branches
# would favour code with long blocks, since bursts start at random times, not at random branches.
WINDOW = 200
LONGEST_WALK = 1000
LONGEST_REPEAT = 32  # steps of one `rep` instruction
# A step may wait for a page that another thread must supply, so the wait is bounded.
PATIENCE_NS = 50_000_000

Branch = tuple[int, int]


class Walk:
    """A stop costs far more than reading code. So, given a breakpoint, the walk reads ahead and
    lets the thread catch up only where the way on depends on its registers. Otherwise it steps.
    """

    def __init__(
        self, machine: Machine, tracee: Tracee, memory: procfs.Memory, breakpoint: Breakpoint | None
    ) -> None:
        self._machine, self._tracee, self._memory = machine, tracee, memory
        self._breakpoint = breakpoint
        self._is_ahead = False  # of the thread
        self.branches: list[Branch] = []
        self.branches_behind = 0
        """How many of the branches lead up to the thread's current frame."""

    def follow(self, address: int, end_in_frame: bool) -> Task[None]:
        """With `end_in_frame`, it does not end on a call, which has not yet made its frame."""
        machine, executed = self._machine, 0
        if self._decode(address).flow is Flow.REPEAT:
            return  # time spent here says nothing about how often the code after it runs
        while executed < LONGEST_WALK:
            if self._breakpoint:
                count, size, instruction = machine.skim(self._memory.read(address, machine.SKIMMED))
                executed, address = executed + count, address + size
                self._is_ahead |= count > 0
                if instruction is None:
                    continue
            else:
                instruction = self._decode(address)
            reached = yield from self._successor(address, instruction)
            if reached is None:
                return
            executed += 1
            if _is_taken(instruction, address, reached):
                self.branches.append((address, reached))
                is_jump = instruction.flow is Flow.JUMP
                if not (is_jump and self._is_ahead):
                    self.branches_behind = len(self.branches)
                if executed > WINDOW and not (end_in_frame and is_jump):
                    return
            address = reached

    def _decode(self, address: int) -> Instruction:
        return self._machine.decode(self._memory.read(address, self._machine.LONGEST_INSTRUCTION))

    def _successor(self, address: int, instruction: Instruction) -> Task[int | None]:
        """Where the instruction leads. None ends the walk."""
        if instruction.flow is Flow.BARRIER:
            return None
        if self._breakpoint:
            if instruction.flow is Flow.JUMP and instruction.displacement is not None:
                self._is_ahead = True
                return address + instruction.displacement
            if self._is_ahead:
                if not (yield from self._catch_up(self._breakpoint, address)):
                    return None
                foreseen = self._breakpoint.successor(instruction, self._memory)
                if foreseen is not None:
                    self._is_ahead = True
                    return foreseen
                self._is_ahead = False
        return (yield from self._step(address, instruction))

    def _catch_up(self, breakpoint: Breakpoint, address: int) -> Task[bool]:
        breakpoint.move_to(address)
        reached = stepper.advance(self._tracee.tid, SYSEMU, TRAP_BREAKPOINT, PATIENCE_NS)
        if reached is None:
            yield from self._regain_control()
            return False
        breakpoint.was_hit()
        self.branches_behind = len(self.branches)
        return True

    def _step(self, address: int, instruction: Instruction) -> Task[int | None]:
        for _ in range(LONGEST_REPEAT):
            reached = stepper.advance(self._tracee.tid, SINGLESTEP, TRAP_STEP, PATIENCE_NS)
            if reached is None:
                yield from self._regain_control()
                return None
            if reached != address or instruction.flow is not Flow.REPEAT:
                # It cannot have gone there if the kernel has aborted a restartable sequence.
                return reached if self._can_reach(instruction, reached - address) else None
        return None

    def _can_reach(self, instruction: Instruction, distance: int) -> bool:
        if not instruction.size:
            return 0 < distance <= self._machine.LONGEST_INSTRUCTION
        if instruction.flow in (Flow.JUMP, Flow.RETURN):
            return instruction.displacement in (None, distance)
        return distance in (instruction.size, instruction.displacement)

    def _regain_control(self) -> Task[None]:
        """After a signal, a slow step, or code that did not go the way it read."""
        tracee = self._tracee
        tracee.interrupt()
        yield
        tracee.swallow_own_trap()
        if tracee.stop == AT_SYSCALL and self._breakpoint:
            yield from self._breakpoint.put_back_call()
        # Another stop may overtake the trap, which would then kill the program.
        while tracee.stop > AT_SYSCALL and procfs.status(tracee.tid).pending_for_thread & TRAP:
            tracee.resume(SINGLESTEP)
            yield
            tracee.swallow_own_trap()


def _is_taken(instruction: Instruction, address: int, reached: int) -> bool:
    if instruction.flow is Flow.CONDITIONAL:
        return reached != address + instruction.size
    return instruction.flow in (Flow.JUMP, Flow.RETURN)
