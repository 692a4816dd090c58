import gzip
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import profgen
from profgen import ProfgenError
from profgen.base.file_kinds import SAMPLE_FORMATS, file_kind
from profgen.model.sample import MAX_COUNT
from profgen.model.sample_format import SECTION_ENTRY
from profgen.readers.sample.binary_records import SectionReader
from profgen.readers.sample.reader import read_sample_profile
from tests.profiles import KINDS, PROFILES, parse, read
from tests.records import contents
from tests.support import TESTDATA, llvm, run
from writers.sample.binary import uleb
from writers.sample.formats import encode

FILES = {f"{kind}.{format}": kind for kind in KINDS for format in ("text", "extbinary")}
FILES |= {f"lines.{variant}": "lines" for variant in ("binary", "compressed", "split")}
FILES |= {"lines.md5": "md5", "md5.text": "md5", "vtables.source": "vtables"}


@pytest.mark.parametrize(("name", "kind"), FILES.items())
def test_llvms_file_is_written_back_as_its_text(name, kind):
    assert file_kind((PROFILES / name).read_bytes()[:4096]) in SAMPLE_FORMATS
    assert encode(read(name), "text") == (PROFILES / f"{kind}.text").read_bytes()


def test_flags_and_symbols():
    assert read("fs.extbinary").flow_sensitive
    assert read("nested.extbinary").preinlined
    assert read("nested.text").preinlined
    assert {"main", "execute"} <= set(read("lines.compressed").symbols)


def test_every_profile_of_the_corpus_in_every_format(corpus, tmp_path):
    peer, text, ours = (tmp_path / name for name in ("peer", "text", "ours"))
    cases = [case for name, case in corpus.items() if "stripped" not in name]  # those are empty
    assert len(cases) > 30
    for case in cases:
        inputs = ["--binary", case["binary"], "--perfscript", case["perfscript"], *case["flags"]]
        variants = [[], ["--use-md5"]] + [["--format=binary"]] * ("probe" not in case["name"])
        for flags in variants:
            run(llvm("llvm-profgen"), *inputs, *flags, "-o", peer)
            run(llvm("llvm-profdata"), "merge", "--sample", "--text", peer, "-o", text)
            for path in (peer, text):
                profgen.load(path).write(ours, "text")
                assert ours.read_text() == text.read_text(), (case["name"], flags)


@given(st.lists(st.integers(0, MAX_COUNT)), st.sampled_from([b"", b"\x80", b"\xff" * 9 + b"\2"]))
def test_numbers_stop_before_a_bad_one(numbers, bad):
    section = SectionReader(b"".join(map(uleb, numbers)) + bad)
    assert [section.number() for _ in numbers] == numbers
    with pytest.raises(ProfgenError):
        section.number()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n\n  # note\n"),
        lambda text: "\ufeff# note\n" + text.rstrip(),
        lambda text: text.replace(": ", ":  "),
    ],
)
def test_text_as_editors_save_it(saved):
    text = saved((PROFILES / "nested.text").read_text())
    assert file_kind(text.encode()[:4096]) in SAMPLE_FORMATS
    assert contents(parse(text)) == contents(read("nested.text"))


def test_a_compressed_file(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress((PROFILES / "lines.binary").read_bytes()))
    assert repr(profgen.load(tmp_path / "a.gz")) == repr(profgen.load(PROFILES / "lines.text"))


def test_a_caller_without_an_offset_calls_from_offset_0():
    assert encode(parse("[a @ b]:1:0\n"), "text") == b"[a:0 @ b]:1:0\n"


def test_repeated_records_add_up():
    text = "a:5:1\n 1: 2 f:1\n 2: g:3\n  1: 3\n !Flat\n"
    assert encode(parse(text * 2), "text") == b"a:10:2\n 1: 4 f:2\n 2: g:6\n  1: 6\n"


def test_nameless_records_are_left_out_with_one_warning(caplog):
    profile = parse("a:5:1\n 1: 2 :1 f:1\n 2: :3\n  1: 3\n:4:0\n 1: 4\n")
    assert encode(profile, "text") == b"a:5:1\n 1: 2 f:1\n"
    assert caplog.messages == ["test.prof: left out 3 records with an empty function name"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("b:1", "NAME:TOTAL:HEAD"),
        ("[a:1 @ b:1:0", "closing bracket"),
        ("[a:1x @ b]:1:0", "OFFSET"),
        (" 65536: 1", "out of range"),
        (" 1: 18446744073709551616", "64 bits"),
        (" 1: " + "9" * 5000, "64 bits"),
        (" 1: 1,000", "count"),
        (" 1: -1", "count"),
        (" 1: 2 f", "NAME:COUNT"),
        (" 1:", "OFFSET: COUNT"),
        ("\t1: 2", "tab"),
        (" !Hash: 1", "!CFGChecksum"),
        ("\0\0\0", "NUL"),
    ],
)
def test_a_bad_line_is_named(line, cause):
    with pytest.raises(ProfgenError, match=rf"^test\.prof: line 3: .*{re.escape(cause)}"):
        parse(f"a:1:0\n 1: 1\n{line}\n")


def test_counts_after_metadata_are_refused():
    with pytest.raises(ProfgenError, match="line 3: counts follow"):
        parse("a:1:0\n !Attributes: 1\n 1: 1\n")


@pytest.mark.parametrize("name", ["lines.binary", "lines.compressed", "vtables.extbinary"])
def test_every_cut_is_noticed(name):
    data = (PROFILES / name).read_bytes()
    for size in range(9, len(data)):
        with pytest.raises(ProfgenError, match=r"offset \d+"):
            read_sample_profile(data[:size], name)


def test_the_offset_is_that_of_the_bad_byte():
    data = bytearray(encode(parse("a:1:0\n 1: 300 b:1\n"), "extbinary"))
    _, _, start, size = SECTION_ENTRY.unpack_from(data, 18 + 4 * SECTION_ENTRY.size)
    target = start + size - 3  # before its count, and the number of inline instances
    data[target] = 99
    with pytest.raises(ProfgenError, match=f"offset {target}: an index lies outside"):
        read_sample_profile(bytes(data), "a")


def test_the_table_that_llvm_leaves_in_a_pipe():
    data = (PROFILES / "lines.extbinary").read_bytes()
    with pytest.raises(ProfgenError, match="pipe"):
        read_sample_profile(data[:18] + b"\xff" * 224 + data[242:], "a")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        ((TESTDATA / "broken-dwarf" / "intact.bin").read_bytes(), "a program"),
        ((TESTDATA / "broken-dwarf" / "intact.lbr.perfscript").read_bytes(), "a recording"),
        (b"PERFILE2h\0\0", "a recording"),
        (b"\xfflprofi\x81\r\0", "instrumentation"),
        (b"\x81Rforpl\xff\n\0", "instrumentation"),
        (b"\xfflprofr\x81\0\0", "instrumentation"),
        (bytes(64), "only zero bytes"),
        ("a:1:0\n".encode("utf-16"), "UTF-16"),
        (b"[main:1 @ f]\n  1\n", "is this an LLVM"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(data, cause):
    assert file_kind(data) not in SAMPLE_FORMATS
    with pytest.raises(ProfgenError, match=cause):
        read_sample_profile(data, "a")


def test_a_first_line_longer_than_the_head():
    assert file_kind((b"[" + b"main:1 @ " * 1000)[:4096]) in SAMPLE_FORMATS
