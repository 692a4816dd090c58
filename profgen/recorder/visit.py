"""One visit to a thread: stop it, look ahead through its system calls, and let it go.

    seize -> stop -> [stint -> the thread runs it, and makes the call]... -> stint -> let go

The helper runs each stint before the thread does. Each visit has a tracer thread of its own: a
stop would wake a thread that sleeps in a call, so only the end of its tracer can let that go.
"""

from __future__ import annotations

import _thread
import os
import random
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import NamedTuple

from profgen.recorder.control import Control
from profgen.recorder.lookahead import ALL_MEMORY, Limits
from profgen.recorder.machines import Machine
from profgen.recorder.process import Process
from profgen.recorder.ptrace import Call, Tracee
from profgen.recorder.timer import Timer

MAPPING_CALLS = frozenset(("mmap", "mprotect", "munmap", "mremap", "brk"))
# Calls that write to no memory, and those that fill the buffer in their second argument.
WRITING_NOTHING = frozenset(("write", "writev", "pwrite", "sendto", "sendmsg", "epoll_ctl"))
FILLING_A_BUFFER = frozenset(("read", "pread", "recvfrom"))


class Plan(NamedTuple):
    limits: Limits
    burst_seconds: float
    """A burst is cut short once it has cost the thread this much."""
    call_stacks: bool
    end: float
    """Of the recording, on the monotonic clock."""


class Visit:
    def __init__(
        self, machine: Machine, process: Process, tracee: Tracee, timer: Timer | None, plan: Plan
    ) -> None:
        self._machine, self._process, self._tracee, self._plan = machine, process, tracee, plan
        self.control = Control(machine, tracee, process.hazards, timer, plan.end)
        self._tracer = 0
        self.user_share = 0.0
        """How much of the time that the burst stands for was user code's. 0 without a burst."""
        self.calls = 0
        self.is_32_bit = False

    def run(self) -> None:
        ended = SimpleQueue[Exception | None]()
        _thread.start_new_thread(self._run_tracer, (ended,))  # `threading` takes thrice as long
        if error := ended.get():
            raise error

    def _run_tracer(self, ended: SimpleQueue[Exception | None]) -> None:
        self._tracer = _thread.get_native_id()
        try:
            self._trace()
            ended.put(None)
        except Exception as error:
            ended.put(error)

    def await_tracer(self) -> None:
        """The tracer ends a moment after `run`, and until then may still have the thread."""
        while os.path.exists(f"/proc/self/task/{self._tracer}"):
            time.sleep(1e-4)

    def _trace(self) -> None:
        with suppress(ProcessLookupError, FileNotFoundError):
            try:
                if user_share := self.control.stop():
                    self._look_ahead(user_share)
            finally:
                self.control.let_go()

    def _look_ahead(self, user_share: float) -> None:
        tracee, helper, plan = self._tracee, self._process.helper, self._plan
        self.is_32_bit = not self._machine.is_64_bit(tracee.registers())
        if self.is_32_bit or not (helper and self._process.update_helper(tracee.tid)):
            return
        limits = plan.limits
        next_call = helper.look_ahead(tracee, limits, plan.call_stacks)
        self.user_share = user_share
        while next_call and self.control.lost_seconds < 2 * plan.burst_seconds:
            if limits is plan.limits and self.control.lost_seconds > plan.burst_seconds:
                # A burst starts anywhere between two calls, so it must end anywhere too.
                rest = random.uniform(0, next_call.instructions / (self.calls + 1))
                limits = limits._replace(window=next_call.instructions + int(rest))
            if not (call := self.control.cross(next_call)):
                return
            self.calls += 1
            if call.name in MAPPING_CALLS and not self._process.update_helper(tracee.tid):
                return
            next_call = helper.look_ahead(tracee, limits, plan.call_stacks, _changed_by(call))


def _changed_by(call: Call) -> tuple[int, int]:
    """The memory to read again. Reading all of it takes longer than the rest of a crossing."""
    if call.name in WRITING_NOTHING:
        return 0, 0
    if call.name in FILLING_A_BUFFER and not (call.name == "recvfrom" and call.arguments[4]):
        return call.arguments[1], call.arguments[1] + max(call.result, 0)
    return ALL_MEMORY
