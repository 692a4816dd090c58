"""Sample profiles for tests: LLVM's own files, arbitrary ones, and huge ones."""

import dataclasses

from hypothesis import strategies as st

from profgen.model.sample import MAX_COUNT, FunctionSamples, SampleProfile, base_context
from profgen.profile import Profile
from profgen.readers.sample.reader import read_sample_profile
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


def contents(profile):
    """A profile as plain values, for comparisons."""
    return dataclasses.asdict(profile)


def with_names(names):
    """`main`, with each name inlined into it and as a function of its own."""
    profile = SampleProfile()
    main = profile.function("main")
    for line, name in enumerate(names, 1):
        profile.function(name).total = main.inlinee((line, 0), name).total = 10
        main.add_call((line, 0), name, 1)
        main.total += 10
    return profile


def chain(depth):
    """Each function has one sample of its own, and the next inlined into it."""
    profile = SampleProfile()
    samples = profile.function("f0")
    for level in range(depth):
        if level:
            samples = samples.inlinee((1, 0), f"f{level % 7}")
        samples.total = depth - level
        samples.add_body((0, 0), 1)
    return profile


counts = st.integers(0, 300) | st.sampled_from([2**32, 2**63, MAX_COUNT])
locations = st.tuples(st.sampled_from([0, 1, 2, 128, 65535]), st.sampled_from([0, 1, 2**32 - 1]))
plain_names = st.sampled_from(
    ["main", "ma", "_Z1fv", "a::b<c, d>", "-[A b:c:]", "é", "\udcff", "\ue000", "f.__uniq.1"]
)
any_names = plain_names | st.text(" :@[]#!.\t\n1a", min_size=1, max_size=5)


@st.composite
def _samples(draw, name, names, profile, depth):
    samples = FunctionSamples(name, draw(counts), 0 if depth else draw(counts))
    samples.body = draw(st.dictionaries(locations, counts, max_size=3))
    named_counts = st.dictionaries(names, counts, max_size=3)
    for location in samples.body:
        for table in (samples.calls, samples.vtables):
            if drawn := draw(named_counts):
                table[location] = drawn
    if profile.probe_based:
        samples.checksum = draw(counts)
    if profile.flat_contexts or profile.preinlined:
        samples.attributes = draw(st.integers(0, 7))
    if depth < 2 and not profile.flat_contexts:
        for key in draw(st.lists(st.tuples(locations, names), max_size=2, unique=True)):
            samples.inlinees[key] = draw(_samples(key[1], names, profile, depth + 1))
    return samples


@st.composite
def profiles(draw, names=plain_names, flags=("probe_based", "flat_contexts", "preinlined")):
    profile = SampleProfile(**{flag: draw(st.booleans()) for flag in flags})
    callers = st.lists(st.tuples(names, locations), max_size=3 * profile.flat_contexts)
    for outer, name in draw(st.lists(st.tuples(callers, names), min_size=1, max_size=3)):
        profile.functions[(*outer, *base_context(name))] = draw(_samples(name, names, profile, 0))
    return profile
