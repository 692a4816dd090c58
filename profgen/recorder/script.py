"""Writes samples as `perf script --show-mmap-events -F ip,brstack` prints them."""

from __future__ import annotations

from typing import BinaryIO, NamedTuple

from profgen.recorder.entries import branch_entries
from profgen.recorder.lookahead import Burst
from profgen.recorder.procfs import Mapping


class Sample(NamedTuple):
    pid: int
    mappings: list[Mapping]
    burst: Burst
    weight: int


class ScriptWriter:
    """Samples carry no pid, and llvm-profgen goes by the binary's latest mapping. So a process's
    mappings are written again whenever another process has been sampled in between.
    """

    def __init__(self, stream: BinaryIO, call_stacks: bool) -> None:
        self._stream, self._call_stacks = stream, call_stacks
        self._pid = 0
        self._mappings: list[Mapping] = []

    def write(self, sample: Sample) -> int:
        """Gives the number of bytes."""
        parts: list[bytes] = []
        if (sample.pid, sample.mappings) != (self._pid, self._mappings):
            known = set(self._mappings) if sample.pid == self._pid else set()
            self._pid, self._mappings = sample.pid, sample.mappings
            parts += (self._event(m) for m in sample.mappings if m not in known)
        branches, callers = sample.burst.branches, sample.burst.callers
        if self._call_stacks:
            parts.append(b"\n")
        if sample.weight > 1:
            parts.append(b"%d\n" % sample.weight)
        if self._call_stacks:
            parts += (b"\t%16x\n" % address for address in (branches[-1], *callers))
        else:
            parts.append(b" %16x" % branches[-1])
        text = b"".join([*parts, branch_entries(branches), b"\n"])
        self._stream.write(text)
        return len(text)

    def _event(self, mapping: Mapping) -> bytes:
        start, end, permissions, offset, device, inode, path = mapping
        place = b"%#x(%#x) @ %s" % (start, end - start, b"%#x" % offset if offset else b"0")
        details = (self._pid, self._pid, place, device, inode, permissions, path)
        return b"PERF_RECORD_MMAP2 %d/%d: [%s %s %s 0]: %s %s\n" % details
