"""Merges sample profiles."""

from __future__ import annotations

import logging
from bisect import bisect_right
from dataclasses import replace
from typing import Any

import numpy as np

from profgen.base.arrays import U64, Flags, Indices
from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import FileKind, file_kind
from profgen.gcc.sums import GccInputs
from profgen.merging.kinds import warn_of_unused
from profgen.merging.options import (
    Carrier,
    MergeOptions,
    NameFilter,
    likewise,
    warn_of_overflow,
)
from profgen.merging.sample.revisions import RevisionWatch
from profgen.model.drafts import joined, with_hashed_names, with_nodes, without
from profgen.model.location import context_text
from profgen.model.reduction import reduce, reduced
from profgen.model.sample import MAX_COUNT, SampleProfile
from profgen.model.summary import summarize
from profgen.model.traits import FLOW_SENSITIVE, Agreement
from profgen.passes.flattening import flatten
from profgen.passes.nesting import nest
from profgen.passes.thresholds import Thresholds
from profgen.passes.totals import with_summed_totals
from profgen.passes.trimming import drop_below, merge_below
from profgen.readers.sample.reader import read_sample_profile

log = logging.getLogger("profgen")

FEWEST_ROWS = 1 << 16  # that are worth a reduction of their own
# The sum has each of these if an input has it.
UNITED_FLAGS = ("preinlined", "flow_sensitive", "partial", "md5_names", "md5_unique")


class SampleMerger:
    """Files wait until they are as large as the sum so far, so the cost follows their size."""

    def __init__(self, options: MergeOptions) -> None:
        self._options = options
        self._agreement = Agreement()
        self._flags: dict[str, Any] = dict.fromkeys(UNITED_FLAGS, False)
        self._gcc, self._revisions = GccInputs(), RevisionWatch()
        self._symbols = set(options.symbols)
        self._parts: list[tuple[SampleProfile, str]] = []  # the sum, then each file that waits
        self._waiting_rows = 0
        self._ceiling = 0  # no count is larger
        self._saturated: dict[str, str] = {}  # contexts, with the file that did it
        self._stale: dict[str, str] = {}  # contexts, with the file whose checksum differs

    def add(self, data: bytes, name: str, weight: int, carry: Carrier | None = None) -> None:
        profile = read_sample_profile(data, name)
        profile = carry(profile, name) if carry else profile
        if remapping := self._options.remapping:
            if profile.for_gcc:
                raise ProfgenError(f"{name}: GCC's profiles cannot be remapped; carry it instead")
            profile = self._reduced([(remapping.sample_draft(profile), name)])
        self._revisions.add(profile, name)
        has_flags = file_kind(data) is FileKind.SAMPLE_EXTBINARY
        if self._options.flow_sensitive and not has_flags:
            profile, has_flags = replace(profile, flow_sensitive=True), True
        self.add_profile(profile, name, weight, has_flags)

    def add_profile(
        self, profile: SampleProfile, name: str, weight: int = 1, has_flags: bool = True
    ) -> None:
        """Without `has_flags`, its format cannot tell whether discriminators are flow-sensitive."""
        if not self._options.drop_symbols:
            self._symbols.update(profile.symbols)
        if profile.for_gcc:
            profile = self._gcc.prepared(profile, name, weight)
        if not profile.top_count:
            return
        self._agreement.check_sample(name, profile)
        if has_flags:
            self._agreement.check(name, {FLOW_SENSITIVE: profile.flow_sensitive})
        if profile.md5_names or self._flags["md5_names"]:
            self._parts = [(with_hashed_names(part), file) for part, file in self._parts]
            self._flags["md5_unique"] |= any(part.md5_unique for part, _ in self._parts)
            profile = with_hashed_names(profile)
        for flag in UNITED_FLAGS:
            self._flags[flag] |= getattr(profile, flag)
        self._ceiling += weight * max(int(counts.max(initial=0)) for _, counts in _counts(profile))
        may_overflow = self._ceiling > MAX_COUNT  # then each file is added alone, to be named
        if may_overflow:
            self._add_up()
        self._waiting_rows += _rows(profile) * bool(self._parts)
        self._parts.append((self._weighted(profile, weight, name), name))
        if may_overflow or self._waiting_rows > max(_rows(self._parts[0][0]), FEWEST_ROWS):
            self._add_up()

    def _weighted(self, profile: SampleProfile, weight: int, name: str) -> SampleProfile:
        if weight == 1:
            return profile
        overflowed, scaled = np.zeros(profile.nodes.size, bool), []
        for nodes, counts in _counts(profile):
            overflows = counts > MAX_COUNT // weight
            overflowed[nodes[overflows]] = True
            scaled.append(np.where(overflows, MAX_COUNT, counts * min(weight, MAX_COUNT)))
        _note(self._saturated, profile, overflowed, name)
        totals, heads, bodies, calls, vtables = scaled
        return replace(
            with_nodes(profile, totals=totals, heads=heads),
            bodies=profile.bodies._replace(counts=bodies),
            calls=profile.calls._replace(counts=calls),
            vtables=profile.vtables._replace(counts=vtables),
        )

    def _add_up(self) -> None:
        if len(self._parts) > 1:
            first_file, self._waiting_rows = self._parts[0][1], 0
            self._parts = [(self._reduced(self._parts), first_file)]

    def _reduced(self, parts: list[tuple[SampleProfile, str]]) -> SampleProfile:
        """The sum of these drafts. Empties the list, which frees their memory early."""
        files = [name for _, name in parts]
        stops = np.cumsum([part.nodes.size for part, _ in parts]).tolist()
        draft = joined([part for part, _ in parts])
        parts.clear()
        total, _, stale, overflowed = reduce(draft)
        if stale.any():
            tops = draft.nodes.tops()
            for top in dict.fromkeys(tops[stale].tolist()):
                file = files[bisect_right(stops, top)]
                self._stale.setdefault(context_text(draft.frames(top)), file)
        _note(self._saturated, total, overflowed, files[-1])
        return total

    def finish(self) -> tuple[SampleProfile, int, int]:
        """The result, and its number of functions before and after trimming and filtering."""
        self._add_up()
        self._warn()
        total = self._parts[0][0] if self._parts else SampleProfile()
        options, symbols = self._options, sorted(self._symbols)
        if options.partial is not None:
            self._flags["partial"] = options.partial
        by_context = not options.passes.profile_summary_contextless
        profile = replace(total, symbols=symbols, summary_by_context=by_context, **self._flags)
        if self._gcc and (profile.for_gcc or not self._parts):
            profile = with_summed_totals(self._gcc.finished(profile))
        before = profile.top_count
        profile = _without_cold_contexts(profile, options)
        if options.layout == "flat":
            profile = flatten(profile)
        elif options.layout == "nest" and profile.flat_contexts:
            is_duplicated = options.passes.generate_merged_base_profiles
            profile = nest(profile, duplicate_into_base=is_duplicated)
        kept = _filtered(profile, options.names) if options.names else profile
        return kept, before, kept.top_count

    def _warn(self) -> None:
        if self._stale:
            context, name = next(iter(self._stale.items()))
            log.warning(
                "%s: %s has another checksum than in an earlier file, so its code has changed; "
                "the first record stays%s",
                *(name, context, likewise(len(self._stale))),
            )
        if self._saturated:
            warn_of_overflow(*next(iter(self._saturated.items())), len(self._saturated))


