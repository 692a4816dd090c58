"""Sample profiles from a later LLVM are read rightly, or refused as too new."""

import pytest

from profgen import ProfgenError
from profgen.base.file_kinds import EXTBINARY_MAGIC
from profgen.model import sample_format as layout
from profgen.model.sample_format import SECTION_ENTRY, Section
from profgen.readers.sample.reader import read_sample_profile
from tests.profiles import PROFILES, read
from tests.records import contents

VERSION_AT = len(EXTBINARY_MAGIC)
TABLE_AT = VERSION_AT + 1 + 8


def changed(name, section, change):
    """The file, with `change(entry, contents)` in place of one section's entry and contents."""
    data = bytearray((PROFILES / name).read_bytes())
    for at in range(TABLE_AT, TABLE_AT + 7 * SECTION_ENTRY.size, SECTION_ENTRY.size):
        kind, flags, offset, size = SECTION_ENTRY.unpack_from(data, at)
        if kind == section:
            flags, stored = change(flags, bytes(data[offset : offset + size]))
            SECTION_ENTRY.pack_into(data, at, kind, flags, len(data), len(stored))
            data += stored
    return data


def assert_too_new(data):
    with pytest.raises(ProfgenError, match=r"^later: .*too new.*update profgen") as refusal:
        read_sample_profile(bytes(data), "later")
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize("section", Section)
@pytest.mark.parametrize("bit", [5, 40])
def test_an_unknown_flag(section, bit):
    assert_too_new(changed("lines.md5", section, lambda flags, data: (flags | 1 << bit, data)))


@pytest.mark.parametrize("name", ["lines.extbinary", "lines.binary"])
def test_versions(name):
    data = bytearray((PROFILES / name).read_bytes())
    data[VERSION_AT] = 104
    assert contents(read_sample_profile(bytes(data), name)) == contents(read(name))
    data[VERSION_AT] = layout.NEWEST_VERSION + 1
    assert_too_new(data)


def test_a_name_table_in_spans():
    def in_spans(flags, table):
        return flags | layout.NAMES_IN_SPANS, bytes([2, 1, table[0] - 3]) + table[1:]

    data = changed("lines.md5", Section.NAMES, in_spans)
    assert contents(read_sample_profile(bytes(data), "a")) == contents(read("lines.md5"))
    flagged = changed("lines.md5", Section.NAMES, lambda f, t: (f | layout.NAMES_IN_SPANS, t))
    assert_too_new(flagged)
