"""The records of a binary's functions, from its own sections or from its debug info."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np

from profgen.base.arrays import U64, Addresses, as_addresses, distinct_rows
from profgen.base.errors import DamagedFile, ProfgenError, reading
from profgen.base.guids import guids
from profgen.base.names import decode_name
from profgen.readers.instr.correlation.options import Correlation
from profgen.readers.instr.raw.header import Platform, record_type
from profgen.readers.instr.raw.module import names_of
from profgen.readers.instr.sections import read_names
from symbolizer.formats import open_program
from symbolizer.object_file import ObjectFile

if TYPE_CHECKING:
    from symbolizer.dwarf.counter_variables import Variable
    from symbolizer.dwarf.debug_info import DebugInfo
    from symbolizer.dwarf.units import Unit

PLATFORM = Platform("<", 8)  # that of every binary that can be opened
# The names of the sections with counters, records and names.
ELF_SECTIONS = "__llvm_prf_cnts", "__llvm_covdata", "__llvm_covnames"
WINDOWS_SECTIONS = ".lprfc", ".lcovd", ".lcovn"
MAX_COUNTERS = 2**32 - 1  # in one record

log = logging.getLogger("profgen")


class Functions(NamedTuple):
    """A row for each function that has counters."""

    names: list[bytes]
    guids: U64
    hashes: U64
    addresses: Addresses  # of the first counter
    sizes: U64  # the numbers of counters

    def take(self, rows: np.ndarray) -> Functions:
        return Functions([self.names[row] for row in rows.tolist()], *(c[rows] for c in self[1:]))


class Declaration(NamedTuple):
    """What the debug info says of a function. Text that it lacks is empty, and numbers are 0."""

    name: bytes
    hash: int
    offset: int  # of its counters in their section
    size: int
    linkage_name: str
    file: str
    line: int


class InstrumentedBinary:
    """`counters` are the addresses of what a raw profile holds."""

    def __init__(self, path: str, options: Correlation) -> None:
        self._file = file = open_program(path)
        file.program_machine()
        self.path, self.build_id, self._options = path, file.build_id, options
        self.is_windows = file.image_base is not None
        counters, table, names = WINDOWS_SECTIONS if self.is_windows else ELF_SECTIONS
        section = next((each for each in file.sections if each.name == counters), None)
        if section is None:
            self._refuse(f"no section {counters}")
        # On Windows, the section starts with a marker of one byte.
        self.counters = range(section.address + self.is_windows, section.address + section.size)
        self._functions: Callable[[int], Functions]
        if options.source == "debug-info":
            functions = self._linked(*self._from_debug_info())
            self._functions = lambda version: functions
        elif missing := [name for name in (table, names) if not file.named(name)]:
            self._refuse(f"no section {missing[0]}")
        else:
            self._functions = partial(self._from_sections, table, names)

    def functions(self, raw_version: int = 0) -> Functions:
        """Sections do not say which version their records have, but profiles do."""
        return self._functions(raw_version)

    def declarations(self) -> Iterator[Declaration]:
        """Each unit declares its copy of a function, even where the copies share their counters."""
        for debug_info, number, unit, variables in _counter_variables(self._file):
            names, lines = unit.names_and_lines(as_addresses([each[-1] for each in variables]))
            for variable, linkage_name, line in zip(variables, names, lines.tolist(), strict=True):
                address, name, function_hash, size, entry = variable
                if address and address in self.counters and name and function_hash is not None:
                    file = debug_info.declaring_file(number, unit, entry, as_compiled=True)
                    source = linkage_name or "", file[0] if file else "", line
                    offset = address - self.counters.start
                    yield Declaration(name, function_hash, offset, size or 0, *source)

    def _refuse(self, lack: str) -> NoReturn:
        source = self._options.source
        flags = "-g " * (source == "debug-info") + f"-mllvm -profile-correlate={source}"
        raise ProfgenError(
            f"{self.path}: {lack}; give the unstripped binary of a build with {flags}"
        )

    def _from_sections(self, table: str, names: str, raw_version: int) -> Functions:
        layout, data = record_type(PLATFORM, raw_version), bytes(self._file.read(table))
        records = np.frombuffer(data + bytes(-len(data) % layout.itemsize), layout)
        records = records[records["counters_at"] != 0]  # the linker has discarded the others
        with reading(self.path, f"section {names!r}"):
            packed = bytes(self._file.read(names))
            found = names_of(records["key"], read_names(packed, 0, len(packed)))
            if not all(found):
                raise DamagedFile("a record's name is not listed")
        if raw_version >= 9 and records["bitmap"].any():
            log.warning(
                "%s: MC/DC bitmaps are left out, as by llvm-profdata; "
                "build without -profile-correlate to keep them",
                self.path,
            )
        columns = (records[name] for name in ("key", "hash", "counters_at", "counters"))
        return self._linked(Functions(found, *(each.astype(np.uint64) for each in columns)), [])

    def _from_debug_info(self) -> tuple[Functions, list[str]]:
        """And what is wrong with the functions that are left out."""
        rows, faults = [], []
        variables = (each for *_, found in _counter_variables(self._file) for each in found)
        for address, name, function_hash, size, _ in variables:
            if address and name and function_hash is not None and size and size <= MAX_COUNTERS:
                rows.append((name, function_hash, address, size))
            elif address:  # else the linker has discarded it
                faults.append(
                    f"the debug info of {decode_name(name or b'a function')} is incomplete"
                )
        names, *columns = zip(*rows, strict=True) if rows else ([], [], [], [])
        return Functions(list(names), guids(list(names)), *map(as_addresses, columns)), faults

    def _linked(self, functions: Functions, faults: list[str]) -> Functions:
        """Those with counters in the binary. Of the copies of a weak function, the first stays."""
        addresses = functions.addresses
        is_inside = (addresses >= self.counters.start) & (addresses < self.counters.stop)
        faults = faults + [
            f"the counters of {decode_name(functions.names[row])} lie outside their section"
            for row in np.flatnonzero(~is_inside).tolist()
        ]
        shown = faults[: self._options.max_warnings or None]
        for fault in shown:
            log.warning("%s: %s, so it is left out", self.path, fault)
        if len(faults) > len(shown):
            log.warning("%s: %d more function(s) are left out", self.path, len(faults) - len(shown))
        if not is_inside.any():
            self._refuse("no function's counters are described")
        rows = np.flatnonzero(is_inside)
        return functions.take(rows[distinct_rows([addresses[rows]])])


def _counter_variables(file: ObjectFile) -> Iterator[tuple[DebugInfo, int, Unit, list[Variable]]]:
    """Each unit, after its number, with its variables."""
    from symbolizer.dwarf.counter_variables import counter_variables
    from symbolizer.dwarf.debug_info import DebugInfo
    from symbolizer.dwarf.split import SplitUnits

    debug_info = DebugInfo(file, SplitUnits([file], None, 1), 1, 0)
    for number in range(len(debug_info.units)):
        unit = debug_info.full_unit(number)
        with reading(unit.file.path, "debug info"):
            found = counter_variables(unit)
        yield debug_info, number, unit, found
    for path, problem in debug_info.split_units.missing.items():
        raise ProfgenError(f"{file.path}: {path} is {problem}; put it beside the binary")
