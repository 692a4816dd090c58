"""Finds the file behind code that a program has copied onto anonymous huge pages.

Databases do that when they start. The copy lies where the file's code was, between the file's other
segments, which are still mapped.
"""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from contextlib import suppress

from profgen.recorder import procfs
from profgen.recorder.procfs import Mapping

COMPARED_BYTES = 256


class MovedCode:
    """For one address space. Remembers its answers."""

    def __init__(self, memory: procfs.Memory) -> None:
        self._memory = memory
        self._origins: dict[tuple[Mapping, Mapping], Mapping | None] = {}

    def code_mappings(self, tid: int, mappings: list[Mapping]) -> list[Mapping]:
        """The executable mappings, with moved code as a mapping of its file."""
        known, self._origins = self._origins, {}
        found = []
        for index, mapping in enumerate(mappings):
            if b"x" not in mapping.permissions:
                continue
            origin = None
            for neighbour in _files_around(mappings, index) if _may_be_copy(mapping) else ():
                pair = mapping, neighbour
                self._origins[pair] = known[pair] if pair in known else self._origin(tid, *pair)
                origin = origin or self._origins[pair]
            found += _with_origin(mapping, origin) if origin else [mapping]
        return found

    def _origin(self, tid: int, copy: Mapping, neighbour: Mapping) -> Mapping | None:
        """The part of `copy` that has the code of the neighbour's file."""
        from elftools.common.exceptions import ELFError
        from elftools.elf.elffile import ELFFile

        path = neighbour.path.removesuffix(b" (deleted)")
        is_program = path == procfs.executable(tid).encode(errors="surrogateescape")
        name = b"/proc/%d/exe" % tid if is_program else b"/proc/%d/root%s" % (tid, path)
        with suppress(OSError, ELFError), open(name, "rb") as file:
            segments = [segment.header for segment in ELFFile(file).iter_segments("PT_LOAD")]
            # Segments may share a page of the file, so the offset alone does not tell which it is.
            biases = {
                neighbour.start - neighbour.offset - (segment.p_vaddr - segment.p_offset)
                for segment in segments
            }
            for code, bias in ((s, bias) for s in segments if s.p_flags & 1 for bias in biases):
                first = max(copy.start, bias + code.p_vaddr)
                end = min(copy.end, bias + code.p_vaddr + code.p_filesz)
                if first >= end:
                    continue
                to_offset = code.p_offset - code.p_vaddr - bias
                file.seek(first + to_offset)
                original = file.read(min(COMPARED_BYTES, end - first))
                if original and original == self._memory.read(first, len(original)):
                    start, end = first & -mmap.PAGESIZE, -(-end & -mmap.PAGESIZE)
                    place = start, end, b"r-xp", start + to_offset
                    return Mapping(*place, neighbour.device, neighbour.inode, neighbour.path)
        return None


def _may_be_copy(mapping: Mapping) -> bool:
    """Huge pages that are not anonymous belong to a file that has been deleted."""
    return mapping.path.startswith((b"//anon", b"[anon")) or mapping.path.endswith(b" (deleted)")


def _files_around(mappings: list[Mapping], index: int) -> Iterator[Mapping]:
    """The nearest mapping of another file on each side, among the next three."""
    for step in (-1, 1):
        at = index + step
        while 0 <= at < len(mappings) and abs(at - index) < 4:
            other = mappings[at]
            if other.inode != mappings[index].inode and _is_private_file(other):
                yield other
                break
            at += step


def _is_private_file(mapping: Mapping) -> bool:
    is_memory = mapping.path.startswith((b"/dev/zero", b"/anon_hugepage"))
    return mapping.inode != b"0" and b"p" in mapping.permissions and not is_memory


def _with_origin(copy: Mapping, origin: Mapping) -> list[Mapping]:
    parts = copy._replace(end=origin.start), origin, copy._replace(start=origin.end)
    return [part for part in parts if part.start < part.end]
