"""The files that people give in place of a profile."""

from __future__ import annotations

import re

HEAD_SIZE = 1 << 16  # enough to tell what a file is

_BY_START = {
    rb"\x7fELF": "this is a program; make a profile for it with `profgen --binary`",
    rb"PERFILE2": "this is a recording; turn it into a profile with `profgen --perfdata`",
    rb"adcg|gcda": "this is a profile for GCC; give one in LLVM's formats",
    rb"\xfflprof.\x81|\x81.forpl\xff": "this is an instrumentation profile; give a sample one",
    rb"\x81rforpm\xff": "this is a memory profile, which profgen does not read; use llvm-profdata",
    rb"\xff\xfe|\xfe\xff": "this is UTF-16 text; save it as UTF-8",
    rb"\x00+\Z": "only zero bytes, as after a crash of the machine; run the program again",
}


def other_file(data: bytes) -> str | None:
    """What the file is and what to do about it, if that is known."""
    for start, message in _BY_START.items():
        if re.match(start, data):
            return message
    from profgen.trace.saved_counters import looks_like_counters  # it imports numpy

    if looks_like_counters(data[:HEAD_SIZE]):
        return "these are saved counters; make a profile with `profgen --unsymbolized-profile`"
    return None
