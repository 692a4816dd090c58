"""Tells a sample profile's format from its first bytes, and reads it."""

from __future__ import annotations

import logging
from operator import itemgetter

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import SAMPLE_FORMATS, advice_for, file_kind
from profgen.model.sample import SampleProfile
from profgen.readers.sample.binary import read_binary, read_extbinary
from profgen.readers.sample.blocks import DamagedProfile
from profgen.readers.sample.text import read_text

log = logging.getLogger("profgen")

_READERS = {"extbinary": read_extbinary, "binary": read_binary, "text": read_text}


def read_sample_profile(data: bytes, name: str) -> SampleProfile:
    """`name` is the file's, for messages."""
    if not data:
        raise ProfgenError(f"{name}: the file is empty; generate or copy the profile again")
    kind = file_kind(data)
    is_profile = kind in SAMPLE_FORMATS
    if not is_profile and (message := advice_for(kind)):
        raise ProfgenError(f"{name}: {message}")
    format = SAMPLE_FORMATS.get(kind, "text")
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
