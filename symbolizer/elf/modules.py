"""Kernel modules. They are object files, which this links in memory as the kernel's loader would.

The loader puts a module's code sections one after the other, in the order of their headers. Those
named .init* go elsewhere, and are freed once the module has started. perf records where the first
byte of the code went.
"""

import os
from typing import NamedTuple

import numpy as np
from elftools.elf.constants import SH_FLAGS
from elftools.elf.enums import ENUM_RELOC_TYPE_AARCH64, ENUM_RELOC_TYPE_x64

from profgen.base.arrays import U64, Bytes
from profgen.base.errors import DamagedFile, ProfgenError, reading
from profgen.base.files import open_input
from profgen.base.used_files import protect
from symbolizer.elf.file import ElfFile, Section
from symbolizer.elf.image import MODULE_NAME, Segment
from symbolizer.elf.symbols import read_symbols

BASE = 0xFFFF_FFFF_C000_0000  # of the code; any address would do
ELSEWHERE = BASE - (1 << 20)  # what other modules and the kernel define
MAX_SIZE = 1 << 29  # of all sections that are loaded
MAX_UNPACKED_SIZE = 1 << 31

RELOCATION = np.dtype([("offset", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<u8")])


class Field(NamedTuple):
    """What a relocation writes."""

    size: int
    is_relative: bool = False
    bits: int = 0  # if it is the distance in words, in the low bits of an instruction


_X86, _ARM = ENUM_RELOC_TYPE_x64, ENUM_RELOC_TYPE_AARCH64
# Those of debug info and of branches. Other operands do not matter to a profile.
FIELDS: dict[str | int, dict[int, Field]] = {
    "EM_X86_64": {
        _X86["R_X86_64_64"]: Field(8),
        _X86["R_X86_64_32"]: Field(4),
        _X86["R_X86_64_PC32"]: Field(4, True),
        _X86["R_X86_64_PLT32"]: Field(4, True),
    },
    "EM_AARCH64": {
        _ARM["R_AARCH64_ABS64"]: Field(8),
        _ARM["R_AARCH64_ABS32"]: Field(4),
        _ARM["R_AARCH64_CALL26"]: Field(4, True, 26),
        _ARM["R_AARCH64_JUMP26"]: Field(4, True, 26),
    },
}


def open_program(path: str) -> ElfFile:
    """Any file that --binary may name. A module is unpacked and linked."""
    is_module = MODULE_NAME.fullmatch(os.path.basename(path))
    elf = ElfFile(path, _unpacked(path) if is_module and not path.endswith(".ko") else None)
    return Module(elf) if elf.type == "ET_REL" and (is_module or elf.named(".modinfo")) else elf


def _unpacked(path: str) -> memoryview:
    protect(path)
    with open_input(path) as stream:
        data = bytearray()
        while piece := stream.read(1 << 20):
            data += piece
            if len(data) > MAX_UNPACKED_SIZE:
                raise ProfgenError(f"{path}: unpacks to more than 2 GiB; unpack it yourself")
    return memoryview(bytes(data))


class Module(ElfFile):
    """A module or its debug file, whose sections have addresses, and relocated contents."""

    def __init__(self, elf: ElfFile) -> None:
        vars(self).update(vars(elf))
        self._unlinked = elf
        with reading(self.path, "module"):
            self.sections, size = _lay_out(elf.sections)
        self.segments = (Segment(BASE, 0, size, size, True),)
        self._relocations = {
            self.sections[each.info]: each
            for each in elf.sections
            if each.type == "SHT_RELA" and each.info < len(self.sections)
        }
        rows, numbers = read_symbols(elf)
        self._symbols = rows.copy()
        starts = np.array([each.address for each in self.sections] + [0], np.uint64)
        self._symbols["address"] += starts[np.minimum(numbers, len(self.sections))]
        self._symbols["address"][1:][rows["section"][1:] == 0] = ELSEWHERE

    def contents(self, section: Section) -> Bytes:
        if section.type == "SHT_SYMTAB":
            return self._symbols.tobytes()
        plain = self._unlinked.contents(section)
        if not len(plain) or section not in self._relocations:
            return plain
        table = self._unlinked.contents(self._relocations[section])
        rows = np.frombuffer(table, RELOCATION, len(table) // RELOCATION.itemsize)
        data = np.frombuffer(plain, np.uint8).copy()
        with reading(self.path, f"relocations of {section.name!r}"):
            for kind, field in FIELDS.get(self.machine, {}).items():
                self._relocate(data, section.address, rows[rows["type"] == kind], field)
        return data.tobytes()

    def _relocate(self, data: np.ndarray, address: int, rows: np.ndarray, field: Field) -> None:
        if not len(rows):
            return
        if int(rows["offset"].max()) + field.size > len(data):
            raise DamagedFile("one lies outside the section")
        if rows["symbol"].max() >= len(self._symbols):
            raise DamagedFile("one names no symbol")
        values: U64 = self._symbols["address"][rows["symbol"]] + rows["addend"]
        if field.is_relative:
            values -= rows["offset"] + np.uint64(address)
        # A view with a number starting at every byte, since fields are not aligned.
        words = np.ndarray(len(data) - field.size + 1, f"<u{field.size}", data, strides=(1,))
        places = rows["offset"].astype(np.intp)
        if field.bits:
            mask = np.uint64((1 << field.bits) - 1)
            values = words[places] & ~mask | values >> np.uint64(2) & mask
        words[places] = values.astype(words.dtype)


def _lay_out(sections: list[Section]) -> tuple[list[Section], int]:
    """The sections with addresses, and the size of the code. All else follows it, as data."""
    placed, end, code_size = list(sections), BASE, 0
    loaded = [number for number, each in enumerate(sections) if each.flags & SH_FLAGS.SHF_ALLOC]
    for number in sorted(loaded, key=lambda number: not _stays_code(sections[number])):
        section = sections[number]
        start = end + -end % max(section.alignment, 1)
        end, flags = start + section.size, section.flags
        if end - BASE > MAX_SIZE:
            raise DamagedFile("its sections take more than 512 MiB")
        if _stays_code(section):
            code_size = end - BASE
        else:
            flags &= ~SH_FLAGS.SHF_EXECINSTR
        placed[number] = section._replace(address=start, flags=flags)
    return placed, code_size


def _stays_code(section: Section) -> bool:
    return section.is_executable and not section.name.startswith(".init")