def _without_cold_contexts(profile: SampleProfile, options: MergeOptions) -> SampleProfile:
    merge, trim, depth = options.cold_contexts
    if not profile.flat_contexts:
        unused = {"--sample-merge-cold-context": merge, "--sample-trim-cold-context": trim}
        warn_of_unused("profiles without calling contexts", unused)
    elif merge or trim:
        cold = Thresholds.of(summarize(profile), options.passes).cold
        profile = merge_below(profile, cold, depth) if merge else profile
        profile = drop_below(profile, cold) if trim else profile
    return profile


def _filtered(profile: SampleProfile, names: NameFilter) -> SampleProfile:
    unwanted = profile.nodes.is_top
    unwanted[unwanted] = [
        not names.keeps(context_text(profile.frames(top)), profile.md5_names)
        for top in np.flatnonzero(unwanted).tolist()
    ]
    return reduced(without(profile, unwanted))


def _counts(profile: SampleProfile) -> list[tuple[Indices, U64]]:
    """Each column of counts, with the nodes that they belong to."""
    nodes, tables = np.arange(profile.nodes.size), (profile.bodies, profile.calls, profile.vtables)
    own = [(nodes, profile.nodes.totals), (nodes, profile.nodes.heads)]
    return own + [(table.nodes, table.counts) for table in tables]


def _rows(profile: SampleProfile) -> int:
    return profile.nodes.size + len(profile.bodies.nodes) + len(profile.names)


def _note(files: dict[str, str], profile: SampleProfile, nodes: Flags, name: str) -> None:
    """Blames the file for the top-level records of these nodes, unless another came first."""
    for top in dict.fromkeys(profile.nodes.tops()[nodes].tolist()) if nodes.any() else ():
        files.setdefault(context_text(profile.frames(top)), name)
