"""Compares two sample profiles."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from profgen.merging.sample.traits import check_compatible, with_hashed_names
from profgen.merging.similarity import Overlap, PairedCounts, compare, no_counts
from profgen.model.sample import SampleProfile, context_text
from profgen.readers.sample.reader import read_sample_profile

Counts = dict[Hashable, int]


def sample_overlap(files: list[bytes], paths: tuple[str, str], top: int | None) -> Overlap:
    profiles = list(map(read_sample_profile, files, paths))
    if any(profile.md5_names for profile in profiles):
        profiles = list(map(with_hashed_names, profiles))
    places: dict[Hashable, int] = {}
    base, test = (_body_counts(each, places) for each in profiles)
    for functions, path in zip((base, test), paths, strict=True):
        if not functions:
            raise no_counts(path)
    check_compatible(paths[0], profiles[0], paths[1], profiles[1])
    return compare("sample", _paired(base, test), top)


def _paired(base: dict[str, Counts], test: dict[str, Counts]) -> PairedCounts:
    names = list(base | test)
    rows: list[tuple[int, int, int]] = []
    for number, name in enumerate(names):
        ours, theirs = base.get(name, {}), test.get(name, {})
        rows += ((ours.get(place, 0), theirs.get(place, 0), number) for place in ours | theirs)
    columns = np.array(rows, np.uint64).T.copy()
    return PairedCounts(columns[0], columns[1], columns[2].astype(np.intp), names.__getitem__)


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
