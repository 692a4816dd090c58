"""How alike two profiles are.

Each count is divided by the sum of its profile. The similarity is the sum, over all counts, of the
smaller of the two shares: 1 for profiles that differ by a factor at most, 0 for disjoint ones.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import FileKind, file_kind
from profgen.base.files import read_input
from profgen.merging.instr import traits
from profgen.merging.instr.merger import read_instr_profile
from profgen.merging.kinds import KIND_NAMES, Kind, mixed_kinds, profile_kind, unknown_format
from profgen.merging.sample import traits as sample_traits
from profgen.model.instr import InstrProfile
from profgen.model.sample import SampleProfile, context_text
from profgen.readers.sample.reader import read_sample_profile

Counts = Mapping[Hashable, int]
"""The counts of one function that are not 0, by a key that tells their place."""


@dataclass(frozen=True)
class FunctionOverlap:
    name: str
    base_share: float
    test_share: float
    similarity: float  # of this function alone
    difference: float  # its part of 1 - the profiles' similarity


@dataclass(frozen=True)
class Overlap:
    kind: Kind
    similarity: float
    base_total: int
    test_total: int
    functions_in_both: int
    functions_only_in_base: int
    functions_only_in_test: int
    differing: list[FunctionOverlap]  # the largest difference first


def overlap(base_path: str, test_path: str, wanted: Kind | None = None) -> Overlap:
    paths = base_path, test_path
    files = [read_input(path) for path in paths]
    kind, test_kind = (_kind(data, path, wanted) for data, path in zip(files, paths, strict=True))
    if kind != test_kind:
        raise mixed_kinds(base_path, kind, test_path, test_kind)
    if kind == "instr":
        runs = list(map(read_instr_profile, files, paths))
        base, test = _require_counts(list(map(_counters, runs)), paths)
        traits.check_compatible(base_path, runs[0].flags, test_path, runs[1].flags)
    else:
        profiles = list(map(read_sample_profile, files, paths))
        if any(profile.md5_names for profile in profiles):
            profiles = list(map(sample_traits.with_hashed_names, profiles))
        places: dict[Hashable, int] = {}
        base, test = _require_counts([_body_counts(each, places) for each in profiles], paths)
        sample_traits.check_compatible(base_path, profiles[0], test_path, profiles[1])
    return _compare(kind, base, test)


def _kind(data: bytes, path: str, wanted: Kind | None) -> Kind:
    found = file_kind(data)
    kind = profile_kind(found)
    if kind is None:
        raise _no_counts(path) if found is FileKind.BLANK else unknown_format(found, path)
    if wanted not in (None, kind):
        raise ProfgenError(f"{path}: this is {KIND_NAMES[kind]}; drop --{wanted}")
    return kind


def _require_counts(
    profiles: list[dict[str, Counts]], paths: tuple[str, str]
) -> list[dict[str, Counts]]:
    for functions, path in zip(profiles, paths, strict=True):
        if not functions:
            raise _no_counts(path)
    return profiles


def _no_counts(path: str) -> ProfgenError:
    return ProfgenError(f"{path}: the profile has no counts to compare; record it again")


def _counters(profile: InstrProfile) -> dict[str, Counts]:
    """A record with another hash or size describes other code, and has nothing in common."""
    functions: dict[str, dict[Hashable, int]] = {}
    for (name, function_hash), record in profile.records.items():
        if any(record.counters) and not record.is_pseudo:
            size = len(record.counters)
            functions.setdefault(name, {}).update(
                ((function_hash, size, index), count)
                for index, count in enumerate(record.counters)
                if count
            )
    return dict(functions)


def _body_counts(profile: SampleProfile, places: dict[Hashable, int]) -> dict[str, Counts]:
    """Inlined code counts for the function it is in. `places` numbers the paths of inlining."""
    functions: dict[str, Counts] = {}
    for context, function in profile.functions.items():
        counts: dict[Hashable, int] = {}
        pending = [(-1, function)]
        while pending:
            place, samples = pending.pop()
            body = samples.body.items()
            counts.update(((place, samples.checksum, at), count) for at, count in body if count)
            for key, inlined in samples.inlinees.items():
                pending.append((places.setdefault((place, key), len(places)), inlined))
        if counts:
            functions[context_text(context)] = counts
    return functions


def _compare(kind: Kind, base: dict[str, Counts], test: dict[str, Counts]) -> Overlap:
    totals = [sum(sum(counts.values()) for counts in each.values()) for each in (base, test)]
    scale = math.prod(totals)
    common, differing = 0, []
    for name in base.keys() | test.keys():
        ours, theirs = base.get(name, {}), test.get(name, {})
        our_sum, their_sum = sum(ours.values()), sum(theirs.values())
        shared = _common(ours, theirs, *totals)
        common += shared
        if apart := our_sum * totals[1] + their_sum * totals[0] - 2 * shared:
            alone = _common(ours, theirs, our_sum, their_sum) / (our_sum * their_sum or 1)
            shares = our_sum / totals[0], their_sum / totals[1]
            differing.append(FunctionOverlap(name, *shares, alone, apart / (2 * scale)))
    differing.sort(key=lambda function: (-function.difference, function.name))
    both = len(base.keys() & test.keys())
    only = len(base) - both, len(test) - both
    return Overlap(kind, common / scale, totals[0], totals[1], both, *only, differing)


def _common(base: Counts, test: Counts, base_total: int, test_total: int) -> int:
    """The sum of the smaller shares, times both totals. Integers keep a full match at exactly 1."""
    shared = base.keys() & test.keys()
    return sum(min(base[key] * test_total, test[key] * base_total) for key in shared)
