"""The bytes of GCC's AutoFDO file, read back as gcc/auto-profile.cc reads them."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profgen.base.errors import ProfgenError
from profgen.model.sample import SampleProfile
from tests.records import Record, build, records_of
from writers.sample.gcc import encode_gcc


class Reader:
    def __init__(self, data, line_mask=0xFFFFFFFF):
        self.stream, self.line_mask = io.BytesIO(data), line_mask
        assert self.stream.read(4) == b"adcg"
        self.version, _ = self.word(), self.word()
        if self.version == 3:
            assert self.word() == 0xA8000000
            self.total, *_, entries = (self.word(8) for _ in range(6))
            self.stream.read(20 * entries)
        self.section(0xAA000000)
        assert self.version < 3 or self.word() == 0
        self.names = [self.name() for _ in range(self.word())]
        self.section(0xAC000000)
        self.functions = dict(self.function() for _ in range(self.word()))
        self.section(0xAE000000)
        assert self.word() == 0

    def word(self, size=4):
        return int.from_bytes(self.stream.read(size), "little")

    def section(self, tag):
        assert self.word() == tag
        self.word()

    def name(self):
        text = self.stream.read(self.word() * (4 if self.version == 1 else 1))
        assert self.version == 1 or text.index(0) == len(text) - 1
        assert self.version < 3 or self.word() == 0xFFFFFFFF
        return text[: text.index(0)].decode()

    def location(self):
        return divmod(self.word() & self.line_mask, 1 << 16)

    def function(self):
        head, _ = self.word(8), self.version == 3 and self.word(8)
        name, *rest = self.instance()
        return name, (head, *rest)

    def instance(self):
        index, lines, callsites = self.word(), self.word(), self.word()
        assert index > 0
        body, calls, inlinees = {}, {}, {}
        for _ in range(lines):
            location, targets = self.location(), self.word()
            body[location] = self.word(8)
            for _ in range(targets):
                _, callee, count = self.word(), self.word(8), self.word(8)
                calls.setdefault(location, {})[self.names[callee]] = count
        for _ in range(callsites):
            location, (name, *rest) = self.location(), self.instance()
            inlinees[location, name] = tuple(rest)
        return self.names[index], body, calls, inlinees


def contents(samples):
    return samples.body, samples.calls, {k: contents(v) for k, v in samples.inlinees.items()}


names = st.text("ab_é", min_size=1, max_size=9)
locations = st.tuples(st.integers(0, 0xFFFF), st.integers(0, 0xFFFF))
counts = st.integers(0, 2**40)
paths = st.lists(st.tuples(locations, names), max_size=3)


@given(st.lists(st.tuples(names, paths, locations, counts, st.none() | names)), st.integers(1, 3))
def test_round_trip(records, version):
    tops = []
    for function, path, location, count, callee in records:
        tops.append(record := Record(function, head=count))
        for callsite, name in path:
            record = record.inlinee(callsite, name)
        record.body[location] = count
        if callee:
            record.add_call(location, callee, count)
    read = Reader(encode_gcc(profile := build(tops), version))
    assert read.functions == {n: (r.head, *contents(r)) for n, r in records_of(profile).items()}
    assert version < 3 or read.total == sum(record[3] for record in records)


def profile_of(*functions):
    return build(functions)


def test_a_reader_without_discriminators_is_left_with_the_largest_count():
    profile = profile_of(Record("f", body={(1, 0): 5, (1, 1): 90, (1, 2): 0}))
    assert Reader(encode_gcc(profile), line_mask=0xFFFF0000).functions["f"][1] == {(1, 0): 90}


def test_names_that_older_releases_cannot_tell_apart_are_merged():
    profile = profile_of(Record("f", head=1), Record("f._omp_fn.0", head=2))
    assert Reader(encode_gcc(profile, 2)).functions == {"f": (3, {}, {}, {})}
    assert list(Reader(encode_gcc(profile, 3)).functions) == ["f", "f._omp_fn.0"]


def test_unknown_version():
    with pytest.raises(ProfgenError, match="2 for GCC 12 to 15"):
        encode_gcc(SampleProfile(), 4)
