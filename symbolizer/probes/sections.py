"""Pseudo probes: marks that the compiler ties to blocks and calls, in place of source lines."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from profgen.base.arrays import Addresses, Flags, Indices, Rows, among
from profgen.base.errors import DamagedFile, reading
from profgen.base.names import decode_name, guid
from symbolizer.elf.file import ElfFile
from symbolizer.elf.symbols import Symbols
from symbolizer.functions import Functions
from symbolizer.probes.records import read_descriptors, read_records

RECORD_SECTION, DESCRIPTOR_SECTION = ".pseudo_probe", ".pseudo_probe_desc"
PROBE_TYPES = ("Block", "IndirectCall", "DirectCall")


def has_probes(elf: ElfFile) -> bool:
    return bool(elf.named(RECORD_SECTION) and elf.named(DESCRIPTOR_SECTION))


@dataclass(frozen=True)
class Probes:
    """Probes, by address and then in file order; and their records, parents first.

    A record is a function or an inlined instance. The parts of a function that was split over
    several sections are separate records of one name.
    """

    addresses: Addresses
    indices: NDArray[np.uint32]
    discriminators: NDArray[np.uint32]
    types: NDArray[np.uint32]  # indices into PROBE_TYPES
    is_call: Flags
    records: NDArray[np.int32]

    parents: list[int]  # -1 at the top level
    callsites: list[int]  # the call's probe index in the parent
    names: list[str]
    checksums: list[int]

    def top_level(self, record: int) -> int:
        while self.parents[record] >= 0:
            record = self.parents[record]
        return record


class ProbeSections:
    def __init__(self, elf: ElfFile, symbols: Symbols) -> None:
        self._elf, self._symbols = elf, symbols
        self._names = elf.read(DESCRIPTOR_SECTION)

    @cached_property
    def _descriptors(self) -> Rows:
        """By ascending GUID. Each object file that has a copy of a function describes it."""
        with reading(self._elf.path, "pseudo probes"):
            rows = read_descriptors(self._names)
        return rows[np.argsort(rows["guid"], kind="stable")]

    def _describe(self, rows: Rows) -> list[tuple[int, str, int]]:
        return [
            (key, decode_name(self._names[start:end]), checksum)
            for key, checksum, start, end in rows.tolist()
        ]

    def descriptors(self) -> list[tuple[int, str, int]]:
        """GUID, name and checksum of every function."""
        return self._describe(self._descriptors)

    def load_all(self) -> Probes:
        return self._load(None, np.arange(len(self._symbols.addresses)))

    def load(self, functions: Functions, owners: ArrayLike) -> Probes:
        """The records of these functions, under any of their names."""
        wanted = {
            guid(name)
            for owner in set(np.asarray(owners).tolist())
            for name in (functions.names[owner], *functions.aliases.get(owner, ()))
        }
        starts, _ = functions.ranges_of(owners)
        return self._load(wanted, np.flatnonzero(among(self._symbols.addresses, starts)))

    def _load(self, wanted: Container[int] | None, anchors: Indices) -> Probes:
        guids = map(guid, self._symbols.names(anchors))
        addresses = dict(zip(guids, self._symbols.addresses[anchors].tolist(), strict=True))
        with reading(self._elf.path, "pseudo probes"):
            records, probes = read_records(self._elf.read(RECORD_SECTION), wanted, addresses)
            names, checksums = self._names_and_checksums(records["guid"])
            if np.any(probes["type"] >= len(PROBE_TYPES)):
                raise DamagedFile("a probe has an unknown type")
        order = np.argsort(probes["address"], kind="stable")
        types = probes["type"][order]
        return Probes(
            addresses=probes["address"][order],
            indices=probes["index"][order],
            discriminators=probes["discriminator"][order],
            types=types,
            is_call=types != PROBE_TYPES.index("Block"),
            records=probes["record"][order],
            parents=records["parent"].tolist(),
            callsites=records["callsite"].tolist(),
            names=names,
            checksums=checksums,
        )

    def _names_and_checksums(self, guids: Addresses) -> tuple[list[str], list[int]]:
        unique, choices = np.unique(guids, return_inverse=True)
        firsts = np.searchsorted(self._descriptors["guid"], unique)
        described = self._describe(self._descriptors[firsts[firsts < len(self._descriptors)]])
        if nameless := set(unique.tolist()) - {key for key, name, _ in described if name}:
            raise DamagedFile(f"{DESCRIPTOR_SECTION} has no name for GUID {min(nameless)}")
        chosen = [described[choice] for choice in choices.tolist()]
        return [name for _, name, _ in chosen], [checksum for _, _, checksum in chosen]

    def names_of_aliased(self, functions: Functions) -> dict[int, str]:
        """For functions with aliases: the top-level record of the first probe in an entry range."""
        aliased = list(functions.aliases)
        probes = self.load(functions, aliased)
        entries = np.flatnonzero(
            functions.is_entry & among(functions.owners, np.array(aliased, np.int32))
        )
        firsts = np.searchsorted(probes.addresses, functions.starts[entries])
        stops = np.searchsorted(probes.addresses, functions.ends[entries])
        names: dict[int, str] = {}
        for owner, first, stop in zip(
            functions.owners[entries].tolist(), firsts, stops, strict=True
        ):
            if first < stop:
                names.setdefault(owner, probes.names[probes.top_level(probes.records[first])])
        return names
