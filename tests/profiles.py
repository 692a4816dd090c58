"""Sample profiles for tests: LLVM's own files, arbitrary ones, and huge ones."""

from hypothesis import strategies as st

from profgen.model.sample import MAX_COUNT
from profgen.profile import Profile
from profgen.readers.sample.reader import read_sample_profile
from tests.records import Record, build
from tests.support import TESTDATA

PROFILES = TESTDATA / "profiles"
KINDS = ("lines", "fs", "probes", "flat", "flat-probes", "nested", "vtables")
HOSTILE_NAMES = ["operator<<", "</script><img src=x>", "a[bold]x", "<!--<script>", "$a$&amp;"]


def parse(text):
    return read_sample_profile(text.encode(), "test.prof")


def profile_of(text):
    return Profile(parse(text))


def read(name):
    return read_sample_profile((PROFILES / name).read_bytes(), name)


def with_names(names):
    """`main`, with each name inlined into it and as a function of its own."""
    main = Record("main", 10 * len(names))
    for line, name in enumerate(names, 1):
        main.inlinee((line, 0), name).total = 10
        main.add_call((line, 0), name, 1)
    return build([main, *(Record(name, 10) for name in names)])


def chain(depth, **flags):
    """Each function has one sample of its own, and the next inlined into it."""
    top = record = Record("f0")
    for level in range(depth):
        if level:
            record = record.inlinee((1, 0), f"f{level % 7}")
        record.total, record.body = depth - level, {(0, 0): 1}
    return build([top], **flags)


counts = st.integers(0, 300) | st.sampled_from([2**32, 2**63, MAX_COUNT])
locations = st.tuples(st.sampled_from([0, 1, 2, 128, 65535]), st.sampled_from([0, 1, 2**32 - 1]))
plain_names = st.sampled_from(
    ["main", "ma", "_Z1fv", "a::b<c, d>", "-[A b:c:]", "é", "\udcff", "\ue000", "f.__uniq.1"]
)
any_names = plain_names | st.text(" :@[]#!.\t\n1a", min_size=1, max_size=5)


@st.composite
def _records(draw, name, names, flags, depth):
    record = Record(name, draw(counts), 0 if depth else draw(counts))
    record.body = draw(st.dictionaries(locations, counts, max_size=3))
    named_counts = st.dictionaries(names, counts, max_size=3)
    for location in record.body:
        for table in (record.calls, record.vtables):
            if drawn := draw(named_counts):
                table[location] = drawn
    if flags.get("probe_based"):
        record.checksum = draw(counts)
    if flags.get("flat_contexts") or flags.get("preinlined"):
        record.attributes = draw(st.integers(0, 7))
    if depth < 2 and not flags.get("flat_contexts"):
        for key in draw(st.lists(st.tuples(locations, names), max_size=2, unique=True)):
            record.inlinees[key] = draw(_records(key[1], names, flags, depth + 1))
    return record


@st.composite
def profiles(draw, names=plain_names, flags=("probe_based", "flat_contexts", "preinlined")):
    flags, tops = {flag: draw(st.booleans()) for flag in flags}, []
    callers = st.lists(st.tuples(names, locations), max_size=3 * flags.get("flat_contexts", 0))
    for outer, name in draw(st.lists(st.tuples(callers, names), min_size=1, max_size=3)):
        tops.append(draw(_records(name, names, flags, 0)))
        tops[-1].callers = tuple(outer)
    return build(tops, **flags)
