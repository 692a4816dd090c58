"""The order of names, contexts and records, which all formats share."""

from __future__ import annotations

from copy import copy

import numpy as np

from profgen.base.arrays import Flags, Indices, expand, ordered, starts_of, take_rows
from profgen.base.errors import ProfgenError
from profgen.base.name_lists import NameList
from profgen.base.names import decode_name, name_bytes
from profgen.base.numbering import taken
from profgen.model.drafts import renamed
from profgen.model.location import MAX_OFFSET, location_text, offsets_of, sort_keys
from profgen.model.sample import NO_NAME, ROOT, SampleProfile, is_guid_text
from profgen.model.walks import DepthFirst, depths_of


class FileOrder:
    """A profile as the kernels write it. Nothing empty gets through to a key of a file's tables."""

    def __init__(self, profile: SampleProfile, *, vtables: bool, by_name: bool = False) -> None:
        """The hottest top-level record and call target come first, unless `by_name`."""
        _check_keys(profile)
        self.name_table, self.name_count, numbers = _name_table(profile, vtables)
        """The names in use, sorted, each followed by a NUL. The columns below index these."""
        profile = renamed(profile, profile.names, numbers)
        self.nodes = nodes = profile.nodes
        self.flat_contexts = profile.flat_contexts

        ranks = nodes.sites | ~nodes.inlined * np.uint64(1 << 63)  # inlined before called
        walk, positions, _ = DepthFirst.of(nodes.parents, ranks, nodes.names)
        self.contexts = walk[nodes.is_top[walk]]
        """The top-level records, by context."""
        self.tops = self.contexts
        """The same, as the file has them."""
        if not by_name:
            self.tops = self.contexts[ordered([~nodes.totals[self.contexts]])]
        self.keys = nodes.names.copy()
        """How the binary formats refer to a record: by its name, or by its context."""
        if profile.flat_contexts:
            self.keys[self.contexts] = np.arange(len(self.contexts))
        starts, sizes = positions[self.tops], np.bincount(nodes.tops())[self.tops]
        self.records = walk[expand(starts, starts + sizes)[1]]
        """Each of `tops`, followed depth first by what is inlined into it."""
        self.depths = depths_of(nodes.inline_parents())
        self.inlinee_counts = np.bincount(nodes.parents[nodes.inlined], minlength=nodes.size)

        calls, types = profile.calls, profile.vtables
        calls_order = [calls.nodes, *sort_keys(calls.locations), *[~calls.counts] * (not by_name)]
        self.bodies = profile.bodies
        self.calls = take_rows(calls, ordered([*calls_order, calls.names]))
        self.vtables = take_rows(types, ordered([types.nodes, types.locations, types.names]))
        self.body_starts = starts_of(self.bodies.nodes, nodes.size)

    @property
    def names(self) -> list[bytes]:
        return self.name_table.split(b"\0")[:-1]

    def only(self, is_kept: Flags) -> FileOrder:
        """The order of these top-level records alone. Names keep their numbers."""
        part = copy(self)
        part.contexts, part.tops = (each[is_kept[each]] for each in (self.contexts, self.tops))
        part.records = self.records[is_kept[self.nodes.tops()[self.records]]]
        return part


def terminated(names: list[bytes]) -> bytes:
    return b"\0".join([*names, b""])


def sorted_names(names: list[str]) -> list[bytes]:
    """As a file has them."""
    return _checked(sorted(map(name_bytes, names)))


def _name_table(profile: SampleProfile, vtables: bool) -> tuple[bytes, int, Indices]:
    """The names in use, their number, and the rank of each of the profile's names among them."""
    is_used = np.zeros(len(profile.names), bool)
    is_used[profile.nodes.names[ROOT + 1 :]] = is_used[profile.calls.names] = True
    is_used[profile.vtables.names] |= vtables
    used = np.flatnonzero(is_used)
    texts = taken(profile.names, used)
    names = NameList(texts, name_bytes)
    order = _hash_order(texts) if profile.md5_names else names.order()
    ranks = np.zeros(len(profile.names), np.intp)
    ranks[used[order]] = np.arange(len(used))
    if (table := names.terminated(order)) is None:
        table = terminated(sorted_names(texts))  # raises for an empty name, or one with a NUL
    return table, len(used), ranks


def _hash_order(names: list[str]) -> Indices:
    """LLVM compares hashes by their value."""
    for name in names:
        if not is_guid_text(name):
            raise ProfgenError(f"the name {name!r} stands among MD5 names; hash it as well")
    return ordered([np.fromiter(map(int, names), np.uint64, len(names))])


def _checked(names: list[bytes]) -> list[bytes]:
    for name in names:
        if not name:
            raise ProfgenError(
                "an empty function name cannot be a key of the name table; "
                "name or drop the function"
            )
        if 0 in name:
            raise ProfgenError(
                f"the name {decode_name(name)!r} has a NUL in it; rename or drop the function"
            )
    return names


def _check_keys(profile: SampleProfile) -> None:
    nodes = profile.nodes
    is_frame = ~nodes.inlined
    is_frame[ROOT] = nodes.has_record[ROOT]  # its context is the empty one
    if (nodes.names[is_frame] == NO_NAME).any():
        raise ProfgenError(
            "an empty function name or context cannot be a key of the function offset table "
            "or the name table; name or drop the function"
        )
    if not profile.flat_contexts and (nodes.parents[is_frame] != ROOT).any():
        raise ProfgenError("a profile without flat contexts cannot have callers in its keys")
    for locations in (nodes.sites, profile.bodies.locations, profile.vtables.locations):
        if offsets_of(locations).max(initial=0) > MAX_OFFSET:
            raise ProfgenError(
                f"LLVM cannot read the location {location_text(int(locations.max()))}; "
                f"keep offsets within {MAX_OFFSET}"
            )
