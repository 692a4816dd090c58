"""The AutoFDO file of `gcc -fauto-profile`, from profgen or create_gcov.

The lengths of sections are passed over, as GCC does: create_gcov's are wrong.
"""

from __future__ import annotations

from profgen.base.arrays import numbered
from profgen.base.errors import DamagedFile, too_new
from profgen.base.names import decode_name
from profgen.model import gcc_format as layout
from profgen.model.sample import SampleProfile
from profgen.readers.sample.binary_records import SectionReader
from profgen.readers.sample.gcc_records import GccReader

CREATE_GCOV_DEFAULT = 0x3430372A  # a version of GCC 4.7, whose files are laid out as version 1
HEADER_SIZE = 12
SUMMARY_COUNTS, SUMMARY_ENTRY_SIZE = 5, 20
WORKING_SETS_SIZE = 8 + 12 * layout.WORKING_SET_COUNT


def read_gcc(data: bytes) -> SampleProfile:
    """A draft with distinct nodes. A record's total is the sum of its counts."""
    file = SectionReader(data)
    version = _read_header(file)
    try:
        stored_names = _read_up_to_functions(file, version)
    except DamagedFile as damage:
        if not _has_layout_of_version_1(data):
            raise
        raise DamagedFile(
            f"it claims version {version} and is laid out as version 1, so GCC cannot read it",
            remedy="its create_gcov is too old; use a newer one, or `profgen --format=gcc`",
        ) from damage
    names, numbers = numbered(["", *stored_names])
    records, count = GccReader(numbers[1:]), _number(file)
    end = records.read_functions(data, file.position, count, timestamps=version >= 3)
    file = SectionReader(data, end)
    _open_section(file, layout.MODULES, "the modules")
    if not _number(file) and file.remaining > WORKING_SETS_SIZE:
        remedy = "add profiles up with `profgen merge`"
        raise DamagedFile("more data follows the profile", file.position, remedy)
    return records.draft(names, for_gcc=True, gcov_version=version)


def _read_header(file: SectionReader) -> int:
    if _number(file) != layout.MAGIC:
        raise DamagedFile("a big-endian file", 0, "only little-endian ones can be read")
    version, _ = _number(file), _number(file)
    if version == CREATE_GCOV_DEFAULT:
        return 1
    if version >> 24:  # a compiler's version, in letters
        remedy = "it is for -fprofile-use, and gcov-tool merges such files"
        raise DamagedFile("this is a .gcda file of an instrumented program", remedy=remedy)
    if version > max(layout.RELEASES):
        raise too_new(f"version {version} of GCC's format", remedy="update profgen")
    if version not in layout.RELEASES:
        raise DamagedFile(f"there is no version {version} of GCC's format", 4)
    return version


def _read_up_to_functions(file: SectionReader, version: int) -> list[str]:
    """Returns the names."""
    if version >= 3:
        _expect(file, layout.SUMMARY, "the summary")
        file.take(8 * SUMMARY_COUNTS)
        for _ in range(file.word()):
            file.take(SUMMARY_ENTRY_SIZE)
    names = _read_names(file, version)
    _open_section(file, layout.FUNCTIONS, "the functions")
    return names


def _has_layout_of_version_1(data: bytes) -> bool:
    """Old releases of create_gcov write that, whichever version they are asked for."""
    try:
        _read_up_to_functions(SectionReader(data, HEADER_SIZE), 1)
    except DamagedFile:
        return False
    return True


def _read_names(file: SectionReader, version: int) -> list[str]:
    """Version 3 gives each name a source file, which is dropped: namesakes add up."""
    _open_section(file, layout.NAMES, "the names")
    for _ in range(_number(file) if version >= 3 else 0):
        _string(file, version)
    names = []
    for _ in range(_number(file)):
        names.append(_string(file, version))
        file.take(4 if version >= 3 else 0)
    return names


def _string(file: SectionReader, version: int) -> str:
    """Version 1 counts words, and later ones bytes."""
    start = file.position
    stored = file.take(_number(file) * (4 if version == 1 else 1))
    if stored and not stored.endswith(b"\0"):
        raise DamagedFile("a name has no end", start)
    return decode_name(stored.partition(b"\0")[0])


def _open_section(file: SectionReader, tag: int, what: str) -> None:
    _expect(file, tag, what)
    _number(file)


def _expect(file: SectionReader, tag: int, what: str) -> None:
    if _number(file) != tag:
        raise DamagedFile(f"{what} should start here", file.position - 4)


def _number(file: SectionReader) -> int:
    return int.from_bytes(file.take(4), "little")
