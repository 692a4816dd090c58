"""Writes samples as `perf script --show-mmap-events -F ip,brstack` prints them."""

from __future__ import annotations

from typing import BinaryIO

from profgen.recorder.burst import Sample
from profgen.recorder.procfs import Mapping


class ScriptWriter:
    """Samples carry no pid, and llvm-profgen goes by the binary's latest mapping. So a process's
    mappings are written again whenever another process has been sampled in between.
    """

    def __init__(self, stream: BinaryIO, call_stacks: bool) -> None:
        self._stream, self._call_stacks = stream, call_stacks
        self._pid = 0
        self._mappings: list[Mapping] = []

    def write(self, sample: Sample) -> None:
        if (sample.pid, sample.mappings) != (self._pid, self._mappings):
            known = set(self._mappings) if sample.pid == self._pid else set()
            self._pid, self._mappings = sample.pid, sample.mappings
            self._stream.writelines(self._event(m) for m in sample.mappings if m not in known)
        if self._call_stacks:
            start = b"\n" + b"".join(b"\t%16x\n" % address for address in sample.stack)
        else:
            start = b" %16x" % sample.stack[0]
        entries = (b" %#x/%#x/-/-/-/0 " % branch for branch in reversed(sample.branches))
        self._stream.write(start + b"".join(entries) + b"\n")

    def _event(self, mapping: Mapping) -> bytes:
        start, end, permissions, offset, device, inode, path = mapping
        place = b"%#x(%#x) @ %s" % (start, end - start, b"%#x" % offset if offset else b"0")
        details = (self._pid, self._pid, place, device, inode, permissions, path)
        return b"PERF_RECORD_MMAP2 %d/%d: [%s %s %s 0]: %s %s\n" % details
