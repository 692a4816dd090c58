"""Branch stacks without branch hardware: now and then, stop a running thread and look ahead.

A thread is traced only for the length of its burst. In between, signals, job control, fork and exec
work exactly as they do without a tracer, and cost nothing. A round runs like this:

    prepare the helper -> interrupt -> [stop -> look ahead -> detach] -> collect -> write

Only the part in brackets holds the thread. A thread that waits for a CPU stops when it gets one, so
several interrupts may be under way.
"""

from __future__ import annotations

import logging
import os
import signal
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from profgen.base.errors import ProfgenError
from profgen.recorder import placement, procfs, ptrace, syscalls
from profgen.recorder.entries import all_within
from profgen.recorder.launch import start_idle_process
from profgen.recorder.lookahead import Burst, Ending, HelperFailure, Limits
from profgen.recorder.machines import this_machine
from profgen.recorder.pacing import Pacer
from profgen.recorder.process import Process, bounds_of
from profgen.recorder.program import POLL_SECONDS, Program
from profgen.recorder.ptrace import Task, Tracee
from profgen.recorder.script import Sample
from profgen.recorder.threads import Choice, Threads
from profgen.recorder.weights import Weigher

# A burst ends when the helper has computed this long, and is given up when it takes that long.
# Both grow with an overhead above 100%.
BURST_SECONDS, ABANDON_SECONDS = 1.2e-3, 25e-3
WARM_UP_SECONDS = 4e-3
MOST_VISITS = MOST_UNWRITTEN = 32
MOST_HELPERS = 64
MOST_OWED = 2  # bursts
LEAVING_SECONDS = 2.0
CENSUS_SHARE = 0.05  # of the time may go into listing all threads

log = logging.getLogger("profgen")


def check_usable() -> None:
    """Fails before the command has done anything, if it could not be sampled."""
    machine = this_machine()
    with start_idle_process() as probe:
        try:
            Tracee(probe.pid).seize()
            with closing(Process(machine, probe.pid, probe.pid)) as process:
                process.prepare(probe.pid)
        except OSError as error:
            raise ProfgenError(
                f"ptrace is not allowed here ({error.strerror}); set kernel.yama.ptrace_scope to "
                "1 or 0, give the container --cap-add=SYS_PTRACE, or leave the debugger"
            ) from error
        except HelperFailure as failure:
            raise ProfgenError(
                f"the look-ahead helper does not start: {failure}; install profgen again, or use "
                "`perf record -e cpu-clock -g`"
            ) from failure
        finally:
            # `Popen.kill` would take a stop at the probe's exec for its end, and leave it alive.
            os.kill(probe.pid, signal.SIGKILL)


@dataclass
class Visit:
    """An interrupted thread, until it has been let go."""

    tracee: Tracee
    choice: Choice
    worth: float
    process: Process
    cpu: int
    waited: float
    """The thread's total time of waiting for a CPU, before the interrupt."""
    interrupted_at: float
    task: Task[None] = field(init=False)
    was_in_call: bool = False
    was_waking: bool = False
    """Whether it was in a call only because it had not had a CPU since it was woken."""
    has_looked_ahead: bool = False


