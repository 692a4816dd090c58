"""Tells a sample profile's format from its first bytes, and reads it."""

from __future__ import annotations

import logging
import re
from operator import itemgetter

from profgen.errors import ProfgenError
from profgen.readers.binary import read_binary, read_extbinary
from profgen.readers.blocks import DamagedProfile
from profgen.readers.other_files import HEAD_SIZE, other_file
from profgen.readers.text import HEADER, read_text, text_lines
from writers.layout import BINARY_MAGIC, EXTBINARY_MAGIC
from writers.model import SampleProfile

log = logging.getLogger("profgen")

_READERS = {"extbinary": read_extbinary, "binary": read_binary, "text": read_text}

# The start of a first line that is longer than the bytes at hand.
_LONG_HEADER = re.compile(r"\[[^ ]+:[0-9.]+ @ |\[?_[ZR][\w.$]{1000}")


def is_sample_profile(data: bytes) -> bool:
    """Judges a file by its first bytes."""
    head = data[:HEAD_SIZE]
    if sample_format(head) != "text":
        return True
    lines = (line for line in text_lines(head) if line.lstrip(" ")[:1] not in ("", "#"))
    first = next(lines, "")
    is_cut = not head.endswith(b"\n") and next(lines, None) is None
    return "\0" not in first and bool(
        HEADER.fullmatch(first) or (is_cut and _LONG_HEADER.match(first))
    )


def sample_format(head: bytes) -> str:
    if head.startswith(EXTBINARY_MAGIC):
        return "extbinary"
    return "binary" if head.startswith(BINARY_MAGIC) else "text"


def read_sample_profile(data: bytes, name: str) -> SampleProfile:
    """`name` is the file's, for messages."""
    if not data:
        raise ProfgenError(f"{name}: the file is empty; generate or copy the profile again")
    is_profile = is_sample_profile(data)
    if not is_profile and (message := other_file(data)):
        raise ProfgenError(f"{name}: {message}")
    format = sample_format(data)
    try:
        profile = _READERS[format](data)
    except DamagedProfile as error:
        remedy = "generate or copy the profile again"
        if format == "text":
            remedy = "correct the line" if is_profile else "is this an LLVM sample profile?"
        raise ProfgenError(f"{name}: {error}; {remedy}") from None
    if dropped := _drop_nameless(profile):
        log.warning("%s: left out %d records with an empty function name", name, dropped)
    return profile


def _drop_nameless(profile: SampleProfile) -> int:
    """llvm-profgen 14 to 16 write such records for damaged DWARF. No compiler can use them."""
    contexts = [key for key in profile.functions if "" in map(itemgetter(0), key)]
    for context in contexts:
        del profile.functions[context]
    dropped = len(contexts)
    for samples in profile.walk():
        for key in [key for key in samples.inlinees if not key[1]]:
            del samples.inlinees[key]
            dropped += 1
        for by_location in (samples.calls, samples.vtables):
            for location in [at for at, counts in by_location.items() if "" in counts]:
                del by_location[location][""]
                dropped += 1
                if not by_location[location]:
                    del by_location[location]
    return dropped
