"""Merges sample profiles."""

from __future__ import annotations

import logging
from itertools import chain
from typing import Any

from profgen.base.errors import DamagedFile, ProfgenError
from profgen.base.file_kinds import FileKind, file_kind
from profgen.merging.messages import likewise, warn_of_overflow
from profgen.merging.options import MergeOptions, warn_of_unused
from profgen.merging.sample.traits import check_compatible, with_hashed_names
from profgen.model.sample import MAX_COUNT, Context, FunctionSamples, SampleProfile, context_text
from profgen.passes.flattening import flatten
from profgen.readers.sample.reader import read_sample_profile

log = logging.getLogger("profgen")


class SampleMerger:
    def __init__(self, options: MergeOptions) -> None:
        self._options = options
        self._sum = SampleProfile()
        self._first = ""  # the first file with functions
        self._ceiling = 0  # no count is larger
        self._by_discriminators: dict[bool, str] = {}  # a file with FS ones, and one without
        self._saturated: dict[Context, str] = {}  # with the file that did it
        self._stale: dict[Context, str] = {}  # with the file whose checksum differs

    def add(self, data: bytes, name: str, weight: int) -> None:
        try:
            profile = read_sample_profile(data, name)
        except ProfgenError as error:
            raise DamagedFile(str(error)) from error
        self._sum.symbols = sorted({*self._sum.symbols, *profile.symbols})
        if not profile.functions:
            return
        self._add_traits(profile, name)
        if file_kind(data) is FileKind.SAMPLE_EXTBINARY:  # the other formats cannot tell
            self._by_discriminators.setdefault(profile.flow_sensitive, name)
        if profile.md5_names and not self._sum.md5_names:
            self._sum = with_hashed_names(self._sum)
        self._add_functions(
            with_hashed_names(profile) if self._sum.md5_names else profile, name, weight
        )

    def _add_traits(self, profile: SampleProfile, name: str) -> None:
        total = self._sum
        if not self._first:
            self._first = name
            total.probe_based, total.flat_contexts = profile.probe_based, profile.flat_contexts
        check_compatible(self._first, total, name, profile)
        total.preinlined |= profile.preinlined
        total.flow_sensitive |= profile.flow_sensitive
        total.partial |= profile.partial

    def _add_functions(self, profile: SampleProfile, name: str, weight: int) -> None:
        self._ceiling += weight * max(map(_largest_count, profile.walk()))
        functions = self._sum.functions
        for context, samples in profile.functions.items():
            if context not in functions:
                functions[context] = FunctionSamples(samples.name, attributes=samples.attributes)
            if not functions[context].merge(samples, weight):
                self._stale.setdefault(context, name)
            if self._ceiling > MAX_COUNT and _saturate(functions[context]):
                self._saturated.setdefault(context, name)

    def finish(self) -> tuple[SampleProfile, int, int]:
        """The result, and its number of functions before and after filtering by name."""
        self._warn()
        profile, names = self._converted(), self._options.names
        before = len(profile.functions)
        if names:
            profile.functions = {
                context: samples
                for context, samples in profile.functions.items()
                if names.keeps(context_text(context), profile.md5_names)
            }
        return profile, before, len(profile.functions)

    def _converted(self) -> SampleProfile:
        if self._options.layout == "flat":
            return flatten(self._sum)
        if self._options.layout == "nest" and self._sum.flat_contexts:
            from profgen.passes.nesting import nest

            return nest(self._sum)
        return self._sum

    def _warn(self) -> None:
        options = self._options
        unused = {"--sparse": options.sparse, "--keep-vtable-symbols": options.keep_vtable_symbols}
        warn_of_unused("sample profiles", unused)
        if len(self._by_discriminators) > 1:
            log.warning(
                "%s has flow-sensitive discriminators and %s has not; the sum is marked so",
                self._by_discriminators[True],
                self._by_discriminators[False],
            )
        if self._stale:
            context, name = next(iter(self._stale.items()))
            log.warning(
                "%s: %s has another checksum than in an earlier file, so its code has changed; "
                "the first record stays%s",
                *(name, context_text(context), likewise(len(self._stale))),
            )
        if self._saturated:
            context, name = next(iter(self._saturated.items()))
            warn_of_overflow(context_text(context), name, len(self._saturated))


def _count_tables(samples: FunctionSamples) -> list[dict[Any, int]]:
    return [samples.body, *samples.calls.values(), *samples.vtables.values()]


def _largest_count(samples: FunctionSamples) -> int:
    counts = chain.from_iterable(map(dict.values, _count_tables(samples)))
    return max(samples.total, samples.head, *counts)


def _saturate(function: FunctionSamples) -> bool:
    """Limits every count to MAX_COUNT. Tells whether one was larger."""
    overflowing = [samples for samples in function.walk() if _largest_count(samples) > MAX_COUNT]
    for samples in overflowing:
        samples.total, samples.head = min(samples.total, MAX_COUNT), min(samples.head, MAX_COUNT)
        for table in _count_tables(samples):
            table.update({key: MAX_COUNT for key, count in table.items() if count > MAX_COUNT})
    return bool(overflowing)
