"""The committed instrumentation profiles, and ways to look at one."""

from itertools import islice
from typing import NamedTuple

from profgen.base.names import decode_name
from profgen.merging.instr.merger import read_instr_profile
from profgen.model.instr import ValueKind
from tests.support import TESTDATA
from writers.instr.indexed import encode_indexed
from writers.instr.text import encode_text

PROFRAW = TESTDATA / "profraw"
GOOD, DAMAGED, INDEXED = PROFRAW / "good", PROFRAW / "damaged", PROFRAW / "indexed"
RULES = TESTDATA / "merge-rules"


def good(name):
    return GOOD / f"{name}.profraw"


def expected(name):
    """llvm-profdata's text for a good file."""
    return (PROFRAW / "expected" / f"{name.replace('clang23', 'clang22')}.proftext").read_text()


def load(path):
    return read_instr_profile(path.read_bytes(), path.name)


def parse(text):
    return read_instr_profile(text.encode(), "input")


def as_text(profile):
    return encode_text(profile).decode()


def through_indexed(profile, version=None):
    data = bytes(encode_indexed(profile, version or profile.version))
    return read_instr_profile(data, "indexed")


class Counts(NamedTuple):
    counters: list
    bitmap: bytes
    sites: dict  # for each kind that has any, a list of (value, count) for each site


def records(profile):
    """The counts of each record, by name and hash."""
    counters, bitmap = iter(profile.counters.tolist()), iter(profile.bitmap.tolist())
    sites = [iter(_sites(profile, kind)) for kind in ValueKind]
    table, found = profile.records, {}
    for name, function_hash, sizes in zip(table.names, table.hashes, table.sizes, strict=True):
        found[decode_name(name), int(function_hash)] = Counts(
            list(islice(counters, sizes[0])),
            bytes(islice(bitmap, sizes[1])),
            {kind: list(islice(sites[kind], size)) for kind, size in enumerate(sizes[2:]) if size},
        )
    assert len(found) == len(table)
    return found


def _sites(profile, kind):
    sites = [[] for _ in range(profile.records.sizes[:, 2 + kind].sum())]
    for site, value, count in profile.values[kind].T.tolist():
        sites[site].append((value, count))
    return sites


def counters(profile):
    """By name, for profiles in which a name has one hash."""
    return {name: record.counters for (name, _), record in records(profile).items()}
