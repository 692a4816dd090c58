import struct
import zlib

import numpy as np
import pytest

from profgen.base.errors import DamagedFile, ProfgenError
from profgen.base.file_kinds import INSTR_KINDS, file_kind
from profgen.merging.instr.merger import read_instr_profile
from profgen.readers.instr.raw import module_cache
from profgen.readers.instr.raw.header import read_header, record_type
from profgen.readers.instr.raw.reader import read_raw
from profgen.readers.instr.reader import read_profiles
from profgen.readers.instr.sections import read_names
from tests.instr.cases import (
    DAMAGED,
    GOOD,
    INDEXED,
    as_text,
    counters,
    expected,
    good,
    load,
    records,
)
from writers.sample.binary import uleb

NAMES = sorted(path.stem for path in GOOD.iterdir())


def read(data):
    return read_instr_profile(bytes(data), "input")


@pytest.mark.parametrize("name", NAMES)
def test_reads_as_the_llvm_profdata_of_its_release(name):
    assert file_kind(good(name).read_bytes()[:8]) in INSTR_KINDS
    assert as_text(load(good(name))) == expected(name)


def test_version_7_does_not_pad_binary_ids():
    profile = load(DAMAGED / "v7-unpadded-binary-id.profraw")
    assert as_text(profile) == expected("clang13-shlib")
    assert {len(binary_id) for binary_id in profile.binary_ids} == {20}


def test_version_6_has_the_size_of_binary_ids_last():
    old = good("clang12-ir").read_bytes()
    ids = struct.pack("<QQ", 16, 8) + b"build-id"
    profile = read(old[:8] + b"\6" + old[9:80] + ids + old[80:])
    assert as_text(profile) == expected("clang12-ir")
    assert profile.binary_ids == {b"build-id"}


def big_endian(data):
    """The file as a big-endian machine writes it. It holds one profile of version 10."""
    header, out = read_header(data, 0), bytearray(data)

    def swap(shape, position):
        fields = struct.unpack_from(f"<{shape}", data, position)
        struct.pack_into(f">{shape}", out, position, *fields)
        return fields

    swap("17Q" if header.sections["binary IDs"].size else "16Q", 0)
    pointer = "Q" if header.target.pointer_size == 8 else "I"
    for section, shape in ("records", f"2Q4{pointer}I4HI"), ("counters", "Q"), ("vtables", "2Q2I"):
        for position in range(*header.sections[section], struct.calcsize(f"<{shape}")):
            swap(shape, position)
    position = header.end
    while position < len(data):
        _, kinds = swap("II", position)
        position += 8
        for _ in range(kinds):
            _, sites = swap("II", position)
            values = sum(data[position + 8 : position + 8 + sites])
            position += 8 + sites + -sites % 8
            position += 8 * len(swap(f"{2 * values}Q", position))
    return out


@pytest.mark.parametrize("kind", ["ir", "i386-ir", "vtable", "mcdc", "temporal"])
def test_big_endian(kind):
    swapped = big_endian(good(f"clang22-{kind}").read_bytes())
    assert swapped.startswith(b"\xfflprof")
    assert as_text(read(swapped)) == expected(f"clang22-{kind}")


def test_profiles_of_several_versions_and_zeros_between_them():
    data = good("clang13-fe").read_bytes() + bytes(13) + good("clang14-fe").read_bytes() + bytes(5)
    assert counters(read(data))["main"] == [2, 0, 200, 160, 0]


@pytest.mark.parametrize("name", ["clang12-ir", "clang13-ir", "clang22-vtable", "clang23-mcdc"])
def test_every_cut_is_noticed(name):
    data = good(name).read_bytes()
    for size in range(8, len(data)):
        with pytest.raises(ProfgenError, match="truncated"):
            read(data[:size])


def test_a_module_without_functions_says_nothing_about_the_kind():
    nothing = good("clang22-fe").read_bytes()[:16] + struct.pack("<14Q", *[0] * 13, 2)
    assert as_text(read(nothing + good("clang22-ir").read_bytes())) == expected("clang22-ir")


@pytest.mark.parametrize(
    ("bit", "fault"), [(59, "the binary is needed"), (62, "memory prof"), (40, "too new.*flags")]
)
def test_flags_that_cannot_be_honoured(bit, fault):
    data = bytearray(good("clang22-fe").read_bytes())
    data[8 + bit // 8] |= 1 << bit % 8
    with pytest.raises(ProfgenError, match=fault):
        read(data)


@pytest.mark.parametrize(
    ("path", "at", "byte", "fault"),
    [
        (good("clang22-ir"), 8, 12, "too new for this profgen: raw version 12"),
        (good("clang22-ir"), 14, 0x40, "too new for this profgen: unknown flags 0x40000000000000"),
        (good("clang22-ir"), 8, 4, "too old for profgen: raw version 4"),
        (INDEXED / "llvm22-ir.profdata", 8, 14, "too new for this profgen: indexed version 14"),
        (INDEXED / "llvm22-ir.profdata", 12, 1, "too new for this profgen: unknown flags"),
        (INDEXED / "llvm22-ir.profdata", 24, 1, "too new for this profgen: names are hashed"),
    ],
)
def test_a_file_of_another_release_is_not_called_damaged(path, at, byte, fault):
    data = bytearray(path.read_bytes() * 2)
    data[at] = byte
    with pytest.raises(ProfgenError, match=f"{fault}.*; [^;]*compiler that made it$"):
        read(data)


def with_record_field(name, row, field, value):
    data = bytearray(good(name).read_bytes())
    header = read_header(bytes(data), 0)
    table = memoryview(data)[slice(*header.sections["records"])]
    np.frombuffer(table, record_type(header.target, header.version))[field][row] = value
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "row", "field", "value", "fault"),
    [
        ("clang22-fe", 0, "counters", 0, "no counters"),
        ("clang22-fe", 0, "counters", 2**32 - 1, "outside the counters"),
        ("clang22-mcdc", 0, "bitmap", 9, "outside the bitmap"),
        ("clang22-ir", 3, "sites", (2, 0, 0), "other sites than its record"),
    ],
)
def test_faulty_records(name, row, field, value, fault):
    with pytest.raises(ProfgenError, match=fault):
        read(with_record_field(name, row, field, value))


def test_runs_of_one_binary_are_decoded_once():
    data = good("clang22-ir").read_bytes() + good("clang22-ir-run7").read_bytes()
    first, second = read_raw(data, module_cache.ModuleCache())
    assert first.records is second.records
    assert (first.counters.sum(), second.counters.sum()) == (507, 38)


def test_a_remembered_module_does_not_hide_a_changed_record():
    data = good("clang22-fe").read_bytes() + with_record_field("clang22-fe", 0, "hash", 5)
    assert {("twice", 5), ("twice", 24)} <= records(read(data)).keys()


def test_old_modules_are_forgotten(monkeypatch):
    monkeypatch.setattr(module_cache, "MAX_REMEMBERED_RECORDS", 1)
    modules = module_cache.ModuleCache()
    names = "clang22-ir", "clang22-ir", "clang22-fe", "clang22-ir"
    found = [
        p.records for name in names for p in read_profiles(good(name).read_bytes(), name, modules)
    ]
    assert found[0] is found[1] is not found[3]


def test_names_that_unpack_to_far_too_much_are_refused():
    packed = zlib.compress(bytes(64 << 20))
    chunk = uleb(64 << 20) + uleb(len(packed)) + packed
    with pytest.raises(DamagedFile, match="claim to hold"):
        list(read_names(chunk, 0, len(chunk)))
