"""Raw instrumentation profiles. What is read must also survive being written."""

from contextlib import suppress

from profgen.base.errors import ProfgenError
from profgen.merging.instr.merger import read_instr_profile
from tests.instr.cases import DAMAGED, GOOD, records, through_indexed
from writers.instr.text import encode_text


def seeds() -> list[bytes]:
    paths = sorted([*GOOD.iterdir(), *DAMAGED.glob("v[0-9]*.profraw")])
    return [path.read_bytes() for path in paths]


def run(data: bytes) -> None:
    try:
        profile = read_instr_profile(data, "fuzz")
    except ProfgenError:
        return
    assert records(through_indexed(profile)) == records(profile)
    with suppress(ProfgenError):
        encode_text(profile)
