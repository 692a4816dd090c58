"""The committed instrumentation profiles, and ways to look at one."""

from profgen.merging.instr.merger import read_instr_profile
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
    return read_instr_profile(encode_indexed(profile, version or profile.version), "indexed")


def counters(profile):
    """By name, for profiles in which a name has one hash."""
    return {name: record.counters for (name, _), record in profile.records.items()}
