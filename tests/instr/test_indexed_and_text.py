import pytest

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import INSTR_KINDS, file_kind
from profgen.merging.instr.merger import read_instr_profile
from profgen.model.instr import ValueKind
from tests.instr.cases import (
    GOOD,
    INDEXED,
    as_text,
    counters,
    expected,
    good,
    load,
    parse,
    records,
    through_indexed,
)
from writers.instr.indexed import encode_indexed
from writers.instr.text import encode_text

NAMES = sorted(path.stem for path in GOOD.iterdir())
SINGLE_SOURCE = sorted(path.stem for path in INDEXED.iterdir() if "+" not in path.stem)


@pytest.mark.parametrize("name", SINGLE_SOURCE)
def test_reads_indexed_files_of_every_release(name):
    assert as_text(load(INDEXED / f"{name}.profdata")) == expected(name.replace("llvm", "clang"))


@pytest.mark.parametrize("name", [name for name in SINGLE_SOURCE if "vtable" not in name])
def test_writes_the_bytes_of_llvm_profdata(name):
    theirs = (INDEXED / f"{name}.profdata").read_bytes()
    assert encode_indexed(load(good(name.replace("llvm", "clang"))), theirs[8]) == theirs


@pytest.mark.parametrize(("release", "header_size"), [(14, 40), (22, 72)])
def test_context_sensitive_records_have_their_own_summary(release, header_size):
    theirs = (INDEXED / f"llvm{release}-ir+csir.profdata").read_bytes()
    raw = b"".join(good(f"clang{release}-{kind}").read_bytes() for kind in ("ir", "csir"))
    profile = read_instr_profile(raw, "raw")
    end = header_size + 2 * 8 * (2 + 6 + 3 * 16)
    assert encode_indexed(profile, theirs[8])[:end] == theirs[:end]
    assert as_text(read_instr_profile(theirs, "indexed")) == as_text(profile)


@pytest.mark.parametrize("name", NAMES)
def test_both_forms_keep_everything(name):
    assert as_text(through_indexed(parse(expected(name)))) == expected(name)


@pytest.mark.parametrize(
    ("name", "version"),
    {
        "clang12-fe": 7,
        "clang16-ir": 7,
        "clang18-fe": 11,
        "clang19-fe": 12,
        "clang19-ir": 12,
        "clang22-ir": 12,
        "clang22-fe": 13,
        "clang23-ir": 13,
    }.items(),
)
def test_the_default_version_suits_the_compiler(name, version):
    profile = load(good(name))
    assert profile.version == through_indexed(profile).version == version


@pytest.mark.parametrize(("name", "version"), [("mcdc", 10), ("vtable", 11), ("temporal", 9)])
def test_a_version_that_would_lose_data_is_refused(name, version):
    with pytest.raises(ProfgenError, match=f"choose {version + 1} or later"):
        encode_indexed(load(good(f"clang22-{name}")), version)


@pytest.mark.parametrize("name", ["llvm14-ir", "llvm22-temporal"])
def test_every_cut_of_an_indexed_file_is_noticed(name):
    data = (INDEXED / f"{name}.profdata").read_bytes()
    for size in range(8, len(data)):
        with pytest.raises(ProfgenError, match="truncated"):
            read_instr_profile(data[:size], name)


def test_a_changed_name_is_noticed():
    data = (INDEXED / "llvm22-fe.profdata").read_bytes().replace(b"twice", b"twine")
    with pytest.raises(ProfgenError, match="does not match its key"):
        read_instr_profile(data, "input")


@pytest.mark.parametrize("name", ["clang22-fe", "clang22-temporal", "clang22-mcdc"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n\n", "\n\ufeff"),  # as where files were joined
        lambda text: text.replace("\n", " \t\n"),
        lambda text: text.replace("\n", "\n\n  "),
        lambda text: text.replace(":ir\n", ":IR\n").rstrip(),
    ],
)
def test_text_as_editors_save_it(name, change):
    assert as_text(parse(change(expected(name)))) == expected(name)


def test_names_that_look_like_something_else():
    profile = parse("a:1:2\n0x10\n1\n5\n$s4main\n1\n1\n6\n")
    assert counters(profile) == {"a:1:2": [5], "$s4main": [6]}
    assert file_kind(b"main:16:5\n 1: 5\n") not in INSTR_KINDS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f\n1\n2\n5\n", "line 4: truncated"),
        ("f\n1\n1\n-5\n", "line 4: expected a counter"),
        (f"f\n1\n1\n{2**64}\n", "line 4: expected a counter"),
        (f"f\n1\n{2**63}\n1\n", "line 4: truncated"),
        ("f\n1\n0\n", "line 3: f has no counters"),
        (":ir\n:fast\n", "line 2: too new for this profgen: unknown header"),
        (":ir\n:fe\n", "line 2: .* both"),
        ("f\n1\n1\n5\n:ir\ng\n", "line 5: a header stands after"),
        ("f\n1\n1\n5\n$1\n0x100\n", "line 6: expected a bitmap byte"),
        ("f\n1\n1\n5\n1\n7\n", "line 6: expected a value kind"),
        ("f\n1\n1\n5\n1\n0\n1\n1\ng\n", "line 9: expected VALUE:COUNT"),
    ],
)
def test_faulty_text(text, message):
    with pytest.raises(ProfgenError, match=f"input: {message}"):
        parse(text)


@pytest.mark.parametrize("name", [b"a\nb", b"a\rb", b"#a", b":a", b" a", b"a\t"])
def test_a_name_that_text_cannot_hold(name):
    profile = parse("f\n1\n1\n1\n")
    profile.records.names[0] = name
    with pytest.raises(ProfgenError, match="write an indexed profile"):
        encode_text(profile)


def test_a_site_keeps_its_255_hottest_values():
    site = [(size, size) for size in range(300)]
    values = "".join(f"{size}:{count}\n" for size, count in site)
    profile = parse(f"f\n1\n1\n1\n1\n{ValueKind.MEMORY_SIZE:d}\n1\n300\n{values}")
    assert records(through_indexed(profile))["f", 1].sites[1] == [site[:44:-1]]
