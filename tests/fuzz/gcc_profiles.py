"""GCC's AutoFDO files. Whatever is read must also be written, and read again."""

import logging
from contextlib import suppress

from profgen.base.errors import ProfgenError
from profgen.readers.sample.reader import read_sample_profile
from tests.profiles import read
from tests.records import build, check_invariants, records_of
from writers.sample.gcc import encode_gcc

logging.getLogger("profgen").addHandler(logging.NullHandler())

WORKING_SETS_SIZE = 8 + 128 * 12


def seeds() -> list[bytes]:
    """Small ones, and without the table at the end, so that mutations reach what is read."""
    profile = build(list(records_of(read("lines.extbinary")).values())[-4:])
    return [encode_gcc(profile, version)[:-WORKING_SETS_SIZE] for version in (1, 2, 3)]


def run(data: bytes) -> None:
    profile = None
    with suppress(ProfgenError):
        profile = read_sample_profile(b"adcg" + data[4:], "input")
    if profile and profile.for_gcc:
        check_invariants(profile)
        again = read_sample_profile(encode_gcc(profile, 3), "output")
        assert records_of(again).keys() == records_of(profile).keys()
