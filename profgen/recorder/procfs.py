"""What /proc tells about the threads of the recorded program."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple


class Mapping(NamedTuple):
    """Executable memory."""

    start: int
    end: int
    permissions: bytes
    offset: int
    device: bytes
    inode: bytes
    path: bytes


class Status(NamedTuple):
    """Sets of signals are bit masks."""

    pid: int
    tracer: int
    threads: int
    is_zombie: bool
    pending_for_thread: int
    pending_for_process: int
    blocked: int
    ignored: int
    caught: int

    @property
    def pending(self) -> int:
        return self.pending_for_thread | self.pending_for_process


def read(tid: int, name: str) -> bytes:
    # /proc/TID/stat would add up all threads of the process.
    with open(f"/proc/{tid}/task/{tid}/{name}", "rb", buffering=0) as file:
        return file.readall()


def fields(tid: int, name: str) -> dict[bytes, bytes]:
    """A file of `key: value` lines."""
    return dict(line.partition(b":")[::2] for line in read(tid, name).split(b"\n"))


def status(tid: int) -> Status:
    found = fields(tid, "status")
    pid, tracer, threads = (int(found[key]) for key in (b"Tgid", b"TracerPid", b"Threads"))
    masks = (int(found[key], 16) for key in (b"SigPnd", b"ShdPnd", b"SigBlk", b"SigIgn", b"SigCgt"))
    return Status(pid, tracer, threads, b"zombie" in found[b"State"], *masks)


def running_on(tid: int) -> int | None:
    """The CPU that the thread runs on or waits for. None if it sleeps, is stopped or is gone."""
    try:
        after_name = read(tid, "stat").rpartition(b")")[2].split()
    except OSError:
        return None
    return int(after_name[36]) if after_name[:1] == [b"R"] else None


def children(tid: int) -> list[int]:
    try:
        return [int(word) for word in read(tid, "children").split()]
    except OSError:
        return []


def threads_below(pids: Iterable[int]) -> Iterator[int]:
    """The threads of these processes and of all their descendants."""
    pending = list(pids)
    while pending:
        with suppress(OSError):  # it has just ended
            for tid in map(int, os.listdir(f"/proc/{pending.pop()}/task")):
                pending += children(tid)
                yield tid


def mappings(tid: int) -> list[Mapping]:
    found = []
    for line in read(tid, "maps").split(b"\n"):
        if b"xp " in line or b"xs " in line:
            span, permissions, offset, device, inode, *path = line.split(maxsplit=5)
            start, end = (int(address, 16) for address in span.split(b"-"))
            if b"x" in permissions:
                name = path[0] if path else b"//anon"
                found.append(Mapping(start, end, permissions, int(offset, 16), device, inode, name))
    return found


class Memory:
    """The address space of a stopped thread. Use it in a `with` block."""

    def __init__(self, tid: int) -> None:
        self._fd = os.open(f"/proc/{tid}/mem", os.O_RDWR)

    def __enter__(self) -> Memory:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)

    def read(self, address: int, size: int) -> bytes:
        """As many of the bytes as are mapped."""
        try:
            return os.pread(self._fd, size, address)
        except (OSError, OverflowError):
            return b""

    def words(self, address: int, count: int) -> list[int]:
        """64-bit words: all of them, or none."""
        data = self.read(address, 8 * count)
        return list(memoryview(data).cast("Q")) if len(data) == 8 * count else []

    def write(self, address: int, data: bytes) -> None:
        os.pwrite(self._fd, data, address)
