"""The records that change an address space, and how `perf script` prints them."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

KERNEL_PROCESS = -1

_ANONYMOUS = re.compile(r"^(//anon|/memfd:|/dev/zero|\[(anon|heap|stack))|huge_?(page|tlb)")


class Region(NamedTuple):
    """Part of a file, at an address."""

    start: int
    size: int
    offset: int
    path: str
    protection: str  # such as "r-xp"
    build_id: str = ""

    @property
    def is_anonymous(self) -> bool:
        """Programs move their code onto huge pages by mapping such a region over it."""
        return bool(_ANONYMOUS.search(self.path))


class Mapping(NamedTuple):
    process: int
    thread: int
    region: Region


class Fork(NamedTuple):
    """A new process, or a new thread if `parent` is `process`."""

    process: int
    thread: int
    parent: int | None  # None if the process was running already, and its mappings follow


class Rename(NamedTuple):
    process: int
    thread: int
    is_exec: bool


Event = Mapping | Fork | Rename


def is_new_process(fork: Fork) -> bool:
    return fork.process == fork.thread != fork.parent


_TASK = r"(-?\d{1,10})"
_HEX = r"(?:0x)?([0-9a-fA-F]{1,16})"
_MAPPING = re.compile(
    rf"PERF_RECORD_MMAP2?\s+{_TASK}/{_TASK}:\s+\[{_HEX}\({_HEX}\)\s+@\s+{_HEX}"
    r"(?:\s+<([0-9a-f]*)>|\s[^\]]*)?\]:\s+([-rwxps]{1,4})\s+(.+)"
)
_FORK = re.compile(rf"PERF_RECORD_FORK\({_TASK}:{_TASK}\):\({_TASK}:")
_RENAME = re.compile(rf"PERF_RECORD_COMM( exec)?: .*:{_TASK}/{_TASK}$")


def parse_event(record: bytes) -> Event | None:
    """None for a record that changes no address space. A damaged mapping raises ValueError."""
    text = os.fsdecode(record).rstrip()
    if text.startswith("PERF_RECORD_MMAP"):
        if not (found := _MAPPING.match(text)):
            raise ValueError("damaged mapping")
        process, thread, start, size, offset, build_id, protection, path = found.groups("")
        if int(process) == KERNEL_PROCESS and protection == "---p":  # as --buildid-mmap prints it
            protection = "x"
        region = Region(int(start, 16), int(size, 16), int(offset, 16), path, protection, build_id)
        return Mapping(int(process), int(thread), region)
    if found := _FORK.match(text):
        return Fork(*map(int, found.groups()))
    if found := _RENAME.match(text):
        return Rename(int(found[2]), int(found[3]), bool(found[1]))
    return None
