"""Counters with their binary. An input is a byte that picks one of the files, and its contents."""

import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from profgen.base.errors import ProfgenError
from profgen.merging.instr.total import Total
from profgen.readers.instr.correlation.options import Correlation
from profgen.readers.instr.correlation.records import InstrumentedBinary
from profgen.readers.instr.raw.module_cache import ModuleCache
from profgen.readers.instr.reader import read_profiles
from profgen.views.llvm.correlation import yaml_lines
from tests.instr.cases import records, through_indexed
from tests.support import TESTDATA

FILES = [
    TESTDATA / "correlation" / f"{source}.{ending}"
    for source in ("binary", "debug-info")
    for ending in ("debug", "profraw")
]


@cache
def scratch():
    return tempfile.NamedTemporaryFile()


def seeds():
    return [bytes([number]) + path.read_bytes() for number, path in enumerate(FILES)]


def run(data):
    chosen = FILES[sum(data[:1]) % len(FILES)]
    binary, raw = (
        data[1:] if chosen.suffix == ending else chosen.with_suffix(ending).read_bytes()
        for ending in (".debug", ".profraw")
    )
    Path(scratch().name).write_bytes(binary)
    with suppress(ProfgenError):
        list(yaml_lines(InstrumentedBinary(scratch().name, Correlation("debug-info"))))
    total = Total()
    with suppress(ProfgenError):
        for each in read_profiles(
            raw, "fuzz", ModuleCache(Correlation(chosen.stem, scratch().name))
        ):
            total.add(each, "fuzz")
    profile = total.finish()
    assert records(through_indexed(profile)) == records(profile)
