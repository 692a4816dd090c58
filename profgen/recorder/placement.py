"""Chooses a helper's CPU, so that the thread that it looks ahead of keeps its caches.

A thread that finds its CPU taken when it is let go moves to another, and a CPU that is left idle
may go to sleep or to another virtual machine. So the helper takes the thread's place for the length
of the pause, and does its other work elsewhere. The program's own affinity is never changed.
"""

from __future__ import annotations

import os
from contextlib import suppress


def take_cpu(helper_pid: int, cpu: int) -> None:
    _confine(helper_pid, os.sched_getaffinity(0) & {cpu})


def leave_cpu(helper_pid: int, cpu: int) -> None:
    _confine(helper_pid, os.sched_getaffinity(0) - {cpu})


def _confine(pid: int, cpus: set[int]) -> None:
    with suppress(OSError):  # root without CAP_SYS_NICE may not move a process of `nobody`
        os.sched_setaffinity(pid, cpus or os.sched_getaffinity(0))
