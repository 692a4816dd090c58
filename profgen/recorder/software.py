"""Branch stacks without branch hardware: now and then, follow the threads that are running.

A thread is traced only for the length of its burst. In between, signals, job control, fork and exec
work exactly as they do without a tracer, and cost nothing.
"""

from __future__ import annotations

import logging
import os
import random
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from profgen.base.errors import ProfgenError
from profgen.recorder import procfs, ptrace, syscalls
from profgen.recorder.breakpoints import DebugRegisters
from profgen.recorder.burst import Burst, CannotStep, Sample
from profgen.recorder.launch import Launcher, start_idle_process
from profgen.recorder.machines import this_machine
from profgen.recorder.pacing import Pacer
from profgen.recorder.ptrace import Task, Tracee

MOST_THREADS_AT_ONCE = 8  # bounds the pause that a thread sees
POLL_SECONDS = 0.1
LEAVING_SECONDS = 2.0
SEARCH_SHARE = 0.05  # of the time may go into looking through all threads
SET_CHILD_SUBREAPER = 36

log = logging.getLogger("profgen")


def check_ptrace() -> None:
    """Fails before the command has done anything, if it could not be sampled."""
    with start_idle_process() as probe:
        try:
            Tracee(probe.pid).seize()
        except OSError as error:
            raise ProfgenError(
                f"ptrace is not allowed here ({error.strerror}); set kernel.yama.ptrace_scope to "
                "1 or 0, give the container --cap-add=SYS_PTRACE, or leave the debugger"
            ) from error
        finally:
            probe.kill()


class Sampler:
    """Samples a launched command and its descendants until the command ends."""

    def __init__(self, launcher: Launcher, overhead: float, call_stacks: bool) -> None:
        self._launcher, self._call_stacks = launcher, call_stacks
        self._machine = this_machine()
        self._debug = DebugRegisters(self._machine)
        self.pacer = Pacer(overhead)
        self._visits: dict[int, tuple[Tracee, Task[None]]] = {}
        self._held: list[Tracee] = []
        self._samples: list[Sample] = []
        self._refusals: Counter[str] = Counter()
        self._busy: set[int] = set()
        self._next_search = 0.0
        # Orphans stay below this process, where they can be found and Yama lets them be traced.
        ptrace.libc.prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def run(self, write: Callable[[Sample], None]) -> int:
        """Gives the number of samples."""
        count = 0
        try:
            while self._launcher.status is None:
                self._interrupt_running_threads()
                self._serve_round()
                count += self._flush(write)
        finally:
            self._leave()
        for reason, times in self._refusals.items():
            log.warning("%d samples could not be taken: %s", times, reason)
        return count + self._flush(write)

    def _flush(self, write: Callable[[Sample], None]) -> int:
        samples, self._samples = self._samples, []
        for sample in sorted(samples, key=lambda sample: sample.pid):
            write(sample)
        return len(samples)

    def _candidates(self) -> list[int]:
        """Threads that have run lately. All others are looked at as often as that is cheap."""
        now = time.monotonic()
        if now >= self._next_search:
            started = time.process_time()
            self._forget_lost_threads()
            roots = {self._launcher.process.pid, *procfs.children(os.getpid())}
            threads = list(procfs.threads_below(roots - {self._launcher.witness.pid}))
            running = {tid for tid in threads if procfs.running_on(tid) is not None}
            self._busy = running if len(threads) > MOST_THREADS_AT_ONCE else set(threads)
            self._next_search = now + (time.process_time() - started) / SEARCH_SHARE
        candidates = list(self._busy - self._visits.keys())
        random.shuffle(candidates)
        return candidates

    def _interrupt_running_threads(self) -> None:
        """All at once, so that none runs on at full speed while another is being stepped."""
        interrupted = 0
        for tid in self._candidates():
            cpu = procfs.running_on(tid)
            if cpu is None:
                continue
            tracee = Tracee(tid)
            try:
                tracee.seize()
                tracee.interrupt()
            except OSError:
                continue  # it is ending, has another tracer, or has changed its user
            self._visits[tid] = tracee, self._visit(tracee, cpu)
            interrupted += 1
            if interrupted == MOST_THREADS_AT_ONCE:
                break

    def _visit(self, tracee: Tracee, cpu: int) -> Task[None]:
        """Starts at the thread's first stop."""
        machine = self._machine
        if tracee.stop != ptrace.INTERRUPTED and not tracee.signal:
            return
        registers = tracee.registers()
        if not machine.is_steppable(registers):
            raise CannotStep("the code is 32-bit, or steps itself")
        if call := machine.returning_call(tracee, registers):
            yield from syscalls.repair(machine, tracee, registers, call)
        elif not tracee.signal and not tracee.must_leave:
            with procfs.Memory(tracee.tid) as memory:
                burst = Burst(machine, tracee, memory)
                sample = yield from burst.take(
                    registers[machine.PC], cpu, self._debug, self._call_stacks
                )
            if sample:
                self._samples.append(sample)

    def _serve_round(self) -> None:
        """Serves the interrupted threads, then lets the program run for its share of the time."""
        due, has_held = time.monotonic() + self.pacer.next_gap(), False
        while self._launcher.status is None and (left := due - time.monotonic()) > 0:
            if self._serve_events(left):
                due, has_held = time.monotonic() + self.pacer.next_gap(), True
        self.pacer.end_round(has_held)

    def _serve_events(self, timeout: float) -> bool:
        """Handles stops and exits until none is waiting. True if that has held up a thread."""
        started = time.monotonic()
        event = self._launcher.next_event(timeout)
        self.pacer.slept(time.monotonic() - started)
        while event:
            self._serve(*event)
            event = self._launcher.next_event(0)
        held, self._held = self._held, []
        for tracee in held:
            tracee.detach()
        return bool(held)

    def _serve(self, tid: int, status: int) -> None:
        if status >> 8 == ptrace.EXECUTED or not os.WIFSTOPPED(status):
            self._forget(tid)  # a thread that executes a program takes over its leader's id
        if os.WIFSTOPPED(status):
            tracee, visit = self._visits.get(tid) or (Tracee(tid), iter(()))
            tracee.stopped(status)
            try:
                next(visit)
                return
            except CannotStep as refusal:
                self._refusals[str(refusal)] += 1
            except (StopIteration, OSError):  # done, or killed meanwhile
                pass
            self._forget(tid)
            self._held.append(tracee)

    def _forget(self, tid: int) -> None:
        if tid in self._visits:
            with suppress(OSError):
                self._visits.pop(tid)[1].close()

    def _forget_lost_threads(self) -> None:
        """No event tells of a leader that has ended alone, or of a thread replaced by exec."""
        for tid in list(self._visits):
            with suppress(OSError):
                status = procfs.status(tid)
                if status.tracer == os.getpid() and not status.is_zombie:
                    continue
            self._forget(tid)

    def _leave(self) -> None:
        """Lets go of children that outlive the command."""
        for tracee, _ in self._visits.values():
            tracee.must_leave = True
            if tracee.in_call:
                with suppress(OSError):
                    tracee.interrupt()
        deadline = time.monotonic() + LEAVING_SECONDS
        while self._visits and time.monotonic() < deadline:
            self._serve_events(POLL_SECONDS)
            self._forget_lost_threads()
