"""Branch stacks without branch hardware: now and then, stop a running thread and look ahead.

A thread is traced only for the length of a visit. In between, signals, job control, fork and exec
work exactly as they do without a tracer, and cost nothing. A round runs like this:

    choose a thread -> prepare its helper -> visit -> collect the burst -> weigh -> write
"""

from __future__ import annotations

import logging
import os
import signal
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from profgen.base.errors import ProfgenError
from profgen.recorder import placement, procfs
from profgen.recorder.control import LEAVING_SECONDS
from profgen.recorder.entries import all_within
from profgen.recorder.launch import Launcher, start_idle_process
from profgen.recorder.lookahead import HelperFailure, Limits
from profgen.recorder.machines import this_machine
from profgen.recorder.outcome import Outcome
from profgen.recorder.pacing import Pacer
from profgen.recorder.process import Process, bounds_of
from profgen.recorder.program import POLL_SECONDS, Program
from profgen.recorder.ptrace import Tracee
from profgen.recorder.script import Sample
from profgen.recorder.threads import Choice, Executables, Thread, Threads
from profgen.recorder.timer import Timer, choose_signal
from profgen.recorder.visit import Plan, Visit
from profgen.recorder.weights import Weigher

WINDOW = 100_000  # instructions
# These three grow with an overhead above 100%.
STINT_SECONDS = 1.2e-3  # of the helper's CPU time; thrice that where bursts cross calls
ABANDON_SECONDS = 25e-3  # until a stint is given up
BURST_SECONDS = 4e-3  # of its CPU time that the thread may lose over all stints
WARM_UP_SECONDS = 4e-3
MOST_HELPERS = 64
CENSUS_SHARE = 0.05  # of the time may go into listing all threads
TIMER_REMEDY = (
    "allow it with `sysctl kernel.perf_event_paranoid=2`, sudo, or a container's --cap-add=PERFMON"
)

log = logging.getLogger("profgen")


def check_usable() -> None:
    """Fails before the command has done anything, if it could not be sampled."""
    machine = this_machine()
    with start_idle_process() as probe:
        try:
            Tracee(probe.pid, lambda _: None).seize()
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


