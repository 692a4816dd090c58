"""The encoders: against LLVM's files, and back through the readers."""

import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

import profgen
from profgen.base.errors import ProfgenError
from profgen.base.names import guid
from profgen.model.sample import MAX_COUNT, FunctionSamples, SampleProfile
from profgen.model.sample_format import SECTION_ENTRY
from profgen.readers.sample.reader import read_sample_profile
from tests.profiles import KINDS, PROFILES, any_names, chain, contents, parse, profiles, read
from tests.support import llvm, run
from writers.sample.formats import encode

FORMATS = ("extbinary", "binary", "text")
METADATA_ENTRY = 18 + 6 * SECTION_ENTRY.size


def again(profile, format, **options):
    return read_sample_profile(encode(profile, format, **options), "again")


@pytest.mark.parametrize("kind", KINDS)
def test_extbinary_has_llvms_bytes(kind):
    expected = (PROFILES / f"{kind}.extbinary").read_bytes()
    profile = read(f"{kind}.extbinary")
    data = encode(profile, "extbinary", vtables=kind == "vtables")
    # LLVM writes the metadata, which comes last, in the order of a hash table.
    metadata = SECTION_ENTRY.unpack_from(expected, METADATA_ENTRY)[2]
    assert data[:metadata] == expected[:metadata]
    assert sorted(data[metadata:]) == sorted(expected[metadata:])
    assert contents(read_sample_profile(data, kind)) == contents(profile)


@pytest.mark.parametrize(
    ("name", "format", "options"),
    [("lines.binary", "binary", {}), ("lines.md5", "extbinary", {"use_md5": True})],
)
def test_variants_have_llvms_bytes(name, format, options):
    assert encode(read("lines.text"), format, **options) == (PROFILES / name).read_bytes()


def test_hashed_names_are_not_hashed_again():
    hashed = read("lines.md5")
    assert str(guid("main")) == "15822663052811949562" in {s.name for s in hashed.walk()}
    assert contents(again(hashed, "extbinary", use_md5=True)) == contents(hashed)
    assert contents(again(hashed, "text")) == contents(hashed)


@pytest.mark.parametrize("kind", KINDS)
def test_llvm_reads_compressed_output(kind, tmp_path):
    profgen.load(PROFILES / f"{kind}.text").write(tmp_path / "out", compress=True, vtables=True)
    text = run(llvm("llvm-profdata"), "merge", "--sample", "--text", tmp_path / "out", "-o", "-")
    assert text == (PROFILES / f"{kind}.text").read_text()


@given(
    profiles(
        any_names, ("probe_based", "flat_contexts", "preinlined", "flow_sensitive", "partial")
    ),
    st.sets(any_names),
    st.booleans(),
)
def test_extbinary_round_trip(profile, symbols, compress):
    profile.symbols = sorted(symbols, key=lambda name: name.encode("utf-8", "surrogateescape"))
    assert contents(again(profile, "extbinary", compress=compress, vtables=True)) == contents(
        profile
    )


@given(profiles(any_names, flags=()))
def test_binary_round_trip(profile):
    restored = again(profile, "binary")
    for samples in profile.walk():
        samples.vtables.clear()
    assert contents(restored) == contents(profile)


def assert_text_round_trip(profile):
    for samples in profile.walk():
        for callsite, _ in samples.inlinees:
            samples.vtables.pop(callsite, None)  # as in LLVM, these would be written twice
    profile.preinlined = any(samples.attributes & 2 for samples in profile.walk())
    assert contents(again(profile, "text")) == contents(profile)


@given(profiles())
def test_text_round_trip(profile):
    assert_text_round_trip(profile)


@given(any_names, st.booleans())
def test_text_holds_a_name_in_every_place_or_refuses_it(name, flat):
    top = FunctionSamples(name, 1)
    top.add_call((1, 0), name, 2)
    top.add_call((1, 0), "z", 1)
    top.inlinee((2, 0), name)
    context = ((name, (1, 0)),) * 2 * flat + ((name, (0, 0)),)
    try:
        assert_text_round_trip(SampleProfile({context: top}, flat_contexts=flat))
    except ProfgenError:
        reject()


@pytest.mark.parametrize("format", FORMATS)
def test_counts_saturate(format):
    profile = parse("a:1:1\n 1: 1 b:1\n")
    profile.function("a").merge(parse("a:1:1\n 1: 1 b:1\n").function("a"), 2**70)
    top = again(profile, format).function("a")
    assert {top.total, top.head, top.body[1, 0], top.calls[1, 0]["b"]} == {MAX_COUNT}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda p: p.function(""), "empty .* function offset table"),
        (lambda p: p.functions.update({(): FunctionSamples("a")}), "empty .* context"),
        (lambda p: p.function("a").inlinee((1, 0), ""), "empty .* name table"),
        (lambda p: p.function("a").add_call((1, 0), "", 1), "empty .* name table"),
        (lambda p: p.function("a\0b"), "NUL"),
        (lambda p: p.function("a").add_body((65536, 0), 1), "location 65536"),
        (lambda p: p.function("a").add_body((1, 0), -1), "negative"),
    ],
)
def test_what_no_format_holds_is_refused_and_leaves_the_output(format, spoil, cause, tmp_path):
    model = SampleProfile()
    spoil(model)
    (tmp_path / "out").write_text("old")
    with pytest.raises(profgen.ProfgenError, match=cause):
        profgen.Profile(model).write(tmp_path / "out", format)
    assert (tmp_path / "out").read_text() == "old"


def test_a_context_with_an_empty_caller_is_refused():
    context = (("", (1, 0)), ("f", (0, 0)))
    with pytest.raises(ProfgenError, match="empty"):
        encode(SampleProfile({context: FunctionSamples("f")}, flat_contexts=True), "extbinary")


@pytest.mark.parametrize("name", ["probes.text", "flat.text", "lines.md5"])
def test_binary_refuses_what_it_would_lose(name):
    with pytest.raises(ProfgenError, match="use extbinary"):
        encode(read(name), "binary")


def test_md5_in_text_is_ignored_with_a_warning(tmp_path, caplog):
    profgen.load(PROFILES / "lines.text").write(tmp_path / "out", "text", use_md5=True)
    assert (tmp_path / "out").read_bytes() == (PROFILES / "lines.text").read_bytes()
    assert "without MD5 names" in caplog.text


def test_an_empty_profile():
    assert encode(SampleProfile(), "text") == b""
    assert len(encode(SampleProfile(), "extbinary")) == 330
    assert not again(SampleProfile(), "extbinary", compress=True).functions


def test_depth_is_limited_in_text_only():
    profile = chain(100_000)
    profile.preinlined = True
    assert sum(1 for _ in again(profile, "extbinary").walk()) == 100_000
    with pytest.raises(ProfgenError, match="levels of inlining"):
        encode(profile, "text")
