"""Tells the three forms of instrumentation profile apart, and reads a file of any of them."""

from __future__ import annotations

from collections.abc import Iterator

from profgen.errors import ProfgenError
from profgen.instr.decoded import Decoded
from profgen.instr.indexed import read_indexed
from profgen.instr.part import Damage, Part
from profgen.instr.raw import read_raw
from profgen.instr.raw_header import MAGICS
from profgen.instr.text import looks_like_text, read_text
from profgen.instr.total import Total
from profgen.readers.other_files import HEAD_SIZE
from writers.instr import indexed
from writers.instr.model import InstrProfile


class DamagedFile(ProfgenError):
    """A file that is not a profile to its end. What came before the fault is whole."""

    def __init__(self, message: str, whole_profiles: int = 0) -> None:
        super().__init__(message)
        self.whole_profiles = whole_profiles


def is_instr_profile(data: bytes) -> bool:
    """Judges a file by its first bytes."""
    if data.startswith((*MAGICS, indexed.MAGIC)):
        return True
    from profgen.trace.saved_counters import looks_like_counters  # raw files need not wait for it

    head = data[:HEAD_SIZE]
    return looks_like_text(head) and not looks_like_counters(head)


def read_instr_profile(data: bytes, name: str) -> InstrProfile:
    """The sum of the profiles in one file, which must be free of damage."""
    total = Total()
    for part in read_parts(data, name, Decoded()):
        total.add(part, name)
    return total.finish()


def read_parts(data: bytes, name: str, decoded: Decoded) -> Iterator[Part]:
    """The profiles in a file. Each has passed every check before it is yielded."""
    whole = 0
    try:
        for part in _parts(data, decoded):
            yield part
            whole += 1
    except Damage as damage:
        remedy = damage.remedy or "copy it again, or run the program again"
        raise DamagedFile(f"{name}: {damage}; {remedy}", whole) from damage
    finally:
        decoded.end_file()


def _parts(data: bytes, decoded: Decoded) -> Iterator[Part]:
    if data[:8] in MAGICS:
        yield from read_raw(data, decoded)
    elif data.startswith(indexed.MAGIC):
        yield read_indexed(data, decoded)
    elif is_instr_profile(data):
        yield read_text(data)
    else:
        raise Damage(0, "not an instrumentation profile", "check the path")
