"""One ELF file: its headers, and its sections' contents with every size checked.

pyelftools' ELFFile reads what only a program has: its segments and notes. The table of sections is
read with pyelftools' structs alone, since .dwo files come in thousands and need no more than that.
"""

import io
import mmap
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, NamedTuple, cast

from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection
from elftools.elf.structs import ELFStructs

from profgen.base.arrays import Bytes
from profgen.base.errors import DamagedFile, ProfgenError, reading
from profgen.base.names import decode_name
from profgen.base.printable import printable
from profgen.base.threads import map_in_threads
from profgen.base.used_files import protect
from symbolizer.elf.compressed import decompress
from symbolizer.elf.image import Segment

# Smaller files are read whole: a mapping holds a descriptor, and .dwo files come in thousands.
SMALLEST_MAPPED_FILE = 1 << 22
USUAL_COMPRESSION_RATIO = 4
EXTENDED_NUMBER = 0xFFFF
BUILD_ID_NOTE = ("GNU", "NT_GNU_BUILD_ID")


class Section(NamedTuple):
    name: str
    type: str | int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int = 0
    alignment: int = 1

    @property
    def has_contents(self) -> bool:
        return self.size > 0 and self.type not in ("SHT_NOBITS", "SHT_NULL")

    @property
    def is_executable(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_EXECINSTR)

    @property
    def is_code(self) -> bool:
        return self.is_executable and self.has_contents

    @property
    def is_data(self) -> bool:
        """Judged by the flags, which a debug file keeps when it drops the contents."""
        return bool(self.flags & SH_FLAGS.SHF_ALLOC) and not self.is_executable


def name_at(table: bytes, offset: int) -> str:
    """An item of a string table; empty if the offset lies outside."""
    return decode_name(table[offset : max(table.find(0, offset), 0)])


@cache
def _structs() -> Any:
    # ELFFile builds these anew for each file.
    structs = ELFStructs(little_endian=True, elfclass=64)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


def _load(path: str) -> memoryview:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise ProfgenError(f"{path}: not a regular file; name the ELF file itself")
        protect(path)
        with open(path, "rb") as file:
            if status.st_size < SMALLEST_MAPPED_FILE:
                return memoryview(file.read())
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise ProfgenError(f"{path}: cannot be read: {error.strerror}; check the path") from error


