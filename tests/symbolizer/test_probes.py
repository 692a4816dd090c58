import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profgen.base.errors import DamagedFile
from profgen.base.names import guid, guids_of, name_bytes, name_ranks
from symbolizer.binary import Binary
from symbolizer.probes.records import read_descriptors, read_names, read_records
from tests.symbolizer.fixtures import address_of, copy_of, fixture, sleb, uint, uleb

WORK = bytes.fromhex("67e92c8765a9bc7f 0301 018004 028006 048006 03 907c89027d779170 0100 01807a")
ONE_PROBE = bytes.fromhex("0100 018004")

words = st.integers(0, 2**32 - 1)
probe_lists = st.lists(
    st.tuples(words, st.integers(0, 2), st.integers(-999, 999), words), max_size=3
)
trees = st.recursive(
    st.tuples(words, probe_lists, st.just([])),
    lambda inner: st.tuples(words, probe_lists, st.lists(st.tuples(words, inner), max_size=3)),
    max_leaves=6,
)


def test_worked_example():
    records, probes = read_records(WORK, None, {guid("work"): 0x100})
    assert records.tolist() == [(guid("work"), -1, 0), (0x7091777D02897C90, 0, 3)]
    found = probes[["address", "index", "record"]].tolist()
    assert found == [(0x104, 1, 0), (0x10A, 2, 0), (0x110, 4, 0), (0x10A, 1, 1)]


@given(trees)
def test_round_trip(tree):
    records, probes, addresses = [], [], [1 << 20]

    def encode(node, parent, callsite):
        key, own, children = node
        record = len(records)
        records.append((key, parent, callsite))
        data = uint(key, 8) + uleb(len(own)) + uleb(len(children))
        for index, kind, delta, discriminator in own:
            addresses.append(addresses[-1] + delta)
            probes.append((addresses[-1], index, discriminator, kind, record))
            data += uleb(index) + bytes([0x80 | kind | 0x40 * bool(discriminator)]) + sleb(delta)
            data += uleb(discriminator) if discriminator else b""
        return data + b"".join(uleb(site) + encode(child, record, site) for site, child in children)

    data = encode(tree, -1, 0)
    assert [rows.tolist() for rows in read_records(data, None, {tree[0]: 1 << 20})] == [
        records,
        probes,
    ]
    assert [len(rows) for rows in read_records(data, set(), {})] == [0, 0]
    with pytest.raises(DamagedFile, match="ends too early"):
        read_records(data[:-1], None, {})


def test_sentinel_moves_to_another_symbol():
    data = uint(1, 8) + b"\x02\x00" + b"\x00\x20" + uint(2, 8) + b"\x05\x80\x04"
    _, probes = read_records(data, {1}, {1: 0x100, 2: 0x900})
    assert probes[["address", "index"]].tolist() == [(0x904, 5)]


def test_absolute_address_ends_the_use_of_symbols():
    data = uint(1, 8) + b"\x01\x00\x01\x00" + uint(0x500, 8) + uint(2, 8) + ONE_PROBE
    assert read_records(data, {2}, {2: 0x900})[1]["address"].tolist() == [0x504]


def test_deep_nesting_needs_no_stack():
    data = (uint(1, 8) + b"\x00\x01\x07") * 200_000 + uint(1, 8) + ONE_PROBE
    assert read_records(data, None, {})[1]["record"].tolist() == [200_000]


@given(st.lists(st.binary(max_size=200), max_size=4))
def test_names_need_not_be_utf_8(spellings):
    data = b"".join(bytes(16) + uleb(len(name)) + name for name in spellings)
    names = read_names(data, read_descriptors(data))
    assert list(map(name_bytes, names)) == spellings
    digests = [hashlib.md5(name).digest()[:8] for name in spellings]
    assert guids_of(names).tobytes() == b"".join(digests)
    assert [spellings[at] for at in name_ranks(names).argsort()] == sorted(spellings)


def test_huge_counts_allocate_nothing():
    with pytest.raises(DamagedFile, match="ends too early"):
        read_records(uint(1, 8) + uleb(2**60) + uleb(2**60), None, {})
    with pytest.raises(DamagedFile, match="ends too early"):
        read_descriptors(bytes(16) + uleb(2**60))


@pytest.mark.parametrize("variant", ["clang-probes", "clang14-probes", "clang-probes-no-dwarf"])
def test_only_the_chosen_functions_are_loaded(variant):
    binary, name = fixture(variant), "_Z7measureRK5Shapei"
    functions = binary.functions
    probes = binary.load_probes([functions.names.index(name)])
    assert {probes.name_of(probes.top_level(record)) for record in probes.records} == {name}
    # Without debug info, clang loses track of calls and of what it has inlined.
    assert ("_Z5blendii" in probes.names) == probes.is_call.any() == ("no-dwarf" not in variant)
    assert all(probes.checksums)
    assert set(functions.range_at(probes.addresses)) == {
        *functions.range_at([address_of(binary, name)])
    }
    assert binary.load_probes([]).names == []


def test_record_without_descriptor(tmp_path):
    app = copy_of("clang-probes", tmp_path)
    data = app.read_bytes()
    descriptor = data.index(b"\x06_start") - 16
    app.write_bytes(data[:descriptor] + bytes(8) + data[descriptor + 8 :])
    binary = Binary(str(app))
    probes = binary.load_probes(binary.functions.owners)
    intact = fixture("clang-probes").load_probes(binary.functions.owners)
    is_kept = [intact.name_of(intact.top_level(record)) != "_start" for record in intact.records]
    assert not all(is_kept)
    assert probes.addresses.tolist() == intact.addresses[is_kept].tolist()
    assert [probes.name_of(r) for r in probes.records] == [
        intact.name_of(r) for r in intact.records[is_kept]
    ]
    assert "1 function(s) have pseudo probes but no descriptor" in binary.warnings()[0]