class Sampler:
    def __init__(
        self, program: Program, overhead: float, call_stacks: bool, only: Sequence[str] = ()
    ) -> None:
        self._program, self._overhead, self._call_stacks = program, overhead, call_stacks
        self._machine = this_machine()
        self._cpus = len(os.sched_getaffinity(0))
        self.threads = Threads(program, only)
        self.pacer = Pacer(overhead, self._cpus)
        self._weigher = Weigher()
        self.samples = self.branches = 0
        self._processes: OrderedDict[int, Process] = OrderedDict()  # the last sampled is last
        self._visits: dict[int, Visit] = {}
        self._unwritten: list[Sample] = []
        self._losses: Counter[str] = Counter()
        self._next_census = 0.0
        self._own_seconds, self._helper_seconds = time.process_time(), 0.0

    def run(self, write: Callable[[Sample], int], duration: float) -> None:
        """Samples until the program ends or the time is up. `write` gives the bytes written."""
        end = time.monotonic() + duration
        try:
            while not self._program.has_ended() and (now := time.monotonic()) < end:
                if now >= self.pacer.due:
                    self._start_round(now)
                self._serve(min(self.pacer.due, end, now + POLL_SECONDS) - time.monotonic())
                # Writing may block, so no thread may be about to stop.
                if all(visit.tracee.in_call for visit in self._visits.values()):
                    self._flush(write)
        finally:
            self._leave()
        self._flush(write)
        for reason, times in self._losses.items():
            level = logging.WARNING if times > max(self.samples / 10, 1) else logging.INFO
            log.log(level, "lost %d burst(s): %s", times, reason)

    def _flush(self, write: Callable[[Sample], int]) -> None:
        for sample in sorted(self._unwritten, key=lambda sample: sample.pid):
            self.pacer.note_output(write(sample))
            self.samples += 1
            self.branches += len(sample.burst.branches) // 2
        self._unwritten.clear()

    def _start_round(self, now: float) -> None:
        was_crowded, earlier, self._own_seconds = (
            self.pacer.is_crowded,
            self._own_seconds,
            time.process_time(),
        )
        self.pacer.start_round(now, self._own_seconds - earlier + self._helper_seconds)
        self._helper_seconds = 0.0
        if now >= self._next_census:
            self._take_census()
            share = min(CENSUS_SHARE, self._overhead / 4) if was_crowded else CENSUS_SHARE
            self._next_census = now + (time.process_time() - self._own_seconds) / share
        if len(self._visits) < MOST_VISITS and len(self._unwritten) < MOST_UNWRITTEN:
            try:
                self._interrupt_a_thread()
            except HelperFailure as failure:
                self._losses[f"the helper failed: {failure}"] += 1
            except PermissionError:
                self._losses["a process has another tracer, or has changed its privileges"] += 1
            except (FileNotFoundError, ProcessLookupError):
                pass  # it has just ended

    def _take_census(self) -> None:
        for tid in list(self._visits):  # no event tells of a leader that has ended alone
            if not _is_traced(tid):
                self._forget(tid)
        in_use = {visit.process for visit in self._visits.values()}
        for pid, process in list(self._processes.items()):
            is_surplus = len(self._processes) > MOST_HELPERS
            if process not in in_use and (is_surplus or not process.is_current()):
                self._processes.pop(pid).close()
        helpers = (p.helper.process.pid for p in self._processes.values() if p.helper)
        self.threads.take_census(own={os.getpid(), os.getppid(), *helpers})

    def _interrupt_a_thread(self) -> None:
        # A thread may run only briefly, so as little as possible comes between seeing it run and
        # interrupting it. With one process, it is known beforehand which helper will be needed.
        candidates, ready = self.threads.candidates, None
        if len(self._processes) == 1 and all(t.pid in self._processes for t in candidates):
            with suppress(IndexError, FileNotFoundError, ProcessLookupError):
                ready = self._prepare(candidates[-1].pid, candidates[-1].tid)
        if not (choice := self.threads.choose()):
            return
        tid, worth = choice.thread.tid, self.pacer.note_choice(choice)
        if tid in self._visits:  # it has not had a CPU since it was interrupted
            self._visits[tid].worth += worth
            return
        process = ready or self._prepare(choice.thread.pid, tid)
        if process and (ready or procfs.is_running(tid)):
            cpu = procfs.last_cpu(tid)
            if process.helper:
                placement.take_cpu(process.helper.process.pid, cpu)
            _, waited = procfs.scheduled_seconds(tid)
            visit = Visit(Tracee(tid), choice, worth, process, cpu, waited, time.monotonic())
            visit.task = self._visit(visit)
            visit.tracee.seize()
            try:
                visit.tracee.interrupt()
                self._visits[tid] = visit
            except ProcessLookupError:
                # It has executed a program meanwhile, and taken its leader's id. Only a thread
                # that has stopped can be let go.
                Tracee(process.pid).interrupt()

    def _prepare(self, pid: int, tid: int) -> Process | None:
        process = self._processes.get(pid)
        if not (process and process.is_current()):
            if process:
                self._processes.pop(pid).close()
            if not self.threads.is_wanted(tid):
                return None
            process = self._processes[pid] = Process(self._machine, pid, tid)
        self._processes.move_to_end(pid)
        try:
            process.prepare(tid)
        except HelperFailure:
            process.dismiss_helper()
            raise
        return process

    def _visit(self, visit: Visit) -> Task[None]:
        """Starts at the thread's first stop."""
        machine, tracee, helper = self._machine, visit.tracee, visit.process.helper
        if tracee.stop != ptrace.INTERRUPTED and not tracee.signal:
            return
        registers = tracee.registers()
        if not machine.is_64_bit(registers):
            self._losses["the code is 32-bit"] += 1
            return
        if call := machine.returning_call(tracee, registers):
            visit.was_in_call = True
            visit.was_waking = procfs.scheduled_seconds(tracee.tid)[1] > visit.waited
            if not (yield from syscalls.repair(machine, tracee, registers, call)):
                return
        if helper and not tracee.signal and not tracee.must_leave:
            scale = max(self._overhead, 1)
            patience = min(ABANDON_SECONDS * scale / visit.choice.thread.share, LEAVING_SECONDS)
            # No other thread is served meanwhile, and it takes a CPU that the program leaves.
            may_warm_up = len(self._visits) == 1 and not self.pacer.is_crowded
            limits = Limits(BURST_SECONDS * scale, WARM_UP_SECONDS * may_warm_up, patience)
            self._helper_seconds -= helper.cpu_seconds()
            helper.look_ahead(tracee, limits, self._call_stacks)
            visit.has_looked_ahead = True

    def _serve(self, timeout: float) -> None:
        """Handles one stop or exit, if there is one in time."""
        if not (event := self._program.next_event(timeout)):
            return
        tid, status = event
        if status >> 8 == ptrace.EXECUTED or not os.WIFSTOPPED(status):
            self._forget(tid)  # a thread that executes a program takes over its leader's id
        if not os.WIFSTOPPED(status):
            return
        visit, noticed_at = self._visits.get(tid), time.monotonic()
        tracee = visit.tracee if visit else Tracee(tid)
        tracee.stopped(status)
        failure = None
        try:
            next(visit.task if visit else iter(()))
            return
        except (StopIteration, OSError):  # done, or killed meanwhile
            pass
        except HelperFailure as error:
            failure = error
        tracee.detach()
        if visit:
            self._forget(tid)
            self._conclude(visit, noticed_at, failure)

    def _conclude(self, visit: Visit, noticed_at: float, failure: HelperFailure | None) -> None:
        # A thread that waits for a CPU or runs in the kernel loses nothing before it stops.
        was_prompt = visit.choice.running <= self._cpus and not visit.was_in_call
        held_since = visit.interrupted_at if was_prompt else noticed_at
        self.pacer.note_pause(time.monotonic() - held_since, visit.choice)
        try:
            if visit.has_looked_ahead:
                self._collect(visit)
        except HelperFailure as error:
            failure = error
        if failure:
            self._losses[f"the helper failed: {failure}"] += 1
            self._helper_seconds = 0.0
            visit.process.dismiss_helper()

    def _collect(self, visit: Visit) -> None:
        thread, process, helper = visit.choice.thread, visit.process, visit.process.helper
        assert helper
        placement.leave_cpu(helper.process.pid, visit.cpu)
        burst, code = helper.collect(), process.code
        self._helper_seconds += helper.cpu_seconds()
        if not _is_fair(burst, visit):
            if visit.was_waking and len(thread.owed) < MOST_OWED:
                thread.owed.append(visit.worth)
            return
        worth, thread.owed = visit.worth + sum(thread.owed), []
        with suppress(OSError):
            process.read_mappings(visit.tracee.tid)
        # Code that is not in the same mapping before and after may have been another file's.
        bounds = process.code_bounds
        if process.code is not code:
            bounds = bounds_of(sorted(set(code) & set(process.code)))
        is_known = all_within(burst.branches, bounds) and all_within(burst.callers, bounds)
        if is_known and (weight := self._weigher.weigh(burst, worth)):
            self._unwritten.append(Sample(process.pid, process.code, burst, weight))

    def _forget(self, tid: int) -> None:
        if tid in self._visits:
            self._visits.pop(tid).task.close()

    def _leave(self) -> None:
        """Lets every thread go. A transfer that is being completed gets some time first."""
        for is_urgent in (False, True):
            for visit in self._visits.values() if is_urgent else ():
                visit.tracee.must_leave = True
                if visit.tracee.in_call:
                    with suppress(OSError):
                        visit.tracee.interrupt()
            deadline = time.monotonic() + LEAVING_SECONDS
            while any(map(_is_traced, self._visits)) and time.monotonic() < deadline:
                self._serve(POLL_SECONDS)
        for process in self._processes.values():
            process.close()


def _is_fair(burst: Burst, visit: Visit) -> bool:
    """Whether the burst may stand for the time in which its thread was chosen.

    Time in the kernel says nothing about how often the code after it runs. But code between two
    calls that are close together is otherwise seen too rarely, its start above all. And on a busy
    machine, a thread that runs briefly may never be met anywhere but on its way out of a sleep.
    """
    if len(burst.branches) < 4:
        return False
    is_overdue = visit.was_waking and len(visit.choice.thread.owed) >= MOST_OWED
    return not visit.was_in_call or burst.ending == Ending.SYSTEM_CALL or is_overdue


def _is_traced(tid: int) -> bool:
    with suppress(OSError):
        status = procfs.status(tid)
        return status.tracer == os.getpid() and not status.is_zombie
    return False