class ElfFile:
    """A 64-bit little-endian ELF file of any type."""

    def __init__(self, path: str, data: memoryview | None = None) -> None:
        """With `data`, the file is not read."""
        self.path = path
        self.data = _load(path) if data is None else data
        self._check_identity()
        self._header = self._parse(_structs().Elf_Ehdr, 0, 1, "the ELF header")[0]
        self.type: str | int = self._header.e_type
        self.machine: str | int = self._header.e_machine
        self.sections = self._read_sections()

    def _check_identity(self) -> None:
        if bytes(self.data[:4]) != b"\x7fELF":
            raise ProfgenError(
                f"{self.path}: not an ELF file; name the Linux executable or shared library itself"
            )
        if bytes(self._slice(4, 2, "the ELF header")) != b"\x02\x01":
            raise ProfgenError(
                f"{self.path}: a 32-bit or big-endian ELF file; build for x86-64 or AArch64"
            )

    def _slice(self, offset: int, size: int, what: str) -> memoryview:
        if offset + size > len(self.data):
            raise ProfgenError(
                f"{self.path}: truncated: the file has {len(self.data)} bytes, but needs"
                f" {offset + size} for {what}; copy or build it again"
            )
        return self.data[offset : offset + size]

    def _parse(self, struct: Any, offset: int, count: int, what: str) -> list[Any]:
        size = struct.sizeof()
        table = self._slice(offset, count * size, what)
        return [struct.parse(bytes(table[at : at + size])) for at in range(0, len(table), size)]

    def _read_sections(self) -> list[Section]:
        header, struct = self._header, _structs().Elf_Shdr
        if not header.e_shoff:
            return []
        # Numbers that do not fit the ELF header are kept in the first section header.
        first = self._parse(struct, header.e_shoff, 1, "the section headers")[0]
        count = header.e_shnum or first.sh_size
        names_index = first.sh_link if header.e_shstrndx == EXTENDED_NUMBER else header.e_shstrndx
        rows = self._parse(struct, header.e_shoff, count, "the section headers")
        names = b""
        if names_index < count:
            table = rows[names_index]
            names = bytes(self._slice(table.sh_offset, table.sh_size, "the section names"))
        return [self._section(row, name_at(names, row.sh_name)) for row in rows]

    def _section(self, row: Any, name: str) -> Section:
        section = Section(
            # The GNU form of compression renames the section.
            name=name.replace(".zdebug_", ".debug_", 1),
            type=row.sh_type,
            flags=row.sh_flags | (SH_FLAGS.SHF_COMPRESSED if name.startswith(".zdebug_") else 0),
            address=row.sh_addr,
            offset=row.sh_offset,
            size=row.sh_size,
            link=row.sh_link,
            info=row.sh_info,
            alignment=row.sh_addralign,
        )
        if section.has_contents:
            self._slice(section.offset, section.size, f"section {name!r}")
        if section.is_code and section.address + section.size >= 1 << 64:
            raise ProfgenError(f"{self.path}: damaged address of section {name!r}; rebuild it")
        return section

    @cached_property
    def _program(self) -> ELFFile:
        data = self.data.obj
        stream: Any = data if isinstance(data, mmap.mmap) else io.BytesIO(data)
        return ELFFile(stream)

    @contextmanager
    def _opened(self, part: str) -> Iterator[ELFFile]:
        """pyelftools meets damage with exceptions of any type."""
        with reading(self.path, part):
            try:
                yield self._program
            except Exception as error:
                raise DamagedFile(printable(str(error)[:80] or type(error).__name__)) from error

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        # ELFFile.iter_segments would also parse the hash table of all dynamic symbols.
        with self._opened("headers") as elf:
            struct, count = elf.structs.Elf_Phdr, elf.num_segments()
        rows = self._parse(struct, self._header.e_phoff, count, "the program headers")
        return tuple(
            Segment(
                row.p_vaddr,
                row.p_offset,
                row.p_filesz,
                row.p_memsz,
                bool(row.p_flags & P_FLAGS.PF_X),
            )
            for row in rows
            if row.p_type == "PT_LOAD"
        )

    def named(self, name: str) -> list[Section]:
        """The sections of that name that have contents."""
        return [each for each in self.sections if each.name == name and each.has_contents]

    def read(self, name: str) -> Bytes:
        """The contents of the first section of that name; empty without one."""
        found = self.named(name)
        return self.contents(found[0]) if found else b""

    def read_all(self, names: list[str], jobs: int) -> list[Bytes]:
        """As `read` for each name. Large compressed sections are unpacked side by side."""

        def work(name: str) -> int:
            packed = (each for each in self.named(name) if each.flags & SH_FLAGS.SHF_COMPRESSED)
            return USUAL_COMPRESSION_RATIO * sum(each.size for each in packed)

        return list(map_in_threads(self.read, names, work, jobs))

    def release_pages(self) -> None:
        """Takes what has been read of a mapped file out of this process's memory."""
        if isinstance(self.data.obj, mmap.mmap):
            self.data.obj.madvise(mmap.MADV_DONTNEED)

    def stored(self, section: Section) -> memoryview:
        return self.data[section.offset : section.offset + section.size]

    def contents(self, section: Section) -> Bytes:
        """Decompressed, if need be."""
        if not section.has_contents:
            return b""
        if not section.flags & SH_FLAGS.SHF_COMPRESSED:
            return self.stored(section)
        with reading(self.path, f"section {section.name!r}"):
            unpacked = decompress(self.stored(section))
        self.release_pages()
        return unpacked

    @cached_property
    def build_id(self) -> str:
        with self._opened("notes") as elf:
            numbers = [at for at, each in enumerate(self.sections) if each.type == "SHT_NOTE"]
            notes = (
                note
                for at in numbers
                for note in cast(NoteSection, elf.get_section(at)).iter_notes()
            )
            found = (note for note in notes if (note.n_name, note.n_type) == BUILD_ID_NOTE)
            return next((str(note.n_desc) for note in found), "")
