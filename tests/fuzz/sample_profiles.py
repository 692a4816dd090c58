"""Sample profiles in every format. Whatever is read must also be written, and read again."""

import logging

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import file_kind
from profgen.readers.sample.reader import read_sample_profile
from tests.profiles import PROFILES, read
from writers.sample.formats import encode

logging.getLogger("profgen").addHandler(logging.NullHandler())


def seeds() -> list[bytes]:
    """Small ones, so that mutations reach every section."""
    found = [(PROFILES / name).read_bytes() for name in ("lines.split", "lines.binary")]
    for kind in ("lines", "flat-probes", "nested", "vtables"):
        profile = read(f"{kind}.extbinary")
        profile.functions = dict(list(profile.functions.items())[-4:])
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
    assert read_sample_profile(written, "output").functions.keys() == profile.functions.keys()