class Sampler:
    """Keeps its helpers from one run to the next, until `close`."""

    def __init__(
        self, program: Program, overhead: float, call_stacks: bool, only: Executables
    ) -> None:
        self._program, self._overhead, self._call_stacks = program, overhead, call_stacks
        self._machine = this_machine()
        self._threads = Threads(program, only)
        self._cpus = os.sched_getaffinity(0)
        self.pacer = Pacer(overhead, len(self._cpus))
        self._weigher = Weigher()
        self._processes: OrderedDict[int, Process] = OrderedDict()  # the last sampled is last
        self._visit: Visit | None = None  # the latest
        self._next_census = self._end = 0.0
        self._own_seconds, self._helper_seconds = time.process_time(), 0.0
        self.outcome = Outcome()
        """Of the latest run."""
        try:  # while one perf event is open, the kernel makes others much sooner
            self._idle_timer: Timer | None = Timer(self._machine, os.getpid(), signal.SIGWINCH)
        except OSError as error:
            self._idle_timer = None
            log.info("no timer (%s), so threads are interrupted; %s", error.strerror, TIMER_REMEDY)

    def run(self, write: Callable[[Sample], int], duration: float) -> None:
        """Samples until the program ends or the time is up. `write` gives the bytes written."""
        self._end, self.outcome = time.monotonic() + duration, Outcome()
        self.pacer.note_new_recording()
        try:
            while not self._program.has_ended() and (now := time.monotonic()) < self._end:
                if now < self.pacer.due:
                    self._program.next_event(
                        min(self.pacer.due, self._end, now + POLL_SECONDS) - now
                    )
                elif sample := self._run_round(now):
                    self.pacer.note_output(write(sample))
                    self.outcome.samples += 1
                    self.outcome.branches += len(sample.burst.branches) // 2
        finally:
            self._end_visit()
            self.outcome.log_omissions()

    def close(self) -> None:
        for process in self._processes.values():
            process.close()
        if self._idle_timer:
            self._idle_timer.close()

    def _end_visit(self) -> None:
        if self._visit:
            self._visit.await_tracer()

    def _run_round(self, now: float) -> Sample | None:
        earlier, self._own_seconds = self._own_seconds, time.process_time()
        self.pacer.start_round(now, self._own_seconds - earlier + self._helper_seconds)
        self._helper_seconds = 0.0
        self.pacer.note_idle_time(now, lambda: procfs.idle_seconds(self._cpus))
        self._program.next_event(0)  # even when rounds follow each other without a rest
        if now >= self._next_census:
            self._take_census()
            share = min(CENSUS_SHARE, self._overhead / 10)
            self._next_census = now + (time.process_time() - self._own_seconds) / share
        try:
            if choice := self._threads.choose():
                return self._sample(choice)
        except PermissionError:
            self.outcome.losses["a process has another tracer, or has changed its privileges"] += 1
        except (FileNotFoundError, ProcessLookupError):
            pass  # it has just ended
        return None

    def _take_census(self) -> None:
        for pid, process in list(self._processes.items()):
            if len(self._processes) > MOST_HELPERS or not process.is_current():
                self._processes.pop(pid).close()
        helpers = (p.helper.process.pid for p in self._processes.values() if p.helper)
        self._threads.take_census(own={os.getpid(), os.getppid(), *helpers})

    def _sample(self, choice: Choice) -> Sample | None:
        thread, seconds = choice.thread, self.pacer.note_choice(choice)
        if not (process := self._process_of(thread)):
            return None
        self.outcome.cpu_seconds += seconds
        status = procfs.status(thread.tid)
        with ExitStack() as stack:
            if timer := self._timer_for(thread, status):
                stack.enter_context(closing(timer))
            if reason := process.hazards.reason_to_skip(thread.tid, status, bool(timer)):
                self.outcome.skipped_seconds[reason] += seconds
                return None
            tracee = Tracee(thread.tid, self._program.next_event)
            visit = Visit(self._machine, process, tracee, timer, self._plan_for(thread, process))
            try:
                return self._take_burst(visit, process, choice, seconds)
            except HelperFailure as failure:
                self.outcome.losses[f"the helper failed: {failure}"] += 1
                self._helper_seconds = 0.0
                process.dismiss_helper()
                return None

    def _process_of(self, thread: Thread) -> Process | None:
        pid = thread.pid
        process = self._processes.get(pid)
        if not (process and process.is_current()):
            if process:
                self._processes.pop(pid).close()
            if not self._threads.only.is_run_by(thread.tid):
                return None
            is_launched = isinstance(self._program, Launcher)
            process = self._processes[pid] = Process(self._machine, pid, thread.tid, is_launched)
        self._processes.move_to_end(pid)
        return process

    def _timer_for(self, thread: Thread, status: procfs.Status) -> Timer | None:
        thread.blocked |= status.blocked
        # A thread blocks every signal for a moment when it forks, or starts another thread.
        if number := choose_signal(status, thread.blocked) or choose_signal(status, status.blocked):
            with suppress(OSError):
                return Timer(self._machine, thread.tid, number)
        return None

    def _plan_for(self, thread: Thread, process: Process) -> Plan:
        scale = max(self._overhead, 1)
        patience = min(ABANDON_SECONDS * scale / thread.share, LEAVING_SECONDS)
        warm_up = 0 if self.pacer.is_crowded else WARM_UP_SECONDS  # it takes a CPU that is idle
        stint = STINT_SECONDS * scale * (3 if process.makes_calls else 1)
        limits = Limits(WINDOW, stint, warm_up, patience)
        burst = min(BURST_SECONDS / thread.share, ABANDON_SECONDS) * scale
        return Plan(limits, burst, self._call_stacks, self._end)

    def _take_burst(
        self, visit: Visit, process: Process, choice: Choice, seconds: float
    ) -> Sample | None:
        tid = choice.thread.tid
        helper = process.prepare(tid)
        cpu, code, used = procfs.last_cpu(tid), process.code, helper.cpu_seconds()
        placement.take_cpu(helper.process.pid, cpu)
        self._end_visit()
        self._visit = visit
        try:
            visit.run()
        finally:
            if lost := visit.control.lost_seconds:
                self.pacer.note_pause(lost, choice, is_burst=visit.user_share > 0)
        if visit.is_32_bit:
            self.outcome.losses["the code is 32-bit"] += 1
        if not visit.user_share:
            return None
        placement.leave_cpu(helper.process.pid, cpu)
        burst = helper.collect()
        self._helper_seconds = helper.cpu_seconds() - used
        process.makes_calls = visit.calls > 0
        with suppress(OSError):
            process.read_mappings(tid)
        # Code that is not in the same mapping before and after may have been another file's.
        bounds = process.code_bounds
        if process.code is not code:
            bounds = bounds_of(sorted(set(code) & set(process.code)))
        is_known = all_within(burst.branches, bounds) and all_within(burst.callers, bounds)
        if len(burst.branches) < 4 or not is_known:
            return None
        weight = self._weigher.weigh(burst, visit.calls, seconds * visit.user_share)
        return Sample(process.pid, process.code, burst, weight) if weight else None
