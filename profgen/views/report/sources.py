"""The source lines of a profile's functions, found through the binary's debug info."""

from __future__ import annotations

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from profgen.base.errors import ProfgenError
from profgen.base.files import PathLike
from profgen.base.used_files import protect
from profgen.model.location import MAX_OFFSET
from profgen.model.sample import SampleProfile, guid_text
from profgen.views.analysis.functions import Functions, Line
from symbolizer.binary import Binary
from symbolizer.dwarf.scopes import NO_SCOPE

MAX_FILE_SIZE = 64 << 20
LINES_AROUND = 2

log = logging.getLogger("profgen")


class SourceLine(NamedTuple):
    number: int
    text: str
    counts: Line | None


class Listing(NamedTuple):
    path: str
    lines: list[SourceLine]  # empty if the file was not found


class Sources:
    def __init__(
        self,
        profile: SampleProfile,
        path: PathLike,
        debug_binary: PathLike | None,
        source_dir: PathLike | None,
    ) -> None:
        debug_path = None if debug_binary is None else os.fspath(debug_binary)
        binary = Binary(os.fspath(path), debug_path, use_probes=profile.probe_based)
        if profile.probe_based and not binary.uses_probes:
            raise ProfgenError(
                f"{binary.path}: no pseudo probes, though the profile has them; "
                "give the binary that was profiled"
            )
        if source_dir is not None and not os.path.isdir(source_dir):
            raise ProfgenError(f"{source_dir}: not a folder; check the path of the sources")
        self._binary, self._probe_based = binary, profile.probe_based
        self._read = cache(lambda path: _read_lines(path, source_dir))
        self._owners = owners = _profiled_functions(binary, profile)
        self.real_names = _names_by_hash(binary, owners) if profile.md5_names else {}
        """For a profile with MD5 names, the name that each stands for."""

    def listings(self, functions: Functions, chosen: Collection[int]) -> dict[str, Listing]:
        spelled = functions.names
        names = {self.real_names.get(spelled[each], spelled[each]): each for each in chosen}
        offsets = self._probe_offsets(names) if self._probe_based else None
        listings = {}
        for name, (path, declared) in self._binary.declarations(names).items():
            lines = functions.lines(names[name])
            if offsets is not None:
                lines = _by_offset(lines, offsets.get(name, {}))
            text = _annotated(self._read(path), declared, lines)
            listings[spelled[names[name]]] = Listing(path, text)
        if missing := [listing.path for listing in listings.values() if not listing.lines]:
            log.warning(
                "no source for %d of the %d hottest functions (%s); --source-dir says where it is",
                *(len(missing), len(names), missing[0]),
            )
        elif not listings:
            log.warning("%s: its debug info has no source places; build with -g", self._binary.path)
        return listings

    def _probe_offsets(self, names: Collection[str]) -> dict[str, dict[int, int]]:
        """The line offset of each probe: the one that most of its copies have their address on."""
        probes = self._binary.load_probes(self._owners)
        places = self._binary.locate(probes.addresses)
        votes: Counter[tuple[str, int, int]] = Counter()
        columns = (probes.records, probes.indices, places.scopes, places.offsets, places.lines)
        for record, index, scope, offset, line in zip(*(c.tolist() for c in columns), strict=True):
            name = probes.names[record]
            if name in names and line:
                # The instruction there may come from a function that was inlined into this one.
                scopes = self._binary.scopes
                while scope != NO_SCOPE and scopes.names[scope] != name:
                    scope, offset = scopes.parents[scope], scopes.call_offsets[scope]
                if scope != NO_SCOPE:
                    votes[name, index, offset] += 1
        offsets: dict[str, dict[int, int]] = defaultdict(dict)
        for (name, index, offset), _ in votes.most_common():
            offsets[name].setdefault(index, offset)
        return offsets


def _profiled_functions(binary: Binary, profile: SampleProfile) -> list[int]:
    known = {profile.names[name] for name in set(profile.nodes.names[1:].tolist())}
    owners = [
        owner
        for owner, name in enumerate(binary.functions.names)
        if (guid_text(name) if profile.md5_names else name) in known
    ]
    if not owners:
        raise ProfgenError(
            f"{binary.path}: has none of the profile's functions; give the binary that was profiled"
        )
    return owners


def _names_by_hash(binary: Binary, owners: list[int]) -> dict[str, str]:
    for start, end in zip(*binary.functions.ranges_of(owners), strict=True):
        binary.locate(np.arange(start, end, dtype=np.uint64))  # brings up the inlined functions
    return {guid_text(name): name for name in {*binary.functions.names, *binary.scopes.names}}


def _by_offset(probes: dict[int, Line], offsets: dict[int, int]) -> dict[int, Line]:
    lines: dict[int, Line] = defaultdict(Line)
    for index, probe in probes.items():
        if index in offsets:
            line = lines[offsets[index]]
            line.count = max(line.count, probe.count)
            line.callees.update(probe.callees)
    return lines


def _annotated(text: list[str], declared: int, lines: dict[int, Line]) -> list[SourceLine]:
    # An offset that wrapped around stands for line 0, or for a macro's or another file's line.
    counted = {declared + at: line for at, line in lines.items() if at <= MAX_OFFSET // 2}
    around = range(-LINES_AROUND, LINES_AROUND + 1)
    shown = {number + step for number in (declared, *counted) for step in around}
    return [
        SourceLine(number, text[number - 1], counted.get(number))
        for number in sorted(shown)
        if max(declared, 1) <= number <= len(text)
    ]


def _read_lines(path: str, source_dir: PathLike | None) -> list[str]:
    for candidate in _candidates(path, source_dir):
        try:
            if candidate.is_file() and candidate.stat().st_size <= MAX_FILE_SIZE:
                protect(candidate)
                return candidate.read_text("utf-8-sig", "replace").split("\n")
        except OSError:
            continue
    return []


def _candidates(path: str, source_dir: PathLike | None) -> Iterator[Path]:
    """Under `source_dir`, ever shorter tails of the recorded path; then that path itself."""
    parts = PurePath(os.path.normpath(path).lstrip("/")).parts
    if source_dir is not None:
        yield from (Path(source_dir, *parts[start:]) for start in range(len(parts)))
    yield Path(path)
