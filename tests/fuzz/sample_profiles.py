"""Sample profiles in every format. Whatever is read must also be written, and read again."""

import logging
from contextlib import suppress
from dataclasses import replace

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import file_kind
from profgen.passes.flattening import flatten
from profgen.passes.nesting import nest
from profgen.readers.sample.reader import read_sample_profile
from tests.profiles import PROFILES, read
from tests.records import build, check_invariants, contents, records_of
from writers.sample.formats import encode

logging.getLogger("profgen").addHandler(logging.NullHandler())


def seeds() -> list[bytes]:
    """Small ones, so that mutations reach every section."""
    found = [(PROFILES / name).read_bytes() for name in ("lines.split", "lines.binary")]
    for kind in ("lines", "flat-probes", "nested", "vtables"):
        tops, flags = contents(read(f"{kind}.extbinary"))
        profile = build(list(tops.values())[-4:], **flags)
        found.append(encode(profile, "text"))
        for options in ({}, {"use_md5": True}, {"compress": True}):
            found.append(encode(profile, "extbinary", vtables=True, **options))
    return found


def run(data: bytes) -> None:
    file_kind(data[:4096])
    try:
        profile = read_sample_profile(data, "input")
    except ProfgenError:
        return
    written = encode(profile, "extbinary", vtables=True)
    assert records_of(read_sample_profile(written, "output")).keys() == records_of(profile).keys()
    check_invariants(flatten(profile))
    if profile.flat_contexts:
        check_invariants(nest(profile))
    plain = replace(profile, for_gcc=not profile.flat_contexts)
    for model, format in ((profile, "text"), (profile, "binary"), (plain, "gcc")):
        with suppress(ProfgenError):
            encode(model, format)
